"""One level's runs, prepared once for all the forms that are tried on them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from polyfid.arrays import Array
from polyfid.inputs.inputs import Inputs
from polyfid.models.kriging.ensemble import Ensemble
from polyfid.models.kriging.features import Features
from polyfid.models.kriging.surface import Lower
from polyfid.models.level_fit import LevelFit, Observed
from polyfid.models.runs import Runs, Task
from polyfid.polynomials.basis import Basis
from polyfid.polynomials.index_sets import IndexSet
from polyfid.polynomials.standard_sets import total_degree

_MOST_CARRIED_RUNS = 400
# A posterior covariance is a small difference of large sums; weights that lean on less would magnify its rounding.
_LEAST_CARRIED_VARIANCE = 1e-9
_PROBES, _OUTER_PROBES = 256, 24
_COMPARABLE = 30.0
_CLUSTER_SIZE = 20


@dataclass(frozen=True, eq=False)
class Space:
    """What all levels of a task share."""

    inputs: Inputs
    features: Features
    probes: Array
    """Points like those where predictions will be wanted."""
    corners: Array
    """(2, d): each input's least and greatest value."""
    points: Array
    """Where any level was run."""

    @classmethod
    def of(cls, task: Task) -> Self:
        X = task.runs.X
        for level in task.cheap:
            if isinstance(level, Runs):
                X = np.vstack([X, np.where(level.varying, level.X, task.runs.X[0])])
        generator, corners = np.random.default_rng(0), np.stack([X.min(axis=0), X.max(axis=0)])
        ordered = X[np.lexsort(X.T[::-1])]
        # A short way along the line to another run lies a point that is new, yet keeps to the runs' clusters and sums.
        starts = ordered[np.resize(generator.permutation(len(X)), _PROBES)]
        steps = (ordered[generator.integers(len(X), size=_PROBES)] - starts) * generator.uniform(
            -0.15, 0.3, (_PROBES, 1)
        )
        probes = (starts + steps * task.inputs.numeric).clip(*corners)
        probes[:_OUTER_PROBES] = _beyond(task.inputs, ordered, generator)
        return cls(task.inputs, Features.spanning(task.inputs, X), probes, corners, ordered)

    @cached_property
    def everywhere(self) -> Array:
        """Points all over the inputs' law, where statistics will ask even if no run is near."""
        return self.inputs.from_unit(np.random.default_rng(0).random((2 * _PROBES, len(self.inputs))))


