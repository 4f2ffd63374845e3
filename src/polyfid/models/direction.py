"""A product of powers of the inputs that an output follows, such as a Reynolds number.

It is read off the fitted model, as the active subspace (Constantine, 2015) of the inputs' logarithms.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from polyfid.arrays import Array
from polyfid.models.outcome import Fit
from polyfid.models.predictors.columns import SideBySide

_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_MOST_INPUTS, _MOST_ERROR, _KNOTS = 20, 0.4, 24
# Shares of the variance: that a direction may leave, and that must lie beyond a power law for a bend to matter.
_MOST_LEFT, _LEAST_BEND = 0.25, 0.1
# A simpler direction may leave so many times more, and this share besides.
_AS_GOOD, _ROUNDING = 1.5, 1e-3
_SLIGHT, _NEAR = 0.07, 0.98  # of the strongest input's part in a direction; the cosine with a simpler one
_STEPS, _MOST_ODD_POWERS = 3, 4


@dataclass(frozen=True)
class Direction:
    powers: tuple[float, ...]
    """One for each input; 0 for an input that takes no part."""

    def __call__(self, X: Array) -> Array:
        """(n,): the product at coded points; NaN where a factor is not positive."""
        used = np.flatnonzero(self.powers)
        return np.exp(np.log(np.where(X[:, used] > 0, X[:, used], np.nan)) @ np.take(self.powers, used))

    def phrase(self, names: Sequence[str]) -> str:
        """As in "frequency × length² / thickness"."""
        factors = list(zip(names, self.powers, strict=True))
        above = " × ".join(_raised(name, power) for name, power in factors if power > 0)
        return " / ".join([above or "1", *(_raised(name, -power) for name, power in factors if power < 0)])


def _raised(name: str, power: float) -> str:
    text = f"{power:.2g}"
    if text == "1":
        return name
    return name + (text.translate(_RAISED) if text.isdigit() else f"^{text}")


def direction_of(fit: Fit, output: int) -> Direction | None:
    """The one along which the output does most of its changing, or of its bending away from a power law.

    None if no product of two or more inputs does that better than one input, and about as well as a sum of them.
    """
    X, inputs = fit.integration_points, fit.inputs
    low = np.minimum(X.min(axis=0), fit.runs.X.min(axis=0))
    columns = np.flatnonzero(inputs.numeric & ~inputs.periodic & (low > 0) & (np.ptp(X, axis=0) > 1e-9 * low))
    if not 1 < len(columns) <= _MOST_INPUTS or not fit.errors[output] < _MOST_ERROR:
        return None
    predictor = fit.predictor
    while isinstance(predictor, SideBySide):
        predictor, shown = next(
            pair for pair in zip(predictor.parts, predictor.columns, strict=True) if output in pair[1]
        )
        output = shown.tolist().index(output)
    y, slopes = predictor.mean(X)[:, output], predictor.gradient(X)[:, output, columns]
    if one_sign := (y * y[0] > 0).all():
        y, slopes = np.log(np.abs(y)), slopes / y[:, None]
    if not (np.ptp(y) > 1e-9 * np.abs(y).max() and np.isfinite(slopes).all()):
        return None
    plain, logs = X[:, columns], np.log(X[:, columns])
    # A bend is sought beside a power law of the positive inputs, and a slope in each of the others.
    flat = _Remainder(y, np.column_stack([logs, np.delete(X, columns, axis=1)]))
    bends = flat.variance > _LEAST_BEND * y.var()
    for rest in [flat] * int(bends) + [_Remainder(y, logs[:, :0])]:
        powers, left = rest.best_direction(logs, slopes * plain)
        if left > _MOST_LEFT * rest.variance:
            continue
        by_sum, alone = rest.best_direction(plain, slopes)[1], min(map(rest.left_by, logs.T))
        if left > min(_AS_GOOD * by_sum, alone / 2):
            continue
        allowed = _AS_GOOD * left + _ROUNDING * rest.variance
        # Where the output itself goes as a power law, its own powers are the natural ones.
        own = np.polyfit(logs @ powers, y, 1)[0] if one_sign and not bends else None
        for simple in _simplest_first(powers, logs.std(axis=0), own):
            if rest.left_by(logs @ simple) < allowed:
                rising = np.corrcoef(logs @ simple, y)[0, 1]
                sign = np.sign(simple.sum() or simple[simple != 0][0] if rest is flat else rising)
                return Direction(tuple((np.bincount(columns, sign * simple, len(inputs)) + 0.0).tolist()))
    return None


class _Remainder:
    """What a constant and some columns leave of y."""

    def __init__(self, y: Array, columns: Array) -> None:
        self._basis = linalg.orth(np.column_stack([np.ones(len(y)), _standardised(columns)]))
        self._values = self._beyond(y)
        self.variance = float(self._values.var())

    def _beyond(self, values: Array) -> Array:
        return values - self._basis @ (self._basis.T @ values)

    def _broken_line(self, place: Array, more: Array) -> tuple[Array, Array, float]:
        """Its slope at each point, the coefficients of ``more`` columns, and the variance that they leave."""
        hinges = (place[:, None] - np.sort(place)[:: len(place) // _KNOTS]).clip(0)
        design = self._beyond(np.hstack([hinges, more]))
        coef = linalg.lstsq(design, self._values, cond=1e-9, lapack_driver="gelsy")[0]
        own, others = np.split(coef, [hinges.shape[1]])
        return (hinges > 0) @ own, others, float(np.var(self._values - design @ coef))

    def left_by(self, place: Array) -> float:
        return self._broken_line(_standardised(place), self._basis[:, :0])[2]

    def best_direction(self, places: Array, slopes: Array) -> tuple[Array, float]:
        """Weights on ``places``, in which y has these ``slopes``, by projection pursuit; and the variance left."""
        units, points = places.std(axis=0), _standardised(places)
        changes = (slopes - (self._basis.shape[1] > 1) * slopes.mean(axis=0)) * units
        weights = np.linalg.svd(changes, full_matrices=False)[2][0]
        found = []
        for _ in range(_STEPS):
            steepness, _, left = self._broken_line(points @ weights, points[:, :0])
            found.append((weights / units, left))
            across = linalg.null_space(weights[None])
            weights = weights + across @ self._broken_line(points @ weights, steepness[:, None] * points @ across)[1]
        return min(found, key=lambda pair: pair[1])


def _standardised(values: Array) -> Array:
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)


def _simplest_first(powers: Array, units: Array, own: float | None) -> list[Array]:
    """Nearly the same direction with whole or half powers; at last, for a few inputs, with any."""
    weights, found = powers * units, dict[tuple[float, ...], float]()
    main = powers * (np.abs(weights) > _SLIGHT * np.abs(weights).max())
    factors = [abs(own or 0.0), *np.outer([1, 2, 3], 1 / np.abs(main[main != 0])).flat]
    for (place, factor), step in itertools.product(enumerate(factors), (1, 0.5)):
        trial = np.round(factor * powers / step) * step
        sizes, lengths = np.abs(trial[trial != 0]), np.linalg.norm(trial * units) * np.linalg.norm(weights)
        if (trial * units) @ weights > _NEAR * lengths and sizes.max() <= 4 and len(sizes) > 1:
            oddness = np.abs(sizes - 1).sum() * (place > 0) + np.count_nonzero(sizes % 1) + len(sizes) / 2
            found.setdefault(tuple(trial), oddness)
    simple = [np.array(trial) for trial in sorted(found, key=found.__getitem__)]
    is_short = np.count_nonzero(main) <= _MOST_ODD_POWERS and np.sort(np.abs(main))[-2] > np.abs(main).max() / 4
    return simple + [np.round(main / np.abs(main).max(), 2)] * int(is_short)
