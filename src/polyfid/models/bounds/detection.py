"""The bounds of outputs: those declared, and those shown by runs that tie at the least or the greatest value."""

import numpy as np

from polyfid.arrays import Array
from polyfid.models.outputs import tables_of
from polyfid.models.pod import is_field
from polyfid.models.predictors.bounded import SIDES, no_bounds
from polyfid.models.runs import Runs, Task, spread_rows

# Values tie if they are this near, as a share of the range, and the next value is this many times farther.
_NEAR, _GAP = 1e-7, 1000.0
_NEIGHBOURS = 4
_COLUMNS_OF_A_FIELD, _MOST_APART = 8, 16


def bounds_by_level(task: Task) -> dict[int, Array]:
    """(2, q) for each level of runs. One that shows no bound takes a declared one, or another's that it obeys."""
    tables, outputs = tables_of(task), task.runs.Y.shape[1]
    tied = {place: _tied_columns(runs.Y) for place, runs in tables.items()}
    found = {place: no_bounds(outputs) for place in tables}
    whole = any(map(len, tied.values())) and is_one_field(task)
    for place, runs in tables.items():
        if whole:
            found[place][:] = _of_a_field(runs, tied[place])[:, None]
        for column in () if whole else tied[place]:
            found[place][:, column] = _shown_by(Runs(runs.X, runs.Y[:, [column]]))
        # An output that touches a bound which another shows, as along a short curve, has it too.
        ends = np.array([runs.Y.min(axis=0), runs.Y.max(axis=0)])
        found[place] = np.array(
            [np.where(np.isin(end, own), end, own) for end, own in zip(ends, found[place], strict=True)]
        )
    offers = [*found.values(), *([] if task.bounds is None else [task.bounds])][::-1]
    signs, bounds = np.array(SIDES)[:, None], {}
    for place, runs in tables.items():
        own, ends = found[place], np.array([runs.Y.min(axis=0), runs.Y.max(axis=0)])
        for offer in offers:
            obeys = signs * (ends - offer) >= -_NEAR * (ends[1] - ends[0])
            own = np.where(np.isinf(own) & obeys, offer, own)
            if offer is task.bounds:
                # Ties that only miss a declared bound by a solver's tolerance are on it.
                own = np.where(np.abs(ends - offer) <= _NEAR * (ends[1] - ends[0]), offer, own)
                own = np.where(np.isinf(own) & (place == len(task.cheap)), offer, own)
        bounds[place] = own + 0.0  # no negative zero
    return bounds


def is_one_field(task: Task) -> bool:
    """A kink that moves along a curve hides how few modes it has, but many of its values then end at one bound."""
    Y = task.runs.Y
    shares = [np.mean(ends == end(ends)) for ends, end in ((Y.min(axis=0), np.min), (Y.max(axis=0), np.max))]
    return (Y.shape[1] > _MOST_APART and max(shares) > 1 / 4) or is_field(task)


def sides_of(Y: Array, bounds: Array) -> Array:
    """(n, q): 1 for a value on its lower bound, -1 on its upper one, and otherwise 0."""
    sides = np.zeros(Y.shape)
    for side, sign in enumerate(SIDES):
        distances = sign * (Y - bounds[side])
        sides[(distances <= 0) | ((distances <= _NEAR * np.ptp(Y, axis=0)) & ties(Y, side))] = sign
    return sides


def _tied_columns(Y: Array) -> Array:
    """Those that vary, and come near one of their ends more than once."""
    low, high = Y.min(axis=0), Y.max(axis=0)
    near = _NEAR * (high - low)
    return np.flatnonzero((high > low) & (((low + near >= Y).sum(axis=0) > 1) | ((high - near <= Y).sum(axis=0) > 1)))


