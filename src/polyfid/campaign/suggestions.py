"""``suggest``: the next runs for a simulator that is run by hand."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from polyfid.arrays import Array
from polyfid.campaign.pilot import pilot_points
from polyfid.campaign.planning import FEWEST_RUNS, RUNS_TO_TRUST, plan_batch, untried
from polyfid.campaign.run_space import RunSpace
from polyfid.campaign.state import Allowance, PlanningState
from polyfid.campaign.terms import Goal
from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.inputs.inputs import Inputs
from polyfid.models.base import Surrogate
from polyfid.models.outcome import Fit
from polyfid.models.runs import Runs
from polyfid.names import name_key

_MOST_RUNS, _MOST_AIMED_RUNS = 5_000, 200
_USUAL_COST_RATIO = 10.0


def suggest(
    model: Any,
    n: int = 10,
    *,
    costs: Sequence[float] | None = None,
    goal: str | None = None,
    limit: float | None = None,
    output: str | int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The ``n`` runs that would do most for their cost: a column ``level``, then the inputs.

    ``costs`` lists that of one run at each level that has runs, cheapest first. A model from ``build`` or from a
    budgeted study knows its own costs and goal. The other options are those of ``build``.
    """
    if not isinstance(model, Surrogate) or not model.__sklearn_is_fitted__():
        raise PolyfidError("suggest needs a fitted polyfid model. Fit one, or open one with pf.load.")
    fit = model.fit_
    aim = _goal(fit, goal, limit, output)
    most = _MOST_RUNS if aim.kind == "accuracy" else _MOST_AIMED_RUNS
    if not isinstance(n, int | np.integer) or not 0 < n <= most:
        raise PolyfidError(f"n={n!r} must be a whole number from 1 to {most:,}. Refit between batches of runs.")
    columns = aim.columns(fit.output_names)
    tables = [
        Runs(
            np.vstack([runs.X, failed]), np.pad(runs.Y[:, columns], ((0, len(failed)), (0, 0)), constant_values=np.nan)
        )
        for runs, failed in zip((*fit.cheap, fit.runs), fit.failed, strict=True)
        if runs is not None
    ]
    names, prices = _levels(fit, len(tables), costs)
    space = RunSpace(fit)
    planned = _points(fit, space.inputs, tables, prices, aim, n, seed)
    points = [untried(space.snapped(X), table.X) for X, table in zip(planned, tables, strict=True)]
    frame = fit.inputs.to_frame(np.vstack(points)).astype({fit.inputs.names[j]: int for j in space.whole})
    heading = "polyfid_level" if "level" in map(name_key, fit.inputs.names) else "level"
    frame.insert(0, heading, np.repeat(names, list(map(len, points))))
    if len(frame) < n:
        hint = " Whole numbers stay whole: declare the inputs to allow others." * (
            fit.inputs.assumed and bool(space.whole)
        )
        warnings.warn(
            f"Only {len(frame)} of the {n} runs would tell the model anything new.{hint}", PolyfidWarning, stacklevel=2
        )
    return frame


def _goal(fit: Fit, kind: str | None, limit: float | None, output: str | int | None) -> Goal:
    campaign = fit.extras.get("campaign")
    if kind is None and limit is None and campaign is not None:
        return Goal(campaign.goal, campaign.limit, campaign.output if output is None else output)
    return Goal(kind or ("accuracy" if limit is None else "limit"), limit, output)


def _levels(fit: Fit, count: int, costs: Sequence[float] | None) -> tuple[list[str], Array]:
    """The names and costs of the levels that have runs."""
    names = [f"cheap{place + 1 if count > 2 else ''}" for place in range(count - 1)] + ["expensive"]
    if (campaign := fit.extras.get("campaign")) is not None:
        kept = [level for level in range(len(campaign.levels)) if level not in campaign.dropped]
        names = [campaign.levels[level] for level in kept]
        costs = [campaign.costs[level] for level in kept] if costs is None else costs
    elif costs is None:
        costs = [_USUAL_COST_RATIO**level for level in range(count)]
        if count > 1:
            message = (
                "Each level is taken to cost ten times the one before. Give their costs (--cost) if you know them."
            )
            warnings.warn(message, PolyfidWarning, stacklevel=3)
    elif list(costs) != sorted(costs):
        raise PolyfidError(f"The costs are {list(costs)}. List them cheapest first.")
    if len(costs) != count or not all(0 < cost < math.inf for cost in costs):
        raise PolyfidError(f"Give one positive cost for each level, in this order: {', '.join(names)}.")
    return names, np.array(costs, dtype=float)


def _points(fit: Fit, inputs: Inputs, tables: list[Runs], costs: Array, goal: Goal, n: int, seed: int) -> list[Array]:
    good = np.array([len(table.complete()) for table in tables])
    if good.min() < FEWEST_RUNS:
        # Nothing can be planned yet: the levels that lack runs share the batch.
        sizes = np.bincount(np.resize(np.flatnonzero(good < FEWEST_RUNS)[::-1], n), minlength=len(tables))
        return pilot_points(inputs, tables, sizes, seed)
    active, norm = list(range(len(tables))), fit.inner_product if goal.output is None else None
    while True:
        generator = np.random.default_rng([seed, *map(len, tables)])
        state = PlanningState(inputs, [tables[level] for level in active], costs[active], goal, generator, norm)
        plan = plan_batch(state, Allowance(math.inf, math.inf, n), "auto" if n <= _MOST_AIMED_RUNS else "multilevel")
        if not any(map(len, plan.points)):
            return pilot_points(inputs, tables, np.r_[np.zeros(len(tables) - 1, dtype=int), n], seed)
        if not plan.unused or good[-1] < RUNS_TO_TRUST:
            return plan.by_level(active, len(tables))
        active = [level for place, level in enumerate(active) if place not in plan.unused]
