"""Whether the levels' inputs are in the same units. A transformer before the model in a Pipeline breaks that."""

import numpy as np
from scipy import stats
from scipy.spatial import KDTree

from polyfid.arrays import Array
from polyfid.errors import PolyfidError
from polyfid.inputs.inputs import Inputs
from polyfid.models.runs import Runs

_FEWEST_RUNS = 4
_MOST_COMPARED_RUNS = 2000
_EXACT = 1e-6
_FALSE_ALARMS = 0.003
_SCATTER_OF_A_SPREAD = 0.55  # of its logarithm, times √n: between that of uniform runs and of normal ones
_PIPELINE = "A transformer before the model in a Pipeline does not reach"


def require_matching_levels(cheap: Runs, expensive: Runs, tried: Array, inputs: Inputs, role: str) -> None:
    """``tried`` holds the expensive points as they were given, failed ones too."""
    shared = np.flatnonzero(cheap.varying & expensive.varying & inputs.numeric)
    if not len(shared) or len(cheap) + len(tried) < 3 * _FEWEST_RUNS:
        return
    low, top = cheap.X[:, shared], tried[:, shared]
    wrong = _are_far_apart(low, top)
    if min(len(low), len(top)) >= _FEWEST_RUNS:
        agreement = _Agreement(low, cheap.Y[:, 0], expensive.X[:, shared], expensive.Y[:, 0])
        wrong = wrong | _only_one_is_scaled(low, top, agreement) | _are_shifted(low, top)
    if wrong.any():
        j = int(np.argmax(wrong))
        raise PolyfidError(
            f'{role}: the levels\' inputs do not match. "{inputs.names[shared[j]]}" runs from {low[:, j].min():.6g} to '
            f"{low[:, j].max():.6g} there, but from {top[:, j].min():.6g} to {top[:, j].max():.6g} in the expensive "
            f"runs. Give every level the same units and order of columns. {_PIPELINE} low: remove it, as the model "
            "scales its own inputs. If the input really differs by level, leave it out of the cheap data frame."
        )


def require_unscaled(tried: Array, strays: Array, inputs: Inputs) -> None:
    """Refuses points that a scaler has moved out of their declared distributions, which ``strays`` marks."""
    if len(tried) >= _FEWEST_RUNS and (wrong := strays & (_is_standardised(tried) | _fills_unit_range(tried))).any():
        j = int(np.argmax(wrong))
        raise PolyfidError(
            f'Input "{inputs.names[j]}" is declared {inputs.marginals[j]}, but its runs have been scaled. '
            f"{_PIPELINE} inputs or low: remove it, as the model scales its own inputs."
        )