def _beyond(inputs: Inputs, X: Array, generator: np.random.Generator) -> Array:
    """New points also fall outside the runs' range: from the inputs' law, or as far as the outermost runs lie apart."""
    if not inputs.assumed:
        return inputs.from_unit(generator.random((_OUTER_PROBES, len(inputs))))
    points = []
    for place in range(_OUTER_PROBES):
        column, side = place // 2 % X.shape[1], 1 - 2 * (place % 2)
        order = np.argsort(-side * X[:, column], kind="stable")
        point = X[order[min(place // (2 * X.shape[1]), len(X) - 1)]].copy()
        outermost, inner = X[order[[0, min(3, len(X) - 1)]], column]
        step = (outermost - inner) * generator.uniform(0, 1) * inputs.numeric[column]
        # Much farther out, a model is fenced off where it goes wild.
        point[column] = outermost + side * min(abs(step), np.ptp(X[:, column]) * min(3 / len(X), 0.1))
        points.append(point)
    return np.array(points)


@dataclass(frozen=True, eq=False)
class Setting:
    """Repeated runs are averaged, and values are standardised."""

    space: Space
    runs: Runs
    points: Array
    y: Array
    counts: Array
    offset: float
    scale: float
    below: LevelFit | None = None
    lower: Lower | None = None
    inherited: Array | None = None
    """The covariance of z's error between the points, or just its diagonal."""
    usual_slope: float = 0.0
    """The derivative in z if both levels measure the same thing; 0 if their units seem to differ."""

    @classmethod
    def of(cls, space: Space, runs: Runs, below: LevelFit | None = None, *, use_observed: bool = False) -> "Setting":
        counts = np.bincount(runs.repeats)
        X = runs.X[np.unique(runs.repeats, return_index=True)[1]]
        offset, scale = float(runs.Y.mean()), float(runs.Y.std())
        y = np.bincount(runs.repeats, runs.Y[:, 0] - offset) / counts
        if below is None:
            scale = scale or max(abs(offset), 1.0) * (1.0 if len(X) == 1 else 1e-100)
            return cls(space, runs, X, y / scale, counts, offset, scale)
        predictor = Observed.of(below) if use_observed else below.predictor
        here, everywhere = predictor.mean(X), predictor.mean(space.probes)
        spread = float(np.vstack([here, everywhere]).std()) or 1.0
        comparable = len(X) < 3 or 1 / _COMPARABLE < scale / (here.std() or spread) < _COMPARABLE
        if comparable:
            # A few runs can agree by luck; the lower level knows how much the output varies.
            scale = float(np.sqrt((len(X) * scale**2 + spread**2) / (len(X) + 1)))
        scale = scale or max(abs(offset), 1.0) * 1e-100
        lower = Lower(predictor, float(here.mean()), spread, 0.0 if use_observed else _claimed_noise(below))
        points = np.hstack([X, (here - lower.centre) / spread])
        setting = cls(space, runs, points, y / scale, counts, offset, scale, below, lower)
        return replace(setting, inherited=_inherited(lower, X), usual_slope=spread / scale * comparable)

    def __len__(self) -> int:
        return len(self.y)

    def subset(self, size: int, *, clustered: bool = False) -> "Setting":
        """The same few rows, whatever order the runs came in. Clusters show what happens over short distances."""
        if size >= len(self):
            return self
        rows = np.random.default_rng(0).permutation(len(self))[:size]
        if clustered:
            unit, seeds = self.space.features.unit(self.X), rows[: size // 2 // _CLUSTER_SIZE]
            nearest = [np.argsort(np.square(unit - unit[seed]).sum(axis=1))[:_CLUSTER_SIZE] for seed in seeds]
            rows = np.concatenate([rows[: size // 2], *nearest])
        rows = np.unique(rows)
        inherited = self.inherited
        if inherited is not None:
            inherited = inherited[np.ix_(rows, rows)] if self.carry else inherited[rows]
        return replace(self, points=self.points[rows], y=self.y[rows], counts=self.counts[rows], inherited=inherited)

    @property
    def carry(self) -> bool:
        return self.inherited is not None and self.inherited.ndim == 2

    @cached_property
    def X(self) -> Array:
        return np.ascontiguousarray(self.points[:, : len(self.space.inputs)])

    @cached_property
    def probes(self) -> Array:
        return self.space.probes if self.lower is None else self.lower.points(self.space.probes)

    @cached_property
    def lower_errors(self) -> tuple[Array, Array]:
        """How much z changes at each point if the cheap run there is left out, and the square expected of that.

        A new point has no cheap run of its own, so validation must leave the run out at every level.
        """
        assert self.below is not None and self.lower is not None
        predictions, variances = self.below.left_out_at(self.X)
        changes = self.points[:, -1] - (predictions - self.lower.centre) / self.lower.spread
        return np.nan_to_num(changes), np.nan_to_num(variances - self.lower.noise).clip(0) / self.lower.spread**2

    @cached_property
    def scatter(self) -> tuple[float, int]:
        """The standardised variance among repeated runs that disagree, and its degrees of freedom."""
        (variance,), freedom = self.runs.scatter_of_repeats()
        return (variance / self.scale**2, freedom) if variance > (1e-9 * self.scale) ** 2 else (0.0, 0)

    @cached_property
    def slope_guess(self) -> float:
        """The least-squares slope in z, drawn toward the usual one."""
        z = self.points[:, -1]
        return float((z @ self.y + 0.5 * self.usual_slope) / (z @ z + 0.5))

    @cached_property
    def trend_imitates_lower(self) -> bool:
        """Whether z is linear in the inputs, so that any ρ does as well as any other."""
        design, z = self.basis(1)(self.space.probes), self.probes[:, -1]
        return bool(np.mean((design @ np.linalg.lstsq(design, z)[0] - z) ** 2) < 1e-9)

    @cached_property
    def features(self) -> Features:
        """Of the inputs that vary here."""
        return self.space.features.of_columns(np.flatnonzero(self.runs.varying))

    def basis(self, degree: int) -> Basis:
        if degree not in self._bases:
            inputs = self.space.inputs
            index_set = total_degree(len(inputs), degree).within(self.runs.distinct_values - 1)
            self._bases[degree] = Basis.of(inputs, index_set | _contrasts(inputs, self.runs) if degree else index_set)
        return self._bases[degree]

    @cached_property
    def _bases(self) -> dict[int, Basis]:
        return {}


def _contrasts(inputs: Inputs, runs: Runs) -> IndexSet:
    """All of a category's contrasts are linear terms: none comes before another."""
    highest = [len(marginal.labels or "x") - 1 for marginal in inputs.marginals] * runs.varying
    units = np.eye(len(inputs), dtype=int)
    terms = [degree * units[j] for j in np.flatnonzero(highest) for degree in range(1, highest[j] + 1)]
    return IndexSet(np.reshape(terms, (-1, len(inputs))))


def _claimed_noise(level: LevelFit) -> float:
    """The part of a level's predictive variance that is noise."""
    predictor = level.predictor
    return predictor.members.noise * predictor.members.scale**2 if isinstance(predictor, Ensemble) else level.noise**2


def _inherited(lower: Lower, X: Array) -> Array:
    """The whole covariance only where there is an error worth correcting."""
    predictor, variances = lower.predictor, lower.variance(X)
    can_carry = isinstance(predictor, Ensemble) and predictor.has_exact_covariance_surface
    if not can_carry or len(X) > _MOST_CARRIED_RUNS or variances.mean() < 100 * _LEAST_CARRIED_VARIANCE:
        return variances
    sizes, directions = np.linalg.eigh(predictor.covariance(X, X, 0) / lower.spread**2)
    return (directions * sizes.clip(_LEAST_CARRIED_VARIANCE)) @ directions.T
