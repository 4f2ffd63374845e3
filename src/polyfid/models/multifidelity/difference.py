"""What a cheap model leaves out is often one small effect, of one sign, that goes as a power law of the inputs.

Its logarithm is then far simpler than the difference itself.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polyfid.archive.codec import Deferred
from polyfid.arrays import Array
from polyfid.inputs.marginals import LOGARITHMIC
from polyfid.models.multifidelity.options import Option, OptionFitter, Support
from polyfid.models.outcome import Outcome
from polyfid.models.predictors.sums import WeightedSum
from polyfid.models.predictors.surface import Lower
from polyfid.models.predictors.transform import OutputScale
from polyfid.models.runs import Runs
from polyfid.models.selection.transforms import spanning

_FEWEST_RUNS = 4
_ROUNDING = 1e-7  # of the output's spread


def by_difference(
    fitter: OptionFitter, runs: Runs, support: Support, scales: Sequence[OutputScale | None]
) -> list[Option]:
    """The level below plus an exponential, if it is on one side of every run. ``scales`` are those that suit it."""
    source, level, lower = support
    differences = runs.Y - (values := lower.mean(runs.X))
    usual, is_constant = float(np.median(differences)), np.ptp(differences) <= _ROUNDING * runs.spread[0]
    if runs.repeats.max() + 1 < _FEWEST_RUNS or (differences * usual <= 0).any() or is_constant:
        return []
    gradients = None if runs.gradients is None else runs.gradients - lower.gradient(runs.X)
    own_runs, scale = replace(runs, Y=differences, gradients=gradients), OutputScale(LOGARITHMIC, 0.0, usual)
    scale, on_logs = spanning(scale, differences), [each for each in scales if each and each.kind == LOGARITHMIC]
    data = fitter.data(own_runs, scale, Lower(lower, 0.0, 1.0, 0.0, *on_logs), alike=False)
    candidate = fitter.fit(data, own_runs, scale, (), support).candidate
    own, points = candidate.outcome, fitter.space.integration_points
    total, below = WeightedSum((lower, own.predictor), np.ones(2), np.ones(2)), lower.mean(points)[:, 0]
    rho = np.nan if data.lower_is_linear else np.cov(below, total.mean(points)[:, 0])[0, 1] / np.var(below, ddof=1)
    method = f"{level.phrase}, plus a difference of one sign on a logarithmic scale"
    found = replace(own.finding(0), method=method, rho=(*level.rho, float(rho)))
    held_out = Deferred[Array](value=own.held_out.value + values - level.without_its_runs(runs.X, values))
    candidate = replace(candidate, outcome=Outcome(total, (found,), held_out, own.noise), runs=runs)
    return [Option(candidate, level.scale, level.learned, source)]
