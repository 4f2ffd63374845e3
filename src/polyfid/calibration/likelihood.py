"""The Gaussian likelihood of the measurements, with noise, the surrogate's error and any discrepancy.

A covariance that changes with the unknowns would need a factorisation at every point. So the values are turned once
into components that are independent under the average covariance over some reference points, and only the components'
variances follow the unknowns. What no prediction or error can reach, such as the scatter of repeats, is one more sum.

Of the surrogate's error, only the largest component follows the variance at the point. Were it all of them, an error
that is smoother than stated would draw the posterior to the runs, once for each component.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from polyfid.arrays import Array
from polyfid.calibration import discrepancy
from polyfid.calibration.experiments import Experiments
from polyfid.calibration.unknowns import Unknowns

_NEGLIGIBLE = 0.03  # the surrogate's variance over the noise's, summed over the components
_LEAST_NOISE = 1e-7  # of the output's spread
_REFERENCE_POINTS = 64
_VARIANCE_COST = 8  # in predictions
_NANOSECONDS_FOR_VARIANCES = 3e4
_LEADERS = 3
# A surrogate's variance is checked against its runs, but not how its errors go together. Many get this much more.
_CORRELATION_ALLOWANCE = 0.6


@dataclass(frozen=True, eq=False)
class Block:
    """Values that share their unknown noise and discrepancy, as r components. Each array's last axis has r + 1 entries.

    The last stands for the ``counts[-1]`` components that are left over.
    """

    group: int
    counts: Array
    measured: Array
    columns: Array
    """Which of the m·k scores it depends on."""
    transform: Array
    """From those to the components."""
    noise: Array
    """The variances from the noise as given, or from an unknown one as large as the output's spread."""
    remainder: Array
    error: Array
    """The variances from the surrogate's error at the reference points."""
    largest: int
    """The component in which that error is largest."""
    sources: Array
    """(leaders · k,): its variance, for a unit variance of each score at each of the leading experiments."""
    knots: Array
    """From the discrepancy's values at the knots of each experiment to the components."""
    discrepancy: Array
    """(lengths, r + 1): the variances from a discrepancy as large as the output's spread."""


