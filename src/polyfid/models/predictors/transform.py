"""An output that is modelled on another scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polyfid.archive.codec import storable
from polyfid.arrays import Array
from polyfid.inputs.marginals import LOGARITHMIC, VariableMap
from polyfid.models.predictors.base import Predictor
from polyfid.models.predictors.sharing import shared, sharing


@storable("output_scale")
@dataclass(frozen=True)
class OutputScale:
    """t = g((y - origin) / width), for the logarithm or arcsinh.

    The way back goes on in a straight line below ``low`` and above ``high``, so that a stray t cannot explode.
    """

    kind: int
    origin: float
    width: float
    low: float = -np.inf
    high: float = np.inf
    reach: float = np.inf

    @property
    def name(self) -> str:
        return "logarithmic" if self.kind == LOGARITHMIC else "arcsinh"

    @cached_property
    def limits(self) -> Array:
        """The least and the greatest y whose t lies between ``low`` and ``high``, which must be finite."""
        return np.sort(self.back(np.array([self.low, self.high])))

    def forward(self, values: Array) -> Array:
        return VariableMap(self.kind, self.origin, self.width)(values)

    def slope(self, t: Array) -> Array:
        return self.width * (np.exp if self.kind == LOGARITHMIC else np.cosh)(t.clip(self.low, self.high))

    def back(self, t: Array) -> Array:
        nearest = t.clip(self.low, self.high)
        curved = (np.exp if self.kind == LOGARITHMIC else np.sinh)(nearest)
        return self.origin + self.width * curved + self.slope(t) * (t - nearest)

    def plausible(self, ends: Array, t: Array) -> Array:
        """The ``ends`` of intervals about t, within ``reach`` of it."""
        return ends.clip(t - self.reach, t + self.reach)

    def variance_back(self, t: Array, variance: Array) -> Array:
        """From the points two deviations to each side."""
        ends = self.plausible(t + np.multiply.outer([-2, 2], np.sqrt(variance)), t)
        straight = self.slope(t) * (ends - t)
        return np.maximum(*(np.square(each).sum(axis=0) / 8 for each in (self.back(ends) - self.back(t), straight)))


@storable("rescaled", source="d=d q=q")
@dataclass(frozen=True, eq=False)
class Rescaled(Predictor):
    """A predictor of t, as one of y. It predicts the median."""

    source: Predictor
    scale: OutputScale
    least: float = -np.inf
    most: float = np.inf
    """The prediction stops at these values of t. Its interval does not."""

    def mean(self, X: Array) -> Array:
        return self.scale.back(shared(self.source.mean, X).clip(self.least, self.most))

    @sharing()
    def variance(self, X: Array) -> Array:
        t = shared(self.source.mean, X)
        return self.scale.variance_back(t, self.source.variance(X)) + (self.scale.back(t) - self.mean(X)) ** 2

    def gradient(self, X: Array) -> Array:
        t = shared(self.source.mean, X)
        return (self.scale.slope(t) * (t == t.clip(self.least, self.most)))[:, :, None] * self.source.gradient(X)

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        left, right = (self.scale.slope(shared(self.source.mean, X))[:, output] for X in (A, B))
        return np.outer(left, right) * self.source.covariance(A, B, output)

    @sharing()
    def interval(self, X: Array, level: float) -> tuple[Array, Array]:
        on_scale = self.scale.plausible(np.array(self.source.interval(X, level)), shared(self.source.mean, X))
        ends = np.array([*self.scale.back(on_scale), self.mean(X)])
        return ends.min(axis=0), ends.max(axis=0)
