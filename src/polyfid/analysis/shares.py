"""Shares of the variance, with their intervals: what Sobol indices and Shapley effects have in common."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from polyfid.analysis.integration import Estimate, exactly, integrate
from polyfid.analysis.plausible import (
    ErrorProcess,
    bounds,
    plausible_for,
    points_for_alternatives,
    range_of,
    with_assumption,
)
from polyfid.analysis.question import Question
from polyfid.analysis.resampling import Measure
from polyfid.analysis.spectrum import spectrum_of
from polyfid.analysis.tails import inspect_tails
from polyfid.arrays import Array, row_blocks
from polyfid.names import quoted

_TOLERANCE = 1.5e-4


class Shares:
    """``m`` shares of each of a question's ``k`` quantities.

    ``weights`` maps the (terms, d) incidence of a polynomial's terms to the (terms, m) part of each that a share takes.
    For other models, ``measure`` samples them, at ``evaluations`` of the model for a point.
    """

    def __init__(self, question: Question, weights: Callable[[Any], Any], measure: Measure, evaluations: int) -> None:
        self.question, self._measure, self._evaluations = question, measure, evaluations
        tails = inspect_tails(question)
        spectrum = spectrum_of(question)
        self.exact = spectrum is not None
        if spectrum is None:
            (shares, errors), mean = self._sampled(), question.centre
        else:
            parts = weights(spectrum.members(len(question.law))).T @ spectrum.coef**2
            (shares, errors), mean = exactly(_over_variance(parts, spectrum.variance)), spectrum.mean
        constant = question.is_constant(shares[-1], mean)
        self.undefined = constant | tails.no_variance
        self.variance = np.where(self.undefined, 0.0, shares[-1])
        self._estimate = Estimate(np.where(self.undefined, np.nan, shares[:-1]), errors[:-1])
        self.values = self._estimate.value.T
        """(k, m)."""
        self.notes = tails.notes
        self.reasons = list(tails.missing)
        """Why some quantities have no shares."""
        if constant.any():
            names = quoted((question.names[j] for j in np.flatnonzero(constant)), most=4)
            self.reasons.append(f"A constant output has no Sobol indices or Shapley effects: {names}.")

    def pooled(self, values: Array) -> Array:
        """(m,): shares of the summed variance of all quantities."""
        total = self.variance.sum()
        return self.variance @ np.nan_to_num(values) / total if total else np.full(values.shape[1], np.nan)

    def _means(self, question: Question, normals: Array) -> Array:
        return self._measure(question, lambda X: question(X) - self.question.centre, normals)

    def _sampled(self) -> Estimate:
        question = self.question

        def tolerance(found: Array) -> Array:
            return np.vstack([np.full_like(found[:-1], _TOLERANCE / question.effort), np.full_like(found[-1], np.inf)])

        return integrate(
            partial(self._means, question),
            2 * len(question.law),
            finish=_from_means,
            tolerance=tolerance,
            most=question.affordable(max(1, self._evaluations // 2), 1024 if self._evaluations < 40 else 256),
            width=len(question),
            seed=question.seed,
        )

    @cached_property
    def interval(self) -> Array:
        """(2, k, m)."""
        question, plausible = self.question, plausible_for(self.question)
        points = plausible.points(self._evaluations // 2, 128 if self._evaluations < 40 else 64, 1024)
        normals = question.normals(points, 2 * len(question.law), stream=2)
        # A prediction's error is far cheaper for all the samples at once than for each in turn.
        X = self._samples_for(normals)
        values = question(X)
        ranges, unresolved = np.empty((2, *self._estimate.value.shape)), np.empty(len(question))
        for process, columns, scales in plausible.sources:
            unresolved[columns] = (scales * process.usual_deviation) ** 2
            features = process.features(X)
            for part in row_blocks(len(columns), 1, 16):
                function = partial(self._with_errors, process, columns[part], scales[part], _Rows(values, features))
                shares = _from_means(self._measure(question, function, normals))[:-1].reshape(
                    len(ranges[0]), len(scales[part]), -1
                )
                ranges[:, :, columns[part]] = range_of(shares[..., 1:] - shares[..., :1], question.level)
        normals = normals[: points_for_alternatives(question, self._evaluations, 128 if self._evaluations < 40 else 32)]
        ranges = with_assumption(ranges, question, lambda asked: _from_means(self._means(asked, normals))[:-1])
        lower, upper = bounds(self._estimate, ranges, question.level)
        # The error's own variance may belong to any input, also to one that the model has taken for idle.
        loose = unresolved / (unresolved + self.variance + 1e-300)
        return np.array([(lower - loose * np.abs(lower)).T, (upper + loose * np.abs(1 - upper)).T])

    def _samples_for(self, normals: Array) -> Array:
        """All the coded points that the measure asks for, in its order."""
        samples = []

        def noting(X: Array) -> Array:
            samples.append(X)
            return np.zeros((len(X), 1))

        self._measure(self.question, noting, normals)
        return np.vstack(samples)

    def _with_errors(self, process: ErrorProcess, columns: Array, scales: Array, rows: "_Rows", X: Array) -> Array:
        """Each quantity as predicted, and then with each plausible error."""
        whole, features = rows.take(len(X))
        values = (whole - self.question.centre)[:, columns]
        errors = np.pad(process.smooth(features, whole), ((0, 0), (1, 0)))
        return (values[:, :, None] + scales[:, None] * errors[:, None, :]).reshape(len(X), -1)


class _Rows:
    """Hands out the rows of some arrays in order."""

    def __init__(self, *arrays: Array) -> None:
        self._arrays, self._next = arrays, 0

    def take(self, count: int) -> list[Array]:
        self._next += count
        return [array[self._next - count : self._next] for array in self._arrays]


def _over_variance(parts: Array, variance: Array) -> Array:
    """The shares, and the variance as a last row."""
    return np.vstack([np.divide(parts, variance, out=np.zeros_like(parts), where=variance > 0), variance])


def _from_means(means: Array) -> Array:
    return _over_variance(means[:-2], np.maximum(means[-2] - means[-1] ** 2, 0))
