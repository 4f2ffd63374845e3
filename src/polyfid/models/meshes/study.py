"""From each mesh's values at some points to a rule for the limit, and the error that it leaves."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import optimize

from polyfid.arrays import Array
from polyfid.models.meshes.convergence import CONVERGING, DIVERGING, INDEPENDENT, OSCILLATING, Convergence, observed
from polyfid.models.meshes.series import Extrapolation
from polyfid.models.runs import spread_rows

_MOST_VALUES, _FEW_POINTS = 2000, 4
# Solvers print about seven digits. Beside a large offset, a step must also be a negligible share of the range.
_ROUNDING, _NEGLIGIBLE = 1e-7, 1e-4
# Meshes that seem to diverge are extrapolated only by their reciprocal, to within this share of the correction.
_SURE = 0.2
# A slow term, as from a clamped edge, can hide behind the leading one. It is about this share of the correction.
_HIDDEN = 0.04
# A mesh is left out if it makes the error so many times larger.
_TOO_COARSE = 1.5


class Study(NamedTuple):
    """Of one output, or of a field."""

    convergence: Convergence
    central: Extrapolation | None
    deviations: Array
    """As in ``MeshLimit``."""

    @classmethod
    def of(cls, sizes: Array, values: Array, variances: Array) -> "Study":
        """From (n, q, meshes) arrays. The points at which the meshes are best known decide."""
        outputs, totals = values.shape[1], variances.sum(axis=(1, 2))
        chosen = totals <= 10 * np.sort(totals)[:_FEW_POINTS][-1]
        entries = spread_rows(chosen.sum() * outputs, _MOST_VALUES)
        sample, points = values[chosen].reshape(-1, len(sizes))[entries], int(chosen.sum())
        noise = variances[chosen].mean(axis=(0, 1))
        rounding = min(_ROUNDING * np.abs(sample).max(), _NEGLIGIBLE * np.ptp(sample))
        if np.abs(sample[:, -1] - sample[:, -2]).max() <= max(rounding, 1e3 * np.spacing(np.abs(sample).max())):
            return cls(Convergence(INDEPENDENT, gci=0.0), None, np.zeros((3, outputs)))
        convergence, posterior = observed(sizes, sample, noise, points), Extrapolation.of(sizes, sample, noise, points)
        central, draws = posterior.central(sample), posterior.draws(sample)
        correction = central.correction(sample)
        errors = np.hypot(_deviations(draws - correction), _HIDDEN * correction)
        is_locking = convergence.state == DIVERGING and _rms(errors) < _SURE * _rms(correction)
        is_doubtful = convergence.state in (DIVERGING, OSCILLATING) and not (is_locking and central.powers.max() < 0)
        if is_doubtful:
            correction, errors = 0 * correction, _deviations(draws)
        steps = np.square(np.diff(values)).sum(axis=2).mean(axis=0)
        shapes = np.column_stack([correction**2, sample[:, -1] ** 2, steps[entries % outputs]])
        factors = _shares(shapes, errors**2, 1 / (points + 1))[:, None] * [np.ones(outputs), np.ones(outputs), steps]
        if not is_doubtful:
            # Where a coarser mesh was not run, its surrogate's error is now part of the runs.
            weights = -np.diff(np.r_[0, central.weights.mean(axis=0), 0])
            factors[2] += variances[..., :-1].mean(axis=0) @ weights[:-1] ** 2
        convergence = replace(convergence, correction=_rms(correction), deviation=_rms(errors))
        return cls(convergence, None if is_doubtful else central, np.sqrt(factors))


def study_of(sizes: Array, values: Array, variances: Array) -> Study:
    """Coarser meshes than the last three sharpen the series, unless they are too coarse to follow one."""
    best = Study.of(sizes, values, variances)
    if len(sizes) > 3:
        finer = study_of(sizes[1:], values[..., 1:], variances[..., 1:])
        is_wider = best.convergence.deviation > _TOO_COARSE * finer.convergence.deviation
        if is_wider and finer.convergence.state == CONVERGING:
            return finer
    return best


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _deviations(draws: Array) -> Array:
    """Two of them hold 95% of the draws, whose tails are too heavy to have a variance."""
    return np.quantile(np.abs(draws), 0.95, axis=0) / 2


def _shares(shapes: Array, squares: Array, least: float) -> Array:
    """The factors by which the columns of ``shapes`` add up to about ``squares``. The last has at least a share."""
    sizes, usual = shapes.mean(axis=0) + 1e-300, squares.mean() + 1e-300
    weights = 1 / (squares / usual + 0.1)
    shares = optimize.nnls(shapes / sizes * weights[:, None], squares / usual * weights)[0]
    return ((1 - least) * shares / (shares.sum() or 1.0) + [0, 0, least]) * usual / sizes * shapes.any(axis=0)
