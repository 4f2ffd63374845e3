"""Any model at zero mesh size: the finest mesh's runs are extrapolated, and fitted as the expensive level."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from polyfid import progress
from polyfid.arrays import Array
from polyfid.models.meshes.convergence import DIVERGING, INDEPENDENT, OSCILLATING, Convergence, observed
from polyfid.models.meshes.series import Extrapolation, powers_for
from polyfid.models.meshes.sizes import checked_sizes
from polyfid.models.outcome import Finding, Outcome
from polyfid.models.outputs import each_output, up_to
from polyfid.models.pod import is_field
from polyfid.models.predictors.base import Predictor
from polyfid.models.predictors.levels import Corrected
from polyfid.models.predictors.mesh_limit import MeshLimit
from polyfid.models.predictors.sums import WeightedSum
from polyfid.models.runs import Lookup, Runs, Task, level_phrase, spread_rows
from polyfid.models.selection.averaging import Candidate, best
from polyfid.models.space import Space

_MOST_MESHES, _MOST_VALUES, _FEW_POINTS = 5, 2000, 4
_ROUNDING = 1e-7  # solvers print about seven digits
# Meshes that do not seem to converge are extrapolated only if the error is at most this share of the correction.
_SURE = 0.2
# A surrogate's error matters from this share of the extrapolation's.
_MATTERS = 0.3
# Of the variance of what the coarser meshes miss, each fine run leaves this share unseen.
_DEPARTURE = 0.2
_STEP = 1e-6


def at_zero_size(task: Task, fit: Callable[[Task], Outcome], mesh_sizes: Any) -> Outcome:
    """``fit`` must also take a task with no cheap level."""
    if mesh_sizes is None:
        return fit(task)
    whole = partial(_limit, fit=fit, sizes=checked_sizes(mesh_sizes, len(task.cheap) + 1))
    # A field has one order of convergence, so that it stays as smooth as it was.
    return whole(task) if is_field(task) else each_output(task, whole)


def _limit(task: Task, fit: Callable[[Task], Outcome], sizes: Array) -> Outcome:
    places, finest = np.flatnonzero(sizes > 0)[-_MOST_MESHES:], fit(task)
    meshes = _Meshes(task, fit, np.nan_to_num(finest.noise.value) if finest.noise else np.zeros(1))
    known = meshes.at(task.runs, places)
    study, limit = _Study.of(sizes[places], known.values, known.variances), finest
    if (central := study.central) is not None:
        with progress.step("zero mesh size"):
            runs = known.runs(task.runs, central.limit)
            limit = meshes.fitted(runs, places, _MATTERS * study.convergence.deviation)
    found = study.convergence
    findings = tuple(replace(each, notes=(found.note, *each.notes), convergence=found) for each in limit.findings)
    # Runs can only check the surrogate of their own mesh.
    return replace(finest, predictor=MeshLimit(limit.predictor, finest.predictor, study.deviations), findings=findings)


class _Values(NamedTuple):
    """Every mesh at some points: (n, q, meshes)."""

    values: Array
    variances: Array
    gradients: Array | None
    """(d, n, q, meshes)."""

    def runs(self, own: Runs, combine: Callable[[Array], Array]) -> Runs:
        Y = combine(self.values)
        if self.gradients is None:
            return replace(own, Y=Y)
        steps = _STEP * (np.ptp(own.X, axis=0) + _STEP * np.abs(own.X).max(axis=0) + (~own.varying))
        moved = zip(steps, self.gradients, strict=True)
        return replace(own, Y=Y, gradients=np.dstack([(combine(self.values + h * g) - Y) / h for h, g in moved]))


@dataclass(frozen=True, eq=False)
class _Meshes:
    """A mesh has its own result where it was run, and elsewhere that of a surrogate, which is fitted if needed."""

    task: Task
    fit: Callable[[Task], Outcome]
    noise: Array
    """(q,): its standard deviation."""
    surrogates: dict[int, Predictor] = field(default_factory=dict)

    def _surrogate(self, place: int) -> Predictor:
        level = self.task.cheap[place]
        if isinstance(level, Runs) and place not in self.surrogates:
            self.surrogates[place] = self.fit(up_to(self.task, place, level)).predictor
        return self.surrogates[place] if isinstance(level, Runs) else level

    def _known(self, runs: Runs) -> list[Array]:
        noise = self.noise if runs.noise is None else np.fmax(runs.noise, self.noise)
        return [runs.Y, np.zeros_like(runs.Y) + noise**2]

    def _one(self, place: int, own: Runs) -> list[Array]:
        level, X = self.task.cheap[place], own.X
        rows = Lookup(level.X)(X) if isinstance(level, Runs) else np.full(len(X), -1)
        found = self._known(level[rows]) if isinstance(level, Runs) else [*np.zeros((2, *own.Y.shape))]
        if (missing := rows < 0).any():
            surrogate = self._surrogate(place)
            found[0][missing], found[1][missing] = surrogate.mean(X[missing]), surrogate.variance(X[missing])
        if own.gradients is not None:
            slopes = np.full_like(own.gradients, np.nan)
            if isinstance(level, Runs) and level.gradients is not None:
                slopes[~missing] = level.gradients[rows[~missing]]
            unknown = np.isnan(slopes) & ~np.isnan(own.gradients)
            found.append(np.where(unknown, self._surrogate(place).gradient(X), slopes) if unknown.any() else slopes)
        return found

    def at(self, own: Runs, places: Array) -> _Values:
        """At the runs of the last of ``places``."""
        last = self._known(own) + ([] if own.gradients is None else [own.gradients])
        each = zip(*(self._one(place, own) for place in places[:-1]), last, strict=True)
        values, variances, *gradients = (np.stack(parts, axis=-1) for parts in each)
        return _Values(values, variances, np.moveaxis(gradients[0], 2, 0) if gradients else None)

    def fitted(self, limits: Runs, places: Array, tolerance: float) -> Outcome:
        """From the limits at the runs of the last of ``places``.

        If these are too few, they only teach how to extrapolate from the two meshes before, which have more runs.
        """
        task = up_to(self.task, places[-1], limits)
        candidate = partial(Candidate, runs=limits, space=Space.of(task), inner_product=task.inner_product)
        direct = candidate(self.fit(task))
        if len(places) < 3 or not isinstance(level := task.cheap[places[-2]], Runs) or len(level) <= len(limits):
            return direct.outcome
        if direct.outcome.predictor.variance(direct.space.integration_points).mean() <= tolerance**2:
            return direct.outcome
        pairs, at_level = (
            np.dstack([self._one(place, limits)[0] for place in places[-3:-1]]),
            self.at(level, places[-3:-1]),
        )
        rule = Extrapolation.matching(pairs, limits.Y, powers_for(at_level.values))
        carried = at_level.runs(level, rule.limit)
        below = self.fitted(carried, places[:-1], tolerance)
        rest = self.fit(Task(task.inputs, Runs(limits.X, limits.Y - rule.limit(pairs)), (), task.inner_product))
        points = int(limits.repeats.max()) + 1
        discrepancy = WeightedSum((rest.predictor,), np.ones(1), np.ones(1) * (points > 1))
        floor = np.mean((carried.Y - level.Y) ** 2, axis=0) * _DEPARTURE ** (points + 1)
        summed = Corrected(below.predictor, 1.0, discrepancy, 0.0, None, floor, float(np.clip(points, 3, 6)))
        method = f"{level_phrase(task.level_names[places[-2]])}, extrapolated to match the expensive runs"
        finding = Finding(method, rho=(*direct.outcome.finding(0).rho[:-1], 1.0))
        return best([direct, candidate(replace(rest, predictor=summed, findings=(finding,)))]).outcome


class _Study(NamedTuple):
    """Of one output, or of a field."""

    convergence: Convergence
    central: Extrapolation | None
    deviations: Array
    """As in ``MeshLimit``."""

    @classmethod
    def of(cls, sizes: Array, values: Array, variances: Array) -> "_Study":
        """From (n, q, meshes) arrays. The points at which the meshes are best known decide."""
        outputs, totals = values.shape[1], variances.sum(axis=(1, 2))
        chosen = totals <= 10 * np.sort(totals)[:_FEW_POINTS][-1]
        entries = spread_rows(chosen.sum() * outputs, _MOST_VALUES)
        sample, points = values[chosen].reshape(-1, len(sizes))[entries], int(chosen.sum())
        noise = variances[chosen].mean(axis=(0, 1))
        if not np.abs(sample[:, -1] - sample[:, -2]).max() > _ROUNDING * np.abs(sample).max():
            return cls(Convergence(INDEPENDENT, gci=0.0), None, np.zeros((3, outputs)))
        convergence, posterior = observed(sizes, sample, noise, points), Extrapolation.of(sizes, sample, noise, points)
        central, draws = posterior.central(sample), posterior.draws(sample)
        correction = central.correction(sample)
        errors = _deviations(draws - correction)
        is_doubtful = convergence.state in (DIVERGING, OSCILLATING) and _rms(errors) > _SURE * _rms(correction)
        if is_doubtful:
            correction, errors = 0 * correction, _deviations(draws)
        steps = np.square(np.diff(values)).sum(axis=2).mean(axis=0)
        shapes = np.column_stack([correction**2, sample[:, -1] ** 2, steps[entries % outputs]])
        factors = _shares(shapes, errors**2, 1 / (points + 1))[:, None] * [np.ones(outputs), np.ones(outputs), steps]
        if not is_doubtful:
            # Where a coarser mesh was not run, its surrogate's error is now part of the runs.
            weights = -np.diff(np.r_[0, central.weights.mean(axis=0), 0])
            factors[2] += variances[..., :-1].mean(axis=0) @ weights[:-1] ** 2
        convergence = replace(convergence, correction=_rms(correction), deviation=_rms(errors))
        return cls(convergence, None if is_doubtful else central, np.sqrt(factors))


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _deviations(draws: Array) -> Array:
    """Two of them hold 95% of the draws, whose tails are too heavy to have a variance."""
    return np.quantile(np.abs(draws), 0.95, axis=0) / 2


def _shares(shapes: Array, squares: Array, least: float) -> Array:
    """The factors by which the columns of ``shapes`` add up to about ``squares``. The last has at least a share."""
    sizes, usual = shapes.mean(axis=0) + 1e-300, squares.mean() + 1e-300
    weights = 1 / (squares / usual + 0.1)
    shares = optimize.nnls(shapes / sizes * weights[:, None], squares / usual * weights)[0]
    return ((1 - least) * shares / (shares.sum() or 1.0) + [0, 0, least]) * usual / sizes * shapes.any(axis=0)
