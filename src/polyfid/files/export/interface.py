"""What the caller of an exported model has to know: its inputs, their valid ranges, and its outputs."""

from dataclasses import dataclass

import numpy as np

from polyfid.inputs.columns import label_key
from polyfid.inputs.marginals import LOGARITHMIC
from polyfid.models.diagnostics import PointValidator
from polyfid.models.outcome import Fit


@dataclass(frozen=True)
class Input:
    name: str
    unit: str
    labels: tuple[str, ...]
    """Empty for a number."""
    low: float
    high: float
    """Outside ``low`` to ``high``, ``predict`` warns."""
    above: float
    """At or below this, ``predict`` refuses."""


def inputs_of(fit: Fit) -> list[Input]:
    """Unbounded sides get the largest finite number, which every language can spell."""
    validator, described = PointValidator(fit), []
    for name, marginal, low, high in zip(fit.inputs.names, fit.inputs.marginals, *validator.limits, strict=True):
        kind, origin, *_ = marginal.variable_map
        limits = np.nan_to_num([low, high, origin if kind == LOGARITHMIC else -np.inf]).tolist()
        labels = tuple(map(label_key, marginal.labels or ()))
        described.append(Input(name, str(fit.inputs.units.get(name, "")), labels, *limits))
    return described
