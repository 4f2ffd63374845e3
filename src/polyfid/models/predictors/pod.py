"""Fields from the scores of their modes, and back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polyfid.archive.codec import storable
from polyfid.arrays import Array
from polyfid.models.predictors.base import Predictor
from polyfid.models.predictors.columns import SideBySide
from polyfid.polynomials.basis import Expansion


@storable("pod_field", scores="d=d q=k", centre="q", modes="k q", remainder="q")
@dataclass(frozen=True, eq=False)
class PodField(Predictor):
    """Outputs from a predictor of their modes' scores, whose errors are taken to be independent."""

    scores: Predictor
    centre: Array
    modes: Array
    remainder: Array
    """(q,): the variance that the modes leave out."""

    def mean(self, X: Array) -> Array:
        values = self.scores.mean(X) @ self.modes
        values += self.centre
        return values

    def variance(self, X: Array) -> Array:
        return self.scores.variance(X) @ self.modes**2 + self.remainder

    def gradient(self, X: Array) -> Array:
        return self.modes.T @ self.scores.gradient(X)

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        total = np.zeros((len(A), len(B)))
        for mode, value in enumerate(self.modes[:, output]):
            total += value**2 * self.scores.covariance(A, B, mode)
        return total

    def quantile(self, level: float) -> float:
        leading = self.scores.parts[0] if isinstance(self.scores, SideBySide) else self.scores
        return leading.quantile(level)

    def variances_over(self, X: Array) -> tuple[Array, Array]:
        scores = self.scores.mean(X)
        root = np.linalg.qr(scores - scores.mean(axis=0), mode="r") / np.sqrt(len(X))
        errors = self.scores.variance(X).mean(axis=0) @ self.modes**2 + self.remainder
        return errors, np.square(root @ self.modes).sum(axis=0)

    def as_expansion(self) -> Expansion | None:
        return self._expansion

    @cached_property
    def _expansion(self) -> Expansion | None:
        scores = self.scores.as_expansion()
        if scores is None:
            return None
        coef = scores.coef @ self.modes
        coef[scores.basis.index_set.degrees == 0] += self.centre
        return Expansion(scores.basis, coef)


@storable("pod_scores", source="d=d q=outputs", centre="outputs", duals="q outputs")
@dataclass(frozen=True, eq=False)
class PodScores(Predictor):
    """The scores of another predictor's outputs. Its errors in those outputs are taken to be independent."""

    source: Predictor
    centre: Array
    duals: Array

    def mean(self, X: Array) -> Array:
        return (self.source.mean(X) - self.centre) @ self.duals.T

    def variance(self, X: Array) -> Array:
        return self.source.variance(X) @ self.duals.T**2

    def gradient(self, X: Array) -> Array:
        return self.duals @ self.source.gradient(X)

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        return np.zeros((len(A), len(B)))
