"""A light model for planning: the core's recursion over levels, with the error that each level adds to the top."""

from dataclasses import dataclass, replace

import numpy as np

from polyfid.arrays import Array
from polyfid.inputs.inputs import Inputs
from polyfid.models.gp.structure import POLYNOMIAL, STATIONARY, Structure
from polyfid.models.multifidelity.autoregressive import Autoregression
from polyfid.models.multifidelity.recursion import fit_levels
from polyfid.models.predictors.base import Predictor
from polyfid.models.predictors.gaussian_process import GaussianProcess
from polyfid.models.predictors.sums import WeightedSum
from polyfid.models.runs import Runs, Task, spread_rows
from polyfid.models.space import Space

# The inputs' own polynomials hold far out in their tails, where the planner also looks.
_STRUCTURE = Structure((STATIONARY, POLYNOMIAL), orthonormal=True, effort=0.3)
_MOST_RUNS = 1000


@dataclass(frozen=True, eq=False)
class PlanningModel:
    """Of one output."""

    top: Predictor
    parts: list[Predictor]
    """Each level, with the one that it rests on taken as exact."""
    gains: Array
    """How much of each part's variance reaches the top."""

    @classmethod
    def of(cls, inputs: Inputs, tables: list[Runs]) -> "PlanningModel":
        *cheap, top = map(_latest_and_others, tables)
        task = Task(inputs, top, tuple(cheap))
        # A cheap level must show its worth before runs are spent on it, and a wrong verdict only lasts one batch.
        step = Autoregression(Space.of(task), _STRUCTURE, automatic=True, averaging=False, fewest_to_compare=5)
        levels = fit_levels(task, step)
        parts, gains = [level.predictor for level in levels], np.eye(len(levels))[-1]
        for place, level in reversed(list(enumerate(levels))):
            if isinstance(own := level.predictor, GaussianProcess) and (lower := own.surface.lower) is not None:
                gains[level.source] += gains[place] * own.gain * own.scale[0] / lower.spread**2 * (level.source >= 0)
                exact = replace(lower, predictor=WeightedSum((lower.predictor,), np.ones(1), np.zeros(1)))
                parts[place] = replace(own, surface=replace(own.surface, lower=exact), carry=False)
        return cls(levels[-1].predictor, parts, gains)


def _latest_and_others(runs: Runs) -> Runs:
    """The latest runs, which lie where the goal is, and others from all over."""
    latest = max(len(runs) - _MOST_RUNS // 2, 0)
    return runs[np.r_[spread_rows(latest, _MOST_RUNS // 2), np.arange(latest, len(runs))]]
