"""Cost-aware sequential design: take the point and level that gain most for their cost, assume it run, and repeat."""

from dataclasses import replace

import numpy as np
from scipy import stats
from scipy.linalg import blas

from polyfid.arrays import Array
from polyfid.campaign import candidates
from polyfid.campaign.planning_model import PlanningModel
from polyfid.campaign.state import MOST_RUNS_A_LEVEL, TOO_RISKY, Allowance, Plan, PlanningState
from polyfid.campaign.telescoping import scored_levels
from polyfid.models.predictors.base import Predictor
from polyfid.models.runs import Lookup

MOST_OUTPUTS = 3
_CANDIDATES = 640
_MOST_PICKS = 200
_REVISITED = 64


class _Covariance:
    """The covariance that one level's own part adds to the top level at the candidates, as runs are assumed there."""

    def __init__(self, part: Predictor, factor: float, X: Array, weights: Array) -> None:
        self._covariance = np.asfortranarray(factor * part.covariance(X, X, 0))
        total = factor * part.variance(X)[:, 0]
        self._noise = np.maximum(total - self._covariance.diagonal(), 1e-4 * total) + 1e-300
        self._weights = weights
        self._squares = weights @ self._covariance**2

    @property
    def variance(self) -> Array:
        return self._covariance.diagonal().clip(0)

    def gains(self) -> Array:
        """The fall in the weighted variance from a run at each point. Its own weight would only be sampling luck."""
        variance = self.variance
        gains = (self._squares - 0.8 * self._weights * variance**2) / (variance + self._noise)
        return gains.clip(0, self._weights @ variance)

    def assume(self, point: int) -> None:
        column = self._covariance[:, point] / np.sqrt(self.variance[point] + self._noise[point])
        if self.variance[point] > 0:
            weighted = self._weights * column
            self._squares += column * (column * (weighted @ column) - 2 * (weighted @ self._covariance))
            self._covariance = blas.dger(-1.0, column, column, a=self._covariance, overwrite_a=1)


def plan_sequentially(state: PlanningState, allowance: Allowance) -> Plan:
    task, goal = state.task, state.goal
    tables = scored_levels(task)
    if goal.limit is not None:
        limit = (goal.limit - task.runs.Y.mean()) / (task.runs.spread[0] or 1.0)
        state = replace(state, goal=replace(goal, limit=float(limit)))
    outputs = np.arange(min(tables[0].Y.shape[1], MOST_OUTPUTS))[:, None]
    models = [PlanningModel.of(state.inputs, [table.outputs(column) for table in tables]) for column in outputs]
    top, (typical, typical_weights) = models[0].top, candidates.everywhere(state, _CANDIDATES)
    error = float(np.sqrt(sum(typical_weights @ model.top.variance(typical)[:, 0] for model in models)))
    spread = np.sqrt(error**2 + sum(_variance(model.top.mean(typical)[:, 0], typical_weights) for model in models))
    X, weights = typical, typical_weights
    if goal.sign:
        X = candidates.near_optimum(state, top, _CANDIDATES)
        weights = np.full(len(X), 1 / len(X))
    elif goal.limit is not None:
        X, weights = candidates.near_limit(state, top, error, _CANDIDATES)
    # A point that the cheapest level has seen costs less at the others.
    seen = tables[0].X[-_REVISITED:][: _REVISITED * (len(tables) > 1)]
    X, weights = np.vstack([X, seen]), np.pad(weights, (0, len(seen)))
    rows = np.sort(np.unique(X, axis=0, return_index=True)[1])
    batch = _Batch(state, models, X[rows], np.bincount(Lookup(X[rows])(X), weights, len(rows)))
    if goal.sign:
        batch.seek_optimum(goal.sign * top.mean(batch.X)[:, 0], (goal.sign * tables[-1].Y).min(), allowance)
    else:
        batch.reduce_variance(allowance)
    unused = np.flatnonzero(sum(model.gains for model in models) == 0)
    return Plan(batch.points(), float(error / max(spread, 1e-300)), "sequential", tuple(map(int, unused)))


def _variance(values: Array, weights: Array) -> float:
    return float(weights @ (values - weights @ values) ** 2)


