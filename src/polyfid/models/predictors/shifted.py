"""A level that is evaluated at slightly other inputs."""

from dataclasses import dataclass

import numpy as np

from polyfid.archive.codec import storable
from polyfid.arrays import Array
from polyfid.models.gp.amplitude import Amplitude
from polyfid.models.predictors.base import Predictor
from polyfid.models.predictors.sharing import shared, sharing


@storable("shifted", source="d=d q=1", size="d=d", growths="d", steps="d", sizes="q=1")
@dataclass(frozen=True, eq=False)
class Shifted(Predictor):
    """``source`` at ``x * exp(s * growths) + s * steps``, where s is ``size``."""

    source: Predictor
    size: Amplitude
    growths: Array
    steps: Array

    def moved(self, X: Array) -> Array:
        sizes = self.size(X)
        return X * np.exp(sizes * self.growths) + sizes * self.steps

    def mean(self, X: Array) -> Array:
        return shared(self.source.mean, shared(self.moved, X))

    def variance(self, X: Array) -> Array:
        return self.source.variance(shared(self.moved, X))

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        return self.source.covariance(shared(self.moved, A), shared(self.moved, B), output)

    @sharing()
    def gradient(self, X: Array) -> Array:
        moved, sizes = shared(self.moved, X), self.size(X)
        slopes = self.source.gradient(moved)[:, 0]
        along = np.sum(slopes * (moved * self.growths + self.steps), axis=1, keepdims=True)
        growing = sizes * self.size.log_gradient(X)
        return (slopes * np.exp(sizes * self.growths) + along * growing)[:, None]
