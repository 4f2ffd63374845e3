"""Reasons to distrust a fit or a prediction that lie in the data, whatever the model."""

from functools import cached_property
from typing import Any

import numpy as np

from polyfid.arrays import Array
from polyfid.compiled import kernel
from polyfid.errors import PolyfidError, warn
from polyfid.inputs.columns import as_array, as_pandas, is_frame
from polyfid.inputs.inputs import Inputs
from polyfid.inputs.marginals import LOGARITHMIC
from polyfid.models.assumed import assumption_of
from polyfid.models.data_validation import ValidatedData
from polyfid.models.failure_codes import telling_inputs
from polyfid.models.outcome import Fit
from polyfid.models.runs import Runs, level_phrase
from polyfid.models.summary import counted

_FARTHEST_SCORE = 4.5
_DECADES = 10  # a range this wide is judged by ratio, if the runs are spread that way


def notes_on_runs(validated: ValidatedData) -> tuple[str, ...]:
    """Notes for the summary. Those that undermine the fit are warnings too."""
    task, notes, warnings = validated.task, [], list(validated.notes)
    for place, (level, failed) in enumerate(zip((*task.cheap, task.runs), validated.failed, strict=True)):
        if not isinstance(level, Runs):
            continue
        where = f" of {level_phrase(task.level_names[place])}" if task.cheap else ""
        if len(failed):
            notes.append(f"{counted(len(failed), 'failed run')}{where} left out (no output).")
            if region := _region_of(failed, level.X, task.inputs):
                warnings.append(f"The failed runs{where} fill a region, where the model is a guess: {region}.")
        if partial := int(np.isnan(level.Y).any(axis=1).sum()):
            notes.append(f"{counted(partial, 'run')}{where} with only some outputs: left out of the others.")
        warnings += _strays(level, task.inputs, where)
        if level is not task.runs:
            warnings += _disjoint_ranges(level, task.runs, task.inputs, where)
            if len(level) + len(failed) < len(task.runs):
                cheap, top = level_phrase(task.level_names[place], capital=True), level_phrase(task.level_names[-1])
                notes.append(f"{cheap} has fewer runs than {top}. Check that they are not swapped.")
    for warning in warnings:
        warn(warning, stacklevel=3)
    return (*notes, *warnings)


def _region_of(failed: Array, good: Array, inputs: Inputs) -> str:
    """Where the failed runs gather, in words."""
    parts = []
    for j in telling_inputs(failed, good):
        labels = inputs.marginals[j].labels
        values = [str(labels[int(code)]) for code in np.unique(failed[:, j])] if labels else []
        span = " or ".join(values) or f"from {failed[:, j].min():.6g} to {failed[:, j].max():.6g}"
        parts.append(f'"{inputs.names[j]}" {span}')
    return ", ".join(parts)


def _strays(runs: Runs, inputs: Inputs, where: str) -> list[str]:
    if inputs.assumed:
        return []
    return [
        f'Input "{inputs.names[j]}"{where} runs from {runs.X[:, j].min():.6g} to {runs.X[:, j].max():.6g}, '
        f"but is declared {inputs.marginals[j]}. Check its unit and its distribution."
        for j in np.flatnonzero(inputs.strays(runs.X))
    ]


def _disjoint_ranges(cheap: Runs, expensive: Runs, inputs: Inputs, where: str) -> list[str]:
    (low, high), (top_low, top_high) = ((runs.X.min(axis=0), runs.X.max(axis=0)) for runs in (cheap, expensive))
    return [
        f'Input "{inputs.names[j]}"{where} runs from {low[j]:.6g} to {high[j]:.6g}, but from {top_low[j]:.6g} to '
        f"{top_high[j]:.6g} in the expensive runs. Check that the units and the columns agree."
        for j in np.flatnonzero(
            cheap.varying & expensive.varying & ~inputs.periodic & ((high < top_low) | (top_high < low))
        )
        if len(cheap) + len(expensive) >= 12
    ]


@kernel
def _all_within(X: Array, low: Array, high: Array) -> bool:
    within = True
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            within &= (X[i, j] >= low[j]) & (X[i, j] <= high[j])
    return within


