"""From the runs to the mean and the standard deviation, with their intervals."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from polyfid.arrays import Array
from polyfid.estimation.sequences import Variables
from polyfid.estimation.telescope import Replicated, nested, telescope

CONFIDENCE = 0.95
_BLOW_UP = 1e4
_RUNS_TO_JUDGE_TAILS = 100
_AGREEMENT, _FEW_EVENTS = 1e-9, 5


@dataclass(frozen=True, eq=False)
class Statistics:
    """(q,) values and (2, q) intervals, given that the top level's run succeeds."""

    mean: Array
    mean_interval: Array
    standard_error: Array
    std: Array
    std_interval: Array
    failure_probability: Array


def _average(level: Replicated) -> Array:
    """(q, 1), over the runs that did not fail."""
    values = np.hstack(level)
    return np.nansum(values, axis=1, keepdims=True) / np.isfinite(values).sum(axis=1, keepdims=True).clip(1)


def scale_of(level: Replicated) -> Array:
    """(q, 1): the standard deviation of the runs, or their size if they differ only by rounding."""
    centre = _average(level)
    spread = np.sqrt(_average([(part - centre) ** 2 for part in level]))
    return np.where(spread > 1e-14 * np.abs(centre), spread, np.where(centre != 0, np.abs(centre), 1))


def without_blow_ups(level: Replicated) -> Replicated:
    """With NaN for absurd values, as a coarse solver gives when it diverges. A cheap level may be changed at will."""
    first = np.hstack([part[:, :256] for part in level])
    if not first.size:
        return level
    ordered, count = np.sort(first, axis=1), np.isfinite(first).sum(axis=1, keepdims=True)
    low, high = (np.take_along_axis(ordered, (share * count).astype(int), axis=1) for share in (0.2, 0.8))
    reach = np.where(high > low, _BLOW_UP * (high - low), np.inf)
    return [np.where(np.abs(part - low) > reach, np.nan, part) for part in level]


def centred(levels: list[Replicated], scale: Array, top_centre: Array | None = None) -> list[Replicated]:
    """Each level about its own mean, over ``scale``. A failed run counts as zero, or as the next cheaper level's.

    That makes a cheap level another function, which serves as well if it follows the top level.
    """
    centres = [_average(level) for level in levels]
    centres[0] = centres[0] if top_centre is None else top_centre
    shifted = [[(part - centre) / scale for part in level] for level, centre in zip(levels, centres, strict=True)]
    for place in range(len(levels) - 2, 0, -1):
        top, own = (
            np.isnan(np.hstack(nested(pair)[0])) for pair in ([levels[0], levels[place]], [levels[place], levels[0]])
        )
        # Where it fails together with the top level, zero is just what that counts as.
        if 2 * (top & own).sum() <= own.sum():
            for part, below in zip(shifted[place], shifted[place + 1], strict=True):
                shared = part[:, : below.shape[1]]
                np.copyto(shared, below[:, : part.shape[1]], where=np.isnan(shared))
    return [[np.where(np.isnan(part), 0, part) for part in level] for level in shifted]


def _estimates(terms: list[Replicated]) -> Array:
    """(replicates, q)"""
    return np.array([[part.mean(axis=1) for part in term] for term in terms]).sum(axis=0)


def _margins(estimates: Array, terms: list[Replicated], unseen: Array | float = 0.0) -> tuple[Array, Array]:
    """The standard error, and the (2, q) distances to the ends of the interval.

    A sample that misses a long tail has both a low mean and a low spread, so Student's interval is extended on that
    side by the first term of the Cornish-Fisher expansion. ``unseen`` is a variance that the replicates cannot show.
    """
    count = len(estimates)
    # The replicates fit each other's weights, which correlates them by about the number of weights over that of runs.
    # It is more where the levels have long tails, since a few runs then set the weights.
    cheapest = np.hstack([part[:, :1024] for part in terms[-1]])
    squares = (cheapest - cheapest.mean(axis=1, keepdims=True)) ** 2
    leverage = ((squares**2).mean(axis=1) / (3 * squares.mean(axis=1) ** 2).clip(1e-200)).clip(1)
    runs = sum(part.shape[1] for part in terms[0])
    shared = 1 + np.minimum(leverage * (len(terms) + 1) / runs, 0.5) * (len(terms) > 1)
    error = np.sqrt(shared * estimates.var(axis=0, ddof=1) / count + unseen)
    t = stdtrit(count - 1, (1 + CONFIDENCE) / 2)
    second, third = np.zeros((2, estimates.shape[1]))
    for term in terms:
        values = np.hstack(term)
        values = (values - values.mean(axis=1, keepdims=True)) / values.shape[1]
        means = np.array([part.mean(axis=1) for part in term])
        variance, random = means.var(axis=0, ddof=1) / count, (values**2).sum(axis=1)
        second += variance
        third += (values**2 * values).sum(axis=1) * (variance / random.clip(1e-100)) ** 1.5
    shift = third / second.clip(1e-100) ** 1.5 * (2 * t**2 + 1) / 6
    return error, error * np.array([-t + np.minimum(shift, 0), t + np.maximum(shift, 0)])


