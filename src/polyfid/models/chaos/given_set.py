"""Plain weighted least squares on a given index set."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import stdtrit

from polyfid.archive.codec import Deferred, storable
from polyfid.arrays import Array, row_blocks
from polyfid.errors import PolyfidWarning
from polyfid.models.chaos.polynomial import Polynomial
from polyfid.models.outcome import Finding, Outcome
from polyfid.models.runs import Runs, Task
from polyfid.models.summary import counted
from polyfid.polynomials.basis import Basis, Expansion
from polyfid.polynomials.index_sets import IndexSet
from polyfid.regression.least_squares import LeastSquares, require_solvable


@storable("coefficient_uncertainty", root="terms _", residual_variance="q")
@dataclass(frozen=True, eq=False)
class Uncertainty:
    root: Array
    """(terms, rank): the coefficients of an output have covariance ``residual_variance * root @ root.T``."""
    residual_variance: Array
    """(q,): of the noise and the terms left out."""
    freedom: float
    """The degrees of freedom of that estimate."""


@storable("least_squares_polynomial", expansion="d=d q=q terms=terms", uncertainty="terms=terms q=q")
@dataclass(frozen=True, eq=False)
class LeastSquaresPolynomial(Polynomial):
    uncertainty: Deferred[Uncertainty]

    def variance(self, X: Array) -> Array:
        known, leverage = self.uncertainty.value, np.empty(len(X))
        for rows in row_blocks(len(X), len(known.root)):
            features = self.expansion.basis(X[rows]) @ known.root
            leverage[rows] = np.einsum("ij,ij->i", features, features)
        return np.outer(1 + leverage, known.residual_variance)

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        known, basis = self.uncertainty.value, self.expansion.basis
        return known.residual_variance[output] * np.linalg.multi_dot([basis(A), known.root, known.root.T, basis(B).T])

    def reach(self, level: float) -> float:
        return float(stdtrit(self.uncertainty.value.freedom, 0.5 + level / 2))


def solve_on(basis: Basis, runs: Runs) -> LeastSquares:
    return LeastSquares(partial(_design_rows, basis, runs.X), runs.Y, runs.weights)


def _design_rows(basis: Basis, X: Array, rows: slice) -> Array:
    return basis(X[rows])


def fit_given_set(task: Task, index_set: IndexSet) -> Outcome:
    runs = task.runs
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
        warnings.warn(notes[0], PolyfidWarning, stacklevel=4)
    uncertainty = Deferred(partial(uncertainty_of, solution, runs))
    return Outcome(
        LeastSquaresPolynomial(Expansion(basis, solution.coef), uncertainty),
        (Finding(f"least squares on {counted(len(basis), 'polynomial term')}", tuple(notes)),),
        Deferred(partial(getattr, solution, "loo_residuals")),
        Deferred(partial(_noise_of, solution)),
    )


def uncertainty_of(solution: LeastSquares, runs: Runs) -> Uncertainty:
    """With no run to spare, nothing vouches for the fit, and its error may be as large as the output's spread."""
    variance = np.where(np.isnan(solution.residual_variance), runs.spread**2, solution.residual_variance)
    return Uncertainty(solution.root, variance, max(len(runs) - solution.rank, 1))


def _noise_of(solution: LeastSquares) -> Array:
    return np.sqrt(solution.residual_variance)
