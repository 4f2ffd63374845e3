"""The prior over a stationary kernel's length scales, warps and smoothness."""

from collections.abc import Callable

import numpy as np

from polyfid.arrays import Array
from polyfid.inputs.marginals import CATEGORY
from polyfid.models.gp import loops
from polyfid.models.gp.features import Warp
from polyfid.models.gp.stationary_kernel import KERNELS, SHAPES, Stationary
from polyfid.models.runs import Runs
from polyfid.models.space import Space

_LOGIT_STRIDE = 8.0
# With fewer, a warp for each input can bend a plane through all the runs, and that looks like certainty.
_RUNS_PER_WARP, _VALUES_FOR_A_WARP = 4, 5
# What a unit costs in log probability: of a log length from the others, of their common size, a warp and a logit.
_SPREAD_SLOPE, _SIZE_SLOPE, _WARP_SLOPE, _BLEND_SLOPE = 0.7, 1.0, 1.5, 0.25
_RIDGE_SLOPE, _SHARPNESS = 2.5, 3.0


def gentle(values: Array, slope: float) -> tuple[float, Array]:
    """A penalty and its gradient: quadratic near zero, then only linear, so that data can overrule it."""
    root = np.sqrt(1 + values * values)
    return float((slope * (root - 1)).sum()), slope * values / root


def sparse(values: Array, slope: float) -> tuple[float, Array]:
    """``gentle``, but linear sooner, which leaves out the inputs that are not needed."""
    cost, gradient = gentle(_SHARPNESS * values, slope / _SHARPNESS)
    return cost, _SHARPNESS * gradient


