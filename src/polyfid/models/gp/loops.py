"""Compiled stationary kernels.

With r the distance between feature vectors and s = √5 r, every kernel is
``shape[0] exp(-r²/2) + (shape[1] (1 + s) + shape[2] s²/3) exp(-s)``: a blend of the squared exponential and the
Matérn kernels of smoothness 5/2 and 3/2. Centres are stored transposed, so that the inner loops run along them.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from polyfid.arrays import Array
from polyfid.compiled import kernel
from polyfid.inputs.marginals import ARCSINH, CATEGORY, LOGARITHMIC

_LOG2_E, _LN_2 = 1.4426950408889634, 0.6931471805599453
_TAYLOR = tuple(1 / np.prod(np.arange(1.0, order + 1)) for order in range(13, -1, -1))


@kernel
def features(X: Array, table: Array) -> Array:
    """(2, n, features): the values that ``Features`` describes, and their derivatives in their own columns."""
    out = np.empty((2, len(X), len(table)))
    for k in range(len(table)):
        column, kind, origin, width, gain = int(table[k, 0]), table[k, 1], table[k, 2], table[k, 3], table[k, 4]
        shift, strength, growth, inverse_length = table[k, 5], table[k, 6], table[k, 7], table[k, 8]
        for i in range(len(X)):
            value, slope = (X[i, column] - origin) / width, gain / width
            if kind == LOGARITHMIC:
                value, slope = np.log(value), slope / value
            elif kind == ARCSINH:
                value, slope = np.arcsinh(value), slope / np.sqrt(1 + value * value)
            elif kind == CATEGORY:
                value, slope = (1.0 if value == 0 else 0.0), 0.0
            value = gain * value - shift
            if growth:
                nearest = min(max(value, 0.0), 1.0)
                steepness = growth / strength / (1 + growth * nearest)
                value, slope = np.log1p(growth * nearest) / strength + (value - nearest) * steepness, slope * steepness
            out[0, i, k], out[1, i, k] = value * inverse_length, slope * inverse_length
    return out


@intrinsic
def _power_of_two(_: Any, exponent: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = context.get_value_type(types.int64)
        biased = builder.add(builder.sext(arguments[0], whole), whole(1023))
        return builder.bitcast(builder.shl(biased, whole(52)), context.get_value_type(types.float64))

    return types.float64(types.int32), generate


@kernel
def _decay(values: Array, count: int, factor: float, out: Array) -> None:
    """exp(-factor * values), in a form that vectorises; the C library's exp does not."""
    for j in range(count):
        # Stopping at 1e-100 keeps subnormal numbers, which are slow, out of the factorisations.
        x = max(-factor * values[j], -230.0)
        twos = np.rint(x * _LOG2_E)
        rest = x - twos * _LN_2
        total = 0.0
        for coefficient in _TAYLOR:
            total = total * rest + coefficient
        out[j] = total * _power_of_two(np.int32(twos))


@kernel
def _row(point: Array, centres: Array, count: int, shape: Array, work: Array, out: Array) -> None:
    """The kernel from one point to the first ``count`` centres. Leaves exp(-r²/2), s and exp(-s) in ``work``."""
    smooth, s, rough = work[0], work[1], work[2]
    for j in range(count):
        s[j] = 0.0
    k = 0
    while k + 1 < len(point):
        first, second, first_row, second_row = point[k], point[k + 1], centres[k], centres[k + 1]
        for j in range(count):
            s[j] += (first - first_row[j]) ** 2 + (second - second_row[j]) ** 2
        k += 2
    if k < len(point):
        first, first_row = point[k], centres[k]
        for j in range(count):
            s[j] += (first - first_row[j]) ** 2
    gaussian, matern, curved = shape[0], shape[1], shape[2] / 3
    if gaussian:
        _decay(s, count, 0.5, smooth)
    for j in range(count):
        out[j] = gaussian * smooth[j]
    if matern:
        for j in range(count):
            s[j] = np.sqrt(5 * s[j])
        _decay(s, count, 1.0, rough)
        for j in range(count):
            out[j] += (matern * (1 + s[j]) + curved * s[j] ** 2) * rough[j]


@kernel
def _slopes(count: int, shape: Array, work: Array, factors: Array, out: Array) -> None:
    """After ``_row``: ``factors`` times the kernel's derivative in r²/2."""
    smooth, s, rough = work[0], work[1], work[2]
    gaussian, constant, linear = shape[0], 5 * shape[1] - 10 / 3 * shape[2], 5 / 3 * shape[2]
    for j in range(count):
        out[j] = -factors[j] * (gaussian * smooth[j] + (constant + linear * s[j]) * rough[j])


@kernel
def matrix(start: int, stop: int, points: Array, centres: Array, shape: Array, lower_only: bool, out: Array) -> None:
    work = np.zeros((3, centres.shape[1]))
    for i in range(start, stop):
        _row(points[i], centres, i + 1 if lower_only else centres.shape[1], shape, work, out[i])


@kernel
def weighted_sums(
    start: int, stop: int, points: Array, centres: Array, shape: Array, weights: Array, out: Array
) -> None:
    count = centres.shape[1]
    work, values = np.zeros((3, count)), np.zeros(count)
    for i in range(start, stop):
        _row(points[i], centres, count, shape, work, values)
        total = 0.0
        for j in range(count):
            total += weights[j] * values[j]
        out[i] = total


@kernel
def sum_gradients(
    start: int, stop: int, points: Array, centres: Array, shape: Array, weights: Array, out: Array
) -> None:
    count = centres.shape[1]
    work, values = np.zeros((3, count)), np.zeros(count)
    for i in range(start, stop):
        _row(points[i], centres, count, shape, work, values)
        _slopes(count, shape, work, weights, values)
        for k in range(len(centres)):
            own, row, total = points[i, k], centres[k], 0.0
            for j in range(count):
                total += values[j] * (own - row[j])
            out[i, k] = total


@kernel
def slope_matrix(points: Array, centres: Array, shape: Array, weights: Array, out: Array) -> None:
    """Each centre's weight times the kernel's derivative in r²/2."""
    work = np.zeros((3, len(weights)))
    for i in range(len(points)):
        _row(points[i], centres, len(weights), shape, work, out[i])
        _slopes(len(weights), shape, work, weights, out[i])


@kernel
def pull_back(
    points: Array, centres: Array, shape: Array, sensitivity: Array, to_centres: Array, to_shape: Array
) -> None:
    """Add the derivatives of ``sum(sensitivity * K)``, for the lower triangle of the kernel among the points."""
    work, values = np.zeros((3, len(points))), np.zeros(len(points))
    smooth, s, rough = work[0], work[1], work[2]
    for i in range(len(points)):
        factors = sensitivity[i]
        _row(points[i], centres, i + 1, shape, work, values)
        gaussian, matern, curved = 0.0, 0.0, 0.0
        for j in range(i + 1):
            gaussian += factors[j] * smooth[j]
            matern += factors[j] * (1 + s[j]) * rough[j]
            curved += factors[j] * s[j] ** 2 * rough[j]
        to_shape[0] += gaussian
        to_shape[1] += matern
        to_shape[2] += curved / 3
        _slopes(i, shape, work, factors, values)
        for k in range(len(centres)):
            own, row, target, total = points[i, k], centres[k], to_centres[k], 0.0
            for j in range(i):
                pull = values[j] * (own - row[j])
                total += pull
                target[j] -= pull
            target[i] += total
