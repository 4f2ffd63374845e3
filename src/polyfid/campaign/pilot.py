"""The runs that no model chooses: a campaign's first, and later checks. All come from one Sobol sequence."""

import math

import numpy as np

from polyfid.arrays import Array
from polyfid.campaign.accounts import Accounts
from polyfid.campaign.planning import FEWEST_RUNS, untried
from polyfid.campaign.region import Region
from polyfid.campaign.state import MOST_RUNS_A_LEVEL, TOO_RISKY, PlanningState
from polyfid.errors import PolyfidError
from polyfid.models.runs import Runs

_TOP_SHARE, _CHEAP_SHARE, _DESIGN_SHARE = 0.25, 0.025, 0.08
_MOST_TOP_RUNS = 10
_CHEAP_RUNS_AN_INPUT = 10
_FAILURES_TO_GIVE_UP = 10


def require_room(accounts: Accounts) -> None:
    cost, budget, fewest = accounts.given[-1], accounts.budget.cost, FEWEST_RUNS + accounts.reserved
    if cost is not None and budget < fewest * cost * (1 - 1e-12):
        raise PolyfidError(
            f"A budget of {budget:g} is too small: a model needs at least {fewest} runs at the top level, which "
            f"cost {fewest * cost:g}. The budget is in the unit of the levels' costs."
        )


def pilot_sizes(
    accounts: Accounts, dimension: int, active: list[int], made: Array, good: Array, is_design: bool
) -> Array:
    """How many more runs each level needs. The top level is served first, then the cheapest."""
    costs, top = accounts.costs, active[-1]
    whole = min(accounts.spent + accounts.left, 1e6 * costs[top])
    # A search for a design explores by itself.
    usual = (4 if len(active) > 1 else max(dimension + 1, 4)) if is_design else max(dimension + 2, 6)
    most = max(min(usual, _MOST_TOP_RUNS), accounts.workers)
    shared = int(np.clip(_TOP_SHARE * whole / costs[top], FEWEST_RUNS + 1, most))
    sizes, left = np.zeros(len(costs), dtype=int), accounts.next_batch
    for level in [top, *active[:-1]]:
        own = (
            min(
                (_DESIGN_SHARE if is_design else _CHEAP_SHARE) * whole / costs[level],
                _CHEAP_RUNS_AN_INPUT * dimension,
                200,
            )
            if level != top
            else 0
        )
        wanted = max(int(own) - made[level], shared - good[level], 0)
        if level == top and made[top] < FEWEST_RUNS and len(active) > 1 and whole < (shared + 0.5) * costs[top]:
            wanted = FEWEST_RUNS - made[top]
        elif level == top and wanted and made[top] > good[top]:
            wanted = max(wanted, min(accounts.workers, shared))  # replacing a failed run takes as long as a full batch
        count = int(min(wanted, max(left, 0) / costs[level] * (1 + 1e-15)))
        is_hopeless = not good[level] and made[level] >= _FAILURES_TO_GIVE_UP
        is_no_use = level != top and (good[level] + count < FEWEST_RUNS or (accounts.given[level] or 0) >= costs[top])
        if not (is_hopeless or is_no_use):
            sizes[level] = count
            left -= count * costs[level]
    return sizes


def pilot_points(region: Region, tables: list[Runs], sizes: Array, seed: int) -> list[Array]:
    """The next points of the sequence at each level."""
    made = [len(table) for table in tables]
    sequence = region.sequence(2 ** math.ceil(math.log2(4 * (max(made) + sizes.max()))), seed)
    distinct = untried(sequence, sequence[:0])
    return [untried(distinct[len(table) :], table.X)[:size] for table, size in zip(tables, sizes, strict=True)]


def checking_points(state: PlanningState, count: int, seed: int) -> list[Array]:
    """Up to ``count`` further points of the sequence for the top level, and for the others where they lack them."""
    tables, top = state.tables, len(state.tables) - 1
    count = min(count, MOST_RUNS_A_LEVEL - len(tables[top]))
    if count <= 0:
        return [table.X[:0] for table in tables]
    (X,) = pilot_points(state.region, tables[top:], np.array([2 * count]), seed)
    X = X[state.risk(X, top) < TOO_RISKY][:count] if len(X) else X
    return [untried(X, table.X) for table in tables]
