"""The correction μ L."""

from dataclasses import replace

import numpy as np

from polyfid.archive.codec import Deferred
from polyfid.models.chaos.estimator import PolynomialChaos
from polyfid.models.chaos.least_squares import fit_given_set
from polyfid.models.multifidelity.correction import Correction
from polyfid.models.multifidelity.parts import fit_part, unused_notes
from polyfid.models.multifidelity.projection import bases_with_gradients, less
from polyfid.models.outcome import Outcome, side_by_side
from polyfid.models.predictors.levels import Multiplied
from polyfid.models.runs import Runs, Task

_MOST_FACTORS_FITTED_APART = 100
_NEAR_ZERO = 0.1


def multiplied(step: Correction) -> Outcome:
    """Least squares on H ≈ μ L never divides by a small L."""
    runs, lower = step.task.runs, step.values
    squares = np.maximum(runs.average(lower**2), 1e-300)
    usual = runs.average(runs.Y * lower) / squares
    is_polynomial = step.discrepancy is None or step.given_set is not None
    if is_polynomial and lower.shape[1] <= _MOST_FACTORS_FITTED_APART:
        factors = [_fit_factor(step, output) for output in range(lower.shape[1])]
        factor = side_by_side(runs.Y, factors, list(np.arange(len(factors))[:, None]))
    else:
        # Other regressors may ignore weights, so where L nears zero the quotient is drawn toward its usual value.
        crosses = (lower.min(axis=0) * lower.max(axis=0) <= 0) | (np.abs(lower).min(axis=0) ** 2 < 1e-6 * squares)
        divisors, excess = lower**2 + 0.05 * squares * crosses, runs.Y - usual * lower
        quotients = usual + lower * excess / divisors
        by_lower = (excess - usual * lower - 2 * lower**2 * excess / divisors) / divisors
        own = less(runs.transformed(quotients, lower / divisors), step.lower_runs.transformed(0 * lower, -by_lower), 1)
        regressor = PolynomialChaos() if step.discrepancy is None else step.discrepancy
        factor = fit_part(regressor, step.on(own), "discrepancy")
        left_out = quotients - factor.held_out.value
        factor = replace(factor, held_out=Deferred(value=runs.Y - left_out * lower))
    held_out = factor.held_out.value + factor.predictor.mean(runs.X) * step.lower_errors
    spare = 0 if np.isnan(held_out).all() else len(runs) - 1
    floor, few = step.floor(spare, float(np.abs(usual).max()))
    # Where L is large the factor's own variance covers the error; this is for where it is not.
    floor = floor + np.nan_to_num(runs.average(factor.held_out.value**2 * squares / (squares + lower**2)))
    finding = step.finding(
        f"{step.below.phrase} × {factor.finding(0).method}",
        (*few, *unused_notes(step.discrepancy, runs, "discrepancy")),
        np.nan,
    )
    return Outcome(Multiplied(step.lower, factor.predictor, floor, max(spare, 1)), (finding,), Deferred(value=held_out))


def _fit_factor(step: Correction, output: int) -> Outcome:
    """One output's μ, with residuals in the output's unit."""
    runs, below = (each.outputs(np.array([output])) for each in (step.task.runs, step.lower_runs))
    lower = below.Y
    least = 1e-12 * (np.abs(lower).max() or 1.0)
    lower = np.where(np.abs(lower) < least, least, lower)
    weights = lower[:, 0] ** 2 * (1.0 if runs.weights is None else runs.weights)
    quotients, usual = runs.Y / lower, np.sqrt(np.mean(lower**2))
    gradients = less(runs.transformed(quotients, 1 / lower), below.transformed(lower, quotients / lower), 1).gradients
    if gradients is not None:
        # The quotient's slope grows as 1 / L², which the weights do not make up for.
        gradients[np.abs(lower) < _NEAR_ZERO * usual] = np.nan
    # The weights already say how the noise of the quotient varies with L.
    noise = None if runs.noise is None else runs.noise / usual
    task = Task(step.task.inputs, Runs(runs.X, quotients, weights, gradients, noise))
    sets = [basis.index_set for basis in bases_with_gradients(task)] if step.given_set is None else [step.given_set]
    fits = [fit_given_set(task, index_set) for index_set in sets]
    errors = [np.mean((fit.held_out.value * lower) ** 2) * 1.2**degree for degree, fit in enumerate(fits)]
    best = fits[int(np.argmin(np.nan_to_num(errors, nan=np.inf)))]
    return replace(best, held_out=Deferred(value=best.held_out.value * lower))
