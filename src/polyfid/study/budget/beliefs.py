"""Light Gaussian processes for planning: one for what each level adds to those below it."""

from dataclasses import dataclass, replace

import numpy as np

from polyfid.arrays import Array
from polyfid.inputs.inputs import Inputs
from polyfid.models.kriging.ensemble import Ensemble
from polyfid.models.kriging.forms import linked, polynomial, stationary
from polyfid.models.kriging.levels import fit_level
from polyfid.models.kriging.objective import Form, Part
from polyfid.models.kriging.process import LINKED, PLAIN
from polyfid.models.kriging.setting import Space
from polyfid.models.level_fit import LevelFit, Observed
from polyfid.models.multilevel.ladder import Ladder, Telescoped
from polyfid.models.multilevel.rungs import fit_rung
from polyfid.models.reduction import spread_rows
from polyfid.models.runs import Runs, Task

_SMOOTH = Form("polynomial", (Part(PLAIN, polynomial),), degree=0, tolerance=0.3)
_LOCAL = Form("kriging", (Part(PLAIN, stationary),), tolerance=0.2)
_CURVED = Form("link", (Part(LINKED, linked, 0.3),), tolerance=0.2)
_MOST_RUNS = 1000
_RUNS_TO_CHOOSE = 80
_TERMS_FOR_SCALES = 40
# A fit to many runs with this many times the squared error of one to few has stalled in its search.
_STALLED = 4.0
# A lower level is believed outright if it leaves less than this share of the squared error, and otherwise if it makes
# the runs this much likelier, as a logarithm.
_PLAINLY_LINEAR, _CONVINCING = 1e-3, 2.5


@dataclass(frozen=True, eq=False)
class Belief:
    """Of one output."""

    ladder: Ladder
    errors: Array
    """The validated mean squared error of each level's own part."""

    @classmethod
    def of(cls, inputs: Inputs, tables: list[Runs]) -> "Belief":
        space, ladder, errors = Space.of(Task(inputs, tables[-1], tuple(tables[:-1]))), Ladder(), []
        for runs in tables:
            errors.append(_add_level(space, ladder, runs))
        return cls(ladder, np.array(errors))

    @property
    def mean_square(self) -> float:
        return float(self.ladder.doubts @ self.errors)


def _add_level(space: Space, ladder: Ladder, whole: Runs) -> float:
    runs = _at_most(whole, _MOST_RUNS)
    below = ladder.values(runs)
    if len(below):
        rung, plain = (fit_rung(space.inputs, runs, lower, _TERMS_FOR_SCALES) for lower in (below, below[:0]))
        if rung.error < _PLAINLY_LINEAR * plain.error:
            fit = _fit(space, replace(rung.difference, weights=None))
            ladder.add(whole, rung.rho, fit.predictor, rung.inflation)
            return fit.mean_square
    level = _best_support(space, ladder, _at_most(runs, _RUNS_TO_CHOOSE)) if len(below) else None
    rho = np.zeros(len(below))
    if level is None:
        fit = _fit(space, runs)
        ladder.add(whole, rho, fit.predictor)
        return fit.mean_square
    lower = _taken_as_exact(ladder, level)
    fit = _fit(space, runs, lower)
    rho[level] = _typical_slope(fit)
    own = Telescoped((fit.predictor, lower.predictor), np.array([1, -rho[level]]), np.array([1.0, 0.0]))
    ladder.add(whole, rho, own)
    return fit.mean_square


def _at_most(runs: Runs, count: int) -> Runs:
    """The latest runs, which lie where the goal is, and others from all over."""
    latest = max(len(runs) - count // 2, 0)
    return runs[np.r_[spread_rows(latest, count - count // 2), np.arange(latest, len(runs))]]


def _fit(space: Space, runs: Runs, below: LevelFit | None = None) -> LevelFit:
    """All forms on few runs; on many, the one that does best on a few of them."""
    forms = [_LOCAL, _SMOOTH] if below is None else [_LOCAL, _SMOOTH, _CURVED]
    if len(runs) <= 2 * _RUNS_TO_CHOOSE:
        return fit_level(space, runs, forms, below)
    few = _at_most(runs, _RUNS_TO_CHOOSE)
    errors = [fit_level(space, few, [form], below).mean_square for form in forms]
    first, second = np.argsort(errors)[:2]
    fit = fit_level(space, runs, [forms[first]], below)
    if fit.mean_square < _STALLED * errors[second]:
        return fit
    return min(fit, fit_level(space, runs, [forms[second]], below), key=lambda each: each.mean_square)


def _taken_as_exact(ladder: Ladder, level: int) -> LevelFit:
    """The lower level's own error is counted on its own rung."""
    observed = Observed(ladder.predictor(level), ladder.tables[level])
    return LevelFit(Telescoped((observed,), np.ones(1), np.zeros(1)), "given")


def _best_support(space: Space, ladder: Ladder, runs: Runs) -> int | None:
    levels = range(len(ladder.tables))
    evidence = [fit_level(space, runs, [_LOCAL, _CURVED], _taken_as_exact(ladder, k)).evidence for k in levels]
    return int(np.argmax(evidence)) if max(evidence) > _fit(space, runs).evidence + _CONVINCING else None


def _typical_slope(fit: LevelFit) -> float:
    """The root mean square of the derivative in the lower level, as a curved link can have a mean slope of zero."""
    assert isinstance(fit.predictor, Ensemble)
    members, lower = fit.predictor.members, fit.predictor.members.lower
    assert lower is not None
    return (
        float(np.sqrt(members.shares @ [process.gain for process in members.processes])) * members.scale / lower.spread
    )
