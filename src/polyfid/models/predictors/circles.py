"""Periodic inputs as points on circles, and the predictors that go from one form to the other."""

from dataclasses import dataclass

import numpy as np

from polyfid.archive.codec import storable
from polyfid.arrays import Array
from polyfid.models.predictors.base import Predictor
from polyfid.models.predictors.sharing import shared


@storable("circles", columns="k <d", origins="k", rates="k")
@dataclass(frozen=True, eq=False)
class Circles:
    """Each of ``columns`` gives way to the cosine of ``rate * (x - origin)``. The sines follow the last input."""

    columns: Array
    origins: Array
    rates: Array

    def __len__(self) -> int:
        return len(self.columns)

    def embedded(self, X: Array) -> Array:
        """(n, d + k) from (n, d)."""
        angles = (X[:, self.columns] - self.origins) * self.rates
        points = np.hstack([X, np.sin(angles)])
        points[:, self.columns] = np.cos(angles)
        return points

    def angular(self, points: Array) -> Array:
        """(n, d) from (n, d + k), within one turn from ``origins``."""
        X = points[:, : -len(self)].copy()
        angles = np.pi - np.arctan2(points[:, -len(self) :], -points[:, self.columns])
        X[:, self.columns] = self.origins + angles / self.rates
        return X

    def along(self, points: Array, gradients: Array) -> Array:
        """(n, q, d) derivatives from (n, q, d + k)."""
        cosines, sines = points[:, None, self.columns], points[:, None, -len(self) :]
        slopes = gradients[:, :, : -len(self)].copy()
        slopes[:, :, self.columns] = self.rates * (
            cosines * gradients[:, :, -len(self) :] - sines * gradients[:, :, self.columns]
        )
        return slopes

    def across(self, points: Array, slopes: Array) -> Array:
        """(n, q, d + k) derivatives from (n, q, d), for a function that depends on the angles alone."""
        cosines, sines = points[:, None, self.columns], points[:, None, -len(self) :]
        turning = slopes[:, :, self.columns] / self.rates / np.maximum(cosines**2 + sines**2, 1e-300)
        gradients = np.concatenate([slopes, cosines * turning], axis=2)
        gradients[:, :, self.columns] = -sines * turning
        return gradients


@dataclass(frozen=True, eq=False)
class _OtherPoints(Predictor):
    source: Predictor
    circles: Circles

    def _own(self, X: Array) -> Array:
        raise NotImplementedError

    def mean(self, X: Array) -> Array:
        return self.source.mean(shared(self._own, X))

    def variance(self, X: Array) -> Array:
        return self.source.variance(shared(self._own, X))

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        return self.source.covariance(self._own(A), self._own(B), output)

    def interval(self, X: Array, level: float) -> tuple[Array, Array]:
        return self.source.interval(shared(self._own, X), level)

    def quantile(self, level: float) -> float:
        return self.source.quantile(level)

    def variances_over(self, X: Array) -> tuple[Array, Array]:
        return self.source.variances_over(self._own(X))


@storable("on_circles", sizes=lambda fields: f"k={len(fields['circles'])}", source="d=d+k q=q", circles="d=d")
@dataclass(frozen=True, eq=False)
class OnCircles(_OtherPoints):
    """A function of periodic inputs, from a ``source`` that takes their cosines and sines."""

    def _own(self, X: Array) -> Array:
        return self.circles.embedded(X)

    def gradient(self, X: Array) -> Array:
        points = self._own(X)
        return self.circles.along(points, self.source.gradient(points))


@storable(
    "off_circles",
    sizes=lambda fields: f"d={fields['width']} own={fields['width'] - len(fields['circles'])}",
    source="d=own q=q",
    circles="d=own",
)
@dataclass(frozen=True, eq=False)
class OffCircles(_OtherPoints):
    """A function of cosines and sines, from a ``source`` that takes the periodic inputs themselves."""

    width: int
    """How many inputs it has."""

    def _own(self, X: Array) -> Array:
        return self.circles.angular(X)

    def gradient(self, X: Array) -> Array:
        return self.circles.across(X, self.source.gradient(self._own(X)))
