"""A kernel whose size goes as a product of powers of the inputs, as physical effects do."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polyfid.archive.codec import storable
from polyfid.arrays import Array
from polyfid.models.gp.features import Features
from polyfid.models.gp.stationary_prior import StationaryPrior, sparse
from polyfid.models.predictors.functions import Function, Kernel

REACH = -0.1, 1.1
"""The features that an amplitude follows. Beyond them it stays as it is."""
_SLOPE, _STEEPEST = 3.0, 8.0


@storable("amplitude", features="d=d width=k", rates="k")
@dataclass(frozen=True, eq=False)
class Amplitude:
    """``exp(features @ rates + offset)``."""

    features: Features
    rates: Array
    offset: float

    def __call__(self, X: Array) -> Array:
        """(n, 1)."""
        return np.exp(np.einsum("ij,j->i", self.features(X).clip(*REACH), self.rates) + self.offset)[:, None]

    def log_gradient(self, X: Array) -> Array:
        values = self.features(X)
        return self.features.pull_back(X, self.rates * (values == values.clip(*REACH)))


@storable("modulated_function", source="d=d q=q", amplitude="d=d")
@dataclass(frozen=True, eq=False)
class ModulatedFunction:
    source: Function
    amplitude: Amplitude

    def __call__(self, X: Array) -> Array:
        return self.amplitude(X) * self.source(X)

    def gradient(self, X: Array) -> Array:
        growth = self.source(X)[:, :, None] * self.amplitude.log_gradient(X)[:, None]
        return self.amplitude(X)[:, :, None] * (self.source.gradient(X) + growth)


@storable("modulated_kernel", source="d=d", amplitude="d=d")
@dataclass(frozen=True, eq=False)
class ModulatedKernel:
    source: Kernel
    amplitude: Amplitude

    def matrix(self, A: Array, B: Array) -> Array:
        K = self.source.matrix(A, B)
        K *= self.amplitude(A)
        K *= self.amplitude(B).T
        return K

    def diagonal(self, A: Array) -> Array:
        return self.source.diagonal(A) * self.amplitude(A)[:, 0] ** 2

    def combination(self, centres: Array, weights: Array) -> ModulatedFunction:
        return ModulatedFunction(self.source.combination(centres, weights * self.amplitude(centres)), self.amplitude)


class ModulatedPrior:
    """Parameters: the rate at which the log amplitude grows along each of ``features``, then those of ``source``."""

    def __init__(self, source: StationaryPrior, features: Features, X: Array) -> None:
        self.source, self._features, self._middle = source, features, features(X).mean(axis=0)
        self._count = len(features)
        self.bounds = np.vstack([np.tile([-_STEEPEST, _STEEPEST], (self._count, 1)), source.bounds])
        self.strides = np.r_[np.ones(self._count), source.strides]

    def start(self, of_source: Array) -> Array:
        return np.r_[np.zeros(self._count), of_source]

    def prepare(self, X: Array) -> None:
        self.source.prepare(X)
        self._places = self._features(X) - self._middle

    def gram(self, parameters: Array) -> tuple[Array, Callable[[Array], Array]]:
        K, to_source = self.source.gram(parameters[self._count :])
        sizes = np.exp(self._places @ parameters[: self._count])
        products = np.outer(sizes, sizes)

        def pull_back(sensitivity: Array) -> Array:
            inner = sensitivity * products
            by_logs = np.einsum("ij,ij->i", inner, K) + np.einsum("ij,ij->j", inner, K)
            return np.concatenate([by_logs @ self._places, to_source(inner)])

        return K * products, pull_back

    def changes(self, parameters: Array, weights: Array) -> Array:
        K, sizes = self.gram(parameters)[0], np.exp(self._places @ parameters[: self._count])
        K += np.tril(K, -1).T
        by_rates = self._places * (K @ weights)[:, None] + K @ (self._places * weights[:, None])
        by_source = sizes[:, None] * self.source.changes(parameters[self._count :], sizes * weights)
        return np.hstack([by_rates / _SLOPE, by_source])

    def penalty(self, parameters: Array) -> tuple[float, Array]:
        own, of_source = sparse(parameters[: self._count], _SLOPE), self.source.penalty(parameters[self._count :])
        return own[0] + of_source[0], np.concatenate([own[1], of_source[1]])

    def kernel(self, parameters: Array) -> ModulatedKernel:
        rates = parameters[: self._count].copy()
        amplitude = Amplitude(self._features, rates, -float(self._middle @ rates))
        return ModulatedKernel(self.source.kernel(parameters[self._count :]), amplitude)