def _improvement(gaps: Array, variances: Array) -> Array:
    """The expected improvement of a Student variable whose mean lies ``gaps`` below the best so far."""
    deviations = np.sqrt(variances) + 1e-100
    scores, degrees_of_freedom = (gaps / deviations).clip(-1e30, 1e30), 8
    density = (degrees_of_freedom + scores**2) / (degrees_of_freedom - 1) * stats.t.pdf(scores, degrees_of_freedom)
    return np.maximum(gaps * stats.t.cdf(scores, degrees_of_freedom) + deviations * density, np.maximum(gaps, 0))


class _Batch:
    """A run at some level brings the runs at that point of all levels below. Arrays are (levels, candidates)."""

    def __init__(self, state: PlanningState, models: list[PlanningModel], X: Array, weights: Array) -> None:
        self.X, self._costs, levels = X, state.costs, range(len(state.tables))
        self._covariances = [
            [_Covariance(b.parts[k], b.gains[k], X, weights) for b in models if b.gains[k]] for k in levels
        ]
        risks = np.array([state.risk(X, level) for level in levels])
        self._chances = (1 - risks) ** 2
        self._open = np.array([Lookup(table.X)(X) < 0 for table in state.tables])
        self._open &= risks <= np.maximum(TOO_RISKY, np.quantile(risks, 0.1, axis=1, keepdims=True))
        self._open &= np.array([[len(table) < MOST_RUNS_A_LEVEL] for table in state.tables])
        self._chosen: list[list[int]] = [[] for _ in levels]
        self._spent = 0.0

    def points(self) -> list[Array]:
        return [self.X[rows] for rows in self._chosen]

    def reduce_variance(self, allowance: Allowance) -> None:
        while self._has_room(allowance) and self._take_best(self._variance_gains(), allowance):
            pass

    def seek_optimum(self, heights: Array, best: float, allowance: Allowance) -> None:
        """Only a top-level run can improve on ``best``, so the last of the budget goes to the predicted optimum."""
        top, gains = len(self._costs) - 1, np.zeros(self._open.shape)
        searching = replace(allowance, most=allowance.most - self._costs.sum())
        while self._has_room(allowance):
            own = np.array(
                [sum((covariance.variance for covariance in level), start=0 * heights) for level in self._covariances]
            )
            after = _improvement(
                best - heights, own.sum(axis=0) - np.cumsum(own * self._open, axis=0).clip(0, own.sum(axis=0))
            )
            after[top] = 0
            gains = _improvement(best - heights, own.sum(axis=0)) - after
            if not self._take_best(gains, searching):
                break
            best = heights[self._chosen[top]].min(initial=best)
        if not any(self._chosen):
            last = np.zeros(self._open.shape)
            last[top] = np.maximum(best - heights, 1e-6 * gains[top])
            self._take_best(last, allowance)

    def _has_room(self, allowance: Allowance) -> bool:
        picks = max(map(len, self._chosen))
        return self._spent < allowance.wanted and (picks < _MOST_PICKS or allowance.runs < np.inf)

    def _variance_gains(self) -> Array:
        own = [
            sum((covariance.gains() for covariance in level), start=np.zeros(len(self.X)))
            for level in self._covariances
        ]
        return np.cumsum(own * self._open, axis=0)

    def _take_best(self, gains: Array, allowance: Allowance) -> bool:
        prices, runs = np.cumsum(self._costs[:, None] * self._open, axis=0), np.cumsum(self._open, axis=0)
        possible = self._open & (self._spent + prices <= allowance.most)
        possible &= runs + sum(map(len, self._chosen)) <= allowance.runs
        possible[[not level for level in self._covariances]] = False
        worth = np.divide(gains * self._chances, prices, out=np.zeros(gains.shape), where=possible)
        level, point = np.unravel_index(np.argmax(worth), worth.shape)
        if not worth[level, point] > 0:
            return False
        self._spent += prices[level, point]
        for lower in np.flatnonzero(self._open[: level + 1, point]):
            self._open[lower, point] = False
            self._chosen[lower].append(int(point))
            for covariance in self._covariances[lower]:
                covariance.assume(int(point))
        return True
