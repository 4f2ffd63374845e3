"""Choosing runs. The simulators cost next to nothing, so the time is polyfid's."""

from functools import partial

import numpy as np

import polyfid as pf
from benchmarks.harness import Comparison, three_sizes

PROBLEM = pf.problems.borehole()


def budgets(clock, budget):
    inputs, levels = PROBLEM.inputs, PROBLEM.levels
    model = clock.once("`build`", lambda: pf.build(levels, inputs, budget=budget))
    limit, costs = np.quantile(PROBLEM(inputs.sample(4096)), 0.99), [level.cost for level in levels]
    for goal, options in {"accuracy": {}, "limit": {"limit": limit}, "minimum": {}}.items():
        clock.once(f"`suggest` 10 runs for the {goal}", partial(pf.suggest, model, costs=costs, goal=goal, **options))
    clock.once("`adaptive_chaos`, 10 times the budget", lambda: pf.adaptive_chaos(PROBLEM, inputs, budget=10 * budget))


COMPARISONS = [
    Comparison(
        "Choosing runs of the borehole function's two levels.",
        three_sizes("Budget of {budget} top runs", budget=(6, 10, 100)),
        {"polyfid": budgets},
    )
]
