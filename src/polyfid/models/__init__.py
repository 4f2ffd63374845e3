"""The surrogates."""

from polyfid.models.base import Surrogate, load
from polyfid.models.chaos import DorflerChaos, PolynomialChaos, adaptive_chaos
from polyfid.models.kriging import Kriging
from polyfid.models.multifidelity.estimators import CoKriging, MultiFidelity, MultilevelSurrogate
from polyfid.models.selection.auto import AutoSurrogate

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
