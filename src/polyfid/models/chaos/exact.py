"""Outputs that are polynomials exactly, recovered to rounding."""

import math
from collections.abc import Iterator

import numpy as np

from polyfid.archive.codec import Deferred
from polyfid.arrays import Array
from polyfid.inputs.inputs import Inputs
from polyfid.models.chaos.equations import VALUE, Equations, residuals_of
from polyfid.models.chaos.generalised import prior_misfits
from polyfid.models.chaos.least_squares import solve_on, uncertainty_of
from polyfid.models.distinct import DistinctRuns
from polyfid.models.outcome import Finding, Outcome
from polyfid.models.predictors.polynomial import LeastSquaresPolynomial
from polyfid.models.runs import Runs, spread_rows
from polyfid.polynomials.basis import Basis, Expansion
from polyfid.polynomials.index_sets import IndexSet
from polyfid.polynomials.standard_sets import total_degree

_HIGHEST_DEGREE = 6
_MOST_TERMS = 600
_CONTRADICTED = 0.05  # of the gradients' sum of squares


def up_to_degree(limits: Array, degree: int) -> IndexSet:
    """The total-degree set, within each input's own highest degree."""
    return total_degree(len(limits), degree, weights=np.where(limits > 0, 1, degree + 1)).within(limits)


def low_degree_sets(limits: Array, rows: int) -> Iterator[IndexSet]:
    """The total-degree sets that leave a row to spare, in the inputs that have a degree to offer."""
    active = int(np.count_nonzero(limits))
    for degree in range(_HIGHEST_DEGREE + 1):
        if degree > 1 and math.comb(active + degree, degree) > 4 * _MOST_TERMS:
            return
        terms = up_to_degree(limits, degree)
        if len(terms) >= rows or (degree > 1 and len(terms) > _MOST_TERMS):
            return
        yield terms


def _contradicts_gradients(inputs: Inputs, expansion: Expansion, runs: Runs) -> bool:
    """On a coarse grid, the values of a wave can be those of a polynomial. Noise in the gradients is no such sign."""
    if runs.gradients is None:
        return False
    equations = Equations.of(inputs, runs, prior_misfits(inputs))
    slopes = equations[equations.along != VALUE]
    return bool(
        len(slopes) and np.square(residuals_of(expansion, slopes)).sum() > _CONTRADICTED * np.square(slopes.Y).sum()
    )


def fit_exactly(inputs: Inputs, terms: IndexSet, data: DistinctRuns) -> Outcome | None:
    """Least squares on the needed ``terms``, if each run is then predicted from the others to rounding."""
    basis = Basis.of(inputs, terms)
    for runs in (data.runs[spread_rows(len(data), 2 * len(basis) + 10)], data.runs):
        solution = solve_on(basis, runs)
        if (np.sqrt(runs.average((runs.Y - Expansion(basis, solution.coef)(runs.X)) ** 2)) > data.rounding).any():
            return None
    # A coefficient that rounding could explain is zero.
    blur = np.outer(np.linalg.norm(solution.root, axis=1), data.rounding)
    needed = (np.abs(solution.coef) > blur).any(axis=1) | (basis.index_set.degrees == 0)
    basis = Basis.of(inputs, basis.index_set[needed].graded())
    solution = solve_on(basis, data.runs)
    held_out = solution.loo_residuals
    if np.isnan(held_out[:, 0]).mean() > 0.5 or (data.rms(held_out) > 10 * data.rounding).any():
        return None
    if _contradicts_gradients(inputs, Expansion(basis, solution.coef), data.runs):
        return None
    known = uncertainty_of(inputs, basis, solution, data.runs, 4 * data.rounding**2)
    predictor = LeastSquaresPolynomial(Expansion(basis, solution.coef), Deferred(value=known))
    noise = np.zeros(len(data.rounding))
    return Outcome(predictor, (Finding("matching every run"),), Deferred(value=held_out), Deferred(value=noise))
