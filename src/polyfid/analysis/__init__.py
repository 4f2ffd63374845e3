"""Answers from a fitted model: moments, distributions, sensitivities, exceedance probabilities and validation."""

from polyfid.analysis.exceedances import Exceedance, exceedance
from polyfid.analysis.spread import Moments, moments

__all__ = ["Exceedance", "Moments", "exceedance", "moments"]
