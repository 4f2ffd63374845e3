"""Predictors whose mean is an explicit expansion."""

from dataclasses import dataclass

import numpy as np

from polyfid.archive.codec import Deferred, storable
from polyfid.arrays import Array, row_blocks
from polyfid.models.predictors.base import Predictor, t_quantile
from polyfid.polynomials.basis import Expansion
from polyfid.regression.inner_product import InnerProduct, squared_norms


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


@storable("coefficient_uncertainty", root="terms _", residual_variance="q", unseen="d=d ?", output_variance="q ?")
@dataclass(frozen=True, eq=False)
class Uncertainty:
    root: Array
    """(terms, rank): the coefficients of an output have covariance ``residual_variance * root @ root.T``."""
    residual_variance: Array
    """(q,): of the noise, and of the terms left out that show in the residual."""
    degrees_of_freedom: float
    unseen: Expansion | None = None
    """Independent errors that the design hides, each as large as it may be in an output of unit variance."""
    output_variance: Array | None = None


@storable("least_squares_polynomial", expansion="d=d q=q terms=terms", uncertainty="d=d terms=terms q=q")
@dataclass(frozen=True, eq=False)
class LeastSquaresPolynomial(Polynomial):
    uncertainty: Deferred[Uncertainty]

    def variance(self, X: Array) -> Array:
        known, out = self.uncertainty.value, np.empty((len(X), self.expansion.coef.shape[1]))
        for rows in row_blocks(len(X), len(known.root)):
            leverages = np.square(self.expansion.basis(X[rows]) @ known.root).sum(axis=1)
            np.outer(1 + leverages, known.residual_variance, out=out[rows])
            if known.unseen is not None and known.output_variance is not None:
                out[rows] += np.outer(np.square(known.unseen(X[rows])).sum(axis=1), known.output_variance)
        return out

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        known, basis = self.uncertainty.value, self.expansion.basis
        seen = known.residual_variance[output] * np.linalg.multi_dot([basis(A), known.root, known.root.T, basis(B).T])
        if known.unseen is None or known.output_variance is None:
            return seen
        return seen + known.output_variance[output] * known.unseen(A) @ known.unseen(B).T

    def quantile(self, level: float) -> float:
        return t_quantile(self.uncertainty.value.degrees_of_freedom, level)


@storable("projected_polynomial", expansion="d=d q=q", source="d=d q=q", box="2 d")
@dataclass(frozen=True, eq=False)
class ProjectedPolynomial(Polynomial):
    """A fit with straight tails beyond a box, projected on the polynomials. Its distance from the fit is error too."""

    source: Predictor
    box: Array
    """(2, d): the least and greatest coded values at which ``source`` is trusted."""

    def variance(self, X: Array) -> Array:
        nearest = X.clip(*self.box)
        return self.source.variance(nearest) + (self.mean(X) - self.source.mean(nearest)) ** 2

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        return self.source.covariance(A.clip(*self.box), B.clip(*self.box), output)

    def quantile(self, level: float) -> float:
        return self.source.quantile(level)


@storable("truncated", source="d=d q=q", inner_product="q=q ?")
@dataclass(frozen=True, eq=False)
class Truncated(Predictor):
    """Rescales a value to norm ``bound`` where its norm is larger."""

    source: Predictor
    bound: float
    inner_product: InnerProduct | None

    def _shrinkage(self, values: Array) -> Array:
        return self.bound / np.maximum(np.sqrt(squared_norms(values, self.inner_product)), self.bound)[:, None]

    def truncate(self, values: Array) -> Array:
        return values * self._shrinkage(values)

    def mean(self, X: Array) -> Array:
        return self.truncate(self.source.mean(X))

    def gradient(self, X: Array) -> Array:
        values, slopes = self.source.mean(X), self.source.gradient(X)
        shrinkage = self._shrinkage(values)
        directions = values * shrinkage / self.bound * (shrinkage < 1)
        duals = directions if self.inner_product is None else self.inner_product.apply(directions)
        radial = np.einsum("nq,nqd->nd", duals, slopes)
        return shrinkage[:, :, None] * (slopes - directions[:, :, None] * radial[:, None, :])

    def variance(self, X: Array) -> Array:
        return self.source.variance(X)

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        return self.source.covariance(A, B, output)

    def quantile(self, level: float) -> float:
        return self.source.quantile(level)