class PointValidator:
    """Checks points for prediction: it refuses impossible ones, and warns of those outside ``limits``."""

    def __init__(self, fit: Fit) -> None:
        self._fit, self._inputs, self._fitted = fit, fit.inputs, fit.fitted_range
        self._named, self._numeric, self._width = fit.named, not fit.inputs.has_categories, (len(fit.inputs),)
        # Judging how the runs are distributed can wait until a point falls outside their range.
        self._quick = self._fitted if fit.inputs.assumed else self.limits

    @cached_property
    def limits(self) -> tuple[Array, Array]:
        """The least and the greatest value of each input that draws no warning."""
        fit, (low, high) = self._fit, self._fitted
        count = len(fit.runs) + sum(len(level) for level in fit.cheap if level is not None)
        margin = (high - low) * np.clip(6 / count, 0.1, 1.0) + 1e-6 * np.abs(high)
        # A value a thousand times too small is never far below a positive range, except by ratio.
        is_clear_of_zero = low > min(0.15, 8 / count) * high
        lower, upper = low - margin, high + margin
        if fit.inputs.assumed:
            for j, (least, most) in assumption_of(fit).reaches().items():
                by_ratio = high[j] > _DECADES * low[j] and low[j] > least > 0
                lower[j], upper[j] = least if by_ratio else min(lower[j], least), max(upper[j], most)
        lower = np.where(is_clear_of_zero, np.maximum(lower, low / 20 * (count > 7)), lower)
        extremes = fit.inputs.from_scores(np.outer([-_FARTHEST_SCORE, _FARTHEST_SCORE], np.ones(len(low))))
        if not fit.inputs.assumed:
            slack = 1e-4 * (extremes[1] - extremes[0])
            lower = np.fmin(lower, extremes[0] - slack * (extremes[0] < low))
            upper = np.fmax(upper, extremes[1] + slack)
            least = np.fmin(low, extremes[0])
            lower = np.where(least > 1e-3 * np.abs(high), np.maximum(lower, least / 2), lower)
        for j, marginal in enumerate(fit.inputs.marginals):
            if marginal.variable_map.kind == LOGARITHMIC:
                lower[j] = max(min(low[j], extremes[0, j]) / 1.5, np.nextafter(marginal.variable_map.origin, np.inf))
            if marginal.labels is not None:
                lower[j], upper[j] = marginal.support
        lower[fit.inputs.periodic], upper[fit.inputs.periodic] = -np.finfo(float).max, np.finfo(float).max
        return lower, upper

    def validate(self, X: Any, model: str) -> Array:
        """Users' points as coded ones."""
        X = X if type(X) is np.ndarray else as_pandas(X)
        if self._numeric:
            values = X if type(X) is np.ndarray else self._in_input_order(X)
            plain = values is not None and values.dtype == float and values.shape[1:] == self._width
            if plain and _all_within(coded := np.ascontiguousarray(values), *self._quick):
                return coded
        points = X if (self._named and hasattr(X, "columns")) or hasattr(X, "toarray") else _array(X)
        if isinstance(points, np.ndarray) and points.ndim == 2 and points.shape[1:] != self._width:
            raise PolyfidError(
                f"X has {points.shape[1]} features, but {model} is expecting {self._width[0]} features as input: "
                f"{', '.join(self._inputs.names[:12])}."
            )
        coded = self._inputs.encode(points)
        if not _all_within(coded, *self._quick):
            self._quick = self.limits
            self._warn(coded)
        return coded

    def _in_input_order(self, X: Any) -> Array | None:
        """A list or a frame as an array, unless its columns have to be matched."""
        if is_frame(X) and tuple(X.columns.tolist()) == self._inputs.names:
            return X.to_numpy()
        return as_array(X) if type(X) is list else None

    def _warn(self, X: Array) -> None:
        outside = (self.limits[0] > X) | (self.limits[1] < X)
        for j in np.flatnonzero(outside.any(axis=0))[:5]:
            row = int(np.argmax(outside[:, j]))
            others = f" and {counted(int(outside[:, j].sum()) - 1, 'other')}" if outside[:, j].sum() > 1 else ""
            warn(
                f'Input "{self._inputs.names[j]}" is {X[row, j]:.6g} in row {row + 1}, far outside the fitted range '
                f"{self._fitted[0][j]:.6g} to {self._fitted[1][j]:.6g}. Check its unit: the prediction for that "
                f"row{others} is an extrapolation.",
                stacklevel=5,
            )


def _array(X: Any) -> Array:
    array = as_array(X)
    # A list that mixes numbers and labels would have its numbers turned into text.
    return np.asarray(X, dtype=object) if array.dtype.kind == "U" else array
