"""What a Gaussian prior over functions offers, be it a stationary kernel or a prior on polynomial coefficients."""

from collections.abc import Callable
from typing import Protocol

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


class Prior(Protocol):
    """A family of kernels, prepared for one set of training points. Noise and overall scale are not its concern."""

    start: Array
    bounds: Array
    """(parameters, 2)."""

    def gram(self, parameters: Array) -> tuple[Array, Callable[[Array], Array]]:
        """The kernel between the training points, and the map from ``Likelihood.sensitivity()`` to the gradient.

        Only the matrix's lower triangle need be right, and the caller may overwrite it.
        """

    def penalty(self, parameters: Array) -> tuple[float, Array]:
        """Minus the log density of the parameters, and its gradient."""

    def kernel(self, parameters: Array) -> Kernel: ...
