"""``estimate``: the mean and the standard deviation of Python functions."""

import os
from collections.abc import Sequence
from concurrent.futures import Executor
from datetime import timedelta

from polyfid.campaign.arguments import checked_arguments, opened
from polyfid.estimation.function_bench import BlockBench
from polyfid.estimation.loop import EstimationLoop
from polyfid.estimation.result import Estimate
from polyfid.inputs.inputs import Inputs
from polyfid.runner.level import Level


def estimate(
    levels: Sequence[Level],
    inputs: Inputs,
    *,
    budget: float | str | timedelta,
    seed: int = 0,
    executor: Executor | None = None,
    store: str | os.PathLike[str] | None = None,
) -> Estimate:
    """The mean and the standard deviation of the last of ``levels``, by sampling them all. List them cheapest first.

    It is for hundreds of inputs or rough outputs, where no surrogate is accurate. Poor cheap levels can widen the
    intervals, but do not bias the mean. ``budget`` is in the unit of the levels' costs (top-level runs if none has
    one), or a wall time such as "2 h"::

        found = estimate([Level(coarse, cost=0.01), Level(fine, cost=1)], inputs, budget=100)
        found.mean, found.mean_interval, found.std, found.std_interval, found.runs

    ``executor`` and ``store`` are as for ``build``. A level that is very cheap for the budget is called with many rows
    at once, unless it turns out to need them singly. A run that raises or returns NaN has failed, and is charged. The
    statistics are those of the top level where it does not fail.

    The method is the multilevel best linear unbiased estimator (Schaden and Ullmann, 2020) on scrambled Sobol points.
    """
    levels, inputs, terms = checked_arguments(levels, inputs, seed, budget)
    with opened(store, executor) as (kept, workers):
        loop = EstimationLoop(BlockBench(levels, inputs, terms, seed, kept, workers), terms)
        loop.spend()
        return loop.result()
