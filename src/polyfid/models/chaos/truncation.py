"""The truncation that rescales a value to norm τ where its norm is larger."""

from dataclasses import dataclass

import numpy as np

from polyfid.archive.codec import storable
from polyfid.arrays import Array
from polyfid.models.predictor import Predictor
from polyfid.regression.inner_product import InnerProduct, squared_norms


@storable("truncated", source="d=d q=q", inner_product="q=q ?")
@dataclass(frozen=True, eq=False)
class Truncated(Predictor):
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

    def reach(self, level: float) -> float | Array:
        return self.source.reach(level)
