"""Plain weighted least squares on a given index set."""

from functools import partial

import numpy as np

from polyfid.archive.codec import Deferred
from polyfid.arrays import Array
from polyfid.errors import warn
from polyfid.inputs.inputs import Inputs
from polyfid.models.chaos.unseen import unseen_errors
from polyfid.models.embedding import with_harmonics
from polyfid.models.gp.inference import MOST_DEGREES_OF_FREEDOM
from polyfid.models.outcome import Finding, Outcome
from polyfid.models.predictors.polynomial import LeastSquaresPolynomial, Uncertainty
from polyfid.models.runs import Runs, Task
from polyfid.models.summary import counted
from polyfid.polynomials.basis import Basis, Expansion
from polyfid.polynomials.index_sets import IndexSet
from polyfid.regression.least_squares import LeastSquares, require_solvable


def solve_on(basis: Basis, runs: Runs) -> LeastSquares:
    return LeastSquares(partial(_design_rows, basis, runs.X), runs.Y, runs.weights)


def _design_rows(basis: Basis, X: Array, rows: slice) -> Array:
    return basis(X[rows])


def fit_given_set(task: Task, index_set: IndexSet) -> Outcome:
    runs, index_set = task.runs, with_harmonics(task.inputs, index_set)
    if index_set.dimension == len(task.inputs):
        # An input that never changed says nothing of its terms, which would only take a share of the others.
        index_set = index_set.within(np.where(runs.varying | (len(runs) == 1), np.inf, 0))
    basis = Basis.of(task.inputs, index_set)
    require_solvable(len(runs), len(basis))
    solution = solve_on(basis, runs)
    notes = []
    if solution.rank < len(basis):
        notes.append(
            f"The runs determine only {solution.rank} of the {len(basis)} terms, as some inputs depend on each other "
            "or take too few values. Trust the model only at points like the runs, or use a smaller index set."
        )
        warn(notes[0], stacklevel=4)
    uncertainty = Deferred(partial(uncertainty_of, task.inputs, basis, solution, runs))
    return Outcome(
        LeastSquaresPolynomial(Expansion(basis, solution.coef), uncertainty),
        (Finding(f"least squares on {counted(len(basis), 'polynomial term')}", tuple(notes)),),
        Deferred(partial(getattr, solution, "loo_residuals")),
        Deferred(partial(_noise_of, solution)),
    )


def uncertainty_of(
    inputs: Inputs, basis: Basis, solution: LeastSquares, runs: Runs, validated: Array | None = None
) -> Uncertainty:
    """``validated`` is the (q,) mean squared error of a fit whose terms were chosen, with the choice made again.

    With no run to spare, nothing vouches for the fit, and its error may be as large as the output's spread.
    """
    variance = np.where(np.isnan(solution.residual_variance), runs.spread**2, solution.residual_variance)
    spare = max(len(runs) - solution.rank, 1)
    if validated is not None:
        variance = np.fmax(variance, validated / (1 + solution.rank / len(runs)))
        spare = min(spare, MOST_DEGREES_OF_FREEDOM)
    return Uncertainty(
        solution.root, variance, spare, unseen_errors(inputs, basis, solution.root, runs, variance), runs.spread**2
    )


def _noise_of(solution: LeastSquares) -> Array:
    return np.sqrt(solution.residual_variance)
