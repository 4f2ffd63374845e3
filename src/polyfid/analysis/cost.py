"""Roughly what a prediction costs. It is counted and never timed, so that the results which depend on it repeat."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from polyfid.polynomials.basis import Expansion


def nanoseconds_for_errors(predictor: Any, inputs: int, centres: int) -> float:
    """For one point's variance, and its covariance with some others. ``centres`` counts those and the runs."""
    return 12 * nanoseconds_for(predictor, inputs) + centres * (20 + 3 * inputs)


def nanoseconds_for(part: Any, inputs: int) -> float:
    """For one point of a predictor or function of any kind, whose work follows the terms and centres that it stores."""
    if isinstance(part, Expansion):
        return 10 * inputs + len(part.coef) * (0.5 + part.coef.shape[1] / 16)
    if isinstance(part, np.ndarray):
        return max(part.shape, default=0) * (0.3 + inputs / 25)
    if isinstance(part, tuple | list):
        return sum(nanoseconds_for(item, inputs) for item in part)
    if is_dataclass(part) and not isinstance(part, type):
        return sum(nanoseconds_for(getattr(part, field.name), inputs) for field in fields(part) if field.init)
    # A user's function, or a foreign regressor.
    return 2000 if callable(part) or hasattr(part, "predict") else 0
