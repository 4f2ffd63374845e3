"""Ways to the constant ρ."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import optimize

from polyfid.arrays import Array
from polyfid.models.chaos.least_squares import solve_on
from polyfid.models.multifidelity.recursion import Level
from polyfid.models.predictors.sums import WeightedSum
from polyfid.models.runs import Runs, Task
from polyfid.polynomials.basis import Basis, Expansion
from polyfid.polynomials.standard_sets import total_degree
from polyfid.regression.inner_product import squared_norms

_MOST_TERMS, _HIGHEST_DEGREE = 500, 8


@dataclass(frozen=True, eq=False)
class Projection:
    """The least-squares fit of H with lower levels as more columns beside a basis."""

    rho: Array
    """For every lower level; 0 for those left out."""
    determined: bool
    rho_variance: float
    absorbed: Array
    """(levels + 1, terms, q): the coefficients of H, and of each lower level, on the basis alone."""
    basis: Basis
    spare: int
    """Runs beyond those that the basis and ρ use up."""
    stretch: Array
    """(n, 1): how much fitting ρ too raises each leave-one-out error; NaN where the other runs cannot determine it."""
    error: float
    """The mean squared leave-one-out error; infinite where it is unknown."""


class Projector:
    """``lowers`` are the (levels, n, q) values at the task's runs, and ``error_variance`` their mean squared error."""

    def __init__(self, task: Task, lowers: Array, basis: Basis, error_variance: float = 0.0) -> None:
        runs, together = task.runs, np.hstack([task.runs.Y, *lowers])
        self._fit = fit = solve_on(basis, Runs(runs.X, together, runs.weights))
        self._basis, self._points = basis, int(runs.repeats.max()) + 1
        self._absorbed = np.array(np.hsplit(fit.coef, len(lowers) + 1))
        weights = np.ones(len(runs)) if fit.weights is None else fit.weights
        left = np.array(np.hsplit(together - Expansion(basis, fit.coef)(runs.X), len(lowers) + 1))
        duals = left if task.inner_product is None else np.array([task.inner_product.apply(each) for each in left])
        self._left, self._duals = left, duals * weights[:, None]
        sizes = [
            weights @ squared_norms(each, task.inner_product)
            for lower in lowers
            for each in (lower - runs.average(lower), lower)
        ]
        rounding = np.reshape(sizes, (-1, 2)) @ [1e-14, 1e-28]
        self._least = np.maximum(rounding, np.minimum(error_variance * len(runs), 1e6 * rounding))

    def __call__(self, levels: Sequence[int], given: float | None = None) -> Projection:
        """With a ``given`` ρ, only the basis is fitted."""
        rows, leverages = np.array(levels, dtype=int) + 1, self._fit.leverages
        products = np.einsum("anq,bnq->nab", self._left[rows], self._duals[rows])
        gram, rho = products.sum(axis=0), np.zeros(len(self._left) - 1)
        determined = bool(np.linalg.eigvalsh(gram).min(initial=np.inf) > self._least[rows - 1].max(initial=0))
        inverse = np.linalg.inv(gram) if given is None and determined else 0 * gram
        fitted = inverse @ np.einsum("anq,nq->a", self._duals[rows], self._left[0])
        rho[rows - 1] = fitted if inverse.any() else 1.0 if given is None else given
        misfits = np.einsum(
            "nq,nq->n", *(each[0] - np.tensordot(rho, each[1:], 1) for each in (self._left, self._duals))
        )
        spare = self._points - self._fit.rank - len(rows) * inverse.any()
        room = 1 - leverages - np.einsum("nab,ab->n", products, inverse)
        room = np.where(room > 1e-9, room, np.nan)
        unknown = (1 + rho @ rho) * (spare <= 0 or not determined)
        variance = misfits.sum() / spare * inverse.trace() if spare > 0 and inverse.any() else unknown
        error = float(np.nan_to_num(np.mean(misfits / room**2), nan=np.inf))
        stretch = ((1 - leverages) / room)[:, None]
        return Projection(rho, determined, float(variance), self._absorbed, self._basis, int(spare), stretch, error)


def bases_to_try(task: Task, fits_rho: bool = True) -> list[Basis]:
    """Total degrees from 0 up, while they leave runs to spare."""
    runs = task.runs
    weights, bases = np.where(runs.varying, 1.0, np.inf), [Basis.of(task.inputs, total_degree(len(task.inputs), 0))]
    most = min(runs.repeats.max() - fits_rho, _MOST_TERMS) if len(runs) < 8 else min(0.7 * len(runs), _MOST_TERMS)
    for degree in range(1, _HIGHEST_DEGREE + 1):
        if len(bases[-1]) * (runs.varying.sum() + degree) / degree > max(most, 0) + 1e-9:
            break
        index_set = total_degree(len(task.inputs), degree, weights=weights).within(runs.distinct_values - 1)
        bases.append(Basis.of(task.inputs, index_set))
    return bases


def richardson(task: Task, below: Sequence[Level]) -> Level | None:
    """On a series of meshes, the last two levels together extrapolate to the next. None if they do no better."""
    if len(below) < 2 or len(task.runs) < 3 or task.runs.Y.size < 5:
        return None
    parts = tuple(level.versions(task.runs.X)[-1] for level in below[-2:])
    projector = Projector(task, np.array([part.mean(task.runs.X) for part in parts]), bases_to_try(task)[0])
    both = projector([0, 1])
    if not 2 * both.error < min(projector([0]).error, projector([1]).error):
        return None
    # Their errors are largely the same one.
    gains = np.array([0.0, max(both.rho[1] ** 2, both.rho.sum() ** 2)])
    return replace(below[-1], predictor=WeightedSum(parts, both.rho, gains), runs=None, extrapolated=True)


def least_over_rho(cost: Callable[[float], float], guess: float, step: float) -> float:
    """The ρ of least cost near a guess: a coarse look first, as refitting can make the cost uneven."""
    cost = cache(cost)
    grid = sorted({*(guess + step * np.array([-8, -2, -0.5, 0, 0.5, 2, 8])).tolist(), 0.0})
    while (best := int(np.argmin([cost(rho) for rho in grid]))) in (0, len(grid) - 1) and len(grid) < 20:
        grid = sorted([*grid, guess + 4 * (grid[best] - guess)])
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    found = optimize.minimize_scalar(
        cost, bounds=bounds, method="bounded", options={"xatol": 1e-8 * step, "maxiter": 16}
    )
    return min(float(found.x), grid[best], key=cost)
