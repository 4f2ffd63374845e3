"""Where ranges come from the runs, new points often fall beyond them, and there a high degree soon explodes.

So the polynomial is followed only as far as its own doubt stays small, and a line takes over from there. The same goes
for the tails of correlated inputs, which no projection can tame.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from polyfid.models.chaos.expected_error import long_tailed
from polyfid.models.continued import Continued
from polyfid.models.outcome import Outcome
from polyfid.models.reduction import spread_rows
from polyfid.models.runs import Task

# Beyond each end of an input's range, in lengths of that range.
_DISTANCES = np.r_[0, np.geomspace(0.005, 20, 13)]
_PROBES, _SLOPE_POINTS = 3, 1000
# How much doubt may be added on the way to the fence, in standard deviations of the output.
_TOLERATED_DOUBT = 0.25


def fenced(task: Task, outcome: Outcome) -> Outcome:
    """The same fit of a ``Polynomial``, continued along a line where needed. A law without long tails stays inside."""
    inputs, runs = task.inputs, task.runs
    if not inputs.assumed and inputs.correlation is None:
        return outcome
    first: Any = outcome.predictor
    numeric = np.array([marginal.labels is None for marginal in inputs.marginals])
    supports = np.array([marginal.support for marginal in inputs.marginals]).T
    ranges = np.where(long_tailed(inputs), [runs.X.min(axis=0), runs.X.max(axis=0)], supports)
    box = np.tile([[-np.inf], [np.inf]], len(inputs))
    for position in np.flatnonzero(numeric & (first.expansion.basis.index_set.max_degrees > 1)):
        (low, high), order = ranges[:, position], np.argsort(runs.X[:, position], kind="stable")
        values = np.array([low - (high - low) * _DISTANCES, high + (high - low) * _DISTANCES])
        probes = np.repeat(runs.X[[order[:_PROBES], order[-_PROBES:]]][:, None], len(_DISTANCES), axis=1)
        probes[..., position] = values[:, :, None]
        with np.errstate(all="ignore"):
            doubt = first.variance(probes.reshape(-1, len(inputs))).sum(axis=1).reshape(probes.shape[:3]).mean(axis=2)
            lost = ~(doubt - doubt[:, :1] <= _TOLERATED_DOUBT**2 * np.square(runs.spread).sum())
        for end in np.flatnonzero(lost.any(axis=1)):
            box[end, position] = values[end, max(int(np.argmax(lost[end])) - 1, 0)]
    if np.isinf(box).all():
        return outcome
    # The slopes are measured over the ranges, however far out the fence stands.
    ranges = np.where(np.isinf(box).all(axis=0), box, ranges)
    continued = Continued.of(first, ranges, runs, runs.X[spread_rows(len(runs), _SLOPE_POINTS)])
    return replace(outcome, predictor=replace(continued, box=box))
