"""Beyond the runs' range a polynomial soon explodes, and new rows of a skewed table often fall there.

So a model is followed only as far as its own doubt stays small, and a line takes over from there.
"""

from dataclasses import dataclass

import numpy as np

from polyfid.archive.codec import storable
from polyfid.arrays import BLOCK_VALUES, Array, row_blocks
from polyfid.models.predictor import Predictor
from polyfid.models.reduction import spread_rows
from polyfid.polynomials.basis import Expansion

# Beyond each end of an input's range, in lengths of that range.
_DISTANCES = np.r_[0, np.geomspace(0.005, 20, 13)]
_PROBES, _SLOPE_POINTS = 3, 1000
# How much doubt may be added on the way to the fence, in standard deviations of the output.
_TOLERATED_DOUBT = 0.25


@storable("continued", source="d=d q=q", box="2 d", slopes="d q", doubts="d q")
@dataclass(frozen=True, eq=False)
class Continued(Predictor):
    """``source`` inside the box. Outside, it goes on from the nearest point along the runs' overall slopes."""

    source: Predictor
    box: Array
    slopes: Array
    """(d, q)."""
    doubts: Array
    """(d, q): the standard deviation of the true slope about each."""

    def _nearest(self, X: Array) -> Array:
        return np.minimum(np.maximum(X, self.box[0]), self.box[1])

    def mean(self, X: Array) -> Array:
        if X.size > BLOCK_VALUES:
            out = np.empty((len(X), self.slopes.shape[1]))
            for rows in row_blocks(len(X), 2 * X.shape[1]):
                out[rows] = self.mean(X[rows])
            return out
        nearest = self._nearest(X)
        return self.source.mean(nearest) + (X - nearest) @ self.slopes

    def variance(self, X: Array) -> Array:
        nearest = self._nearest(X)
        return self.source.variance(nearest) + (X - nearest) ** 2 @ self.doubts**2

    def gradient(self, X: Array) -> Array:
        nearest = self._nearest(X)
        return np.where((nearest == X)[:, None, :], self.source.gradient(nearest), self.slopes.T)

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        left, right = self._nearest(A), self._nearest(B)
        return self.source.covariance(left, right, output) + (A - left) * self.doubts[:, output] ** 2 @ (B - right).T

    def interval(self, X: Array, level: float) -> tuple[Array, Array]:
        nearest = self._nearest(X)
        lower, upper = self.source.interval(nearest, level)
        more = self.reach(level) * np.sqrt((X - nearest) ** 2 @ self.doubts**2)
        shift, half = (X - nearest) @ self.slopes, (upper - lower) / 2
        growth = np.hypot(half, more) - half
        return lower + shift - growth, upper + shift + growth

    def as_expansion(self) -> Expansion | None:
        return self.source.as_expansion()  # the assumed laws lie inside the box


def fenced(source: Predictor, X: Array, ranges: Array, suspects: Array, spread: Array) -> Predictor:
    """``source``, continued along a line where needed.

    ``X`` are the runs' points, ``ranges`` the (2, d) values up to which it is trusted anyway, ``suspects`` the inputs
    in which it may go wild, and ``spread`` the outputs' standard deviations.
    """
    box = np.tile([[-np.inf], [np.inf]], X.shape[1])
    for position in suspects:
        (low, high), order = ranges[:, position], np.argsort(X[:, position], kind="stable")
        values = np.array([low - (high - low) * _DISTANCES, high + (high - low) * _DISTANCES])
        probes = np.repeat(X[[order[:_PROBES], order[-_PROBES:]]][:, None], len(_DISTANCES), axis=1)
        probes[..., position] = values[:, :, None]
        with np.errstate(all="ignore"):
            doubt = source.variance(probes.reshape(-1, X.shape[1])).sum(axis=1).reshape(probes.shape[:3]).mean(axis=2)
            lost = ~(doubt - doubt[:, :1] <= _TOLERATED_DOUBT**2 * np.square(spread).sum())
        for end in np.flatnonzero(lost.any(axis=1)):
            box[end, position] = values[end, max(int(np.argmax(lost[end])) - 1, 0)]
    if np.isinf(box).all():
        return source
    # The slopes are those over the runs, shrunk where these say little of them.
    points = X[spread_rows(len(X), _SLOPE_POINTS)]
    scales = 1 / np.where(np.isinf(box).all(axis=0), np.inf, ranges[1] - ranges[0])
    unit, values = (points - points.mean(axis=0)) * scales, source.mean(points)
    ridge = 1e-3 * len(points) / 12 * np.eye(len(scales))
    slopes = np.linalg.solve(unit.T @ unit + ridge, unit.T @ (values - values.mean(axis=0))) * scales[:, None]
    return Continued(source, box, slopes, np.hypot(slopes / 2, np.outer(scales, spread)))
