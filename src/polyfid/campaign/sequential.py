"""Sequential design for accuracy, a limit or specifications, where the loss is a weighted sum of variances."""

import numpy as np

from polyfid.arrays import Array
from polyfid.campaign import candidates
from polyfid.campaign.batch import Batch
from polyfid.campaign.planning_model import PlanningModel, RemainingError, unused_levels
from polyfid.campaign.state import Allowance, Plan, PlanningState
from polyfid.campaign.telescoping import scored_levels
from polyfid.models.pod import is_field
from polyfid.models.runs import Lookup

MOST_OUTPUTS = 3
_CANDIDATES = 640
_REVISITED = 64


class _WeightedVariance:
    """What one level's error in one output costs, as runs are assumed."""

    def __init__(self, error: RemainingError, weights: Array) -> None:
        self._error, self._weights = error, weights
        self._squares = weights @ error.covariance**2

    def gains(self) -> Array:
        """Its fall from a run at each point. The point's own weight would only be sampling luck."""
        variance = self._error.variance
        gains = (self._squares - 0.8 * self._weights * variance**2) / (variance + self._error.noise)
        return gains.clip(0, self._weights @ variance)

    def assume(self, point: int) -> None:
        column = self._error.settled_by(point)
        weighted = self._weights * column
        self._squares += column * (column * (weighted @ column) - 2 * (weighted @ self._error.covariance))
        self._error.assume(point)


def plan_sequentially(state: PlanningState, allowance: Allowance) -> Plan:
    task, is_aimed = state.task, state.goal.kind != "accuracy"
    tables, count = state.good, task.runs.Y.shape[1]
    is_scored = not is_aimed and is_field(task)
    if is_scored:
        tables = scored_levels(task)
    outputs = np.arange(count if is_aimed else min(tables[0].Y.shape[1], MOST_OUTPUTS))[:, None]
    models = [PlanningModel.of(state.inputs, [table.outputs(column) for table in tables]) for column in outputs]
    sizes = np.ones(count) if is_scored else np.where(task.runs.spread > 0, task.runs.spread, 1.0)
    sizes = sizes[: len(models)]
    X, weights = candidates.everywhere(state, _CANDIDATES)
    errors, error = candidates.errors_of(models, sizes, X, weights)
    stakes = np.outer(weights, sizes**-2.0)
    if is_aimed:
        X, stakes = candidates.near_limits(state, models, errors, _CANDIDATES)
    # A point that the cheapest level has seen costs less at the others.
    seen = tables[0].X[-_REVISITED:][: _REVISITED * (len(tables) > 1)]
    X, stakes = np.vstack([X, seen]), np.pad(stakes, ((0, len(seen)), (0, 0)))
    rows = np.sort(np.unique(X, axis=0, return_index=True)[1])
    batch, places = Batch(state, X[rows]), Lookup(X[rows])(X)
    losses: list[list[_WeightedVariance]] = [[] for _ in tables]
    for model, own in zip(models, stakes.T, strict=True):
        for level, remaining in model.errors(batch.X).items():
            losses[level].append(_WeightedVariance(remaining, np.bincount(places, own, len(rows))))
    while batch.has_room(allowance):
        own = np.array([sum((loss.gains() for loss in level), start=np.zeros(len(rows))) for level in losses])
        gains = np.cumsum(own * batch.open, axis=0) * [[bool(level)] for level in losses]
        if (pick := batch.best(gains, allowance)) is None:
            break
        for level in batch.take(*pick):
            for loss in losses[level]:
                loss.assume(pick[1])
    return Plan(batch.points(), error, "sequential", unused_levels(models))
