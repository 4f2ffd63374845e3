"""What a fit found, and the whole of a fitted model's state."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from polyfid.archive.codec import Deferred, storable
from polyfid.arrays import Array
from polyfid.inputs.inputs import Inputs
from polyfid.models.predictor import Predictor, SideBySide
from polyfid.models.runs import Runs, Task
from polyfid.regression.inner_product import InnerProduct, squared_norms


@storable("finding")
@dataclass(frozen=True)
class Finding:
    """In plain words, how an output was modelled."""

    method: str
    notes: tuple[str, ...] = ()
    helped: str | None = None
    """Whether the cheap runs helped: "yes", "no" or "unclear". None where it was not asked."""
    gain: float | None = None
    """The validated error of the expensive runs alone, over this model's."""
    rho: tuple[float, ...] = ()
    """The scale from each level to the next; NaN where the data do not determine it."""


@storable(
    "outcome",
    predictor="d=d q=q",
    held_out="n q",
    noise="q ?",
    findings=lambda fields: "*1" if len(fields["findings"]) == 1 else "*q",
)
@dataclass(frozen=True, eq=False)
class Outcome:
    predictor: Predictor
    findings: tuple[Finding, ...]
    """One for all outputs, or one for each."""
    held_out: Deferred[Array]
    """(n, q): each run's result minus its prediction when left out, allowing for selection; NaN where unknown."""
    noise: Deferred[Array] | None = None
    """(q,): the estimated standard deviation of the noise."""

    def finding(self, output: int) -> Finding:
        return self.findings[output if len(self.findings) > 1 else 0]


def fit_apart(task: Task, groups: Sequence[Array], fit: Callable[[Task], Outcome]) -> Outcome:
    """Fit each group of outputs on its own, on the rows that have them."""
    return side_by_side(task.runs.Y, [fit(task.outputs(columns)) for columns in groups], groups)


def side_by_side(Y: Array, outcomes: Sequence[Outcome], groups: Sequence[Array]) -> Outcome:
    """One outcome for all of Y, from one for each group of its columns."""
    if len(outcomes) == 1 and not np.isnan(Y).any():
        return outcomes[0]
    findings = {
        int(output): outcome.finding(place)
        for outcome, columns in zip(outcomes, groups, strict=True)
        for place, output in enumerate(columns)
    }
    return Outcome(
        SideBySide(tuple(outcome.predictor for outcome in outcomes), tuple(groups)),
        tuple(findings[output] for output in sorted(findings)),
        Deferred(partial(_joined_residuals, Y, outcomes, groups)),
        Deferred(partial(_joined_noise, outcomes, groups)),
    )


def _joined_residuals(Y: Array, outcomes: Sequence[Outcome], groups: Sequence[Array]) -> Array:
    residuals = np.full(Y.shape, np.nan)
    for outcome, columns in zip(outcomes, groups, strict=True):
        residuals[np.ix_(~np.isnan(Y[:, columns]).any(axis=1), columns)] = outcome.held_out.value
    return residuals


def _joined_noise(outcomes: Sequence[Outcome], groups: Sequence[Array]) -> Array:
    noise = np.full(sum(map(len, groups)), np.nan)
    for outcome, columns in zip(outcomes, groups, strict=True):
        if outcome.noise is not None:
            noise[columns] = outcome.noise.value
    return noise


@storable(
    "fit",
    inputs="d=d",
    output_names="*q",
    runs="n=n d=d q=q",
    cheap="*levels d=d q=q ?",
    failed="*levels+1 _ d",
    outcome="n=n d=d q=q",
    inner_product="q=q ?",
)
@dataclass(frozen=True, eq=False)
class Fit:
    """A model's ``fit_``. Statistics, reports and exports read this, not the estimator."""

    inputs: Inputs
    output_names: tuple[str, ...]
    named: bool
    """Whether the inputs' names are the user's, so that frames are matched by them."""
    flat: bool
    """Whether y had shape (n,)."""
    runs: Runs
    """The expensive runs that did not fail. NaN marks a single missing output."""
    cheap: tuple[Runs | None, ...]
    """The runs of each cheap level; None for a function or a fitted model."""
    failed: tuple[Array, ...]
    """The coded points of the failed runs at each level, the expensive one last."""
    outcome: Outcome
    inner_product: InnerProduct | None = None
    notes: tuple[str, ...] = ()
    extras: dict[str, Any] = field(default_factory=dict)
    """Storable records that belong to one way of fitting, such as the history of an adaptive search."""
    level_names: tuple[str, ...] = ()
    """As for ``Task``; read them through ``named_levels``, as a file may have none."""

    def check_loaded(self) -> None:
        points = np.vstack([*(runs.X for runs in (self.runs, *self.cheap) if runs is not None), *self.failed])
        for marginal, column in zip(self.inputs.marginals, points.T, strict=True):
            if marginal.labels is not None and not np.isin(column, range(len(marginal.labels))).all():
                raise ValueError("a run has a category that does not exist")

    @property
    def predictor(self) -> Predictor:
        return self.outcome.predictor

    @cached_property
    def rmse(self) -> Array:
        """(q,): the validated error, in each output's unit."""
        return np.sqrt(self.runs.average(self.outcome.held_out.value**2))

    @cached_property
    def errors(self) -> Array:
        """(q,): the validated error over each output's standard deviation; 0 for a constant output."""
        varies = self.runs.spread > 4 * np.spacing(np.nanmax(np.abs(self.runs.Y), axis=0))
        return np.divide(self.rmse, self.runs.spread, out=self.rmse * 0, where=varies)

    @cached_property
    def field_error(self) -> float:
        """The validated error of all outputs together, in their norm, over their spread."""
        held_out, deviations = self.outcome.held_out.value, self.runs.Y - self.runs.average(self.runs.Y)
        error, spread = (self.runs.average(squared_norms(rows, self.inner_product)) for rows in (held_out, deviations))
        return float(np.sqrt(error / spread)) if spread else 0.0

    @cached_property
    def noise(self) -> Array:
        """(q,): the noise's standard deviation, from repeated runs where there are enough; NaN if unknown."""
        variance, freedom = self.runs.scatter_of_repeats()
        if self.outcome.noise is None or (freedom >= 8 and variance.any()):
            return np.sqrt(variance)
        return self.outcome.noise.value

    @cached_property
    def fitted_range(self) -> tuple[Array, Array]:
        """Each input's least and greatest value in the runs of any level that varies it."""
        low, high = self.runs.X.min(axis=0), self.runs.X.max(axis=0)
        for level in self.cheap:
            if level is not None:
                low = np.where(level.varying, np.minimum(low, level.X.min(axis=0)), low)
                high = np.where(level.varying, np.maximum(high, level.X.max(axis=0)), high)
        return low, high
