"""One level's runs as a Gaussian process sees them: distinct, standardised, and beside the level below."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from polyfid.arrays import Array
from polyfid.models.distinct import DistinctRuns
from polyfid.models.predictors.surface import Lower
from polyfid.models.runs import Runs, spread_rows
from polyfid.models.space import Space

_MOST_CARRIED_RUNS = 400
# A posterior covariance is a small difference of large sums; weights that lean on less would magnify its rounding.
_LEAST_CARRIED_VARIANCE = 1e-9
# Levels whose spreads differ by more than this measure different things, or use different units.
_COMPARABLE = 30.0
_CLUSTER_SIZE = 20


@dataclass(frozen=True, eq=False)
class TrainingData:
    space: Space
    distinct: DistinctRuns
    points: Array
    """Above the cheapest level they have one more column, z: the standardised prediction of ``lower``."""
    Y: Array
    """(n, q): the outputs less ``offset``, over ``scale``. Outputs after the first share its prior."""
    weights: Array
    offset: Array
    scale: Array
    warps: Array
    """(d,): those to expect."""
    active: Array
    """(d,): the inputs that the output may depend on."""
    lower: Lower | None = None
    usual_slope: float = 0.0
    """The derivative in z if both levels measure the same thing, and otherwise 0."""
    logarithmic: bool = False
    kernels: dict[Any, Any] = field(default_factory=dict)
    """Those that have been made for these data, by name."""

    @classmethod
    def of(
        cls, space: Space, runs: Runs, lower: Lower | None = None, *, logarithmic: bool = False, top: bool = True
    ) -> Self:
        """An input that a cheap level never varies is none of its own; at the ``top``, its effect is just unknown."""
        distinct = DistinctRuns.of(runs)
        X, Y = distinct.runs.X, distinct.runs.Y
        mean, scale = (
            distinct.runs.average(Y),
            np.sqrt((len(X) * distinct.runs.spread**2 + distinct.scatter) / max(len(X) - 1, 1)),
        )
        slope = 0.0
        if lower is not None:
            here, elsewhere = (lower.points(each)[:, -1] for each in (X, space.integration_points))
            spread = float(np.r_[here, elsewhere].std()) or 1.0
            if len(X) < 3 or 1 / _COMPARABLE < scale[0] / (here.std() or spread) < _COMPARABLE:
                # A few runs can agree by luck; the lower level knows how much the output varies.
                scale = np.sqrt((len(X) * scale**2 + spread**2) / (len(X) + 1))
                slope = spread / scale[0]
            lower = replace(lower, centre=float(here.mean()), spread=spread)
            X = np.column_stack([X, (here - lower.centre) / spread])
        # From one point the error may be as large as the output; from several that agree it is none.
        scale = np.where(scale > 0, scale, np.maximum(np.abs(distinct.centre), 1) * (1 if len(X) == 1 else 1e-100))
        warps, active = space.usual_warps(logarithmic=logarithmic), space.spanned & (top | runs.varying)
        standard = (Y - mean) / scale
        return cls(
            space,
            distinct,
            X,
            standard,
            distinct.weights,
            distinct.centre + mean,
            scale,
            warps,
            active,
            lower,
            slope,
            logarithmic,
        )

    def __len__(self) -> int:
        return len(self.points)

    def subset(self, size: int, *, clustered: bool = False) -> "TrainingData":
        """The same few rows, whatever order the runs came in. Clusters show what happens over short distances."""
        if size >= len(self):
            return self
        rows = spread_rows(len(self), size // (1 + clustered))
        if clustered:
            unit = self.space.features.unit(self.X)
            seeds = rows[spread_rows(len(rows), len(rows) // _CLUSTER_SIZE)]
            rows = np.union1d(rows, [np.argsort(np.square(unit - unit[j]).sum(axis=1))[:_CLUSTER_SIZE] for j in seeds])
        return replace(self, points=self.points[rows], Y=self.Y[rows], weights=self.weights[rows], kernels={})

    @cached_property
    def X(self) -> Array:
        return np.ascontiguousarray(self.points[:, : len(self.space.inputs)])

    @property
    def trend(self) -> Array:
        """(n, 1 or 2): the constant, and z."""
        return np.column_stack([np.ones(len(self)), self.points[:, len(self.space.inputs) :]])

    @cached_property
    def integration_points(self) -> Array:
        X = self.space.integration_points
        return X if self.lower is None else self.lower.points(X)

    @cached_property
    def everywhere(self) -> Array:
        return self.space.everywhere if self.lower is None else self.lower.points(self.space.everywhere)

    @cached_property
    def linked_space(self) -> Space:
        """Of the inputs and z."""
        return self.space.with_column(np.r_[self.points[:, -1], self.integration_points[:, -1], self.everywhere[:, -1]])

    @cached_property
    def slope(self) -> float:
        """The least-squares slope in z, drawn toward the usual one."""
        z = self.points[:, -1]
        return 0.0 if self.lower is None else float((z @ self.Y[:, 0] + self.usual_slope / 2) / (z @ z + 0.5))

    @property
    def elasticity(self) -> float:
        """How much of ``Y`` a relative change of one in the output is; 0 if the output changes sign."""
        values = self.offset[0] + self.scale[0] * self.Y[:, 0]
        return (
            float(1.0 if self.logarithmic else abs(self.offset[0]) * (values.min() * values.max() > 0)) / self.scale[0]
        )

    @property
    def lower_is_linear(self) -> bool:
        """Whether z is linear in the inputs, so that any slope in it does as well as any other."""
        points = self.integration_points
        design = np.column_stack([np.ones(len(points)), self.space.features.unit(points)])
        if design.shape[1] > len(design) / 2:
            return False
        return bool(np.mean((design @ np.linalg.lstsq(design, points[:, -1])[0] - points[:, -1]) ** 2) < 1e-9)

    @cached_property
    def inherited(self) -> Array:
        """The covariance of z's error between the points if there is one worth correcting, or else its diagonal."""
        variances = np.zeros(len(self)) if self.lower is None else self.lower.variance(self.X)
        if self.lower is None or len(self) > _MOST_CARRIED_RUNS or variances.mean() < 100 * _LEAST_CARRIED_VARIANCE:
            return variances
        sizes, directions = np.linalg.eigh(self.lower.covariance(self.X, self.X))
        covariance = (directions * sizes.clip(_LEAST_CARRIED_VARIANCE)) @ directions.T
        return covariance + np.diag((variances - covariance.diagonal()).clip(0))
