"""What fitting produces: a frozen function of coded points that knows its own uncertainty."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import stdtrit

from polyfid.arrays import Array, row_blocks
from polyfid.polynomials.basis import Expansion


class Predictor(ABC):
    """Points are coded (n, d) float arrays that have already been checked. Results always have an axis of outputs."""

    @abstractmethod
    def mean(self, X: Array) -> Array:
        """(n, q) predictions."""

    @abstractmethod
    def variance(self, X: Array) -> Array:
        """(n, q) expected squared error against a new run, noise included."""

    @abstractmethod
    def gradient(self, X: Array) -> Array:
        """(n, q, d) derivatives of the mean; zero for categories."""

    @abstractmethod
    def covariance(self, A: Array, B: Array, output: int) -> Array:
        """(len(A), len(B)) covariance of one output's error.

        What ``variance`` holds beyond this diagonal is noise, or too rough to be correlated between points.
        """

    def interval(self, X: Array, level: float) -> tuple[Array, Array]:
        """(n, q) bounds that hold a new run's result with this probability."""
        mean, half_width = self.mean(X), self.quantile(level) * np.sqrt(self.variance(X))
        return mean - half_width, mean + half_width

    def quantile(self, level: float) -> float:
        """How many deviations an interval spans on each side."""
        return t_quantile(np.inf, level)

    def variances_over(self, X: Array) -> tuple[Array, Array]:
        """(q,) each: the mean of the predictive variance over these points, and the variance of the predictions."""
        origin = self.mean(X[:1])
        errors, first, second = np.zeros((3, origin.shape[1]))
        for rows in row_blocks(len(X), origin.shape[1]):
            departures = self.mean(X[rows]) - origin
            errors += self.variance(X[rows]).sum(axis=0)
            first, second = first + departures.sum(axis=0), second + np.square(departures).sum(axis=0)
        return errors / len(X), (second / len(X) - (first / len(X)) ** 2).clip(0)

    def as_expansion(self) -> Expansion | None:
        """The mean in polynomials that are orthonormal under the inputs' distributions, if it is a polynomial."""
        return None


def t_quantile(degrees_of_freedom: float, level: float) -> float:
    """Half the width of Student's central interval."""
    return float(stdtrit(degrees_of_freedom, 0.5 + level / 2))
