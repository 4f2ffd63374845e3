"""Expectation propagation (Minka, 2001) for a Gaussian vector that is known to be positive."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import erfcx

from polyfid.arrays import Array

_SWEEPS, _DAMPING, _SETTLED = 60, 0.5, 1e-3
_SLACK = 1e-4  # of a value's variance
_MOST_EXPLAINED = 0.9


class Sites(NamedTuple):
    """Gaussian observations that stand for the constraints, and the posterior that they give."""

    values: Array
    variances: Array
    means: Array
    deviations: Array


def sites_for(mean: Array, covariance: Array) -> Sites:
    unit = np.sqrt(covariance.diagonal())
    sizes, axes = np.linalg.eigh(covariance / np.outer(unit, unit))
    prior, start = (axes * (sizes.clip(0) + _SLACK)) @ axes.T, mean / unit
    precisions, shifts = np.zeros((2, len(mean)))
    means, variances = start, prior.diagonal()
    for _ in range(_SWEEPS):
        cavity = 1 / np.maximum(1 / variances - precisions, 1e-2)
        score = (means / variances - shifts) * np.sqrt(cavity)
        hazard = np.sqrt(2 / np.pi) / erfcx(-score.clip(max=25) / np.sqrt(2))
        kept = (1 - hazard * (hazard + score)).clip(_SLACK, 1)
        precisions += _DAMPING * ((1 / kept - 1) / cavity - precisions)
        shifts += _DAMPING * (((score + hazard) / kept - score) / np.sqrt(cavity) - shifts)
        root = np.sqrt(precisions)
        factor = linalg.cholesky(np.eye(len(mean)) + root[:, None] * prior * root, lower=True)
        explained = linalg.solve_triangular(factor, root[:, None] * prior, lower=True)
        posterior = prior - explained.T @ explained
        before, means, variances = means, start + posterior @ (shifts - precisions * start), posterior.diagonal()
        if np.abs(means - before).max() < _SETTLED:
            break
    precisions = precisions.clip(1e-30)
    return Sites(unit * shifts / precisions, unit**2 / precisions, unit * means, unit * np.sqrt(variances))


def without_sites(mean: Array, covariance: Array, values: Array, variances: Array) -> tuple[Array, Array]:
    """A posterior as it was before these observations, whose variance is infinite where there was none."""
    root = 1 / np.sqrt(variances)
    shares, axes = np.linalg.eigh(root[:, None] * covariance * root)
    # A fit that has widened its errors can claim less than its own observations tell it.
    gains = (covariance * root) @ axes
    before = covariance + gains / (1 - shares.clip(max=_MOST_EXPLAINED)) @ gains.T
    return mean + before @ ((mean - values) / variances), before
