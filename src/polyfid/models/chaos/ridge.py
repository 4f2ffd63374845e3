"""The prior for many runs: ridge regression on a bounded number of terms, at a cost linear in the rows."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from polyfid.archive.codec import Deferred
from polyfid.arrays import Array
from polyfid.inputs.inputs import Inputs
from polyfid.models.chaos.equations import Equations, needs_equations, residuals_of
from polyfid.models.chaos.generalised import estimated_misfits, left_out_whole, prior_misfits
from polyfid.models.chaos.growing import gram_border, inner_products, overlaps_and_chance, weighted_blocks
from polyfid.models.chaos.marking import near_the_strongest, outside
from polyfid.models.chaos.unseen import unseen_errors
from polyfid.models.gp.inference import MOST_DEGREES_OF_FREEDOM
from polyfid.models.gp.learning import Learned, learn
from polyfid.models.gp.polynomial_kernel import PolynomialKernel, pruned
from polyfid.models.gp.structure import EXPANSION, POLYNOMIAL
from polyfid.models.gp.training import TrainingData
from polyfid.models.outcome import Finding, Outcome
from polyfid.models.predictors.polynomial import LeastSquaresPolynomial, Uncertainty
from polyfid.models.runs import Runs
from polyfid.polynomials.basis import Basis, Expansion
from polyfid.polynomials.index_sets import IndexSet
from polyfid.progress import tick

_GRAM_OPERATIONS = 2e11
_FEWEST_TERMS, _MOST_TERMS = 500, 2500
_STAGES = (0.25, 0.5, 0.75, 1.0)
_MOST_NEIGHBOURS = 6000
_CLEAR_SCORE = 4.0
_ROWS_FOR_THE_PRIOR = 300
_WEIGHING_ROUNDS = 4
_LEAST_NOISE, _JITTER = 1e-16, 1e-12
_PRUNED_SHARE_OF_ERROR = 0.02


class Ridge:
    """The posterior of coefficients of these ``variances``, under noise of this variance. Term 0 is free."""

    def __init__(self, basis: Basis, runs: Runs, gram: Array, variances: Array, noise: float) -> None:
        # With less noise than the normal equations resolve, rounding would pass for signal in the weak terms.
        ridge = np.r_[0, max(noise, _LEAST_NOISE * len(runs)) / variances[1:]] + _JITTER * gram.diagonal()
        upper = linalg.cholesky(gram + np.diag(ridge), overwrite_a=True, check_finite=False)
        coef, self.residuals = np.zeros((len(basis), runs.Y.shape[1])), runs.Y
        # The second pass wins back the digits that the normal equations lose.
        for _ in range(2):
            moments = inner_products(basis, runs, self.residuals) - ridge[:, None] * coef
            coef = coef + linalg.cho_solve((upper, False), moments, check_finite=False)
            self.residuals = residuals_of(Expansion(basis, coef), runs)
        self.expansion, self.root = Expansion(basis, coef), lapack.dtrtri(upper, overwrite_c=1)[0]
        self.determined = 1 - ridge * np.einsum("ij,ij->i", self.root, self.root)
        """How far the runs, and not the prior, fix each coefficient."""
        self.noise = np.maximum(
            runs.average(self.residuals**2) / max(1 - self.determined.sum() / len(runs), 0.01), 1e-30
        )
        self.squares = np.mean(coef**2, axis=1)

    def rescaled(self, variances: Array) -> Array:
        """MacKay's update: alone for a term that is beyond doubt, else by one factor for a band of like variance."""
        clear = self.squares > _CLEAR_SCORE**2 * variances * self.determined * (1 - self.determined)
        bands = np.log2(8 + np.argsort(np.argsort(-variances[1:]))).astype(int)
        found, expected = (
            np.bincount(bands, (~clear * part)[1:]) for part in (self.squares / variances, self.determined)
        )
        shared = variances * np.r_[1, ((found + 1) / (expected + 1))[bands]]
        return np.where(clear, np.maximum(self.squares / np.maximum(self.determined, 1e-3), 1e-30), shared)


