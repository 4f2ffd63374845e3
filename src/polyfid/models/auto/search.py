"""The candidates for one output: each scale of the output, on each cheap level or on none."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from polyfid.models.auto.choice import Candidate, choose, score
from polyfid.models.auto.transforms import OutputScale, rescaled_fit, scales_worth_trying
from polyfid.models.auto.verdict import judge
from polyfid.models.chaos.search import fit_found_terms
from polyfid.models.continued import fenced
from polyfid.models.kriging.forms import (
    ACROSS_LEVELS,
    BETWEEN_CHEAP_LEVELS,
    BORROWED_CORRECTION,
    FEW_RUNS_ALONE,
    ONE_LEVEL,
)
from polyfid.models.kriging.levels import draws_for, fit_level, with_honest_error
from polyfid.models.kriging.setting import Space
from polyfid.models.level_fit import LevelFit
from polyfid.models.outcome import Outcome
from polyfid.models.reduction import spread_rows
from polyfid.models.runs import Runs, Task

# An explicit expansion beside the Gaussian processes only pays where it is exactly sparse, and then by far, or
# where the runs are too many for the processes to use well.
_POLYNOMIAL_MARGIN = 4.0
_FEWEST_RUNS_FOR_TERMS, _MANY_RUNS = 10, 1000
_MOST_RUNS_ON_EVERY_SCALE, _RUNS_TO_CHOOSE_A_SCALE = 1500, 250
_EXACT = 1e-12

_Chain = tuple[LevelFit, tuple[int, ...]]
"""A fit, and the cheap levels that it rests on."""


def fit_best(task: Task) -> Outcome:
    space, tables = Space.of(task), [level for level in (*task.cheap, task.runs) if isinstance(level, Runs)]
    # A function's values may leave the range on which a scale is defined.
    scales = [None, *(scales_worth_trying(tables) if len(tables) > len(task.cheap) else [])]
    if len(scales) > 1 and max(map(len, tables)) > _MOST_RUNS_ON_EVERY_SCALE:
        sample = Task(task.inputs, _thinned(task.runs), tuple(_thinned(level) for level in tables[:-1]))
        scales = [max(scales, key=lambda scale: max(map(score, _candidates(sample, space, scale))))]
    candidates = [candidate for scale in scales for candidate in _candidates(task, space, scale)]
    exact = _EXACT * task.runs.spread[0] ** 2
    if simplest := [c for c in candidates if not c.levels and max(c.fit.mean_square, c.doubt) < exact]:
        candidates = simplest
    best = choose(candidates)
    finding = judge(best, candidates, len(task.cheap))
    best = with_honest_error(best, space)
    if task.inputs.assumed:
        suspects = np.flatnonzero(task.inputs.numeric & (space.corners[1] > space.corners[0]))
        best = replace(best, predictor=fenced(best.predictor, space.points, space.corners, suspects, task.runs.spread))
    return best.outcome(finding)


def _thinned(runs: Runs) -> Runs:
    """The same rows, whatever order the runs came in."""
    return runs[np.argsort(runs.repeats, kind="stable")[spread_rows(len(runs), _RUNS_TO_CHOOSE_A_SCALE)]]


def _candidates(task: Task, space: Space, scale: OutputScale | None) -> Iterator[Candidate]:
    def rescaled(runs: Runs) -> Runs:
        return runs if scale is None else replace(runs, Y=scale.forward(runs.Y))

    def candidate(fit: LevelFit, levels: tuple[int, ...]) -> Candidate:
        return Candidate.of(fit if scale is None else rescaled_fit(fit, scale, task.runs), levels, space)

    chains: list[_Chain] = []
    for place, level in enumerate(task.cheap):
        if isinstance(level, Runs):
            runs = rescaled(level)
            options: list[_Chain] = [(_alone(space, runs, scale), ())]
            options += [(fit_level(space, runs, BETWEEN_CHEAP_LEVELS, below), used) for below, used in chains]
            fit, used = min(options, key=lambda option: option[0].mean_square)
            fit = replace(fit, terms=options[0][0].terms)
        else:
            fit, used = LevelFit(level, "given"), ()
        chains.append((fit, (*used, place)))
    runs = rescaled(task.runs)
    yield candidate(_alone(space, runs, scale, draws_for(runs)), ())
    for below, used in chains:
        forms = ACROSS_LEVELS if below.terms is None else [*ACROSS_LEVELS, BORROWED_CORRECTION]
        fit = fit_level(space, runs, forms, below, draws=draws_for(runs))
        which = "the cheap level" if len(chains) == 1 else f"cheap level {used[-1] + 1}"
        yield candidate(replace(fit, method=fit.method.replace("the cheap level", which)), used)


def _alone(space: Space, runs: Runs, scale: OutputScale | None, draws: int = 0) -> LevelFit:
    processes = fit_level(space, runs, FEW_RUNS_ALONE if draws else ONE_LEVEL, draws=draws)
    if len(runs) < (_FEWEST_RUNS_FOR_TERMS if scale is None else _MANY_RUNS):
        return processes
    polynomial = LevelFit.from_outcome(fit_found_terms(Task(space.inputs, runs)), runs)
    is_better = (_POLYNOMIAL_MARGIN if len(runs) < _MANY_RUNS else 1.0) * polynomial.mean_square < processes.mean_square
    best = replace(polynomial, evidence=processes.evidence) if is_better else processes
    return replace(best, terms=polynomial.predictor.as_expansion())
