"""What every classic correction needs for one step up: this level's runs, and the lower level at them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from polyfid.arrays import Array
from polyfid.models.chaos.equations import needs_equations
from polyfid.models.chaos.estimator import PolynomialChaos
from polyfid.models.embedding import with_harmonics
from polyfid.models.gp.variances import LUCK
from polyfid.models.multifidelity.projection import bases_with_gradients, project
from polyfid.models.multifidelity.recursion import Level, few_runs_notes
from polyfid.models.multifidelity.scales import Projection, Projector
from polyfid.models.outcome import Finding
from polyfid.models.predictors.base import Predictor
from polyfid.models.runs import Runs, Task
from polyfid.models.space import Space
from polyfid.polynomials.basis import Basis
from polyfid.polynomials.index_sets import IndexSet

EXACT = 1e-9


@dataclass(frozen=True, eq=False)
class Correction:
    task: Task
    """This level's runs alone: one output, or a field, which has one ρ."""
    below: Level
    space: Space
    discrepancy: Any

    @cached_property
    def given_set(self) -> IndexSet | None:
        given = self.discrepancy.index_set if isinstance(self.discrepancy, PolynomialChaos) else None
        if given is None:
            return None
        return with_harmonics(self.task.inputs, given if isinstance(given, IndexSet) else IndexSet(given))

    @cached_property
    def lower(self) -> Predictor:
        """Cheap runs stand in for their surrogate, unless they only add noise."""
        smooth, *observed = self.below.versions(self.task.runs.X)
        errors = [self.best_projection(self._at_runs(each), None).error for each in (smooth, *observed)]
        return observed[0] if observed and errors[1] <= 1.5 * errors[0] else smooth

    def _at_runs(self, lower: Predictor) -> Runs:
        runs = self.task.runs
        return Runs(runs.X, lower.mean(runs.X), gradients=None if runs.gradients is None else lower.gradient(runs.X))

    @cached_property
    def lower_runs(self) -> Runs:
        """The lower level at this level's runs, with its gradients if they have some."""
        return self._at_runs(self.lower)

    @property
    def values(self) -> Array:
        return self.lower_runs.Y

    @cached_property
    def lower_errors(self) -> Array:
        """How L changes at each run if the cheap run there is left out too, as a new point has none."""
        return self.values - self.below.without_its_runs(self.task.runs.X, self.values)

    def best_projection(self, lower: Runs, rho: float | None) -> Projection:
        bases = (
            bases_with_gradients(self.task, rho is None)
            if self.given_set is None
            else [Basis.of(self.task.inputs, self.given_set)]
        )
        variance = (
            0.0 if self.below.runs is None else float(self.below.predictor.variance(self.task.runs.X[:50]).mean())
        )
        if needs_equations(self.task.runs):
            fits = [project(self.task, lower, basis, rho, variance) for basis in bases]
        else:
            fits = [Projector(self.task, lower.Y[None], basis, variance)([0], rho) for basis in bases]
        # A higher degree must clearly earn its terms, and rounding earns nothing.
        floor = EXACT**2 * float(np.sum(self.task.runs.spread**2))
        best = fits[int(np.argmin([(fit.error + floor) * 1.2**degree for degree, fit in enumerate(fits)]))]
        # If some discrepancy does as well at any ρ, the runs do not determine it.
        return next((fit for fit in fits if not fit.determined and fit.error <= 1.01 * best.error + floor), best)

    def on(self, runs: Runs) -> Task:
        """For a discrepancy or a factor, which the output's bounds do not hold for."""
        return replace(self.task, runs=runs, bounds=None)

    def without_gradients(self) -> "Correction":
        return replace(self, task=replace(self.task, runs=replace(self.task.runs, gradients=None)))

    def floor(self, spare: int, rho: float) -> tuple[Array, tuple[str, ...]]:
        """With no run to check it, the correction may be wrong by as much as the lower level departs from them."""
        runs = self.task.runs
        if spare > 0 and not few_runs_notes(runs):
            return np.zeros(runs.Y.shape[1]), ()
        share = LUCK ** max(runs.repeats.max() - 1, 0) if spare > 0 else 1.0
        departures = self.lower.mean(self.space.integration_points) - self.values.mean(axis=0)
        return share * max(1.0, rho**2) * np.mean(departures**2, axis=0), few_runs_notes(runs, always=True)

    def finding(self, method: str, notes: tuple[str, ...], rho: float) -> Finding:
        return Finding(method, notes, rho=(*self.below.rho, rho))
