"""What a Gaussian process needs of a kernel, and kernels that are blind to what lies beyond a box."""

from dataclasses import dataclass
from typing import Protocol

from polyfid.archive.codec import storable
from polyfid.arrays import Array


class Function(Protocol):
    """A storable function of coded points, such as an ``Expansion``."""

    def __call__(self, X: Array) -> Array:
        """(n, q) values."""

    def gradient(self, X: Array) -> Array:
        """(n, q, d) derivatives."""


class Kernel(Protocol):
    """A storable covariance function of coded points, of about unit size."""

    def matrix(self, A: Array, B: Array) -> Array:
        """(len(A), len(B)), as a new row-major array."""

    def diagonal(self, A: Array) -> Array:
        """(len(A),)."""

    def combination(self, centres: Array, weights: Array) -> Function:
        """The function ``matrix(X, centres) @ weights``, in the form that is quickest to evaluate."""


@storable("clipped_function", source="d=d q=q", box="2 d")
@dataclass(frozen=True, eq=False)
class ClippedFunction:
    source: Function
    box: Array

    def __call__(self, X: Array) -> Array:
        return self.source(X.clip(*self.box))

    def gradient(self, X: Array) -> Array:
        nearest = X.clip(*self.box)
        return self.source.gradient(nearest) * (nearest == X)[:, None, :]


@storable("clipped_kernel", source="d=d", box="2 d")
@dataclass(frozen=True, eq=False)
class ClippedKernel:
    source: Kernel
    box: Array

    def matrix(self, A: Array, B: Array) -> Array:
        return self.source.matrix(A.clip(*self.box), B.clip(*self.box))

    def diagonal(self, A: Array) -> Array:
        return self.source.diagonal(A.clip(*self.box))

    def combination(self, centres: Array, weights: Array) -> ClippedFunction:
        return ClippedFunction(self.source.combination(centres.clip(*self.box), weights), self.box)
