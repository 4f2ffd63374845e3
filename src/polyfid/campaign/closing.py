"""The end of a search with random inputs. No run shows a statistic, so the model chooses, and its choice is run."""

import math
from typing import Any

import numpy as np
import pandas as pd

from polyfid.arrays import Array
from polyfid.campaign.answer import Judged
from polyfid.campaign.goal import Goal
from polyfid.campaign.region import Region
from polyfid.campaign.subject import Subject
from polyfid.models.base import Surrogate
from polyfid.models.runs import Lookup, Runs, spread_rows
from polyfid.optimization.optimizing import answer

_CONFIDENCE = 0.9
_SHARE_FOR_A_FRONT, _MOST_ON_A_FRONT = 0.25, 20
# Of an objective: a statistic that lies this near the nominal run's value is that of something that does not vary.
_CONSTANT = 1e-3

Design = dict[str, Any]
"""As the journal keeps it: the coded ``point``, the ``objectives`` that the model gives it and those of its nominal
run ``alone``, and the constraints that are ``broken``."""


def closing_runs(goal: Goal, region: Region, affordable: float) -> int:
    """How many top-level runs to keep for the end, out of those that the whole budget pays for."""
    if not (goal.seeks_design and region.space.is_random):
        return 0
    return 1 if goal.kind != "front" else max(math.floor(min(_SHARE_FOR_A_FRONT * affordable, _MOST_ON_A_FRONT)), 1)


def final_designs(
    model: Surrogate, goal: Goal, subject: Subject, region: Region, count: int, seed: int
) -> list[Design]:
    """The optimum with room for the model's error, if there is such room; or some designs from all along the front."""
    assert goal.question is not None and subject.problem is not None
    confidence = _CONFIDENCE if goal.question.constraints else None
    if not (optimum := answer(model, goal.question, confidence=confidence, seed=seed)).feasible and confidence:
        optimum = answer(model, goal.question, seed=seed)
    points, values = pd.DataFrame([optimum.point]), np.array([np.atleast_1d(optimum.value)])
    if optimum.front is not None and optimum.feasible:
        rows = np.linspace(0, len(optimum.front) - 1, count).round() if len(values[0]) == 2 else None
        front = optimum.front.iloc[spread_rows(len(optimum.front), count) if rows is None else np.unique(rows)]
        points, values = front[list(optimum.point)], front[list(optimum.objectives)].to_numpy()
    X = np.tile(region.space.centre, (len(points), 1))
    for j in region.space.design.tolist():
        X[:, j] = region.inputs.encode_column(j, points[region.inputs.names[j]].to_numpy())
    if not (allowed := region.allows(X)).all():
        X[~allowed] = region.space.from_unit(region.projected(region.space.to_unit(X[~allowed])))
    X, signs = region.as_run(X), [each.sign for each in subject.problem.objectives]
    alone = _alone(subject, Runs(X, model.fit_.predictor.mean(X)))
    broken = [each.text for each in optimum.constraints if not each.holds and not optimum.feasible]
    return [
        {"point": x.tolist(), "objectives": own.tolist(), "alone": single.tolist(), "broken": broken}
        for x, own, single, is_allowed in zip(X, values * signs, alone, region.allows(X), strict=True)
        if is_allowed
    ]


def _alone(subject: Subject, runs: Runs) -> Array:
    """(n, objectives), as if nothing were random. That says nothing of an objective that holds a probability."""
    problem = subject.problem
    assert problem is not None
    kinds = [
        {problem.statistics[leaf.value].kind for leaf in each.node.all("statistic")} for each in problem.objectives
    ]
    values = problem.evaluate(runs.X, subject.table(runs).Y).objectives
    return np.where(np.isfinite(values) & ["P" not in each for each in kinds], values, 0.0)


def confirmed(designs: list[Design], subject: Subject, runs: Runs) -> Judged:
    """The designs whose run has worked, with each objective moved by what that showed the model to be off by."""
    runs = runs[np.flatnonzero(~np.isnan(subject.table(runs).Y).any(axis=1))]
    rows = Lookup(runs.X)(np.reshape([each["point"] for each in designs], (-1, runs.X.shape[1])))
    designs, runs = [each for each, row in zip(designs, rows, strict=True) if row >= 0], runs[rows[rows >= 0]]
    real = _alone(subject, runs)
    values, alone = (np.reshape([each[key] for each in designs], real.shape) for key in ("objectives", "alone"))
    values = real + np.where(np.abs(values - alone) <= _CONSTANT * np.abs(values), 0, values - alone)
    broken = [each["broken"] for each in designs]
    return Judged(runs, values, np.array(list(map(len, broken))), broken)