class StationaryPrior:
    """Parameters: each input's log inverse length, changes to some ``warps``, any ridges, and the blend's logits.

    Lengths are drawn toward each other. That is what keeps a dozen runs from deciding that most inputs do not matter.
    With ``warps`` None, there are none.
    """

    def __init__(self, space: Space, runs: Runs, warps: Array | None, kernel: str = "auto", ridges: int = 0) -> None:
        self._features = features = space.features.of_columns(np.flatnonzero(runs.varying))
        columns, self._owners = np.unique(features.columns, return_inverse=True)
        count = self._count = len(columns)
        is_number = features.maps[:, 0] != CATEGORY
        self._base_lengths = np.where(is_number, 1.0, 0.5)
        self._usual_warps = np.zeros(len(is_number)) if warps is None else warps[features.columns]
        is_free = is_number & (runs.distinct_values[features.columns] >= _VALUES_FOR_A_WARP)
        self._free_warps = np.flatnonzero(is_free & (warps is not None and len(runs) >= _RUNS_PER_WARP * count + 2))
        self._fixed_blend = None if kernel == "auto" else np.eye(3)[KERNELS.index(kernel)]
        self._usual_size = -np.log(0.5 * np.sqrt(count) or 1.0)
        self._logits = [-1.0, -3.0] if kernel == "auto" else []
        self._warp_slots = slice(count, count + len(self._free_warps))
        self._ridge_slots = slice(self._warp_slots.stop, self._warp_slots.stop + ridges * len(is_number))
        # A warp's pole must stay farther from the box than the runs are from each other.
        steepest = np.maximum(np.log(len(runs)), space.log_warps[features.columns])
        changes = (np.outer(steepest, [-1, 1]) - self._usual_warps[:, None])[self._free_warps]
        others = [(-50.0, 50.0)] * (ridges * len(is_number)) + [(-36.0, 8.0)] * len(self._logits)
        self.bounds = np.reshape([*[(-9.0, 6.0)] * count, *changes, *others], (-1, 2))
        self.strides = np.where(np.arange(len(self.bounds)) < self._ridge_slots.stop, 1.0, _LOGIT_STRIDE)

    def start(self, shorter: float = 0.0, smoother: float = 0.0, ridges: Array | None = None) -> Array:
        """The usual parameters, with log lengths and logits of the rougher kernels that are less by so much."""
        sizes, warps = np.full(self._count, self._usual_size + shorter), np.zeros(len(self._free_warps))
        return np.r_[sizes, warps, [] if ridges is None else ridges.ravel(), np.subtract(self._logits, smoother)]

    def prepare(self, X: Array) -> None:
        self._unit = self._features.unit(X).clip(0, 1)

    def _unpack(self, parameters: Array) -> tuple[Array, Array, Array, Array]:
        warps, blend = self._usual_warps.copy(), self._fixed_blend
        warps[self._free_warps] += parameters[self._warp_slots]
        if blend is None:
            blend = np.exp(np.concatenate([[0.0], parameters[-2:]]))
            blend /= blend.sum()
        ridges = parameters[self._ridge_slots].reshape(len(warps), -1 if len(warps) else 0)
        return np.exp(parameters[self._owners]) * self._base_lengths, warps, ridges, blend

    def _placed(self, parameters: Array) -> tuple[Array, Array, Array, Array]:
        """The warped points, their derivatives in the warps, the matrix from there to the features, and the blend."""
        inverse_lengths, warps, ridges, blend = self._unpack(parameters)
        warp = Warp(warps) if warps.any() or len(self._free_warps) else None
        warped = self._unit if warp is None else warp.inside(self._unit)
        by_warps = warped if warp is None else warp.change(self._unit, warped)
        return warped, by_warps, np.hstack([np.diag(inverse_lengths), ridges]), blend

    def gram(self, parameters: Array) -> tuple[Array, Callable[[Array], Array]]:
        warped, by_warps, stretch, blend = self._placed(parameters)
        points, shape, K = warped @ stretch, blend @ SHAPES, np.zeros((len(warped), len(warped)))
        centres = np.ascontiguousarray(points.T)
        loops.matrix(0, len(points), points, centres, shape, True, K)

        def pull_back(sensitivity: Array) -> Array:
            to_centres, to_shape = np.zeros(centres.shape), np.zeros(3)
            loops.pull_back(points, centres, shape, sensitivity, to_centres, to_shape)
            to_stretch, to_warps = (to_centres @ warped).T, np.einsum("kn,nk->k", stretch @ to_centres, by_warps)
            to_lengths = np.bincount(self._owners, (to_stretch * stretch).diagonal(), self._count)
            parts = [to_lengths, to_warps[self._free_warps], to_stretch[:, len(stretch) :].ravel()]
            if self._fixed_blend is None:
                to_blend = SHAPES @ to_shape
                parts.append((blend * (to_blend - blend @ to_blend))[1:])
            return np.concatenate(parts)

        return K, pull_back

    def changes(self, parameters: Array, weights: Array) -> Array:
        warped, by_warps, stretch, blend = self._placed(parameters)
        points, slopes = warped @ stretch, np.empty((len(warped), len(warped)))
        loops.slope_matrix(points, np.ascontiguousarray(points.T), blend @ SHAPES, weights, slopes)

        def paired(a: Array, b: Array) -> Array:
            """For each point, the sum over the others of the slope times their differences in a and in b."""
            return a * b * slopes.sum(axis=1, keepdims=True) - a * (slopes @ b) - b * (slopes @ a) + slopes @ (a * b)

        own, ridges = np.hsplit(points, [len(stretch)])
        by_lengths = paired(own, own) @ np.eye(self._count)[self._owners] / _SPREAD_SLOPE
        by_free_warps = paired(points @ stretch.T, by_warps)[:, self._free_warps] / _WARP_SLOPE
        return np.hstack(
            [by_lengths, by_free_warps, *(paired(ridge[:, None], warped) / _RIDGE_SLOPE for ridge in ridges.T)]
        )

    def penalty(self, parameters: Array) -> tuple[float, Array]:
        count, gradient = self._count, np.zeros(len(parameters))
        cost, gradient[self._warp_slots] = gentle(parameters[self._warp_slots], _WARP_SLOPE)
        ridges, gradient[self._ridge_slots] = sparse(parameters[self._ridge_slots], _RIDGE_SLOPE)
        cost += ridges
        if count:
            sizes = parameters[:count]
            # The root mean square lets inputs that do not matter fade without dragging the others along.
            squares = np.exp(2 * sizes)
            size, pulls = np.log(squares.mean()) / 2, squares / squares.sum()
            spread, to_sizes = gentle(sizes - size, _SPREAD_SLOPE)
            overall, to_size = gentle(size - self._usual_size, _SIZE_SLOPE)
            cost += spread + overall
            gradient[:count] = to_sizes + (to_size - to_sizes.sum()) * pulls
        if self._fixed_blend is None:
            blend_cost, gradient[-2:] = gentle(parameters[-2:] - self._logits, _BLEND_SLOPE)
            cost += blend_cost
        return cost, gradient

    def kernel(self, parameters: Array) -> Stationary:
        inverse_lengths, warps, ridges, blend = self._unpack(parameters)
        features = self._features.scaled(
            warps, inverse_lengths, ridges / inverse_lengths[:, None] if ridges.size else None
        )
        return Stationary(features, np.where(blend > 1e-15, blend, 0.0))
