"""A weighted average of whole models."""

from dataclasses import dataclass

import numpy as np

from polyfid.archive.codec import storable
from polyfid.arrays import Array
from polyfid.models.predictor import Predictor
from polyfid.polynomials.basis import Expansion, on_common_basis


@storable("mixture", parts="*k d=d q=q", shares="k")
@dataclass(frozen=True, eq=False)
class Mixture(Predictor):
    """Where the parts disagree, that counts as uncertainty too."""

    parts: tuple[Predictor, ...]
    shares: Array

    def _averaged(self, values: list[Array] | Array) -> Array:
        return sum((share * value for share, value in zip(self.shares, values, strict=True)), start=np.zeros(()))

    def _means(self, X: Array) -> Array:
        return np.array([part.mean(X) for part in self.parts])

    def mean(self, X: Array) -> Array:
        return self._averaged([part.mean(X) for part in self.parts])

    def gradient(self, X: Array) -> Array:
        return self._averaged([part.gradient(X) for part in self.parts])

    def variance(self, X: Array) -> Array:
        means = self._means(X)
        return self._averaged(
            np.array([part.variance(X) for part in self.parts]) + (means - self._averaged(means)) ** 2
        )

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        left, right = (means - self.shares @ means for means in (self._means(X)[:, :, output] for X in (A, B)))
        return self._averaged([part.covariance(A, B, output) for part in self.parts]) + (left.T * self.shares) @ right

    def interval(self, X: Array, level: float) -> tuple[Array, Array]:
        """Each side on its own, as a part on another scale has a lopsided interval."""
        means, bounds = self._means(X), np.array([part.interval(X, level) for part in self.parts])
        mean = self._averaged(means)
        disagreement = self.reach(level) ** 2 * self._averaged((means - mean) ** 2)
        below, above = np.sqrt(self._averaged((bounds - means[:, None]) ** 2) + disagreement)
        return mean - below, mean + above

    def as_expansion(self) -> Expansion | None:
        expansions = [expansion for part in self.parts if (expansion := part.as_expansion()) is not None]
        if len(expansions) < len(self.parts):
            return None
        basis, coefficients = on_common_basis(expansions)
        return Expansion(basis, self._averaged(coefficients))
