"""Beyond the runs' range a polynomial explodes, and new rows of a skewed table often fall there."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from polyfid.archive.codec import storable
from polyfid.arrays import BLOCK_VALUES, Array, row_blocks
from polyfid.inputs.inputs import Inputs
from polyfid.models.predictor import Predictor
from polyfid.models.runs import Runs
from polyfid.polynomials.basis import Expansion

# New points of an even spread seldom lie beyond the runs by more than this many of their gaps.
_GAPS, _WIDEST_MARGIN = 3.0, 0.1


def trusted_box(inputs: Inputs, X: Array) -> Array:
    """(2, d): these points' range with a margin. Given laws need no bound: the polynomials are made for them."""
    low, high = X.min(axis=0), X.max(axis=0)
    margin = (high - low) * min(_GAPS / len(X), _WIDEST_MARGIN)
    bounded = inputs.assumed & (high > low) & np.array([marginal.labels is None for marginal in inputs.marginals])
    return np.where(bounded, [low - margin, high + margin], [[-np.inf], [np.inf]])


@storable("continued")
@dataclass(frozen=True, eq=False)
class Continued(Predictor):
    """``source`` inside the box. Outside, it goes on from the nearest point along the runs' overall slopes."""

    source: Predictor
    box: Array
    slopes: Array
    """(d, q)."""
    doubts: Array
    """(d, q): the standard deviation of the true slope about each."""

    @classmethod
    def of(cls, source: Predictor, box: Array, runs: Runs, points: Array) -> Self:
        """The slopes are those of ``source`` over ``points``, shrunk where the points say little of them."""
        scales = 1 / (box[1] - box[0])
        unit, values = (points - points.mean(axis=0)) * scales, source.mean(points)
        ridge = 1e-3 * len(points) / 12 * np.eye(len(scales))
        slopes = np.linalg.solve(unit.T @ unit + ridge, unit.T @ (values - values.mean(axis=0))) * scales[:, None]
        return cls(source, box, slopes, np.hypot(slopes / 2, np.outer(scales, runs.spread)))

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
