"""From a prior to a process that has seen every run: exactly, or through inducing points."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from polyfid.arrays import Array, row_blocks
from polyfid.models.gp.training import MOST_OBSERVATIONS, TrainingData, jitter
from polyfid.models.gp.variances import TREND_VARIANCES
from polyfid.models.predictors.process import Covariance
from polyfid.progress import tick
from polyfid.regression.least_squares import LeastSquares
from polyfid.regression.likelihood import Likelihood

_INDUCING_POINTS = 1000
# A prediction is a sum of terms that cancel, and its rounding error is about 1e-16 of their size.
_LARGEST_TERMS = 3e8


class Conditioned(NamedTuple):
    """See ``Process`` for the first five. ``weights`` and ``beta`` have a column for each output."""

    centres: Array
    weights: Array
    beta: Array
    upper: Array
    extra: Array
    rounding: float
    """The variance that was added to every run's to factorise the covariance."""
    residuals: Array
    """(n, q): each point's error when it is left out, with the prior as it is."""
    variances: Array
    """(n,): the squares that the process expects of those."""
    hidden: Array | float = 0.0
    """The share of each error that tuning the prior on that very point has hidden."""


def condition(prior: Covariance, noises: Array, data: TrainingData, tuning: Array | None) -> Conditioned:
    # Many runs need more than the least jitter, and each failed try costs a pass over them.
    for boost in 30.0 ** np.arange(2 * (len(data) > MOST_OBSERVATIONS), 12):
        try:
            if len(data) <= MOST_OBSERVATIONS:
                fit = _exactly(prior, noises, data, boost * jitter(len(data.centres)), tuning)
            else:
                fit = _through_inducing_points(prior, noises, data, boost * jitter(len(data.centres)))
        except linalg.LinAlgError:
            continue
        if np.linalg.norm(fit.weights * prior.diagonal(fit.centres)[:, None], axis=0).max() < _LARGEST_TERMS:
            return fit
    raise linalg.LinAlgError("the covariance cannot be factorised")


def _trend_prior(data: TrainingData) -> tuple[Array, Array]:
    """The (p, q) means and the (p,) variances of the trend's coefficients."""
    p = data.trend.shape[1]
    return np.tile([[0.0], [data.usual_slope]], data.Y.shape[1])[:p], TREND_VARIANCES[:p]


def _exactly(prior: Covariance, noises: Array, data: TrainingData, share: float, tuning: Array | None) -> Conditioned:
    """The trend's prior enters as more observations."""
    seen, n, (means, variances) = data.observations, len(data.observations), _trend_prior(data)
    K = linalg.block_diag(seen.among(prior.matrix(data.centres, data.centres), share), np.diag(variances))
    diagonal = np.einsum("ii->i", K)[:n]
    rounding = share * (diagonal + 1e-16)
    diagonal += rounding + noises @ data.noise_patterns
    (K[:n, :n] if data.inherited.ndim == 2 else diagonal)[:] += data.slope**2 * data.inherited
    columns, values = np.vstack([data.trend, np.eye(len(means))]), np.vstack([data.observed, means])
    retuned = None if tuning is None else K + np.pad(tuning + np.diag(10 * share * tuning.diagonal()), (0, len(means)))
    fit = Likelihood(K, columns, values, unit_scale=True)
    extra = np.vstack([-fit.whitened_trend[:n], lapack.dtrtri(fit.trend_upper)[0]])
    residuals, expected = data.left_out(fit)
    hidden: Array | float = 0.0
    if retuned is not None:
        hidden = 1 - expected[:, 0] / data.left_out(Likelihood(retuned, columns, values, unit_scale=True))[1][:, 0]
    upper = np.asfortranarray(fit.upper[:n, :n])
    weights, least = seen.on_centres(fit.weights[:n]), rounding[: len(data)].mean()
    return Conditioned(data.centres, weights, fit.beta, upper, extra, least, residuals, expected[:, 0], hidden)


def _through_inducing_points(prior: Covariance, noises: Array, data: TrainingData, share: float) -> Conditioned:
    """The kernel's span at some of the runs is fitted to all of them; what it misses at a run counts as noise there."""
    points, n, (means, variances) = data.points, len(data), _trend_prior(data)
    pool = data.subset(3 * _INDUCING_POINTS).points
    K = prior.matrix(pool, pool)
    rounding = share * float(K.diagonal().max() + 1e-16)
    factor, pivots, rank, _ = lapack.dpstrf(K.T, tol=rounding, overwrite_a=1)
    m = max(1, min(rank, _INDUCING_POINTS))
    centres, upper = pool[pivots[:m] - 1], np.asfortranarray(np.triu(factor[:m, :m]))
    units = np.concatenate([np.ones(m), np.sqrt(variances)])

    def features(rows: slice) -> Array:
        tick()
        whitened = blas.dtrsm(1.0, upper, prior.matrix(points[rows], centres).T, trans_a=1, overwrite_b=1).T
        return np.hstack([whitened, prior.trend(points[rows]) * units[m:]])

    noises = noises @ data.noise_patterns + rounding + data.slope**2 * data.inherited
    for rows in row_blocks(n, m):
        noises[rows] += np.maximum(prior.diagonal(points[rows]) - np.square(features(rows)[:, :m]).sum(axis=1), 0)

    def design(rows: slice) -> Array:
        """The runs, then one row for each coefficient's prior."""
        runs = slice(min(rows.start, n), min(rows.stop, n))
        priors = np.eye(len(units))[max(rows.start - n, 0) : max(rows.stop - n, 0)]
        return np.asfortranarray(np.vstack([features(runs), priors]) if runs.stop > runs.start else priors)

    targets = np.vstack([data.Y, np.zeros((m, data.Y.shape[1])), means / units[m:, None]])
    precisions = np.concatenate([1 / noises, np.ones(len(units))])
    fit = LeastSquares(design, targets, precisions)
    coef, extra = fit.coef * units[:, None], fit.root * units[:, None] / np.sqrt(precisions.mean())
    residuals, expected = np.nan_to_num(fit.loo_residuals[:n]), noises / np.maximum(1 - fit.leverages[:n], 1e-10)
    return Conditioned(centres, blas.dtrsm(1.0, upper, coef[:m]), coef[m:], upper, extra, rounding, residuals, expected)