def fit_ridge(training: TrainingData, limits: Array) -> Outcome:
    """Start from the terms that a prior tuned on some rows favours, and add those that the residual of all asks for."""
    inputs, data, unit = training.space.inputs, training.distinct, training.scale
    given = data.runs.transformed(data.runs.Y / unit, 1 / unit)
    learned = learn(POLYNOMIAL, training.subset(_ROWS_FOR_THE_PRIOR), EXPANSION)
    fit = _grown(inputs, runs := Runs(given.X, given.Y, data.weights), learned, limits)
    new_weight = data.run_weight
    if needs_equations(given):
        # The fit of the values alone shows how far they, and each input's derivatives, can be trusted.
        given = given if given.noise is None else replace(given, weights=None)
        misfits = prior = prior_misfits(inputs)
        for _ in range(_WEIGHING_ROUNDS):
            runs = Equations.of(inputs, given, misfits)
            misfits = estimated_misfits(runs, residuals_of(fit.expansion, runs), np.ones(len(runs)), misfits, prior)
        weights = np.asarray((runs := Equations.of(inputs, given, misfits)).weights)
        fit = _grown(inputs, runs := replace(runs, weights=weights / weights.mean()), learned, limits)
        new_weight /= weights.mean()
    basis, repeats = fit.expansion.basis, data.degrees_of_freedom
    variance = (fit.noise * unit**2 * len(data) / new_weight + data.scatter / data.run_weight) / (len(data) + repeats)
    held_out = Deferred(partial(_held_out, fit, runs, unit))
    if given.gradients is not None:
        # The rows of one run err together, so their residuals flatter the fit.
        variance = np.fmax(variance, given.average(held_out.value**2))
    unseen = unseen_errors(inputs, basis, fit.root, runs, variance / unit**2 * new_weight / data.run_weight)
    known = Uncertainty(fit.root * np.sqrt(new_weight), variance, 3 * MOST_DEGREES_OF_FREEDOM, unseen, unit**2)
    predictor = LeastSquaresPolynomial(Expansion(basis, fit.expansion.coef * unit), Deferred(value=known))
    return Outcome(predictor, (Finding("by ridge regression"),), held_out, Deferred(value=np.sqrt(variance)))


def _grown(inputs: Inputs, runs: Runs, learned: Learned, limits: Array) -> Ridge:
    size = int(np.clip(np.sqrt(_GRAM_OPERATIONS / len(runs)), _FEWEST_TERMS, _MOST_TERMS))
    assert isinstance(learned.terms[0].kernel, PolynomialKernel)
    leading, shares = learned.terms[0].kernel.leading_terms(2 * size)
    favoured, priors = leading.index_set, learned.terms[0].variance * shares
    first = int(_STAGES[0] * size)
    terms, variances = favoured[:first], np.r_[1.0, priors[1:first]]
    noise = learned.noise + priors[first:].sum()
    gram = np.empty((0, 0))
    for stage in (*_STAGES[1:], None):
        tick()
        basis = Basis.of(inputs, terms)
        border, corner = gram_border(basis, runs, len(gram))
        gram = np.block([[gram, border], [border.T, corner]])
        fit = Ridge(basis, runs, gram, variances, noise)
        variances, noise = fit.rescaled(variances), fit.noise.mean()
        if stage is not None:
            added, more = _additions(inputs, runs, fit, favoured, priors, limits, int(stage * size) - len(terms))
            terms, variances = terms | added, np.r_[variances, more]
    fit = Ridge(basis, runs, gram, variances, noise)
    basis = pruned(fit.expansion, _PRUNED_SHARE_OF_ERROR * fit.noise * fit.determined.sum() / len(runs)).basis
    kept = terms.positions(basis.index_set)
    return Ridge(basis, runs, gram[np.ix_(kept, kept)], variances[kept], noise)


def _additions(
    inputs: Inputs, runs: Runs, fit: Ridge, favoured: IndexSet, priors: Array, limits: Array, count: int
) -> tuple[IndexSet, Array]:
    """The most promising new terms, and their variances: as measured where that is beyond chance, else the prior's."""
    terms = fit.expansion.basis.index_set
    pool = outside(favoured, terms) | near_the_strongest(terms, fit.squares, limits, _MOST_NEIGHBOURS)
    if not len(pool):
        return pool, np.empty(0)
    squares, chance = overlaps_and_chance(Basis.of(inputs, pool), runs, fit.residuals)
    measured = np.where(squares > 2 * np.log(len(pool) + 20) * chance, squares / len(runs) / runs.Y.size, 0)
    places = favoured.positions(pool)
    variances = np.maximum(measured, np.where(places >= 0, priors[places], 0))
    best = np.argsort(-variances, kind="stable")[:count]
    best = best[variances[best] > 1e-3 * fit.noise.mean() / len(runs)]
    return pool[best], variances[best]


def _held_out(fit: Ridge, runs: Runs, unit: Array) -> Array:
    if isinstance(runs, Equations):
        return left_out_whole(fit.expansion.basis, runs, fit.root, fit.residuals)[0] * unit
    blocks = (blas.dtrmm(1.0, fit.root, block, side=1) for _, block, _ in weighted_blocks(fit.expansion.basis, runs))
    leverages = np.concatenate([np.einsum("ij,ij->i", block, block) for block in blocks])
    return fit.residuals * unit / np.maximum(1 - leverages, 1e-6)[:, None]
