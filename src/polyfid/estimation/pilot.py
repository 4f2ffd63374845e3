"""The first runs of an estimate, which are made before anything is known of the levels."""

import numpy as np

from polyfid.arrays import Array

# Fewer would widen the intervals, and more would leave each Sobol sequence too short to gain much.
REPLICATES = 8
FEWEST_REPLICATES = 2
# Shares of the budget: as a rule, for two runs a replicate, at most, and for each very cheap level's further runs.
_SHARE, _SHARE_FOR_PAIRS, _LARGEST_SHARE, _CHEAP_SHARE = 0.1, 0.4, 0.85, 0.01
_LONGEST, _LONGEST_IF_CHEAP = 64, 256
_DEAR = 0.1


def _affordable_levels(costs: Array, funds: float) -> Array:
    """A small budget does without the dearest cheap levels, before it does with few replicates."""
    used = np.ones(len(costs), dtype=bool)
    while used[:-1].any():
        dearest = np.argmax(costs[:-1] * used[:-1])
        replicates = FEWEST_REPLICATES if costs[dearest] < _DEAR * costs[-1] else REPLICATES / 2
        if replicates * costs[used].sum() <= _LARGEST_SHARE * funds:
            break
        used[dearest] = False
    return used


def pilot_sizes(costs: Array, made: Array, funds: float, most_runs: int) -> Array:
    """(levels, replicates): every level at the same few points, and very cheap ones at more.

    ``funds`` include what the runs already ``made`` have cost.
    """
    used = _affordable_levels(costs, funds)
    affordable = funds / costs[used].sum()
    fewest = max(FEWEST_REPLICATES, int(np.count_nonzero(made[-1])))
    replicates = int(np.clip((_LARGEST_SHARE if used[:-1].any() else 1) * affordable + 1e-9, fewest, REPLICATES))
    shared = max(_SHARE * affordable / replicates, min(2, _SHARE_FOR_PAIRS * affordable / replicates))
    own = (_CHEAP_SHARE * funds / (replicates * costs)).clip(1, _LONGEST_IF_CHEAP)
    lengths = np.minimum(np.maximum(min(shared, _LONGEST), own), most_runs / REPLICATES)
    sizes = np.maximum(made, np.outer(2 ** np.log2(lengths).astype(int) * used, np.arange(REPLICATES) < replicates))
    if costs @ sizes.sum(axis=1) > max(funds, FEWEST_REPLICATES * costs[-1]):
        sizes = made.copy()
        sizes[-1, :FEWEST_REPLICATES] = sizes[-1, :FEWEST_REPLICATES].clip(1)
    return sizes
