"""``build``: a campaign on Python functions."""

import os
from collections.abc import Sequence
from concurrent.futures import Executor
from datetime import timedelta
from typing import Any

import numpy as np

from polyfid.campaign.arguments import checked_arguments, opened
from polyfid.campaign.fitting import FitSettings
from polyfid.campaign.function_bench import FunctionBench
from polyfid.campaign.goal import Goal
from polyfid.campaign.loop import CampaignLoop
from polyfid.inputs.inputs import Inputs
from polyfid.inputs.samples import HasInputs
from polyfid.models.failure_codes import listed_codes
from polyfid.models.meshes.sizes import checked_sizes
from polyfid.models.multifidelity.estimators import MultilevelSurrogate
from polyfid.optimization.statement import Conditions, DesignInputs, Objectives
from polyfid.regression.inner_product import InnerProduct
from polyfid.runner.level import Level


def build(
    levels: Sequence[Level],
    inputs: Inputs | HasInputs,
    *,
    budget: float | str | timedelta | None,
    seed: int = 0,
    executor: Executor | None = None,
    store: str | os.PathLike[str] | None = None,
    goal: str | Sequence[str] | None = None,
    output: Objectives = None,
    constraints: Conditions = None,
    design: DesignInputs = None,
    limit: float | None = None,
    specifications: Conditions = None,
    target_error: float | None = None,
    method: str = "auto",
    inner_product: Any = None,
    mesh_sizes: Sequence[float | None] | None = None,
    bounds: Any = None,
    noise: Any = None,
    failure_codes: Sequence[float] | None = None,
) -> MultilevelSurrogate:
    """Choose and make the runs of ``levels``, cheapest first, and fit the last one. See the model's ``campaign_``.

    ``inputs`` may be a posterior or a table of samples, to be accurate where they lie.
    ``budget`` is in the unit of the levels' costs (top-level runs if none has one), or a wall time such as "2 h".
    ``target_error``, a share of the standard deviation, may end the campaign sooner. ``method`` is "sequential" or
    "multilevel" to insist on a planner. ``mesh_sizes`` is as for ``AutoSurrogate``; ``bounds``, ``noise`` and
    ``failure_codes`` are as for ``fit``.

    ``goal`` is "accuracy"; "minimum" or "maximum", with ``output``, ``constraints`` and ``design`` as for ``optimize``;
    "limit", for the probability that ``output`` exceeds ``limit``; or "reliability", for the probability that all
    ``specifications`` hold. Left out, it follows from those arguments. No run breaks a constraint on the inputs::

        model = build(levels, inputs, budget=15, goal="minimum", output="CD", constraints=["CL >= 0.8"])
        model.campaign_.best_point, model.campaign_.best_value

    A function is called with one row at a time, in this process or on ``executor``. A data frame names its outputs,
    and may hold derivatives in columns such as "dCD/dalpha". A run that raises, returns NaN or kills its worker has
    failed; it is charged all the same. ``store`` names a folder that keeps each run as it ends, so that the same call
    resumes. It cannot see a change in a function: give the level another name then.
    """
    levels, inputs, terms = checked_arguments(levels, inputs, seed, budget, target_error)
    aim = Goal.of(goal, limit, output, constraints, design, specifications)
    aim.require_fit_with(terms, method)
    norm = inner_product if isinstance(inner_product, InnerProduct | None) else InnerProduct(inner_product)
    sizes = None
    if mesh_sizes is not None:
        sizes = [None if np.isnan(size) else size for size in checked_sizes(mesh_sizes, len(levels)).tolist()]
    settings = FitSettings(norm, listed_codes(failure_codes), sizes, bounds, noise)
    with opened(store, executor) as (kept, workers):
        bench = FunctionBench(levels, inputs, norm, kept, workers, [terms, method, seed], aim.identity())
        campaign = CampaignLoop(bench, inputs, terms, aim, seed=seed, method=method, settings=settings)
        campaign.spend()
        return campaign.model()
