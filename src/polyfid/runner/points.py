"""Between the coded arrays that models use and the named values that a simulator is given."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from polyfid.arrays import Array
from polyfid.inputs import Inputs
from polyfid.inputs.circular import Periodic
from polyfid.inputs.marginals import Discrete, Marginal
from polyfid.runner.record import Point

# An input with no bound is in range up to this many standard normal deviations.
_FARTHEST_SCORE = 4.5


def _plain(marginal: Marginal, column: Array) -> list[Any]:
    if marginal.labels is not None:
        return [marginal.labels[code] for code in column.astype(int)]
    whole = (
        not (marginal.values % 1).any() if isinstance(marginal, Discrete) else marginal.distribution.family == "randint"
    )
    return [int(value) if whole and value.is_integer() else value + 0.0 for value in column.tolist()]


def to_points(inputs: Inputs, X: Array) -> list[Point]:
    """Coded rows by name: a category is its label, and an input that takes whole numbers is an int."""
    columns = [_plain(marginal, column) for marginal, column in zip(inputs.marginals, X.T, strict=True)]
    return [dict(zip(inputs.names, row, strict=True)) for row in zip(*columns, strict=True)]


def to_coded(inputs: Inputs, points: Sequence[Point]) -> Array:
    """The (n, d) coded array of the points, with NaN for a label that the inputs do not have."""
    X = np.empty((len(points), len(inputs)))
    for column, name, marginal in zip(X.T, inputs.names, inputs.marginals, strict=True):
        values = [point[name] for point in points]
        if marginal.labels is None:
            column[:] = [np.nan if isinstance(value, str) else value for value in values]
        else:
            codes = {label: code for code, label in enumerate(marginal.labels)}
            column[:] = [codes.get(value, np.nan) for value in values]
    return X


def in_range(inputs: Inputs, X: Array) -> Array:
    """For each cell of coded ``X``, whether its input's distribution could well give that value."""
    inside = np.empty(X.shape, dtype=bool)
    for verdict, column, marginal in zip(inside.T, X.T, inputs.marginals, strict=True):
        if isinstance(marginal, Discrete):
            verdict[:] = np.isclose(column[:, None], marginal.values, rtol=1e-9, atol=0).any(axis=1)
        elif isinstance(marginal, Periodic):
            verdict[:] = np.isfinite(column)
        else:
            low, high = marginal.from_normal(np.array([-_FARTHEST_SCORE, _FARTHEST_SCORE]))
            margin = 1e-3 * (marginal.from_normal(np.ones(1))[0] - marginal.from_normal(-np.ones(1))[0])
            verdict[:] = (column >= max(low - margin, marginal.support[0])) & (
                column <= min(high + margin, marginal.support[1])
            )
    return inside
