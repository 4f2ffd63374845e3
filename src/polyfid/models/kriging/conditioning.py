"""From trained parameters to a process that has seen every run: exactly, or through inducing points."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from polyfid.arrays import Array, row_blocks
from polyfid.models.kriging.objective import Trained, jitter, likelihood_of
from polyfid.models.kriging.process import Process
from polyfid.models.kriging.setting import Setting
from polyfid.regression.least_squares import LeastSquares

MOST_EXACT_RUNS = 3000
_INDUCING_POINTS = 1000
# A prediction is a sum of terms that cancel, and its rounding error is about 1e-16 of their size.
_LARGEST_TERMS = 3e8


@dataclass(frozen=True, eq=False)
class Conditioned:
    process: Process
    residuals: Array
    """Each point's error when it is left out, with the parameters as they are."""
    variances: Array
    cost: float
    """Minus the log of the marginal likelihood and the parameters' prior."""


def condition(trained: Trained, setting: Setting) -> Conditioned:
    method = _exactly if len(setting) <= MOST_EXACT_RUNS else _through_inducing_points
    for boost in 30.0 ** np.arange(12):
        try:
            fit = method(trained, setting, boost)
        except linalg.LinAlgError:
            continue
        if np.linalg.norm(fit.process.weights * trained.prior.diagonal(fit.process.centres)) < _LARGEST_TERMS:
            return fit
    raise linalg.LinAlgError("the covariance cannot be factorised")


def _exactly(trained: Trained, setting: Setting, boost: float) -> Conditioned:
    prior, points, n = trained.prior, setting.points, len(setting)
    p = len(trained.trend_means)
    K = np.zeros((n + p, n + p))
    K[:n, :n] = prior.matrix(points, points)
    rounding = boost * jitter(n) * K.diagonal()[:n]
    np.einsum("ii->i", K)[:n] += rounding
    columns = np.vstack([prior.trend(points), np.eye(p)])
    fit = likelihood_of(K, setting, columns, trained.trend_means, trained.trend_variances, trained.noise)
    extra = np.vstack([-fit.whitened_trend[:n], lapack.dtrtri(fit.trend_upper)[0]])
    noise = trained.noise + float(rounding.mean())
    upper = np.asfortranarray(fit.upper[:n, :n])
    process = Process(prior, points, fit.weights[:n, 0], fit.beta[:, 0], upper, extra, noise, 0.0, 1.0)
    residuals, variances = (values[:n, 0] for values in fit.leave_one_out())
    return Conditioned(process, residuals, variances, fit.cost + trained.penalty)


def _through_inducing_points(trained: Trained, setting: Setting, boost: float) -> Conditioned:
    """The kernel's span at some of the runs is fitted to all of them; what it misses at a run counts as noise there."""
    prior, points, n = trained.prior, setting.points, len(setting)
    pool = setting.subset(3 * _INDUCING_POINTS).points
    K = prior.matrix(pool, pool)
    rounding = boost * jitter(n) * float(K.diagonal().max())
    factor, pivots, rank, _ = lapack.dpstrf(K.T, tol=rounding, overwrite_a=1)
    m = max(1, min(rank, _INDUCING_POINTS))
    centres, upper = pool[pivots[:m] - 1], np.asfortranarray(np.triu(factor[:m, :m]))
    spreads = np.sqrt(trained.trend_variances)

    def features(rows: slice) -> Array:
        whitened = blas.dtrsm(1.0, upper, prior.matrix(points[rows], centres).T, trans_a=1, overwrite_b=1).T
        return np.hstack([whitened, prior.trend(points[rows]) * spreads])

    noises = trained.noise / setting.counts + rounding
    if setting.inherited is not None:
        noises = noises + setting.slope_guess**2 * setting.inherited
    for rows in row_blocks(n, m):
        noises[rows] += np.maximum(prior.diagonal(points[rows]) - np.square(features(rows)[:, :m]).sum(axis=1), 0)
    size = m + len(spreads)

    def design(rows: slice) -> Array:
        """The runs, then one row for each coefficient's prior."""
        runs = slice(min(rows.start, n), min(rows.stop, n))
        priors = np.eye(size)[max(rows.start - n, 0) : max(rows.stop - n, 0)]
        return np.asfortranarray(np.vstack([features(runs), priors]) if runs.stop > runs.start else priors)

    targets = np.concatenate([setting.y, np.zeros(m), trained.trend_means / spreads])
    precisions = np.concatenate([1 / noises, np.ones(size)])
    fit = LeastSquares(design, targets[:, None], precisions)
    units = np.concatenate([np.ones(m), spreads])
    coef, extra = fit.coef[:, 0] * units, fit.root * units[:, None] / np.sqrt(precisions.mean())
    weights = blas.dtrsv(upper, coef[:m])
    process = Process(prior, centres, weights, coef[m:], upper, extra, trained.noise + rounding, 0.0, 1.0)
    residuals, variances = np.nan_to_num(fit.loo_residuals[:n, 0]), noises / np.maximum(1 - fit.leverages[:n], 1e-10)
    cost = float(np.sum(np.log(variances) + residuals**2 / variances) / 2)
    return Conditioned(process, residuals, variances, cost)
