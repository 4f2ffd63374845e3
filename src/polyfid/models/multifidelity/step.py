"""What every correction needs for one step up: this level's runs, and the lower level at them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from polyfid.arrays import Array
from polyfid.models.chaos.estimator import PolynomialChaos
from polyfid.models.few_runs import least_variance, too_few_note
from polyfid.models.kriging.setting import Space
from polyfid.models.level_fit import Lookup, Observed
from polyfid.models.multifidelity.scales import Projection, bases_to_try, project
from polyfid.models.outcome import Finding, Outcome
from polyfid.models.predictor import Predictor
from polyfid.models.runs import Runs, Task
from polyfid.polynomials.basis import Basis
from polyfid.polynomials.index_sets import IndexSet

EXACT = 1e-9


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
    def given_set(self) -> IndexSet | None:
        given = self.discrepancy.index_set if isinstance(self.discrepancy, PolynomialChaos) else None
        return given if given is None or isinstance(given, IndexSet) else IndexSet(given)

    @cached_property
    def _shared_rows(self) -> Array:
        """For each run here, the lower level's run at the same point, or -1."""
        runs = self.task.runs
        return np.full(len(runs), -1) if self.below.runs is None else Lookup(self.below.runs.X)(runs.X)

    @cached_property
    def lower(self) -> Predictor:
        """Cheap runs stand in for their surrogate, unless they only add noise."""
        smooth = self.below.predictor
        if self.below.runs is None or (self._shared_rows < 0).all() or self.below.runs.scatter_of_repeats()[1]:
            return smooth
        observed, X = Observed(smooth, self.below.runs), self.task.runs.X
        values = observed.mean(X), smooth.mean(X)
        if np.abs(values[0] - values[1]).max() <= 1e-7 * self.below.runs.spread.max():
            return smooth
        with_runs, without = (self.best_projection(lower, None).error for lower in values)
        return observed if with_runs <= 1.5 * without else smooth

    @cached_property
    def values(self) -> Array:
        return self.lower.mean(self.task.runs.X)

    @cached_property
    def lower_errors(self) -> Array:
        """How L changes at each run if the cheap run there is left out too, as a new point has none."""
        errors, shared = np.zeros(self.values.shape), self._shared_rows >= 0
        if self.below.runs is not None and self.below.outcome is not None and shared.any():
            rows = self._shared_rows[shared]
            errors[shared] = self.values[shared] - self.below.runs.Y[rows] + self.below.outcome.held_out.value[rows]
        return np.nan_to_num(errors)

    def best_projection(self, lower: Array, rho: float | None) -> Projection:
        bases = bases_to_try(self.task) if self.given_set is None else [Basis.of(self.task.inputs, self.given_set)]
        doubt = 0.0 if self.below.runs is None else float(self.below.predictor.variance(self.task.runs.X[:50]).mean())
        fits = [project(self.task, lower, basis, rho=rho, doubt=doubt) for basis in bases]
        # A higher degree must clearly earn its terms, and rounding earns nothing.
        floor = EXACT**2 * float(np.sum(self.task.runs.spread**2))
        best = fits[int(np.argmin([(fit.error + floor) * 1.2**degree for degree, fit in enumerate(fits)]))]
        # If some discrepancy does as well at any ρ, the runs do not determine it.
        return next((fit for fit in fits if not fit.determined and fit.error <= 1.01 * best.error + floor), best)

    def on(self, Y: Array, weights: Array | None) -> Task:
        return replace(self.task, runs=Runs(self.task.runs.X, Y, weights))

    def floor(self, spare: int, rho: float) -> tuple[Array, tuple[str, ...]]:
        """With no run to check it, the correction may be wrong by as much as the lower level varies."""
        runs = self.task.runs
        share = least_variance(int(runs.repeats.max()) + 1) if spare > 0 else 1.0
        if not share:
            return np.zeros(runs.Y.shape[1]), ()
        return share * max(1.0, rho**2) * self.lower.mean(self.space.probes).var(axis=0), (too_few_note(len(runs)),)

    def finding(self, method: str, notes: tuple[str, ...], rho: float) -> Finding:
        earlier = () if self.below.outcome is None else self.below.outcome.finding(0).rho
        return Finding(method, notes, rho=(*earlier, rho))