def _of_a_field(runs: Runs, columns: Array) -> Array:
    """(2,): its values have one bound, which is the end of all of them."""
    bounds, near = no_bounds(1)[:, 0], _NEAR * np.ptp(runs.Y)
    for side, end in enumerate((runs.Y.min(), runs.Y.max())):
        reaching = columns[(np.abs(runs.Y[:, columns] - end) <= near).sum(axis=0) > 1]
        for column in reaching[spread_rows(len(reaching), _COLUMNS_OF_A_FIELD)]:
            if np.isfinite(_shown_by(Runs(runs.X, runs.Y[:, [column]]))[side]):
                bounds[side] = end
    return bounds


def ties(values: Array, side: int) -> Array:
    """Which values are the least (side 0) or the greatest, but for a solver's tolerance."""
    distances = SIDES[side] * values - np.min(SIDES[side] * values, axis=0)
    near = distances <= _NEAR * distances.max(axis=0)
    is_apart = distances.min(axis=0, where=~near, initial=np.inf) > _GAP * distances.max(axis=0, where=near, initial=0)
    return np.where(is_apart, near, distances == 0)


def _shown_by(runs: Runs) -> Array:
    """(2,): of the one output; infinite where the runs show none."""
    y, bounds = runs.Y[:, 0], np.array([-np.inf, np.inf])
    for side in (0, 1):
        # Of repeats, the one that is farthest from the bound stands for the point.
        order = np.argsort(-SIDES[side] * y, kind="stable")
        points = runs[order[np.unique(runs.repeats[order], return_index=True)[1]]]
        extreme = y[ties(y, side)]
        if _is_bound(points, np.isin(points.Y[:, 0], extreme), side):
            bounds[side] = np.sort(extreme)[len(extreme) // 2]
    return bounds


def _is_bound(points: Runs, tied: Array, side: int) -> bool:
    y = points.Y[:, 0]
    opposite = ties(y, 1 - side)
    others = np.sort(SIDES[side] * y[~tied & ~(opposite & (opposite.sum() > 1))])
    if tied.sum() < 2 or not len(others):
        return False
    # Rounding, symmetry and inputs that do not matter make ties at other values too.
    counts = np.bincount(np.cumsum(np.diff(others, prepend=others[0]) > 1e-12 * np.ptp(y)))
    usual = max(counts[:_NEIGHBOURS].mean(), np.median(counts))
    count = (tied & ~_in_lone_slices(points, tied)).sum()
    if step := _rounding_step(y):
        # Values crowd towards a smooth peak or along a fading tail, and rounding gathers the nearest into one.
        steps = np.abs(SIDES[side] * others - y[tied][0]) / step
        crowd = np.sum(steps < 8.5) / 2 + 2 * np.sum(steps < 2.5)
        if count < crowd + 2 * np.sqrt(crowd) + 3:
            return False
    if counts.max() == 1:
        # Two values can agree by the symmetry of a design, but seldom on a round number.
        return bool(count > 2 or (count == 2 and float(f"{y[tied][0]:.3g}") == y[tied][0]))
    return bool(count >= 3 * usual + 1 and len(counts) > 2)


def _rounding_step(values: Array) -> float:
    """The power of ten of which all are multiples, if it is coarse enough to make ties; or else 0."""
    steps = 10.0 ** (np.floor(np.log10(np.ptp(values))) - np.arange(4))
    return next((step for step in steps if np.abs((values / step + 0.5) % 1 - 0.5).max() < 1e-3), 0.0)


def _in_lone_slices(points: Runs, tied: Array) -> Array:
    """The ties that one value of an input explains, as a load of zero does, unless they go on at its next value."""
    explained = np.zeros(len(points), dtype=bool)
    for column in points.X[:, points.varying].T:
        codes = np.unique(column, return_inverse=True)[1]
        sizes, hits = np.bincount(codes), np.bincount(codes, tied)
        whole = np.pad(hits == sizes, 1)
        lone = whole[1:-1] & ~whole[:-2] & ~whole[2:] & (sizes > 1)
        explained |= (lone | (hits == tied.sum()))[codes]
    return explained
