"""The prior for many runs: ridge regression on a bounded number of terms, at a cost linear in the rows."""

from functools import partial

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from polyfid.archive.codec import Deferred
from polyfid.arrays import Array
from polyfid.inputs.inputs import Inputs
from polyfid.inputs.marginals import CATEGORY
from polyfid.models.chaos.distinct import DistinctRuns
from polyfid.models.chaos.given_set import LeastSquaresPolynomial, Uncertainty
from polyfid.models.chaos.growing import gram_border, inner_products, overlaps_and_chance, weighted_blocks
from polyfid.models.chaos.marking import neighbours, outside
from polyfid.models.chaos.posterior import HARMLESS_ERROR, Evidence, nugget_of, tail_freedom
from polyfid.models.chaos.product_kernel import pruned
from polyfid.models.outcome import Finding, Outcome
from polyfid.models.runs import Runs
from polyfid.polynomials.basis import Basis, Expansion
from polyfid.polynomials.index_sets import IndexSet

_GRAM_OPERATIONS = 2e11
_FEWEST_TERMS, _MOST_TERMS = 500, 2500
_STAGES = (0.25, 0.5, 0.75, 1.0)
_MOST_NEIGHBOURS = 6000
_CLEAR_SCORE = 4.0
_GAP_SHARE, _MOST_OUTLYING = 0.4, 5000
_CALMING_RIDGES = (0.0, 1e-4, 1e-2, 1.0, 30.0, 1000.0)
_CALM_RATIO = 1.5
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
            self.residuals = runs.Y - Expansion(basis, coef)(runs.X)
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


def fit_many_rows(inputs: Inputs, evidence: Evidence, parameters: Array, data: DistinctRuns, limits: Array) -> Outcome:
    """Start from the terms that a prior tuned on some rows favours, and add those that the residual of all asks for."""
    runs = Runs(data.runs.X, data.runs.Y / evidence.unit, data.weights)
    size = int(np.clip(np.sqrt(_GRAM_OPERATIONS / len(runs)), _FEWEST_TERMS, _MOST_TERMS))
    scale = evidence.solve(parameters)[0].scale.mean()
    leading, shares = evidence.prior.kernel(parameters[1:]).leading_terms(2 * size)
    favoured, priors = leading.index_set, scale * shares
    first = int(_STAGES[0] * size)
    terms, variances = favoured[:first], np.r_[1.0, priors[1:first]]
    noise = scale * nugget_of(parameters) + priors[first:].sum()
    gram = np.empty((0, 0))
    for stage in (*_STAGES[1:], None):
        basis = Basis.of(inputs, terms)
        border, corner = gram_border(basis, runs, len(gram))
        gram = np.block([[gram, border], [border.T, corner]])
        fit = Ridge(basis, runs, gram, variances, noise)
        variances, noise = fit.rescaled(variances), fit.noise.mean()
        if stage is not None:
            added, more = _additions(inputs, runs, fit, favoured, priors, limits, int(stage * size) - len(terms))
            terms, variances = terms | added, np.r_[variances, more]
    if inputs.assumed or inputs.correlation is not None:
        variances = _calming(basis, runs, gram, variances, noise)
    fit = Ridge(basis, runs, gram, variances, noise)
    basis = pruned(fit.expansion, _PRUNED_SHARE_OF_ERROR * fit.noise * fit.determined.sum() / len(runs)).basis
    kept = terms.positions(basis.index_set)
    fit = Ridge(basis, runs, gram[np.ix_(kept, kept)], variances[kept], noise)

    variance = (fit.noise * evidence.unit**2 * len(runs) + data.scatter) / (len(runs) + data.freedom) / data.run_weight
    known = Uncertainty(fit.root * np.sqrt(data.run_weight), variance, 3 * tail_freedom(len(runs)))
    predictor = LeastSquaresPolynomial(Expansion(basis, fit.expansion.coef * evidence.unit), Deferred(value=known))
    held_out = Deferred(partial(_held_out, fit, runs, evidence.unit))
    return Outcome(predictor, (Finding("by ridge regression"),), held_out, Deferred(value=np.sqrt(variance)))


def _calming(basis: Basis, runs: Runs, gram: Array, variances: Array, noise: float) -> Array:
    """Smaller variances, if the fit swings between outlying runs. A ridge of one weighs all the box as a flat run."""
    best, least, between = variances, np.inf, _between(basis, runs.X)
    outlying = np.arange(len(runs))
    for ridge in _CALMING_RIDGES:
        trial = 1 / (1 / variances + ridge / noise)
        fit = Ridge(basis, runs, gram, trial, noise)
        held_out = fit.residuals.copy()
        held_out[outlying] *= _inflation(fit, runs[outlying])
        # Leverages cost more than the fit, and only fall from here on, so the small ones are not computed again.
        outlying = outlying[np.argsort(-np.abs(held_out - fit.residuals)[outlying].sum(axis=1))[:_MOST_OUTLYING]]
        # The outlying runs are too few to show every swing, so the fit is also looked at in their gaps.
        error = np.sqrt(runs.average(held_out**2 + (fit.expansion(between) - runs.Y) ** 2).sum())
        if error < least:
            best, least = trial, error
        if error < HARMLESS_ERROR or runs.average(held_out**2).sum() < _CALM_RATIO * fit.noise.sum():
            break
    return best


def _between(basis: Basis, X: Array) -> Array:
    """Each run with every number moved part of the way to its neighbour on the median's side."""
    order = np.argsort(X, axis=0, kind="stable")
    ranked, ranks, moved = np.take_along_axis(X, order, axis=0), np.arange(len(X)), np.empty_like(X)
    inner = ranked[np.where(2 * ranks < len(X), ranks + 1, ranks - 1)]
    np.put_along_axis(moved, order, ranked + _GAP_SHARE * (inner - ranked), axis=0)
    return np.where(basis.families.maps[:, 0] == CATEGORY, X, moved)


def _additions(
    inputs: Inputs, runs: Runs, fit: Ridge, favoured: IndexSet, priors: Array, limits: Array, count: int
) -> tuple[IndexSet, Array]:
    """The most promising new terms, and their variances: as measured where that is beyond chance, else the prior's."""
    terms = fit.expansion.basis.index_set
    strongest = terms[np.r_[0, 1 + np.argsort(-fit.squares[1:])][: max(1, _MOST_NEIGHBOURS // (2 * len(limits)))]]
    pool = outside(favoured | neighbours(strongest, limits), terms)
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
    return fit.residuals * unit * _inflation(fit, runs)


def _inflation(fit: Ridge, runs: Runs) -> Array:
    """(n, 1): what leaving out each of these runs multiplies its residual by."""
    blocks = (blas.dtrmm(1.0, fit.root, block, side=1) for _, block, _ in weighted_blocks(fit.expansion.basis, runs))
    leverages = np.concatenate([np.einsum("ij,ij->i", block, block) for block in blocks])
    return 1 / np.maximum(1 - leverages, 1e-6)[:, None]
