"""Errors that the runs leave plausible. A statistic's interval is its range over the surrogate plus these errors."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import stats

from polyfid.analysis.integration import Estimate
from polyfid.analysis.question import Question
from polyfid.arrays import Array, row_blocks

DRAWS = 400
_ANCHORS = 192
_MOST_OWN_PROCESSES = 12


class Errors(NamedTuple):
    """One output's errors at some points."""

    smooth: Array
    """(n, draws)."""
    rest: Array
    """(n,): the variance that is uncorrelated between points."""
    rest_shares: Array
    """(draws,): how much of it counts. It may be noise, which statistics leave out, or detail, which they hold."""

    def with_rest(self, generator: np.random.Generator) -> Array:
        noise = generator.standard_normal(self.smooth.shape, dtype=np.float32)
        return self.smooth + np.sqrt(self.rest)[:, None] * noise * np.sqrt(self.rest_shares)


class ErrorProcess:
    """Draws of one output's error as functions: exact at the anchors, and their conditional mean elsewhere."""

    def __init__(self, question: Question, output: int, anchors: Array, bias: float = 0.0) -> None:
        self._predictor, self._output, self._anchors = question.fit.predictor, output, anchors
        generator, runs = np.random.default_rng([question.seed, 1]), len(question.fit.runs)
        covariance, deviation = self._predictor.covariance(anchors, anchors, output), np.sqrt(self.variance(anchors))
        scales = np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 0)
        sizes, directions = np.linalg.eigh(scales[:, None] * covariance * scales)
        # A negative eigenvalue shows how much of the matrix is rounding.
        kept = sizes > max(1e-9 * sizes[-1], -4 * sizes[0], 1e-300)
        self._whitening = scales[:, None] * directions[:, kept] / np.sqrt(sizes[kept])

        # The size of the error is itself an estimate from the runs, which makes the draws Student's t.
        freedom = max(3.0, runs / 4)
        stretch = np.sqrt(freedom / stats.chi2.ppf((generator.permutation(DRAWS // 2) + 0.5) / (DRAWS // 2), freedom))
        stretch *= max(1.0, self._reach(deviation) / stats.t.ppf(0.975, freedom))
        weights = generator.standard_normal((kept.sum() + 1, DRAWS // 2)) * stretch
        self._weights = np.hstack([weights, -weights])
        self._rest_shares = np.tile(stretch**2 * (np.arange(DRAWS // 2) % 2), 2)
        # The runs fix the average of the rest no better than a sample mean would.
        rest = np.maximum(deviation**2 - covariance.diagonal(), 0)
        self._offset = np.sqrt(np.median(rest) / runs + bias**2)

    def _reach(self, deviation: Array) -> float:
        """How many deviations the model's own 95% intervals span."""
        lower, upper = self._predictor.interval(self._anchors[:16], 0.95)
        total = deviation[:16].sum()
        return float((upper - lower)[:, self._output].sum() / (2 * total)) if total > 0 else 0.0

    def variance(self, X: Array) -> Array:
        blocks = row_blocks(len(X), self._predictor.mean(X[:1]).shape[1], 1 << 22)
        return np.concatenate([self._predictor.variance(X[rows])[:, self._output].copy() for rows in blocks])

    def __call__(self, X: Array) -> Errors:
        features = self._predictor.covariance(X, self._anchors, self._output) @ self._whitening
        variance, explained = self.variance(X), np.einsum("ij,ij->i", features, features)
        excessive = explained > variance
        features[excessive] *= np.sqrt(variance[excessive] / explained[excessive])[:, None]
        smooth = features @ self._weights[1:] + self._offset * self._weights[0]
        return Errors(smooth, np.maximum(variance - explained, 0), self._rest_shares)


class Source(NamedTuple):
    """The quantities at ``columns`` have the error of one output, times ``scales``."""

    process: ErrorProcess
    columns: Array
    scales: Array


class Plausible:
    """The error of each quantity of a question. ``focus`` holds coded points where it must be resolved too."""

    def __init__(self, question: Question, focus: Array | None = None) -> None:
        self.question = question
        self._pilot = question.sample(_ANCHORS, stream=1)
        self._anchors = self._pilot if focus is None else np.vstack([self._pilot, focus])

    @cached_property
    def points(self) -> int:
        """How many points the draws can be afforded on."""
        light = self.question.run_count <= 600 and len(self.question.fit.output_names) <= 100
        return 256 if len(self.question) > 4000 else 4096 if light else 1024

    @cached_property
    def sources(self) -> list[Source]:
        question = self.question
        if question.function is None and len(question) <= _MOST_OWN_PROCESSES:
            return [
                Source(ErrorProcess(question, int(output), self._anchors), np.array([column]), np.ones(1))
                for column, output in enumerate(question.outputs)
            ]
        deviations = np.sqrt(question.chosen(question.fit.predictor.variance(self._pilot)))
        sizes = _root_mean_square(deviations)
        if question.function is None:
            leader, wanted, bias = int(sizes.argmax()), sizes, 0.0
        else:
            leader, changes = self._through_function(deviations)
            wanted, bias = _root_mean_square(changes[:, None]), float(changes.mean())
        scales = wanted / (sizes[leader] or 1.0)
        process = ErrorProcess(question, int(question.outputs[leader]), self._anchors, bias / (scales[0] or 1.0))
        return [Source(process, np.arange(len(question)), scales)]

    def _through_function(self, deviations: Array) -> tuple[int, Array]:
        """How the function changes under errors shaped like the held-out ones, and the output that it follows best."""
        question = self.question
        shapes = question.chosen(question.fit.outcome.held_out.value)
        shapes = shapes[~np.isnan(shapes).any(axis=1)]
        if len(shapes) < 3:
            shapes = np.random.default_rng(question.seed).standard_normal((16, len(question.outputs)))
        sizes = _root_mean_square(shapes)
        errors = deviations * shapes[np.arange(len(deviations)) % len(shapes)] / np.where(sizes > 0, sizes, 1)
        predictions = question.predictions(self._pilot)
        changes = (question.reduced(predictions + errors) - question.reduced(predictions))[:, 0]
        return int(np.argmax(np.abs(changes @ errors) / (_root_mean_square(errors) + 1e-300))), changes

    def by_quantity(self, X: Array) -> Iterator[Errors]:
        """The errors of each quantity in turn."""
        for process, _, scales in self.sources:
            smooth, rest, shares = process(X)
            for scale in scales:
                yield Errors(scale * smooth, scale**2 * rest, shares)


def _root_mean_square(values: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->j", values, values) / len(values))


def range_of(changes: Array, level: float) -> Array:
    """(2, ...): the central range of changes, whose last axis is the draws, stretched to hold no change."""
    lower, upper = np.quantile(changes, [0.5 - level / 2, 0.5 + level / 2], axis=-1)
    return np.array([np.minimum(lower, 0), np.maximum(upper, 0)])


def bounds(estimate: Estimate, ranges: Array, level: float) -> tuple[Array, Array]:
    """An interval that holds both the surrogate's error and that of the integration."""
    margin = estimate.margin(level) + 8 * np.spacing(np.abs(estimate.value))
    return estimate.value - np.hypot(ranges[0], margin), estimate.value + np.hypot(ranges[1], margin)
