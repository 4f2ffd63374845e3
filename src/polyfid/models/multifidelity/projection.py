"""ρ by generalised least squares, for runs that have gradients or noise."""

import numpy as np

from polyfid.models.chaos.equations import Equations, residuals_of
from polyfid.models.chaos.generalised import Generalised, prior_misfits
from polyfid.models.chaos.least_squares import solve_on
from polyfid.models.embedding import EmbeddedInputs, with_harmonics
from polyfid.models.multifidelity.scales import Projection, bases_to_try
from polyfid.models.runs import Runs, Task
from polyfid.polynomials.basis import Basis, Expansion
from polyfid.polynomials.standard_sets import total_degree
from polyfid.regression.inner_product import squared_norms

_MOST_TERMS, _HIGHEST_DEGREE = 300, 8


def less(runs: Runs, lower: Runs, rho: float) -> Runs:
    """``runs`` less ρ times the lower level at their points."""
    gradients = None if runs.gradients is None or lower.gradients is None else runs.gradients - rho * lower.gradients
    return Runs(runs.X, runs.Y - rho * lower.Y, runs.weights, gradients, runs.noise)


def bases_with_gradients(task: Task, fits_rho: bool = True) -> list[Basis]:
    """Those that the values allow, and higher degrees while half the values and derivatives are to spare."""
    runs, bases = task.runs, bases_to_try(task, fits_rho)
    known = np.zeros(runs.X.shape[1]) if runs.gradients is None else (~np.isnan(runs.gradients).any(axis=1)).sum(axis=0)
    weights, most = np.where(runs.varying | (known > 0), 1.0, np.inf), min((len(runs) + known.sum()) / 2, _MOST_TERMS)
    for degree in range(len(bases), _HIGHEST_DEGREE + 1) if known.any() else ():
        if len(bases[-1]) * (np.isfinite(weights).sum() + degree) / degree > most:
            break
        terms = total_degree(len(weights), degree, weights=weights)
        bases.append(Basis.of(task.inputs, terms.within(runs.distinct_values * (1 + (known > 0)) - 1)))
    if isinstance(task.inputs, EmbeddedInputs):
        return [Basis.of(task.inputs, with_harmonics(task.inputs, basis.index_set)) for basis in bases]
    return bases


def project(task: Task, lower: Runs, basis: Basis, given: float | None, error_variance: float) -> Projection:
    """As ``Projector`` does for one lower level, with each run left out whole. ``lower`` is at the task's points."""
    runs, product = task.runs, task.inner_product
    misfits, rho = prior_misfits(task.inputs, basis.index_set.max_degrees), 1.0 if given is None else given
    # The weights depend on the discrepancy, and so on ρ.
    for _ in range(2 if given is None else 1):
        equations = Equations.of(task.inputs, less(runs, lower, rho), misfits)
        below = equations.like(task.inputs, lower)
        absorbed = [solve_on(basis, each).coef for each in (equations, below)]
        own, left = (
            residuals_of(Expansion(basis, c), each) for c, each in zip(absorbed, (equations, below), strict=True)
        )
        assert equations.weights is not None
        shares = equations.weights * squared_norms(left, product)
        rounding = (
            len(runs)
            * np.array([1e-14, 1e-28])
            @ [np.mean(squared_norms(each, product)) for each in (lower.Y - runs.average(lower.Y), lower.Y)]
        )
        determined = bool(shares.sum() > max(rounding, min(error_variance * len(runs), 1e6 * rounding)))
        is_fitted, duals = determined and given is None, left if product is None else product.apply(left)
        step = equations.weights @ np.sum(duals * own, axis=1) / shares.sum() if is_fitted else 0.0
        coefficients, rho = np.array([absorbed[0] + rho * absorbed[1], absorbed[1]]), rho + step
        fit = Generalised(task.inputs, basis, less(runs, lower, rho))
        misfits = fit.misfits
    spare = int(equations.repeats.max()) + 1 - fit.solution.rank - is_fitted
    room = 1 - np.bincount(equations.run, shares) / shares.sum() if is_fitted else np.ones(len(runs))
    stretch = 1 / np.where(room > 1e-9, room, np.nan)[:, None]
    squares = squared_norms(fit.held_out * stretch, product)
    misfit = equations.weights @ squared_norms(own - step * left, product)
    unknown = (1 + rho**2) * (spare <= 0 or not determined)
    variance = misfit / spare / shares.sum() if spare > 0 and is_fitted else unknown
    error = float(np.nan_to_num(np.mean(squares), nan=np.inf))
    return Projection(np.array([rho]), determined, float(variance), coefficients, basis, spare, stretch, error)
