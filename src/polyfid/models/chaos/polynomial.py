"""What all polynomial predictors share."""

from dataclasses import dataclass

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
