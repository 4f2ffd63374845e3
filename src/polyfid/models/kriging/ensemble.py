"""The predictor of one level: a weighted average of Gaussian processes on the same runs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from polyfid.archive.codec import storable
from polyfid.arrays import Array, row_blocks
from polyfid.compiled import blas_threads_for
from polyfid.models.kriging.features import Features
from polyfid.models.kriging.process import PLAIN, Process
from polyfid.models.kriging.stationary import Stationary
from polyfid.models.kriging.surface import Lower, Surface
from polyfid.models.predictor import Predictor
from polyfid.models.priors import Function
from polyfid.polynomials.basis import Expansion

_MOST_RUNS_TO_MEND, _WORTH_MENDING = 500, 1e-5


class _View(NamedTuple):
    """One process at some points."""

    share: float
    process: Process
    mean: Array
    cross: Array
    trend: Array


@storable(
    "process_average",
    processes=lambda fields: "*k d=d n=n width=d" + "+1" * (fields["lower"] is not None),
    shares="k",
    lower="d=d ?",
)
@dataclass(frozen=True, eq=False)
class Members:
    """Processes for ``(y - offset) / scale``.

    If they ``carry`` the lower level's error, its covariance is part of their priors, so that the runs correct it.
    Otherwise it only adds to their own.
    """

    processes: tuple[Process, ...]
    shares: Array
    offset: float
    scale: float
    lower: Lower | None
    carry: bool

    @cached_property
    def noise(self) -> float:
        """The part of the variance that no two runs share."""
        return float(self.shares @ [max(process.inflation, 1.0) * process.noise for process in self.processes])

    def points(self, X: Array) -> Array:
        return X if self.lower is None else self.lower.points(X)

    def lower_covariance(self, A: Array, B: Array) -> Any:
        return 0.0 if self.lower is None else self.lower.predictor.covariance(A, B, 0) / self.lower.spread**2

    @property
    def run_points(self) -> Array:
        return np.ascontiguousarray(self.processes[0].centres[:, :-1])

    def views(self, X: Array, points: Array) -> Iterator[_View]:
        carried = self.lower_covariance(X, self.run_points) if self.carry else None
        for share, process in zip(self.shares, self.processes, strict=True):
            cross, trend = process.prior.matrix(points, process.centres), process.prior.trend(points)
            if carried is not None:
                cross += process.gain * carried
            # NumPy's own BLAS threads would spin against SciPy's.
            mean = np.einsum("ij,j->i", cross, process.weights) + np.einsum("ij,j->i", trend, process.beta)
            yield _View(share, process, mean, cross, trend)

    def mean_surface(self) -> Surface:
        functions: list[tuple[str, Function]] = []
        to_lower = np.zeros(len(self.processes[0].centres))
        for share, process in zip(self.shares, self.processes, strict=True):
            weights, beta = self.scale * share * process.weights, self.scale * share * process.beta
            beta[0] += share * self.offset
            functions += process.prior.functions(process.centres, weights, beta)
            if self.carry:
                to_lower += process.gain * weights
        if self.carry:
            functions.append((PLAIN, self._lower_combination(self.run_points, to_lower)))
        return Surface.of(functions, self.lower)

    def covariance_surface(self, X: Array, weights: Array) -> Surface:
        """The function ``covariance(x, X) @ weights``."""
        points, weights = self.points(X), self.scale**2 * weights
        views = list(self.views(X, points))
        average = sum(view.share * view.mean for view in views)
        functions: list[tuple[str, Function]] = []
        to_new, to_runs = np.zeros(len(X)), np.zeros(len(self.processes[0].centres))
        for share, process, mean, cross, trend in views:
            own = share * process.inflation * weights
            on_centres, beta = (part[:, 0] for part in process.conditioning(own[None] @ cross, own[None] @ trend))
            disagreement = share * (mean - average) @ weights
            on_centres, beta = on_centres + disagreement * process.weights, beta + disagreement * process.beta
            centres = np.vstack([points, process.centres])
            functions += process.prior.functions(centres, np.concatenate([own, on_centres]), beta)
            to_new += process.gain * (own if self.carry else share * weights)
            if self.carry:
                to_runs += process.gain * on_centres
        if self.lower is not None and isinstance(self.lower.predictor, Ensemble):
            if self.carry:
                X, to_new = np.vstack([X, self.run_points]), np.concatenate([to_new, to_runs])
            functions.append((PLAIN, self._lower_combination(X, to_new)))
        return Surface.of(functions, self.lower)

    def _lower_combination(self, X: Array, weights: Array) -> Surface:
        assert self.lower is not None and isinstance(self.lower.predictor, Ensemble)
        return self.lower.predictor.members.covariance_surface(X, weights / self.lower.spread**2)


@storable("gaussian_processes", members="d=d", surface="d=d q=q")
@dataclass(frozen=True, eq=False)
class Ensemble(Predictor):
    members: Members
    surface: Surface
    freedom: float
    """Of the Student's t whose quantiles give the intervals."""

    @classmethod
    def of(cls, members: Members, freedom: float, features: Features) -> Self:
        return cls(members, _mended(members.mean_surface(), members, features), freedom)

    @property
    def has_exact_covariance_surface(self) -> bool:
        lower = self.members.lower
        return lower is None or (isinstance(lower.predictor, Ensemble) and lower.predictor.has_exact_covariance_surface)

    def mean(self, X: Array) -> Array:
        return self.surface(X)

    def gradient(self, X: Array) -> Array:
        return self.surface.gradient(X)

    def reach(self, level: float) -> float:
        return float(stdtrit(self.freedom, 0.5 + level / 2))

    def variance(self, X: Array) -> Array:
        out, size = np.empty((len(X), 1)), len(self.members.processes[0].centres)
        with blas_threads_for(size):
            for rows in row_blocks(len(X), size, 1 << 21):
                out[rows, 0] = self._standard_variance(X[rows])
        return out * self.members.scale**2

    def _standard_variance(self, X: Array) -> Array:
        members, points = self.members, self.members.points(X)
        total, means = np.zeros(len(X)), []
        below = 0.0 if members.lower is None else members.lower.variance(X)
        for share, process, mean, cross, trend in members.views(X, points):
            own, inherited = process.variance(points, cross, trend), process.gain * below
            if members.carry:
                own, inherited = own + inherited, 0.0
            total += share * (process.inflation * np.maximum(own, 0) + inherited)
            means.append(mean)
        if self.surface.linked:
            # A curved link passes on more of the lower level's error where it is steep, unless runs have corrected it.
            usual = float(members.shares @ [process.gain for process in members.processes])
            steeper = np.maximum((self.surface.slope(points)[:, 0] / members.scale) ** 2 - usual, 0)
            total += steeper * np.minimum(below, total / max(usual, 1e-100))
        total += members.noise
        return total + members.shares @ (means - members.shares @ means) ** 2

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        with blas_threads_for(0):
            return self._covariance(A, B)

    def _covariance(self, A: Array, B: Array) -> Array:
        members = self.members
        first, second, below = members.points(A), members.points(B), members.lower_covariance(A, B)
        total, means = np.zeros((len(A), len(B))), []
        for left, right in zip(members.views(A, first), members.views(B, second), strict=True):
            process = left.process
            if len(A) > 2 * len(B):
                # Only the few points need the factorisation.
                on_centres, beta = process.conditioning(right.cross, right.trend)
                own = left.cross @ on_centres + left.trend @ beta
            else:
                (w, e), (other_w, other_e) = (process.whitened(view.cross, view.trend) for view in (left, right))
                own = e @ other_e.T - w @ other_w.T
            own += process.prior.matrix(first, second)
            inherited = process.gain * (process.inflation if members.carry else 1.0) * below
            total += left.share * (process.inflation * own + inherited)
            means.append((left.mean, right.mean))
        left_means, right_means = (np.array(side) - members.shares @ side for side in zip(*means, strict=True))
        return members.scale**2 * (total + (left_means.T * members.shares) @ right_means)

    def as_expansion(self) -> Expansion | None:
        only, *others = self.surface.plain
        return only if isinstance(only, Expansion) and not others and self.surface.lower is None else None


def _mended(surface: Surface, members: Members, features: Features) -> Surface:
    """A polynomial prior's mean keeps only its leading terms. What that misses at the runs is put back around them."""
    points = members.processes[0].centres
    if len(points) > _MOST_RUNS_TO_MEND:
        return surface
    X = points if members.lower is None else members.run_points
    exact = sum(view.share * view.mean for view in members.views(X, points))
    missing = members.scale * exact + members.offset - surface(X)[:, 0]
    if np.abs(missing).max() < max(_WORTH_MENDING, members.noise**0.5 / 3) * members.scale + 1e-13 * abs(
        members.offset
    ):
        return surface
    inverse_lengths = np.full(len(features.columns), 2 * len(X) ** (1 / max(len(features.columns), 1)))
    kernel = Stationary(features.scaled(features.warps, inverse_lengths), np.array([0.0, 1.0, 0.0]))
    weights = np.linalg.solve(kernel.matrix(X, X) + 1e-8 * np.eye(len(X)), missing)
    return replace(surface, plain=(*surface.plain, kernel.combination(X, weights[:, None])))
