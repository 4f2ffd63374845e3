"""A prior, its kernels and their functions, all blind to what lies beyond a box."""

from dataclasses import dataclass

from polyfid.archive.codec import storable
from polyfid.arrays import Array
from polyfid.models.priors import Function, Kernel, Prior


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


class ClippedPrior:
    """The training points must lie in the box."""

    def __init__(self, source: Prior, box: Array) -> None:
        self._source, self._box = source, box
        self.start, self.bounds, self.gram, self.penalty = source.start, source.bounds, source.gram, source.penalty

    def kernel(self, parameters: Array) -> ClippedKernel:
        return ClippedKernel(self._source.kernel(parameters), self._box)
