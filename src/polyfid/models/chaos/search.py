"""The default polynomial model, which finds its own terms."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from polyfid.archive.codec import Deferred, storable
from polyfid.arrays import Array
from polyfid.models.chaos.given_set import LeastSquaresPolynomial, Uncertainty, fit_given_set
from polyfid.models.chaos.prior import PolynomialPrior
from polyfid.models.outcome import Finding, Outcome, fit_apart
from polyfid.models.runs import Task
from polyfid.polynomials.basis import Expansion
from polyfid.polynomials.standard_sets import total_degree
from polyfid.regression.likelihood import Likelihood, minimise


def fit_found_terms(task: Task) -> Outcome:
    if len(task.runs) > 600 or task.runs.Y.shape[1] > 12 or len(task.runs) < 3:
        return fit_given_set(task, total_degree(len(task.inputs), 2 * (len(task.runs) > (len(task.inputs) + 2) ** 2)))
    return fit_apart(task, list(np.arange(task.runs.Y.shape[1])[:, None]), _fit_one)


def _fit_one(task: Task) -> Outcome:
    runs = task.runs
    prior, ones, centre = PolynomialPrior(task.inputs, runs), np.ones((len(runs), 1)), runs.Y.mean()

    def solve(parameters: Array):
        K, gradient = prior.gram(parameters[1:])
        K.flat[:: len(K) + 1] += np.exp(3 * parameters[0])
        return Likelihood(K, ones, runs.Y - centre), gradient

    def objective(parameters: Array) -> tuple[float, Array]:
        likelihood, gradient = solve(parameters)
        penalty, slope = prior.penalty(parameters[1:])
        lower = likelihood.sensitivity()
        return likelihood.cost + penalty, np.r_[3 * np.exp(3 * parameters[0]) * lower.trace(), gradient(lower) + slope]

    best = minimise(objective, np.r_[-3, prior.start], np.vstack([[-10, 1], prior.bounds]), tolerance=0.1)[0]
    likelihood = solve(best)[0]
    expansion = prior.kernel(best[1:]).combination(runs.X, likelihood.weights)
    expansion.coef[0] += centre + likelihood.beta[0]
    residuals = likelihood.leave_one_out()[0]
    known = Uncertainty(np.zeros((len(expansion.coef), 1)), np.mean(residuals**2, axis=0), len(runs))
    return Outcome(
        LeastSquaresPolynomial(expansion, Deferred(value=known)), (Finding("a polynomial"),), Deferred(value=residuals)
    )
