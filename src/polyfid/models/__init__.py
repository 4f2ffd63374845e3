"""The surrogates."""

from polyfid.models.auto.estimator import AutoSurrogate
from polyfid.models.base import Surrogate, load
from polyfid.models.chaos import DorflerChaos, PolynomialChaos, adaptive_chaos
from polyfid.models.kriging.estimators import CoKriging, Kriging
from polyfid.models.multifidelity.estimator import MultiFidelity
from polyfid.models.multilevel.estimator import MultilevelSurrogate

__all__ = [
    "AutoSurrogate",
    "CoKriging",
    "DorflerChaos",
    "Kriging",
    "MultiFidelity",
    "MultilevelSurrogate",
    "PolynomialChaos",
    "Surrogate",
    "adaptive_chaos",
    "load",
]
