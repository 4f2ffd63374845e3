"""What all polynomial predictors share."""

from dataclasses import dataclass

import numpy as np

from polyfid.arrays import Array
from polyfid.models.predictor import Predictor
from polyfid.polynomials.basis import Expansion


@dataclass(frozen=True, eq=False)
class Polynomial(Predictor):
    """The mean is an explicit expansion. A subclass says how large its error is."""

    expansion: Expansion

    def mean(self, X: Array) -> Array:
        return self.expansion(X)

    def gradient(self, X: Array) -> Array:
        return self.expansion.gradient(X)

    def as_expansion(self) -> Expansion:
        return self.expansion


@dataclass(frozen=True, eq=False)
class BoxedPolynomial(Polynomial):
    """Made from a first fit that is trusted only within a box."""

    source: Predictor
    box: Array
    """(2, d): the least and greatest coded values, which may be infinite."""

    def nearest(self, X: Array) -> Array:
        return np.minimum(np.maximum(X, self.box[0]), self.box[1])

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        return self.source.covariance(self.nearest(A), self.nearest(B), output)

    def reach(self, level: float) -> float | Array:
        return self.source.reach(level)
