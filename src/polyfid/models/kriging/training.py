"""The search for a form's parameters."""

import numpy as np

from polyfid.arrays import Array
from polyfid.models.kriging.objective import Form, Objective, Trained
from polyfid.models.kriging.setting import Setting
from polyfid.regression.hamiltonian import wander
from polyfid.regression.likelihood import minimise

_RUNS_FOR_A_QUICK_START, _RUNS_TO_TRAIN_ON, _RUNS_TO_REFINE_ON = 100, 300, 900
# Shares of the output's variance that the runs so far leave unexplained.
_WORTH_TRAINING, _WORTH_REFINING = 1e-3, 1e-4
_MOST_RUNS_TO_DOUBT_NOISE = 60
_TRAJECTORIES_PER_DRAW = 2


def train(form: Form, setting: Setting, draws: int = 0) -> list[Trained]:
    """The most probable parameters, then ``draws`` others from their posterior."""
    objective, n = Objective(form, setting.subset(_RUNS_TO_TRAIN_ON)), len(setting)
    tolerance = form.tolerance * float(np.clip(n / 50, 1, 6))
    if draws:
        # So few runs leave the likelihood flat, and the usual parameters are the best start.
        best, cost = minimise(objective, objective.start, objective.bounds, tolerance=tolerance)
    elif (
        form.quick
        and n > 1.5 * _RUNS_FOR_A_QUICK_START
        and (start := _quick_start(form, setting, objective)) is not None
    ):
        best, cost = _search(objective, start, tolerance, iterations=n // 40)
    else:
        best, cost = _search(objective, objective.best_start(), tolerance)
    if n <= _MOST_RUNS_TO_DOUBT_NOISE and (start := objective.without_noise(best)) is not None:
        other, other_cost = minimise(objective, start, objective.bounds, tolerance=tolerance)
        best = other if other_cost < cost else best
    if n >= 2 * _RUNS_TO_TRAIN_ON and objective.unexplained(best) > _WORTH_REFINING:
        # What looks like noise among a few runs may be detail that more of them resolve.
        objective = Objective(form, setting.subset(_RUNS_TO_REFINE_ON, clustered=True))
        is_lost = len(objective.start) != len(best) or objective.unexplained(best) > 0.3
        best = _search(objective, objective.best_start() if is_lost else best, 3 * tolerance, iterations=25)[0]
    chain = list(wander(objective, best, objective.bounds, _TRAJECTORIES_PER_DRAW * (draws + 1))) if draws else []
    others = chain[2 * _TRAJECTORIES_PER_DRAW - 1 :: _TRAJECTORIES_PER_DRAW]
    return [objective.trained(parameters) for parameters in (best, *others)]


def _quick_start(form: Form, setting: Setting, whole: Objective) -> Array | None:
    """Parameters from a few of the runs, if they are already good."""
    few = Objective(form, setting.subset(_RUNS_FOR_A_QUICK_START))
    start = _search(few, few.best_start(), 1.0)[0]
    return start if len(start) == len(whole.start) and few.unexplained(start) < _WORTH_TRAINING else None


def _search(objective: Objective, start: Array, tolerance: float, iterations: int = 60) -> tuple[Array, float]:
    strides = objective.strides

    def in_strides(steps: Array) -> tuple[float, Array]:
        cost, gradient = objective(steps * strides)
        return cost, gradient * strides

    bounds = objective.bounds / strides[:, None]
    best, cost = minimise(in_strides, start / strides, bounds, iterations=min(iterations, 60), tolerance=tolerance)
    return best * strides, cost
