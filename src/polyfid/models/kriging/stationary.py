"""Stationary kernels with a length scale for each input, and the prior over their parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polyfid.archive.codec import storable
from polyfid.arrays import Array, row_blocks
from polyfid.compiled import over_rows
from polyfid.errors import PolyfidError
from polyfid.inputs.marginals import CATEGORY
from polyfid.models.kriging import loops
from polyfid.models.kriging.features import Features, Warp

KERNELS = ("squared_exponential", "matern52", "matern32")
# The three coefficients of ``loops``, for each of the kernels.
_SHAPES = np.array([[1.0, 0.0, 0.0], [0.0, 1.0, 1.0], [0.0, 1.0, 0.0]])
_WORK_PER_PAIR, _FEW_POINTS = 12, 32
_LOGIT_STRIDE = 8.0
_RUNS_PER_WARP = 4
# What a unit costs in log probability: of a log length from the others, of their common size, a warp and a logit.
_SPREAD_SLOPE, _SIZE_SLOPE, _WARP_SLOPE, _BLEND_SLOPE = 0.7, 1.0, 1.5, 0.2


def gentle(values: Array, slope: float) -> tuple[float, Array]:
    """A penalty and its gradient: quadratic near zero, then only linear, so that data can overrule it."""
    root = np.sqrt(1 + values * values)
    return float((slope * (root - 1)).sum()), slope * values / root


@storable("kernel_sum", features="d=d k=k", shape="3", centres="k n", weights="n", sizes="q=1")
@dataclass(frozen=True, eq=False)
class KernelSum:
    """A weighted sum of kernels, with one output. ``centres`` is (features, n)."""

    features: Features
    shape: Array
    centres: Array
    weights: Array

    def __post_init__(self) -> None:
        # The compiled loops do not check their indices.
        if self.centres.shape != (len(self.features.columns), *self.weights.shape) or self.shape.shape != (3,):
            raise PolyfidError("The kernel's centres and weights do not fit together.")

    def __call__(self, X: Array) -> Array:
        return self._over_blocks(loops.weighted_sums, X, np.empty(len(X)))[:, None]

    def gradient(self, X: Array) -> Array:
        to_features = self._over_blocks(loops.sum_gradients, X, np.empty((len(X), len(self.centres))))
        return self.features.pull_back(X, to_features)[:, None, :]

    def _over_blocks(self, loop: Callable[..., None], X: Array, out: Array) -> Array:
        if len(X) <= _FEW_POINTS:
            loop(0, len(X), self.features(X), self.centres, self.shape, self.weights, out)
            return out
        over_rows(self._part, len(X), _WORK_PER_PAIR * (len(self.weights) + 4 * len(self.centres)), loop, X, out)
        return out

    def _part(self, start: int, stop: int, loop: Callable[..., None], X: Array, out: Array) -> None:
        X, out = X[start:stop], out[start:stop]
        for rows in row_blocks(len(X), len(self.centres), 1 << 14):
            loop(0, rows.stop - rows.start, self.features(X[rows]), self.centres, self.shape, self.weights, out[rows])


@storable("stationary_kernel", features="d=d", shares="3")
@dataclass(frozen=True, eq=False)
class Stationary:
    features: Features
    shares: Array
    """Of each of ``KERNELS``."""

    @cached_property
    def shape(self) -> Array:
        return self.shares @ _SHAPES

    def _centres(self, X: Array) -> Array:
        return np.ascontiguousarray(self.features(X).T)

    def matrix(self, A: Array, B: Array) -> Array:
        out = np.empty((len(A), len(B)))
        over_rows(
            loops.matrix, len(A), _WORK_PER_PAIR * len(B), self.features(A), self._centres(B), self.shape, False, out
        )
        return out

    def diagonal(self, A: Array) -> Array:
        return np.full(len(A), self.shares.sum())

    def combination(self, centres: Array, weights: Array) -> KernelSum:
        return KernelSum(self.features, self.shape, self._centres(centres), np.ascontiguousarray(weights[:, 0]))


class StationaryPrior:
    """Parameters: a log inverse length for each column, a warp for each where ``warped``, and the blend's logits.

    Lengths are drawn toward each other, and warps toward none. That is what keeps a dozen runs from deciding that
    most inputs do not matter.
    """

    def __init__(
        self,
        features: Features,
        X: Array,
        *,
        kernel: str = "auto",
        warped: bool = False,
        length: float = 1.0,
    ) -> None:
        self._features, self._unit = features, features.unit(X).clip(0, 1)
        columns, self._owners = np.unique(features.columns, return_inverse=True)
        count = self._count = len(columns)
        is_category = features.maps[:, 0] == CATEGORY
        self._base_lengths = np.where(is_category, 0.5, 1.0)
        # With fewer runs, a warp for each input can bend a plane through them all, and that looks like certainty.
        warped = warped and len(X) >= _RUNS_PER_WARP * count + 2
        self._free_warps = np.flatnonzero(~is_category) if warped else np.empty(0, dtype=int)
        self._fixed_shares = None if kernel == "auto" else np.eye(3)[KERNELS.index(kernel)]
        self._usual_size = -np.log(length * 0.5 * np.sqrt(count) or 1.0)
        logits = [-1.0, -3.0] if kernel == "auto" else []
        self.start = np.concatenate([np.full(count, self._usual_size), np.zeros(len(self._free_warps)), logits])
        self._warp_slots = slice(count, count + len(self._free_warps))
        limits = [(-9.0, 6.0)] * count + [(-8.0, 8.0)] * len(self._free_warps) + [(-36.0, 8.0)] * len(logits)
        self.bounds = np.array(limits).reshape(-1, 2)
        self.strides = np.repeat([1.0, _LOGIT_STRIDE], [len(self.start) - len(logits), len(logits)])
        self.lengthening = -1.0 * (np.arange(len(self.start)) < count)
        """The change in the parameters that makes every length e times as long."""

    def _unpack(self, parameters: Array) -> tuple[Array, Array, Array]:
        warps = np.zeros(len(self._owners))
        warps[self._free_warps] = parameters[self._warp_slots]
        shares = self._fixed_shares
        if shares is None:
            shares = np.exp(np.concatenate([[0.0], parameters[-2:]]))
            shares /= shares.sum()
        return np.exp(parameters[self._owners]) * self._base_lengths, warps, shares

    def gram(self, parameters: Array) -> tuple[Array, Callable[[Array], Array]]:
        inverse_lengths, warps, shares = self._unpack(parameters)
        warp = Warp(warps) if len(self._free_warps) else None
        warped = self._unit if warp is None else warp.inside(self._unit)
        points, shape = warped * inverse_lengths, shares @ _SHAPES
        centres, K = np.ascontiguousarray(points.T), np.zeros((len(points), len(points)))
        loops.matrix(0, len(points), points, centres, shape, True, K)

        def pull_back(sensitivity: Array) -> Array:
            to_centres, to_shape = np.zeros(centres.shape), np.zeros(3)
            loops.pull_back(points, centres, shape, sensitivity, to_centres, to_shape)
            parts = [np.bincount(self._owners, (to_centres * centres).sum(axis=1), self._count)]
            if warp is not None:
                to_warps = (to_centres.T * warp.change(self._unit, warped)).sum(axis=0) * inverse_lengths
                parts.append(to_warps[self._free_warps])
            if self._fixed_shares is None:
                to_shares = _SHAPES @ to_shape
                parts.append((shares * (to_shares - shares @ to_shares))[1:])
            return np.concatenate(parts)

        return K, pull_back

    def penalty(self, parameters: Array) -> tuple[float, Array]:
        count, gradient = self._count, np.zeros(len(parameters))
        cost = 0.0
        if count:
            sizes = parameters[:count]
            # The root mean square lets inputs that do not matter fade without dragging the others along.
            squares = np.exp(2 * sizes)
            size, pulls = np.log(squares.mean()) / 2, squares / squares.sum()
            cost, to_sizes = gentle(sizes - size, _SPREAD_SLOPE)
            overall, to_size = gentle(size - self._usual_size, _SIZE_SLOPE)
            cost += overall
            gradient[:count] = to_sizes + (to_size - to_sizes.sum()) * pulls
        warp_cost, gradient[self._warp_slots] = gentle(parameters[self._warp_slots], _WARP_SLOPE)
        cost += warp_cost
        if self._fixed_shares is None:
            blend_cost, gradient[-2:] = gentle(parameters[-2:] - self.start[-2:], _BLEND_SLOPE)
            cost += blend_cost
        return cost, gradient

    def kernel(self, parameters: Array) -> Stationary:
        inverse_lengths, warps, shares = self._unpack(parameters)
        shares = np.where(shares > 1e-15, shares, 0.0)
        return Stationary(self._features.scaled(warps, inverse_lengths), shares)
