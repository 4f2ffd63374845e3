"""Polynomial chaos: least squares on a given set, and the search for a good one."""

from polyfid.models.chaos.dorfler import DorflerChaos, adaptive_chaos
from polyfid.models.chaos.estimator import PolynomialChaos

__all__ = ["DorflerChaos", "PolynomialChaos", "adaptive_chaos"]
