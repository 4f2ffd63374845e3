"""Weighted sums of predictors: rival models of one thing, or independent parts of it."""

from dataclasses import dataclass

import numpy as np

from polyfid.archive.codec import storable
from polyfid.arrays import BLOCK_VALUES, Array, row_blocks
from polyfid.models.predictors.base import Predictor
from polyfid.models.predictors.sharing import shared, sharing
from polyfid.polynomials.basis import Expansion, on_common_basis


@dataclass(frozen=True, eq=False)
class Sum(Predictor):
    parts: tuple[Predictor, ...]
    weights: Array

    def _each(self, method: str, *arguments: object) -> Array:
        with sharing():
            return np.array([getattr(part, method)(*arguments) for part in self.parts])

    def _weighted(self, values: Array) -> Array:
        return np.einsum("k,k...->...", self.weights, values)

    def mean(self, X: Array) -> Array:
        if X.size > BLOCK_VALUES and len(X) > 1:
            return np.vstack([self.mean(X[rows]) for rows in row_blocks(*X.shape)])
        with sharing():
            return self._weighted(np.array([shared(part.mean, X) for part in self.parts]))

    def gradient(self, X: Array) -> Array:
        return self._weighted(self._each("gradient", X))

    def as_expansion(self) -> Expansion | None:
        expansions = [expansion for part in self.parts if (expansion := part.as_expansion()) is not None]
        if len(expansions) < len(self.parts):
            return None
        basis, coefficients = on_common_basis(expansions)
        return Expansion(basis, self._weighted(np.array(coefficients)))


@storable("mixture", parts="*k d=d q=q", weights="k")
@dataclass(frozen=True, eq=False)
class Mixture(Sum):
    """Where the parts disagree, that counts as uncertainty too."""

    def _departures(self, X: Array) -> tuple[Array, Array]:
        """The mean, and each part's own less that."""
        means = np.array([shared(part.mean, X) for part in self.parts])
        return self._weighted(means), means - self._weighted(means)

    @sharing()
    def variance(self, X: Array) -> Array:
        return self._weighted(self._each("variance", X) + self._departures(X)[1] ** 2)

    @sharing()
    def covariance(self, A: Array, B: Array, output: int) -> Array:
        left, right = (self._departures(X)[1][:, :, output] for X in (A, B))
        return self._weighted(self._each("covariance", A, B, output)) + (left.T * self.weights) @ right

    @sharing()
    def interval(self, X: Array, level: float) -> tuple[Array, Array]:
        """Each side on its own, as a part on another scale has a lopsided interval."""
        mean, departures = self._departures(X)
        sides = self._each("interval", X, level) - (mean + departures)[:, None]
        below, above = np.sqrt(self._weighted(sides**2) + self.quantile(level) ** 2 * self._weighted(departures**2))
        return mean - below, mean + above


@storable("weighted_sum", parts="*k d=d q=q", weights="k", variance_weights="k")
@dataclass(frozen=True, eq=False)
class WeightedSum(Sum):
    variance_weights: Array
    """What each part's variance is multiplied by: its weight squared if the errors are independent, 0 to ignore it."""

    def variance(self, X: Array) -> Array:
        pairs = zip(self.variance_weights, self.parts, strict=True)
        with sharing():
            return sum((weight * shared(part.variance, X) for weight, part in pairs if weight), np.zeros((len(X), 1)))

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        pairs = zip(self.variance_weights, self.parts, strict=True)
        return sum(
            (weight * part.covariance(A, B, output) for weight, part in pairs if weight), np.zeros((len(A), len(B)))
        )

    def interval(self, X: Array, level: float) -> tuple[Array, Array]:
        """Each side adds in squares, so a part from few runs keeps its wide quantiles."""
        sides = (self._each("interval", X, level) - self._each("mean", X)[:, None]) ** 2
        sides[self.weights <= 0] = sides[self.weights <= 0, ::-1]
        mean, (below, above) = self.mean(X), np.sqrt(np.tensordot(self.variance_weights, sides, 1))
        return mean - below, mean + above
