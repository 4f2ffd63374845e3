"""Many outputs as a few modes: the principal components of the runs, in the outputs' own norm."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import linalg

from polyfid.archive.codec import Deferred, storable
from polyfid.arrays import Array, row_blocks
from polyfid.models.outcome import Finding, Outcome
from polyfid.models.predictor import Predictor, SideBySide
from polyfid.models.runs import Runs, Task
from polyfid.models.summary import counted
from polyfid.polynomials.basis import Expansion
from polyfid.regression.inner_product import InnerProduct

_ALWAYS_APART, _NEVER_APART = 16, 100
_MOST_SNAPSHOTS = 1000
# The snapshots' Gram matrix holds nothing below this share of its largest eigenvalue.
_RESOLVED_ENERGY = 1e-15
_UNFITTED_SHARE_OF_ERROR = 0.01
_GROUP_ENDS = (1, 2, 3, 4, 6, 8, 12, 20, 40, 100, _MOST_SNAPSHOTS)


@dataclass(frozen=True, eq=False)
class Reduction:
    """Outputs are about ``centre + scores @ modes``. The norm is ``inner_product``, or counts each output alike."""

    centre: Array
    modes: Array
    """(k, q), orthonormal, the strongest first."""
    duals: Array
    """(k, q): the norm's matrix times each mode."""

    @classmethod
    def of(cls, task: Task) -> "Reduction":
        """From the runs of all levels: a few expensive ones span few modes, and the cheap ones know the others."""
        cheap = [level for level in task.cheap if isinstance(level, Runs)]
        centre, inner_product = task.runs.average(task.runs.Y), task.inner_product
        count = _MOST_SNAPSHOTS // (1 + len(cheap))
        snapshots = np.vstack(
            [_snapshots(task.runs, count, 1), *(_snapshots(runs, count, len(cheap)) for runs in cheap)]
        )
        if inner_product is None:
            spread = np.linalg.norm(snapshots, axis=0)
            # An output that is constant but for rounding, as at a fixed boundary, must not count as much as the others.
            counts = spread > np.maximum(1e-13 * np.median(spread) + 1e3 * np.spacing(np.abs(centre)), 1e-150)
            inner_product = InnerProduct(np.divide(1, spread**2, out=np.zeros_like(centre), where=counts))
        energies, mixes = linalg.eigh(inner_product.apply(snapshots) @ snapshots.T)
        kept = np.flatnonzero(energies > _RESOLVED_ENERGY * np.sqrt(len(snapshots)) * energies[-1])[::-1]
        if not len(kept):
            return cls(centre, np.zeros((1, len(centre))), np.zeros((1, len(centre))))
        modes = (mixes[:, kept] / np.sqrt(energies[kept])).T @ snapshots
        # The weakest modes have lost their orthogonality to rounding.
        lower = linalg.cholesky(inner_product.apply(modes) @ modes.T, lower=True)
        modes = linalg.solve_triangular(lower, modes, lower=True)
        return cls(centre, modes, inner_product.apply(modes))

    def scores(self, Y: Array) -> Array:
        """(n, k)."""
        return np.vstack([(Y[rows] - self.centre) @ self.duals.T for rows in row_blocks(len(Y), Y[0].size, 1 << 23)])


def _snapshots(runs: Runs, count: int, sharing: int) -> Array:
    """Some runs less their level's mean, scaled so that their squares sum to its variance over ``sharing``."""
    chosen = runs[spread_rows(len(runs), count)]
    weights = np.ones(len(chosen)) if chosen.weights is None else chosen.weights
    return (chosen.Y - runs.average(runs.Y)) * np.sqrt(weights / weights.sum() / sharing)[:, None]


def spread_rows(rows: int, count: int) -> Array:
    """At most ``count`` row numbers, rising, from all over a table. The golden ratio falls in step with no grid."""
    return np.sort(np.argsort(np.arange(rows) * (np.sqrt(5) - 1) / 2 % 1)[:count])


