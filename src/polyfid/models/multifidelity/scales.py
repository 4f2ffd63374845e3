"""Ways to the constant ρ."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import optimize

from polyfid.arrays import Array
from polyfid.models.chaos.given_set import solve_on
from polyfid.models.runs import Runs, Task
from polyfid.polynomials.basis import Basis, Expansion
from polyfid.polynomials.standard_sets import total_degree
from polyfid.regression.inner_product import squared_norms

_MOST_TERMS, _HIGHEST_DEGREE = 500, 8


@dataclass(frozen=True, eq=False)
class Projection:
    """The least-squares fit of H with L as one more column beside a basis."""

    rho: float
    determined: bool
    rho_variance: float
    absorbed: Expansion
    """The fit of L by the basis alone."""
    spare: int
    """Runs beyond those that the basis and ρ use up."""
    stretch: Array
    """(n, 1): how much fitting ρ too raises each leave-one-out error; NaN where the other runs cannot determine it."""
    error: float
    """The mean squared leave-one-out error; infinite where it is unknown."""


def project(task: Task, lower: Array, basis: Basis, *, rho: float | None = None, doubt: float = 0.0) -> Projection:
    """With ``rho`` given, only the basis is fitted. ``doubt`` is the mean squared error of L's values."""
    runs, outputs = task.runs, lower.shape[1]
    fit = solve_on(basis, Runs(runs.X, np.hstack([runs.Y, lower]), runs.weights))
    left, lower_left = np.split(fit.Y - Expansion(basis, fit.coef)(runs.X), 2, axis=1)
    weights = np.ones(len(runs)) if fit.weights is None else fit.weights

    def squares(fields: Array) -> Array:
        return weights * squared_norms(fields, task.inner_product)

    levers = squares(lower_left)
    rounding = 1e-14 * squares(lower - runs.average(lower)).sum() + 1e-28 * squares(lower).sum()
    determined = bool(levers.sum() > max(rounding, min(doubt * len(runs), 1e6 * rounding)))
    fitted = rho is None and determined
    if fitted:
        duals = lower_left if task.inner_product is None else task.inner_product.apply(lower_left)
        rho = float(weights @ np.einsum("ij,ij->i", left, duals) / levers.sum())
    rho = 1.0 if rho is None else rho
    misfits, spare = squares(left - rho * lower_left), int(runs.repeats.max()) + 1 - fit.rank - fitted
    # A field's many values fix ρ far better than any one run could.
    room = 1 - fit.leverages - (levers / levers.sum() if fitted and outputs == 1 else 0.0)
    room = np.where(room > 1e-9, room, np.nan)
    variance = (
        misfits.sum() / spare / levers.sum() if spare > 0 and fitted else (1 + rho**2) * (spare <= 0 or not determined)
    )
    return Projection(
        rho,
        determined,
        float(variance),
        Expansion(basis, fit.coef[:, outputs:]),
        spare,
        ((1 - fit.leverages) / room)[:, None],
        float(np.nan_to_num(np.mean(misfits / room**2), nan=np.inf)),
    )


def bases_to_try(task: Task) -> list[Basis]:
    """Total degrees from 0 up, while they leave runs to spare."""
    runs = task.runs
    weights, bases = np.where(runs.varying, 1.0, np.inf), [Basis.of(task.inputs, total_degree(len(task.inputs), 0))]
    most = min(runs.repeats.max() - 1, _MOST_TERMS) if len(runs) < 8 else min(0.7 * len(runs), _MOST_TERMS)
    for degree in range(1, _HIGHEST_DEGREE + 1):
        if len(bases[-1]) * (runs.varying.sum() + degree) / degree > max(most, 0) + 1e-9:
            break
        index_set = total_degree(len(task.inputs), degree, weights=weights).within(runs.distinct_values - 1)
        bases.append(Basis.of(task.inputs, index_set))
    return bases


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
