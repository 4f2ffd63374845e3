"""One step up: from a lower level's predictor and this level's runs, to this level's."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from polyfid.archive.codec import Deferred
from polyfid.arrays import Array
from polyfid.models.chaos.estimator import PolynomialChaos
from polyfid.models.chaos.given_set import fit_given_set
from polyfid.models.few_runs import too_few_note
from polyfid.models.kriging.estimators import Kriging
from polyfid.models.kriging.forms import CONSTANT_SCALE
from polyfid.models.kriging.levels import fit_level
from polyfid.models.kriging.setting import Space
from polyfid.models.level_fit import LevelFit, Lookup, Observed
from polyfid.models.multifidelity.bumpiness import Bumpiness
from polyfid.models.multifidelity.corrected import Corrected, Multiplied
from polyfid.models.multifidelity.parts import fit_part
from polyfid.models.multifidelity.scales import Projection, bases_to_try, least_over_rho, project
from polyfid.models.outcome import Finding, Outcome, fit_apart
from polyfid.models.predictor import Predictor
from polyfid.models.reduction import Projected
from polyfid.models.runs import Runs, Task
from polyfid.polynomials.basis import Basis
from polyfid.polynomials.index_sets import IndexSet
from polyfid.regression.inner_product import squared_norms

_EXACT = 1e-9
_MOST_FACTORS_FITTED_APART = 100


@dataclass(frozen=True, eq=False)
class Below:
    """The lower level. Only one that came as runs has an outcome."""

    predictor: Predictor
    runs: Runs | None = None
    outcome: Outcome | None = None


@dataclass(frozen=True, eq=False)
class Step:
    task: Task
    """This level's runs alone: one output, or a field, which has one ρ."""
    below: Below
    space: Space
    discrepancy: Any

    @cached_property
    def _given_set(self) -> IndexSet | None:
        given = self.discrepancy.index_set if isinstance(self.discrepancy, PolynomialChaos) else None
        return given if given is None or isinstance(given, IndexSet) else IndexSet(given)

    @cached_property
    def _shared_rows(self) -> Array:
        """For each run here, the lower level's run at the same point, or -1."""
        runs = self.task.runs
        return np.full(len(runs), -1) if self.below.runs is None else Lookup(self.below.runs.X)(runs.X)

    @cached_property
    def _lower(self) -> Predictor:
        """Cheap runs stand in for their surrogate, unless they only add noise."""
        smooth = self.below.predictor
        if self.below.runs is None or (self._shared_rows < 0).all() or self.below.runs.scatter_of_repeats()[1]:
            return smooth
        observed, X = Observed(smooth, self.below.runs), self.task.runs.X
        values = observed.mean(X), smooth.mean(X)
        if np.abs(values[0] - values[1]).max() <= 1e-7 * self.below.runs.spread.max():
            return smooth
        with_runs, without = (self._best_projection(lower, None).error for lower in values)
        return observed if with_runs <= 1.5 * without else smooth

    @cached_property
    def _values(self) -> Array:
        return self._lower.mean(self.task.runs.X)

    @cached_property
    def _lower_errors(self) -> Array:
        """How L changes at each run if the cheap run there is left out too, as a new point has none."""
        errors, shared = np.zeros(self._values.shape), self._shared_rows >= 0
        if self.below.runs is not None and self.below.outcome is not None and shared.any():
            rows = self._shared_rows[shared]
            errors[shared] = self._values[shared] - self.below.runs.Y[rows] + self.below.outcome.held_out.value[rows]
        return np.nan_to_num(errors)

    def _best_projection(self, lower: Array, rho: float | None) -> Projection:
        bases = bases_to_try(self.task) if self._given_set is None else [Basis.of(self.task.inputs, self._given_set)]
        doubt = 0.0 if self.below.runs is None else float(self.below.predictor.variance(self.task.runs.X[:50]).mean())
        fits = [project(self.task, lower, basis, rho=rho, doubt=doubt) for basis in bases]
        # A higher degree must clearly earn its terms, and rounding earns nothing.
        floor = _EXACT**2 * float(np.sum(self.task.runs.spread**2))
        best = fits[int(np.argmin([(fit.error + floor) * 1.2**degree for degree, fit in enumerate(fits)]))]
        # If some discrepancy does as well at any ρ, the runs do not determine it.
        return next((fit for fit in fits if not fit.determined and fit.error <= 1.01 * best.error + floor), best)

    def _on(self, Y: Array, weights: Array | None) -> Task:
        return replace(self.task, runs=Runs(self.task.runs.X, Y, weights))

    def _fit_discrepancy(self, rho: float) -> Outcome:
        task = self._on(self.task.runs.Y - rho * self._values, self.task.runs.weights)
        if self.discrepancy is not None:
            return fit_part(self.discrepancy, task, "discrepancy")
        projection = self._best_projection(self._values, rho)
        if projection.error <= _EXACT**2 * np.sum(self.task.runs.spread**2):
            return fit_given_set(task, projection.absorbed.basis.index_set)
        return (Kriging() if task.runs.Y.shape[1] == 1 else PolynomialChaos()).fit_task(task)

    def _size(self, fields: Array) -> float:
        return float(np.nansum(squared_norms(fields, self.task.inner_product)))

    def _choose_rho(self, scale: str, guess: Projection) -> tuple[float, str, tuple[str, ...]]:
        """ρ, how it was found, and notes."""
        spread = self._values - self._values.mean(axis=0)
        step = 0.25 * np.sqrt(
            self._size(self.task.runs.Y - self.task.runs.Y.mean(axis=0)) / (self._size(spread) or 1.0)
        )
        if scale == "likelihood":
            return self._likely_rho(), "maximum likelihood", ()
        if scale == "bumpiness":
            movable = np.array([marginal.labels is None for marginal in self.task.inputs.marginals])
            measure = Bumpiness(np.vstack([self.task.runs.X, self.space.corners]), movable)

            def bumpiness(rho: float) -> float:
                return self._size(measure.curvatures(self._fit_discrepancy(rho).predictor.mean))

            if (
                np.ptp([bumpiness(guess.rho + side * 4 * step) for side in (-1, 0, 2)])
                > 1e-9 * self._size(spread) * step**2
            ):
                return least_over_rho(bumpiness, guess.rho, step), "least bumpiness", ()
            rho, how, _ = self._choose_rho("least_squares", guess)
            return rho, how, ("The discrepancy's bumpiness does not depend on ρ, so least squares chose it.",)
        if self.discrepancy is None or self._given_set is not None or guess.spare < 1:
            return guess.rho, "least squares", ()
        rho = least_over_rho(lambda rho: self._size(self._fit_discrepancy(rho).held_out.value), guess.rho, step)
        return rho, "least cross-validated error", ()

    def _likely_rho(self) -> float:
        """For a field, from its strongest pattern in the lower level."""
        runs, pattern = (
            self.task.runs,
            np.linalg.svd(self._values - self._values.mean(axis=0), full_matrices=False)[2][:1],
        )
        lower = LevelFit(Projected(self._lower, np.zeros(runs.Y.shape[1]), pattern), "")
        return fit_level(self.space, Runs(runs.X, runs.Y @ pattern.T), [CONSTANT_SCALE], lower).rho[-1]

    def scaled(self, scale: str | float) -> Outcome:
        """ρ L + δ."""
        projection = self._best_projection(self._values, None if isinstance(scale, str) else scale)
        rho, how, notes = projection.rho, "", ()
        undetermined = isinstance(scale, str) and not projection.determined
        if isinstance(scale, str) and (projection.determined or self._given_set is None or scale != "least_squares"):
            rho, how, notes = self._choose_rho(scale, projection)
            undetermined = undetermined and (how != "least bumpiness" or self._given_set is None)
        if undetermined:
            rho, how = 1.0, ""
            notes += ("ρ is undetermined: at these runs the discrepancy alone can imitate the cheap level. 1 is used.",)
        discrepancy, runs = self._fit_discrepancy(rho), self.task.runs
        floor, few = self._floor(projection.spare, rho)
        is_free = isinstance(scale, str) and runs.Y.shape[1] == 1
        predictor = Corrected(
            self._lower,
            rho,
            discrepancy.predictor,
            projection.rho_variance,
            projection.absorbed if is_free else None,
            floor,
            max(projection.spare, 1) + (self._given_set is None),
        )
        stretch = projection.stretch if self._given_set is not None else 1 + is_free / max(len(runs) - 2, 1)
        held_out = (discrepancy.held_out.value * stretch + rho * self._lower_errors) * (np.nan if few else 1.0)
        times = "" if scale == 1 else f"{rho:.4g} × "
        method = f"{times}the cheap level{f' (ρ by {how})' if how else ''} + {discrepancy.finding(0).method}"
        finding = self._finding(method, (*notes, *few), np.nan if undetermined else rho)
        return Outcome(predictor, (finding,), Deferred(value=held_out), discrepancy.noise)

    def multiplied(self) -> Outcome:
        """μ L. Least squares on H ≈ μ L never divides by a small L."""
        runs, lower = self.task.runs, self._values
        squares = np.maximum(runs.average(lower**2), 1e-300)
        usual = runs.average(runs.Y * lower) / squares
        is_polynomial = self.discrepancy is None or self._given_set is not None
        if is_polynomial and lower.shape[1] <= _MOST_FACTORS_FITTED_APART:
            factor = fit_apart(
                self._on(np.arange(lower.shape[1]) + 0 * lower, None),
                list(np.arange(lower.shape[1])[:, None]),
                self._fit_factor,
            )
        else:
            # Other regressors may ignore weights, so where L nears zero the quotient is drawn toward its usual value.
            crosses = (lower.min(axis=0) * lower.max(axis=0) <= 0) | (np.abs(lower).min(axis=0) ** 2 < 1e-6 * squares)
            quotients = usual + lower * (runs.Y - usual * lower) / (lower**2 + 0.05 * squares * crosses)
            regressor = PolynomialChaos() if self.discrepancy is None else self.discrepancy
            factor = fit_part(regressor, self._on(quotients, runs.weights), "discrepancy")
            left_out = quotients - factor.held_out.value
            factor = replace(factor, held_out=Deferred(value=runs.Y - left_out * lower))
        held_out = factor.held_out.value + factor.predictor.mean(runs.X) * self._lower_errors
        spare = 0 if np.isnan(held_out).all() else len(runs) - 1
        floor, few = self._floor(spare, float(np.abs(usual).max()))
        # Where L is large the factor's own variance covers the error; this is for where it is not.
        floor = floor + np.nan_to_num(runs.average(factor.held_out.value**2 * squares / (squares + lower**2)))
        finding = self._finding(f"the cheap level × {factor.finding(0).method}", few, np.nan)
        return Outcome(
            Multiplied(self._lower, factor.predictor, floor, max(spare, 1)), (finding,), Deferred(value=held_out)
        )

    def _fit_factor(self, marked: Task) -> Outcome:
        """One output's μ, with residuals in the output's unit."""
        runs, output = self.task.runs, int(marked.runs.Y[0, 0])
        lower, high = self._values[:, [output]], runs.Y[:, [output]]
        least = 1e-12 * (np.abs(lower).max() or 1.0)
        lower = np.where(np.abs(lower) < least, least, lower)
        weights = lower[:, 0] ** 2 * (1.0 if runs.weights is None else runs.weights)
        task = Task(self.task.inputs, Runs(runs.X, high / lower, weights))
        sets = [basis.index_set for basis in bases_to_try(task)] if self._given_set is None else [self._given_set]
        fits = [fit_given_set(task, index_set) for index_set in sets]
        errors = [np.mean((fit.held_out.value * lower) ** 2) * 1.2**degree for degree, fit in enumerate(fits)]
        best = fits[int(np.argmin(np.nan_to_num(errors, nan=np.inf)))]
        return replace(best, held_out=Deferred(value=best.held_out.value * lower))

    def _floor(self, spare: int, rho: float) -> tuple[Array, tuple[str, ...]]:
        """With no run to check it, the correction may be wrong by as much as the lower level varies."""
        runs = self.task.runs
        if spare > 0 and runs.repeats.max() >= 2:
            return np.zeros(runs.Y.shape[1]), ()
        return max(1.0, rho**2) * self._lower.mean(self.space.probes).var(axis=0), (too_few_note(len(runs)),)

    def _finding(self, method: str, notes: tuple[str, ...], rho: float) -> Finding:
        earlier = () if self.below.outcome is None else self.below.outcome.finding(0).rho
        return Finding(method, notes, rho=(*earlier, rho))
