"""Local searches from many starts, for modes that tempering passes by.

Tempering finds a mode by its share of the volume at every temperature. A descent needs only to start in its basin.
"""

import numpy as np

from polyfid.arrays import Array
from polyfid.calibration.likelihood import Likelihood
from polyfid.calibration.mixture import Mixture

_STEPS = 14
_FIRST_DAMPING = 0.03
_DIFFERENCE = 1e-5
_NANOSECONDS = 1e9


def local_optima(likelihood: Likelihood, starts: Array, most: int, particles: Array) -> Mixture:
    """Laplace's approximation at the end of each Levenberg–Marquardt descent. Only the unknown inputs move.

    ``starts`` are scores from the prior, of which ``most`` are tried. ``particles`` are the posterior as far as known.
    """
    size = len(likelihood.unknowns.sought)
    affordable = _NANOSECONDS / (_STEPS * (size + 1) * likelihood.cost)
    scores = starts[: int(np.clip(affordable, 8, most))].copy()
    scores[:, size:] = np.median(particles[:, size:], axis=0)
    precision = np.linalg.inv(np.cov(starts[:, :size].T).reshape(size, size))
    damping = np.full(len(scores), _FIRST_DAMPING)
    costs, slopes, curvatures = _linearised(likelihood, scores, precision)
    for _ in range(_STEPS):
        sizes = np.trace(curvatures, axis1=1, axis2=2) / size
        damped = curvatures + (damping * sizes)[:, None, None] * np.eye(size)
        trial = scores.copy()
        trial[:, :size] -= np.linalg.solve(damped, slopes[:, :, None])[:, :, 0].clip(-1, 1)
        found = _linearised(likelihood, trial, precision)
        better = found[0] < costs
        for kept, new in zip((scores, costs, slopes, curvatures), (trial, *found), strict=True):
            kept[better] = new[better]
        damping *= np.where(better, 0.2, 6)
    sizes, directions = np.linalg.eigh(curvatures)
    sizes = np.maximum(sizes, 1e-12 * sizes[:, -1:])
    roots = np.tile(np.diag(particles.std(axis=0) + 1e-9), (len(scores), 1, 1))
    roots[:, :size, :size] = np.linalg.cholesky(directions / sizes[:, None] @ directions.transpose(0, 2, 1))
    return Mixture(np.full(len(scores), 1 / len(scores)), scores, roots)


def _linearised(likelihood: Likelihood, scores: Array, precision: Array) -> tuple[Array, Array, Array]:
    """Half the sum of squares, its gradient and Gauss and Newton's Hessian, with the variances held as they are."""
    size = len(precision)
    steps = _DIFFERENCE * np.eye(size + 1, scores.shape[1], -1)
    slopes = scores[:, :size] @ precision
    costs, curvatures = (slopes * scores[:, :size]).sum(axis=1) / 2, np.tile(precision, (len(scores), 1, 1))
    with np.errstate(all="ignore"):
        for residuals in likelihood.usual_residuals((scores[:, None] + steps).reshape(-1, scores.shape[1])):
            residuals = np.nan_to_num(residuals, nan=1e50).clip(-1e50, 1e50).reshape(len(scores), size + 1, -1)
            own, jacobians = residuals[:, 0], (residuals[:, 1:] - residuals[:, :1]) / _DIFFERENCE
            costs += (own**2).sum(axis=1) / 2
            slopes += np.einsum("pkr,pr->pk", jacobians, own)
            curvatures += jacobians @ jacobians.transpose(0, 2, 1)
    return costs, slopes, curvatures
