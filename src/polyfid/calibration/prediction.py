"""Predictions of the real thing: the surrogate over the posterior, with the discrepancy that the measurements show."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from polyfid.arrays import Array, row_blocks
from polyfid.calibration import discrepancy
from polyfid.calibration.likelihood import Block, Likelihood
from polyfid.models.predictors.base import Predictor

_FEWEST_DRAWS, _MOST_DRAWS = 32, 1024
_VALUES, _OPERATIONS = 2e7, 3e9
_DRAWS_FOR_THE_ERROR = 32


class Prediction(NamedTuple):
    """(settings, outputs) each."""

    simulated: Array
    """The surrogate's mean over the posterior."""
    mean: Array
    """That, with the discrepancy."""
    variance: Array


def predict(likelihood: Likelihood, scores: Array, settings: Array, predictor: Predictor, outputs: Array) -> Prediction:
    """``predictor`` gives the outputs at the rising positions ``outputs``; ``scores`` are shuffled posterior draws."""
    experiments, unknowns = likelihood.experiments, likelihood.unknowns
    work = sum(len(block.counts) ** 2 * block.knots.shape[0] for block in likelihood.blocks) + 1
    affordable = min(_VALUES / (len(settings) * len(outputs)), _OPERATIONS / work)
    scores = scores[: int(np.clip(affordable, _FEWEST_DRAWS, _MOST_DRAWS))]
    points, found = unknowns.points(scores), np.empty((3, len(settings), len(outputs)))
    blocks = [each for each in likelihood.components(scores) if len(each[0].discrepancy)] if unknowns.discrepant else []
    for rows in row_blocks(len(settings), len(scores) * (len(outputs) + len(experiments.fit.inputs)), 1 << 22):
        X, count = experiments.placed(points, settings[rows]), len(settings[rows])
        values = predictor.mean(X).reshape(len(points), count, -1)
        variance = predictor.variance(X[: _DRAWS_FOR_THE_ERROR * count]).reshape(-1, *values.shape[1:]).mean(axis=0)
        simulated = values.mean(axis=0)
        for block, residuals, variances in blocks:
            group = experiments.measurements.groups[block.group]
            wanted = np.isin(group.columns, outputs)
            along = discrepancy.knot_weights(group, np.zeros(1) if group.grid is None else group.grid[wanted])
            along, columns = along * experiments.spreads[block.group], np.searchsorted(outputs, group.columns[wanted])
            variances = np.broadcast_to(variances, residuals.shape)
            means, covariance = _at_knots(likelihood, block, scores, residuals, variances, settings[rows])
            values[:, :, columns] += means @ along.T
            variance[:, columns] += np.einsum("qs,mst,qt->mq", along, covariance, along, optimize=True).clip(0)
        found[:, rows] = simulated, values.mean(axis=0), variance + values.var(axis=0)
    return Prediction(*found)


def _at_knots(
    likelihood: Likelihood, block: Block, scores: Array, residuals: Array, variances: Array, settings: Array
) -> tuple[Array, Array]:
    """The discrepancy's (draws, settings, knots) conditional means, and its mean covariance within each setting."""
    experiments, gaps = likelihood.experiments, block.knots[:, :-1]
    knots = len(gaps) // experiments.count
    distances = cdist(experiments.positions(settings), experiments.positions(experiments.measurements.settings))
    among = gaps.T @ np.array(discrepancy.correlations(experiments.distances, knots)) @ gaps
    across = np.array(discrepancy.correlations(distances, knots)) @ gaps
    sizes = likelihood.unknowns.discrepancy(scores, block.group)
    means = np.empty((len(scores), len(settings), knots))
    explained = np.zeros((len(settings), knots, knots))
    for draw, own in enumerate(sizes):
        covariance = np.tensordot(own, among, 1)
        root = np.linalg.cholesky(covariance + np.diag(variances[draw, :-1] + 1e-12 * covariance.trace()))
        white = linalg.solve_triangular(
            root, np.vstack([np.tensordot(own, across, 1), residuals[draw, :-1]]).T, lower=True
        ).T
        cross = white[:-1].reshape(len(settings), knots, -1)
        means[draw] = cross @ white[-1]
        explained += cross @ cross.transpose(0, 2, 1) / len(sizes)
    return means, np.tensordot(sizes.mean(axis=0), discrepancy.correlations(np.zeros((1, 1)), knots), 1) - explained
