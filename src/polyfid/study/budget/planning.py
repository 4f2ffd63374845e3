"""The next batch, from whichever planner suits the goal and the number of runs."""

from dataclasses import replace

import numpy as np

from polyfid.arrays import Array
from polyfid.compiled import blas_threads_for
from polyfid.models.runs import point_keys
from polyfid.study.budget.multilevel import plan_multilevel
from polyfid.study.budget.sequential import MOST_OUTPUTS, plan_sequentially
from polyfid.study.budget.situation import Allowance, Plan, Situation

FEWEST_RUNS = 3
RUNS_TO_TRUST = 6
_MOST_SEQUENTIAL_RUNS = 1500


def plan_batch(situation: Situation, allowance: Allowance, method: str = "auto") -> Plan:
    """Every level needs ``FEWEST_RUNS`` good runs."""
    if method == "auto":
        outputs, runs = situation.tables[0].Y.shape[1], sum(map(len, situation.tables))
        is_small = outputs <= MOST_OUTPUTS and runs * outputs <= _MOST_SEQUENTIAL_RUNS
        method = "sequential" if is_small or situation.goal.kind != "accuracy" else "multilevel"
    with blas_threads_for(0):  # the same rounding, and so the same runs, however many cores there are
        plan = (plan_sequentially if method == "sequential" else plan_multilevel)(situation, allowance)
    return replace(plan, points=[untried(X, table.X) for X, table in zip(plan.points, situation.tables, strict=True)])


def untried(X: Array, tried: Array) -> Array:
    """Without repeats, which discrete inputs bring about."""
    together = np.vstack([tried, X])
    if not len(X):
        return X
    firsts = np.unique(point_keys(together, together), return_index=True)[1]
    return together[np.sort(firsts[firsts >= len(tried)])]