def is_field(task: Task) -> bool:
    """Whether to fit modes. A few outputs, or some dozens that have little in common, are better fitted apart."""
    outputs = task.runs.Y.shape[1]
    if task.inner_product is not None or not _ALWAYS_APART < outputs <= _NEVER_APART:
        return outputs > (_ALWAYS_APART if task.inner_product is None else 1)
    energies = np.square(Reduction.of(task).scores(task.runs.Y)).sum(axis=0)
    return bool(energies[min(outputs, len(task.runs)) // 3 :].sum() <= 1e-4 * energies.sum())


@storable("modal", scores="d=d q=k", centre="q", modes="k q", remainder="q")
@dataclass(frozen=True, eq=False)
class Modal(Predictor):
    """Outputs from a predictor of their modes' scores, whose errors are taken to be independent."""

    scores: Predictor
    centre: Array
    modes: Array
    remainder: Array
    """(q,): the variance that the modes leave out."""

    def mean(self, X: Array) -> Array:
        values = self.scores.mean(X) @ self.modes
        values += self.centre
        return values

    def variance(self, X: Array) -> Array:
        return self.scores.variance(X) @ self.modes**2 + self.remainder

    def gradient(self, X: Array) -> Array:
        return self.modes.T @ self.scores.gradient(X)

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        total = np.zeros((len(A), len(B)))
        for mode, value in enumerate(self.modes[:, output]):
            total += value**2 * self.scores.covariance(A, B, mode)
        return total

    def reach(self, level: float) -> float:
        leading = self.scores.parts[0] if isinstance(self.scores, SideBySide) else self.scores
        return float(np.max(leading.reach(level)))

    def as_expansion(self) -> Expansion | None:
        return self._expansion

    @cached_property
    def _expansion(self) -> Expansion | None:
        scores = self.scores.as_expansion()
        if scores is None:
            return None
        coef = scores.coef @ self.modes
        coef[scores.basis.index_set.degrees == 0] += self.centre
        return Expansion(scores.basis, coef)


def fit_modes(task: Task, fit: Callable[[Task], Outcome]) -> Outcome:
    """Fit the strongest modes alone and later ones in growing groups, until the rest are small beside the error.

    ``fit`` gets scores in the unit of the norm. Cheap runs are projected on the same modes.
    """
    runs, reduction = task.runs, Reduction.of(task)
    scored = Runs(runs.X, reduction.scores(runs.Y), runs.weights)
    cheap = tuple(
        Runs(level.X, reduction.scores(level.Y), level.weights)
        if isinstance(level, Runs)
        else Projected(level, reduction.centre, reduction.duals)
        for level in task.cheap
    )
    whole, energies = Task(task.inputs, scored, cheap), runs.average(scored.Y**2)
    outcomes, groups, error, done = [], [], 0.0, 0
    for end in _GROUP_ENDS:
        groups.append(np.arange(done, done := min(end, len(energies))))
        outcomes.append(fit(whole.outputs(groups[-1])))
        error += np.nansum(runs.average(outcomes[-1].held_out.value ** 2))
        if energies[done:].sum() <= _UNFITTED_SHARE_OF_ERROR * error:
            break
    scores, modes = scored.Y[:, :done], reduction.modes[:done]
    missed = partial(_missed, runs.Y, reduction.centre, modes)
    remainder = runs.average(missed(scores) ** 2)
    if not runs.repeats.any():
        # From one point the error may be as large as the output.
        remainder += np.where(reduction.centre == 0, 1.0, reduction.centre**2)
    parts = SideBySide(tuple(outcome.predictor for outcome in outcomes), tuple(groups))
    leading = outcomes[0].finding(0)
    method = f"{counted(done, 'mode')} of the outputs, the strongest by {leading.method}"
    noises = [outcome.noise for outcome in outcomes if outcome.noise is not None]
    return Outcome(
        Modal(parts, reduction.centre, modes, remainder),
        (Finding(method, leading.notes, leading.helped, leading.gain, leading.rho),),
        Deferred(partial(missed, scores - np.hstack([outcome.held_out.value for outcome in outcomes]))),
        Deferred(partial(_noise, noises, modes, remainder)) if len(noises) == len(outcomes) else None,
    )


@storable("projected", source="d=d q=outputs", centre="outputs", duals="q outputs")
@dataclass(frozen=True, eq=False)
class Projected(Predictor):
    """The scores of another predictor's outputs. Its errors in those outputs are taken to be independent."""

    source: Predictor
    centre: Array
    duals: Array

    def mean(self, X: Array) -> Array:
        return (self.source.mean(X) - self.centre) @ self.duals.T

    def variance(self, X: Array) -> Array:
        return self.source.variance(X) @ self.duals.T**2

    def gradient(self, X: Array) -> Array:
        return self.duals @ self.source.gradient(X)

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        return np.zeros((len(A), len(B)))


def _missed(Y: Array, centre: Array, modes: Array, scores: Array) -> Array:
    residuals = Y - centre
    residuals -= scores @ modes
    return residuals


def _noise(noises: list[Deferred[Array]], modes: Array, remainder: Array) -> Array:
    return np.sqrt(np.concatenate([noise.value for noise in noises]) ** 2 @ modes**2 + remainder)
