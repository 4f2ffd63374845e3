"""For each goal, the points among which the next runs are chosen, and how much the error at each one counts."""

from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from polyfid.analysis.rare_events import Component, Mixture, locate
from polyfid.arrays import Array
from polyfid.campaign.state import FARTHEST_SCORE, TOO_RISKY, PlanningState
from polyfid.inputs.inputs import unit_sample
from polyfid.models.predictors.base import Predictor

_SCREENED = 2048
_PARTICLES = 128
# An optimum is sought within this many standard normal deviations of an input that has no bound.
_OPTIMUM_SCORE = 3.0
_STEPS = 0.3 ** np.arange(1, 7)


def _normals(state: PlanningState, count: int, dimension: int) -> Array:
    return ndtri(unit_sample(count, dimension, seed=int(state.generator.integers(2**31))))


def _widened(dimension: int, *widths: float) -> Mixture:
    """Standard Gaussians, stretched. The more inputs, the less stretch still leaves the points some weight."""
    stretches = 1 + np.array(widths) / np.sqrt(dimension)
    components = (Component(np.zeros(dimension), np.eye(dimension), np.full(dimension, s)) for s in stretches)
    return Mixture(tuple(components), np.full(len(widths), 1 / len(widths)))


def _weighted(state: PlanningState, mixture: Mixture, count: int) -> tuple[Array, Array]:
    """Where the top level fails there is nothing to be accurate about."""
    Z = mixture.place(_normals(state, count, len(state.inputs) + 1))
    X = state.inputs.from_normal(Z)
    kept = state.within_range(X)
    return X[kept], mixture.importance_weights(Z[kept]) * (1.001 - state.risk(X[kept], len(state.tables) - 1))


def everywhere(state: PlanningState, count: int) -> tuple[Array, Array]:
    """The input distribution, with more points at its edges, where errors are largest."""
    X, weights = _weighted(state, _widened(len(state.inputs), 0, 1.2), count)
    return X, weights / weights.sum()


def near_limit(state: PlanningState, top: Predictor, error: float, count: int) -> tuple[Array, Array]:
    """Points drawn by how much a smaller variance there would cut the probability that lies on the wrong side."""
    inputs, limit, dimension = state.inputs, state.goal.limit, len(state.inputs)

    def margin(side: float, Z: Array) -> Array:
        return side * (top.mean(inputs.from_normal(Z))[:, 0] - limit) + error

    rare_side = -1.0 if np.median(margin(1, _normals(state, 256, dimension))) > error else 1.0
    found = locate(partial(margin, rare_side), dimension, _PARTICLES, state.generator).mixture
    wide = _widened(dimension, 0, 1, 2.5)
    X, weights = _weighted(state, wide if found is None else Mixture.of([wide, found]), _SCREENED)
    deviations = np.sqrt(top.variance(X)[:, 0]) + 1e-150
    # Student's tails, as a model can be sure and wrong.
    distances = np.abs(top.mean(X)[:, 0] - limit) / deviations
    worth = np.log(weights + 1e-300) - np.log(deviations) - 8 * np.log(np.hypot(1, distances / np.sqrt(7)))
    kept = np.argsort(-worth - state.generator.gumbel(size=len(X)))[:count]
    return X[kept], softmax(np.minimum(worth[kept], np.quantile(worth[kept], 0.95)))


def near_optimum(state: PlanningState, top: Predictor, count: int) -> Array:
    """Points all over the range, and ever closer to the predicted optimum, which comes first."""
    inputs, generator, level = state.inputs, state.generator, len(state.tables) - 1
    bounded = np.array([np.isfinite(marginal.support).all() for marginal in inputs.marginals])
    edges = np.where(bounded & (inputs.correlation is None), *ndtr([-FARTHEST_SCORE, -_OPTIMUM_SCORE]))

    def heights(U: Array) -> Array:
        X = inputs.from_unit(U)
        return np.where(state.risk(X, level) < TOO_RISKY, state.goal.sign * top.mean(X)[:, 0], np.inf)

    spread = ndtr(_normals(state, _SCREENED, len(inputs))).clip(edges, 1 - edges)
    leaders, visited = spread[np.argsort(heights(spread))[:8]], []
    for step in np.repeat(_STEPS, 2 + len(inputs) // 3):
        moves = step * generator.standard_normal((128, len(inputs)))
        trials = np.vstack([leaders, (np.resize(leaders, moves.shape) + moves).clip(edges, 1 - edges)])
        leaders = trials[np.argsort(heights(trials))[:8]]
        visited.append(trials[generator.permutation(len(trials))[: count // 3 // (2 * len(_STEPS) + 2 * len(inputs))]])
    return inputs.from_unit(np.vstack([leaders[:1], *visited, spread[: 2 * count // 3]]))