def seldom_differ(top: Replicated, cheap: Replicated) -> Array:
    """(q,): whether the levels agree exactly but for a few runs, as if only one of them can yield or make contact."""
    gaps = _gaps(top, cheap)
    return (gaps > 0).sum(axis=1) < np.minimum(_FEW_EVENTS, np.isfinite(gaps).sum(axis=1) / 4)


def _gaps(top: Replicated, cheap: Replicated) -> Array:
    gaps = np.abs(np.hstack(nested([top, cheap])[0]) - np.hstack(nested([cheap, top])[0]))
    return gaps * (gaps > _AGREEMENT * scale_of(top))


def _range(level: Replicated) -> Array:
    values = np.hstack(level)
    return np.nan_to_num(np.fmax.reduce(values, axis=1) - np.fmin.reduce(values, axis=1))


def _unseen(levels: list[Replicated], scale: Array) -> Array:
    """(q,): the variance that one more unlike run would bring, where so few have been seen that it matters.

    That is so of levels that seldom differ, and of an output with a few values, such as pass or fail.
    """
    top = np.sort(np.hstack(levels[0]), axis=1)
    gaps = np.diff(top, axis=1)
    is_stepped = 2 * (gaps == 0).sum(axis=1) >= np.isfinite(top).sum(axis=1)
    jump = np.where(gaps > 0, gaps, np.inf).min(axis=1, initial=np.inf)
    jump = np.where(is_stepped & np.isfinite(jump), jump, 0)
    for cheap in levels[1:2]:
        largest = np.fmax.reduce(_gaps(levels[0], cheap), axis=1)
        typical = np.where(largest > 0, largest, np.where(_range(levels[0]) > 0, scale[:, 0], _range(cheap)))
        jump = np.maximum(jump, np.where(seldom_differ(levels[0], cheap), typical, 0))
    return (jump / scale[:, 0] / top.shape[1]) ** 2 / 2


def has_heavy_tail(values: Array) -> Array:
    """(q,), for (q, n) runs: whether Hill's estimate of the tail index is near 2, where the variance ends, or below."""
    if values.shape[1] < _RUNS_TO_JUDGE_TAILS:
        return np.zeros(len(values), dtype=bool)
    count = max(int(values.shape[1] ** 0.5), 10)
    largest = np.sort(np.nan_to_num(np.abs(values - _average([values]))), axis=1)[:, -count - 1 :]
    excess = np.log(largest[:, 1:].clip(1e-300) / largest[:, :1].clip(1e-300)).mean(axis=1)
    # An output that is mostly one value has a spike, not a tail.
    return (excess > 1 / 2.2) & (largest[:, 1] > largest[:, 0]) & (2 * count < np.isfinite(values).sum(axis=1))


def summarise(levels: list[Replicated], variables: Variables | None) -> Statistics:
    """Of ``levels[0]``. The levels are nested, with NaN for failed runs."""
    scale, centre = scale_of(levels[0]), _average(levels[0])
    succeeded = [[np.isfinite(part) for part in level] for level in levels]
    seen = np.hstack(succeeded[0]).mean(axis=1)
    success, passes = np.ones((1, len(scale))), 1
    if (seen < 1).any():
        shares = _estimates(telescope([[part - 1.0 for part in level] for level in succeeded])) + 1
        # The mean is then a ratio, whose error is least if it is taken about a good first estimate.
        success, passes = shares + shares.mean(axis=0).clip(seen / 2 + 1e-300, 1) - shares.mean(axis=0), 2
    chance = success.mean(axis=0).clip(1e-300)
    for left in range(passes, 0, -1):
        terms = telescope(centred(levels, scale, centre), variables if left == 1 else None)
        sums = _estimates(terms)
        shift = sums.mean(axis=0) / chance
        centre = centre + scale * shift[:, None]
    unseen = _unseen(levels, scale)
    error, margins = _margins((sums - shift * success) / chance, terms, unseen)

    squares = [[part**2 for part in level] for level in centred(levels, scale, centre)]
    plain = _average(squares[0])[:, 0]
    # Squares have such long tails that a curve fitted to them is seldom right beyond the runs.
    terms = telescope(centred(squares, np.ones_like(scale)), variables, bends=False)
    sums = _estimates(terms) + plain
    variance = sums.mean(axis=0) / chance
    relative = (sums - variance * success) / chance
    # Deviations from an estimated mean are too small by its variance.
    variance = np.where(variance > 0, variance, plain / chance) + error**2
    # A few squares can agree by chance, as two about their mean must. Normal runs would give this much.
    shortfall = (2 * variance * error**2 - relative.var(axis=0, ddof=1) / len(relative)).clip(0)
    unseen_squares = 2 * (unseen * np.hstack(levels[0]).shape[1]) ** 2
    ratios = _margins(relative, terms, shortfall + unseen_squares)[1] / variance.clip(1e-300)
    std, mean, scale = np.sqrt(variance) * scale[:, 0], centre[:, 0], scale[:, 0]
    missing = np.where(seen > 0, 1.0, np.nan)
    return Statistics(
        mean * missing,
        (mean + scale * margins) * missing,
        scale * error * missing,
        std * missing,
        std * np.exp(ratios.clip(-50, 50) / 2) * missing,
        np.where(seen > 0, 1 - chance, 1),
    )
