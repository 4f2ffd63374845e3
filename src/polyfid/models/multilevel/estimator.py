"""``MultilevelSurrogate``."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from polyfid.archive.codec import Deferred, storable
from polyfid.arrays import Array
from polyfid.inputs.inputs import Inputs
from polyfid.models.auto.estimator import AutoSurrogate
from polyfid.models.base import Surrogate
from polyfid.models.chaos.given_set import fit_given_set
from polyfid.models.chaos.search import fit_found_terms
from polyfid.models.level_fit import Lookup
from polyfid.models.multilevel.campaign import Campaign
from polyfid.models.multilevel.ladder import Ladder, Telescoped
from polyfid.models.multilevel.rungs import Rung, fit_rungs, scored_levels, tables_of
from polyfid.models.outcome import Finding, Outcome
from polyfid.models.outputs import each_output
from polyfid.models.reduction import fit_modes, is_field
from polyfid.models.runs import Runs, Task
from polyfid.regression.inner_product import InnerProduct, squared_norms

_FEWEST_RUNS = 4
_MOST_OUTPUTS_APART = 16
# A difference with less than this share of the variance leaves no room for a subtler link between the levels.
_CLOSE = 1e-3
# Least squares chose its terms on the runs that validate it.
_LEAST_SQUARES_HANDICAP = 2.0
# The automatic model is the best of many on the top-level runs, and only those validate it. So it must cut the squared
# error by e to the power of this over their number.
_AUTOMATIC_HANDICAP = 20.0
_FEWEST_RUNS_FOR_A_LINK = 6
# Enough to validate a polynomial on its own, where the automatic model leans to Gaussian processes.
_RUNS_FOR_POLYNOMIALS = range(100, 1000)


@storable("MultilevelSurrogate")
class MultilevelSurrogate(Surrogate):
    """The cheapest level plus scaled differences, each fitted by the model that validates best on it.

    It suits nested runs on a series of meshes. Where levels are only loosely related, ``AutoSurrogate``'s fit is taken
    if it validates better. ``low`` lists the cheap levels, cheapest first. It has no use for ``sample_weight``.
    """

    def __init__(self, inputs: Inputs | None = None, *, low: Sequence[Any] = (), inner_product: Any = None) -> None:
        self.inputs = inputs
        self.low = low
        self.inner_product = inner_product

    @property
    def campaign_(self) -> Campaign | None:
        """How ``build`` or a study spent its budget; None for a model of given runs."""
        return self._fitted.extras.get("campaign")

    def fit_task(self, task: Task) -> Outcome:
        if not task.cheap or not all(isinstance(r, Runs) and len(r) >= _FEWEST_RUNS for r in (*task.cheap, task.runs)):
            return _automatic(task)
        if task.inner_product is None and task.runs.Y.shape[1] > _MOST_OUTPUTS_APART:
            task = replace(task, inner_product=_alike(task))
        return _fit_together(task) if is_field(task) else each_output(task, _fit_together)


def _alike(task: Task) -> InnerProduct:
    """The norm in which each output counts alike. Its differences between levels are measured in it too."""
    variances = sum(runs.spread**2 for runs in tables_of(task))
    return InnerProduct(1 / np.maximum(variances, 1e-12 * np.mean(variances) or 1.0))


def _automatic(task: Task) -> Outcome:
    return AutoSurrogate().fit_task(task)


def _fit_together(task: Task) -> Outcome:
    scored = scored_levels(task)
    rungs, rough = fit_rungs(task.inputs, scored)
    if not rungs[-1].rho.any():
        return _automatic(task)
    summed = _summed(task, rungs, rough.shares[-1] != 0)
    first, *others = np.flatnonzero(rough.shares[-1])
    nested = all((Lookup(scored[first].X)(scored[level].X) >= 0).mean() > 0.9 for level in others)
    sizes = [rungs[level].difference.Y.var(axis=0).sum() / scored[level].Y.var(axis=0).sum() for level in others]
    if nested and (max(sizes) < _CLOSE or len(task.runs) < _FEWEST_RUNS_FOR_A_LINK):
        return summed
    if is_field(task):
        # Trying both on every mode would take minutes, so the strongest decides.
        *cheap, top = (table.outputs(np.array([0])) for table in scored)
        strongest = Task(task.inputs, top, tuple(cheap))
        return summed if isinstance(_fit_together(strongest).predictor, Telescoped) else _automatic(task)
    automatic, handicap = _automatic(task), np.exp(_AUTOMATIC_HANDICAP / len(task.runs) * nested)
    return automatic if handicap * _mean_square(task, automatic) < _mean_square(task, summed) else summed


def _summed(task: Task, rungs: list[Rung], needed: Array) -> Outcome:
    """Refit each needed difference in the outputs' own unit."""
    ladder, outcomes = Ladder(), {}
    tables = tables_of(task)
    for level in map(int, np.flatnonzero(needed)):
        runs, rung = tables[level], rungs[level]
        rho = rung.rho[needed[:level]]
        own = Task(
            task.inputs, Runs(runs.X, runs.Y - np.tensordot(rho, ladder.values(runs), 1)), (), task.inner_product
        )
        outcomes[level] = _best_fit(own, rung)
        ladder.add(runs, rho, outcomes[level].predictor, rung.inflation)
    held_out, squares = np.zeros(task.runs.Y.shape), np.zeros(task.runs.Y.shape[1])
    for runs, outcome, share, doubt in zip(
        ladder.tables, outcomes.values(), ladder.shares[-1], ladder.doubts, strict=True
    ):
        rows, residuals = Lookup(runs.X)(task.runs.X), np.nan_to_num(outcome.held_out.value)
        held_out += np.copysign(np.sqrt(doubt), share) * residuals[rows] * (rows >= 0)[:, None]
        squares += doubt * np.mean(residuals**2, axis=0)
    # Every run of every level speaks for the size of the error, not only the few at the top.
    held_out *= np.sqrt(squares / np.maximum(task.runs.average(held_out**2), 1e-300))
    noise = outcomes[len(task.cheap)].noise
    return Outcome(ladder.predictor(), (_finding(task, rungs, outcomes, held_out),), Deferred(value=held_out), noise)