class _Agreement:
    """How well the cheap runs predict the first output of the expensive ones."""

    def __init__(self, low: Array, low_y: Array, top: Array, top_y: Array) -> None:
        self.low, self._low_y, self.top, self._top_y = (
            values[np.isfinite(y)][:: 1 + len(y) // _MOST_COMPARED_RUNS]
            for values, y in ((low, low_y), (low_y, low_y), (top, top_y), (top_y, top_y))
        )

    def gain(self, moved: Array) -> float:
        """By what factor less of it is left unexplained, once the expensive points are ``moved``."""
        centre, spread = self.low.mean(axis=0), self.low.std(axis=0) + 1e-300
        tree = KDTree((self.low - centre) / spread)
        slopes = np.linalg.lstsq(tree.data, self._low_y - self._low_y.mean())[0]

        def unexplained(points: Array) -> float:
            nearest = tree.query(points)[1]
            guesses = self._low_y[nearest] + (points - tree.data[nearest]) @ slopes
            varies = np.ptp(guesses) and np.ptp(self._top_y)
            return 1.001 - (np.corrcoef(guesses, self._top_y)[0, 1] ** 2 if varies else 0)

        return unexplained((self.top - centre) / spread) / unexplained((moved - centre) / spread)


def _are_far_apart(low: Array, top: Array) -> Array:
    """(d,): a gap between the ranges that is wider than the narrower of them. Adjoining ranges are a design."""
    gaps = np.maximum(low.min(axis=0) - top.max(axis=0), top.min(axis=0) - low.max(axis=0))
    narrow, wide = np.sort([np.ptp(low, axis=0), np.ptp(top, axis=0)], axis=0)
    fewest = min(len(low), len(top))
    return gaps > (np.where(wide > 10 * narrow, 0, narrow) if fewest >= _FEWEST_RUNS else 2 * wide)


def _is_standardised(X: Array) -> Array:
    """(d,): centred and scaled exactly, by moments or by quartiles, as no design is."""
    lower, middle, upper = np.quantile(X, [0.25, 0.5, 0.75], axis=0)
    by_moments = np.hypot(X.mean(axis=0), X.std(axis=0) - 1) < _EXACT
    by_quartiles = np.hypot(middle, upper - lower - 1) < _EXACT
    return (by_moments | by_quartiles) & _is_irregular(X)


def _fills_unit_range(X: Array) -> Array:
    low, high = X.min(axis=0), X.max(axis=0)
    return (np.abs(high - 1) < _EXACT) & (np.minimum(np.abs(low), np.abs(low + 1)) < _EXACT) & _is_irregular(X)


def _is_irregular(X: Array) -> Array:
    """(d,): whether the values are neither round nor simple fractions, as chosen ones are."""
    multiples = X * 25200
    return (np.abs(multiples - np.rint(multiples)) > 1e-4).sum(axis=0) >= 2


def _only_one_is_scaled(low: Array, top: Array, agreement: _Agreement) -> Array:
    """(d,): the expensive runs bear a scaler's mark, and the cheap ones lie elsewhere by more than chance."""
    all_centred = (np.abs(top.mean(axis=0)) < _EXACT * top.std(axis=0)).all() and not _is_symmetric(top)
    all_peak_at_one = top.shape[1] > 1 and (np.abs(np.abs(top).max(axis=0) - 1) < _EXACT).all()
    marked = _is_standardised(top) | _fills_unit_range(top) | ((all_centred or all_peak_at_one) & _is_irregular(top))
    if not marked.any():
        return marked
    # Had the user scaled both levels alike, they would differ by chance alone: in centre, in spread, or in range.
    chance = np.sqrt(1 / len(top) + 1 / len(low))
    shift = (low.mean(axis=0) - top.mean(axis=0)) / low.std(axis=0)
    stretch = np.log(low.std(axis=0, ddof=1) / top.std(axis=0, ddof=1))
    squares = (shift**2 + (stretch / _SCATTER_OF_A_SPREAD) ** 2) / chance**2
    outside = ((top < low.min(axis=0)) | (top > low.max(axis=0))).sum(axis=0)
    chances = np.minimum(stats.chi2.sf(squares, 2), stats.betabinom.sf(outside - 2, len(top), 2, len(low) - 1))[marked]
    together = stats.chi2.sf(-2 * np.log(chances + 1e-300).sum(), 2 * len(chances))
    moved = (agreement.top - top.mean(axis=0)) / top.std(axis=0) * low.std(axis=0) + low.mean(axis=0)
    # The outputs have a say too: they agree better on the side of the truth.
    odds = np.clip(agreement.gain(np.where(marked, moved, agreement.top)) ** 3, 1e-4, 20)
    differs = min(together, chances.min() * len(chances)) < _FALSE_ALARMS * odds
    return marked & differs & (squares == squares[marked].max())


def _is_symmetric(X: Array) -> bool:
    ordered = np.sort(X, axis=0)
    return bool((np.abs(ordered + ordered[::-1]) <= _EXACT * X.std(axis=0)).all())


def _are_shifted(low: Array, top: Array) -> bool:
    """Whether, in each of several inputs, most expensive runs lie to one side of all cheap ones."""
    aside = np.maximum((top < low.min(axis=0)).mean(axis=0), (top > low.max(axis=0)).mean(axis=0))
    return len(aside) > 1 and bool(aside.min() > 0.6 and aside.mean() > 0.75)
