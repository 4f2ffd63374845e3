"""The one policy beyond the runs: follow a model while its error stays small, and then a straight line."""

from contextlib import suppress

import numpy as np

from polyfid.arrays import Array
from polyfid.models.predictors.base import Predictor
from polyfid.models.predictors.extrapolation import Extrapolated
from polyfid.models.runs import spread_rows

# Beyond each end of an input's range, in lengths of that range.
_DISTANCES = np.r_[0, np.geomspace(0.005, 20, 11)]
_OUTER_RUNS, _SLOPE_POINTS = 2, 256
# How much error a model may add on its way out, in standard deviations of the output.
_TOLERATED_ERROR = 0.25
_TIED = 1e-3  # the variance of a combination of standardised inputs


def extrapolated(source: Predictor, X: Array, ranges: Array, suspects: Array, spread: Array) -> Predictor:
    """``source``, continued along a line where needed.

    ``X`` are the runs' points, ``ranges`` the (2, d) values up to which it is trusted anyway, ``suspects`` the inputs
    in which it may go wild, and ``spread`` the outputs' standard deviations.
    """
    box, points = np.tile([[-np.inf], [np.inf]], X.shape[1]), X[spread_rows(len(X), _SLOPE_POINTS)]
    order = np.argsort(X[:, suspects], axis=0, kind="stable")
    outermost = X[np.stack([order[:_OUTER_RUNS], order[-_OUTER_RUNS:]])]
    values = ranges[:, suspects] + np.multiply.outer(
        np.outer(_DISTANCES, [-1, 1]), np.diff(ranges, axis=0)[0, suspects]
    )
    steps = values[:, :, None] - outermost[..., np.arange(len(suspects)), suspects]
    test_points = outermost + steps[..., None] * _directions(points, suspects)
    lost = np.ones(values.shape, dtype=bool)
    # A cheap level that is a function need not exist out there.
    with np.errstate(all="ignore"), suppress(ValueError, ArithmeticError):
        variances = (
            source.variance(test_points.reshape(-1, X.shape[1])).sum(axis=1).reshape(test_points.shape[:4]).mean(axis=2)
        )
        allowed = _TOLERATED_ERROR**2 * np.square(spread).sum()
        lost = ~(variances - variances[0] <= allowed)
    if not lost.any():
        return source
    last = np.take_along_axis(values, (lost.argmax(axis=0)[None] - 1).clip(0), axis=0)[0]
    box[:, suspects] = np.where(lost.any(axis=0), last, box[:, suspects])
    # The slopes are those over the runs, shrunk where these say little of them.
    scales = 1 / np.where(np.isinf(box).all(axis=0), np.inf, ranges[1] - ranges[0])
    unit, values = (points - points.mean(axis=0)) * scales, source.mean(points)
    ridge = 1e-3 * len(points) / 12 * np.eye(len(scales))
    slopes = np.linalg.solve(unit.T @ unit + ridge, unit.T @ (values - values.mean(axis=0))) * scales[:, None]
    return Extrapolated(source, box, slopes, np.hypot(slopes / 2, np.outer(scales, spread)))


def _directions(X: Array, suspects: Array) -> Array:
    """(suspects, d): a unit step in each, with which any inputs that the runs tie to it move too."""
    directions, deviations = np.eye(X.shape[1])[suspects], X[:, suspects].std(axis=0)
    if len(X) > 2 * len(suspects) > 2 and deviations.all():
        sizes, axes = np.linalg.eigh(np.corrcoef(X[:, suspects].T))
        within = axes[:, sizes > _TIED] @ axes[:, sizes > _TIED].T
        directions[:, suspects] = within * deviations / (within.diagonal() * deviations)[:, None]
    return directions