def _best_fit(task: Task, rung: Rung) -> Outcome:
    weighted = replace(task, runs=replace(task.runs, weights=rung.difference.weights))
    solve = partial(fit_given_set, index_set=rung.basis.index_set)
    flexible = fit_found_terms(task) if is_field(task) else _automatic(task)
    if not is_field(task) and len(task.runs) in _RUNS_FOR_POLYNOMIALS:
        polynomial = fit_found_terms(task)
        if _LEAST_SQUARES_HANDICAP * _mean_square(task, polynomial) < _mean_square(task, flexible):
            flexible = polynomial
    if _LEAST_SQUARES_HANDICAP * rung.error >= _mean_square(weighted, flexible) * _units(weighted, rung):
        return flexible
    return fit_modes(weighted, solve) if is_field(task) else solve(weighted)


def _units(task: Task, rung: Rung) -> float:
    """What turns a squared error of ``task`` into one of the rung's scores."""
    runs, scores = task.runs, rung.difference
    size = runs.average(squared_norms(runs.Y - runs.average(runs.Y), task.inner_product))
    return float(np.square(scores.spread).sum() / size) if size else 0.0


def _mean_square(task: Task, outcome: Outcome) -> float:
    return float(np.nan_to_num(task.runs.average(squared_norms(outcome.held_out.value, task.inner_product))))


def _finding(task: Task, rungs: list[Rung], outcomes: dict[int, Outcome], held_out: Array) -> Finding:
    notes = []
    for level, outcome in outcomes.items():
        scales = "".join(f" {-rho:+.4g} × level {k + 1}" for k, rho in enumerate(rungs[level].rho) if rho)
        notes.append(f"Level {level + 1}{scales}: {outcome.finding(0).method}.")
    alone = _mean_square(task, fit_found_terms(replace(task, cheap=())))
    together = float(task.runs.average(squared_norms(held_out, task.inner_product)))
    gain = float(np.sqrt(alone / max(together, 1e-30 * alone, 1e-300)))
    helped = "yes" if gain > 1.5 else "unclear"
    if helped == "yes":
        notes.append(
            f"The cheap runs helped: the error is {gain:.3g} times smaller than from the expensive runs alone."
        )
    steps = tuple(float(rung.rho.sum()) for rung in rungs[1:])
    return Finding("a sum of scaled differences between the levels", tuple(notes), helped, gain, steps)
