"""The surrogates."""

from polyfid.models.base import Surrogate, load
from polyfid.models.chaos.estimator import PolynomialChaos

__all__ = ["PolynomialChaos", "Surrogate", "load"]
