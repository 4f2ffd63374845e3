"""Answers from a fitted model: moments, distributions, sensitivities, exceedance probabilities and validation."""

from polyfid.analysis.distribution import Density, Quantiles, density, quantiles
from polyfid.analysis.exceedances import Exceedance, exceedance
from polyfid.analysis.sensitivity import Shapley, Sobol, shapley, sobol
from polyfid.analysis.statistical_moments import Moments, moments
from polyfid.analysis.validation import LearningCurve, Validation, learning_curve, validate

__all__ = [
    "Density",
    "Exceedance",
    "LearningCurve",
    "Moments",
    "Quantiles",
    "Shapley",
    "Sobol",
    "Validation",
    "density",
    "exceedance",
    "learning_curve",
    "moments",
    "quantiles",
    "shapley",
    "sobol",
    "validate",
]
