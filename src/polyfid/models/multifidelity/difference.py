"""What a cheap model leaves out is often one small effect, of one sign, that goes as a power law of the inputs.

Its logarithm is then far simpler than the difference itself.
"""

from dataclasses import replace

import numpy as np

from polyfid.inputs.marginals import LOGARITHMIC
from polyfid.models.predictors.base import Predictor
from polyfid.models.predictors.transform import OutputScale
from polyfid.models.runs import Runs
from polyfid.models.selection.transforms import spanning

_FEWEST_RUNS = 4


def difference(runs: Runs, lower: Predictor) -> Runs:
    gradients = None if runs.gradients is None else runs.gradients - lower.gradient(runs.X)
    return replace(runs, Y=runs.Y - lower.mean(runs.X), gradients=gradients)


def scale_of(differences: Runs, spread: float) -> OutputScale | None:
    """The logarithm, if the differences have one sign and are more than rounding."""
    values = differences.Y[:, 0]
    usual = float(np.median(values))
    if differences.repeats.max() + 1 < _FEWEST_RUNS or (values * usual <= 0).any() or np.ptp(values) <= 1e-7 * spread:
        return None
    return spanning(OutputScale(LOGARITHMIC, 0.0, usual), values)