class Likelihood:
    """``reference`` holds scores. The surrogate's variance is worked out at a few leading experiments."""

    def __init__(self, experiments: Experiments, unknowns: Unknowns, reference: Array) -> None:
        self.experiments, self.unknowns = experiments, unknowns
        reference = reference[np.linspace(0, len(reference) - 1, _REFERENCE_POINTS).astype(int)]
        # Any first few of them are spread over the whole.
        self._reference = reference[np.random.default_rng(0).permutation(len(reference))]
        points = unknowns.points(self._reference)
        self._factor = experiments.error_factor(points)
        self._leaders, nearest = experiments.spread_out(_LEADERS)
        self._follows = (nearest[:, None] * experiments.width + np.arange(experiments.width)).ravel()
        variances = experiments.variances(points, self._leaders)
        self._usual = variances.mean(axis=0) + 1e-300

        group, apart = experiments.measurements.group, sorted({*unknowns.estimated, *unknowns.discrepant})
        members = {number: group == number for number in apart} | {-1: ~np.isin(group, apart)}
        self.blocks = [self._block(number, np.flatnonzero(own)) for number, own in members.items() if own.any()]
        shares = [self._error(block, variances) / self._noise(block, self._reference) for block in self.blocks]
        self.error_matters = bool(np.hstack(shares).sum(axis=1).max() > _NEGLIGIBLE)
        self._local_cost = _VARIANCE_COST * len(self._leaders) * experiments.cost
        self.is_local = (
            self.error_matters and not experiments.is_noisy and self._local_cost < _NANOSECONDS_FOR_VARIANCES
        )

    def _block(self, group: int, values: Array) -> Block:
        experiments, unknowns, measurements = self.experiments, self.unknowns, self.experiments.measurements
        spreads, remainder = experiments.spreads[measurements.group[values]], experiments.remainder[values]
        noise, usual = np.maximum(measurements.noise[values], _LEAST_NOISE * spreads) ** 2, 1.0
        if group in unknowns.estimated:
            noise, usual = spreads**2, float(np.median(unknowns.noise(self._reference, group)))
        weights = 1 / np.sqrt(usual**2 * noise + remainder)
        design = experiments.design(values, experiments.loadings[values] * weights[:, None])
        columns = np.flatnonzero(design.any(axis=0))
        design, knots, kernels = design[:, columns], np.empty((len(values), 0)), []
        if group in unknowns.discrepant:
            along = discrepancy.knot_weights(measurements.groups[group], measurements.place[values])
            knots = experiments.design(values, along * (weights * spreads)[:, None])
            kernels = discrepancy.correlations(experiments.distances, along.shape[1])

        both = np.hstack([design, knots])
        basis = linalg.qr(both, mode="economic")[0] if len(values) > both.shape[1] else np.eye(len(values))
        errors, gaps = basis.T @ design @ self._factor[columns], basis.T @ knots
        errors *= np.sqrt(1 + _CORRELATION_ALLOWANCE * (1 - 1 / max(len(columns), 1)))
        covariance = errors @ errors.T
        if kernels:
            sizes = unknowns.discrepancy(self._reference, group).mean(axis=0)
            covariance += gaps @ np.tensordot(sizes, kernels, 1) @ gaps.T
        rotation = np.linalg.eigh(covariance)[1]
        basis, gaps, error = basis @ rotation, rotation.T @ gaps, np.square(rotation.T @ errors).sum(axis=1)

        transform, white = design.T @ basis, weights * experiments.departures[values]
        largest = int(error.argmax())
        parts = transform[:, largest] ** 2 * np.square(self._factor[columns]).sum(axis=1)
        sources = np.bincount(self._follows[columns], parts / (parts.sum() + 1e-300), len(self._usual))
        left_over = len(values) - len(error)

        def variances(own: Array) -> Array:
            seen = (own * weights**2) @ basis**2
            return np.append(seen, max((own @ weights**2 - seen.sum()) / left_over, 0) if left_over else 1.0)

        def padded(array: Array) -> Array:
            return np.concatenate([array, np.zeros((*array.shape[:-1], 1))], axis=-1)

        return Block(
            group,
            np.append(np.ones(len(error)), left_over),
            np.append(white @ basis, np.linalg.norm(white - basis @ (white @ basis)) * bool(left_over)),
            columns,
            padded(transform),
            variances(noise),
            variances(remainder),
            padded(error),
            largest,
            sources * error[largest] / self._usual,
            padded(gaps.T),
            padded(np.reshape([(gaps @ kernel * gaps).sum(axis=1).clip(0) for kernel in kernels], (-1, len(error)))),
        )

    def _noise(self, block: Block, scores: Array) -> Array:
        if block.group not in self.unknowns.estimated:
            return (block.noise + block.remainder)[None]
        return self.unknowns.noise(scores, block.group)[:, None] ** 2 * block.noise + block.remainder

    @staticmethod
    def _error(block: Block, local: Array) -> Array:
        error = np.tile(block.error, (len(local), 1))
        error[:, block.largest] = local @ block.sources
        return error

    def _residuals(self, points: Array) -> Iterator[tuple[Block, Array]]:
        predicted = self.experiments.scores(points)
        for block in self.blocks:
            own = predicted if len(block.columns) == predicted.shape[1] else predicted[:, block.columns]
            yield block, block.measured - own @ block.transform

    def _discrepancy(self, block: Block, scores: Array) -> Array | float:
        return self.unknowns.discrepancy(scores, block.group) @ block.discrepancy if len(block.discrepancy) else 0.0

    def components(self, scores: Array) -> Iterator[tuple[Block, Array, Array]]:
        """Each block, its residuals, and their variances without the discrepancy: (p, r + 1), or one row for all."""
        points = self.unknowns.points(scores)
        local = self.experiments.variances(points, self._leaders) if self.is_local else None
        for block, residuals in self._residuals(points):
            error = block.error if local is None else self._error(block, local)
            if self.error_matters:
                error = error * self.unknowns.error_scale(scores)[:, None]
            yield block, residuals, self._noise(block, scores) + error

    def misfits(self, scores: Array) -> Iterator[tuple[Block, Array, Array]]:
        """Each block, with its squared residuals over their whole variances, and those variances."""
        for block, residuals, variances in self.components(scores):
            variances = variances + self._discrepancy(block, scores)
            yield block, residuals**2 / variances, variances

    def usual_residuals(self, scores: Array) -> Iterator[Array]:
        """Each block's residuals over their deviations, with the surrogate's error as at the reference points."""
        for block, residuals in self._residuals(self.unknowns.points(scores)):
            yield residuals / np.sqrt(self._noise(block, scores) + block.error + self._discrepancy(block, scores))

    @property
    def cost(self) -> float:
        """Nanoseconds for a point, with the sampler's own work."""
        predictions = self.experiments.count * self.experiments.cost + self._local_cost * self.is_local
        algebra = sum(block.transform.size / 10 + 10 * len(block.counts) for block in self.blocks)
        return predictions + algebra + 150 * self.unknowns.dimension

    def error_share(self, scores: Array) -> float:
        """The part of the variance that is the surrogate's error, where the measurements bear on the unknowns."""
        errors = totals = 0.0
        scores = scores[:_REFERENCE_POINTS]
        for block, residuals, variances in self.components(scores):
            whole = variances + self._discrepancy(block, scores)
            information = residuals.var(axis=0) / whole.mean(axis=0)
            errors += information @ ((variances - self._noise(block, scores)) / whole).mean(axis=0)
            totals += information.sum()
        return float(errors / (totals or 1.0))

    def __call__(self, scores: Array) -> Array:
        """(p,): the logarithm, but for a constant."""
        total = np.zeros(len(scores))
        with np.errstate(all="ignore"):  # a far tail of the prior may overflow the model
            for block, squares, variances in self.misfits(scores):
                total -= (squares.sum(axis=1) + np.log(variances) @ block.counts) / 2
        return np.fmax(total, -1e200)
