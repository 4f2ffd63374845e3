"""Curves and fields with bounds. A kink that moves needs many modes, and the latent field behind it few."""

from dataclasses import replace

import numpy as np

from polyfid.arrays import Array
from polyfid.models.bounds.detection import sides_of
from polyfid.models.bounds.results import bounded_outcome
from polyfid.models.outcome import Outcome
from polyfid.models.outputs import Fitter, tables_of, with_level
from polyfid.models.predictors.bounded import Link
from polyfid.models.runs import Task
from polyfid.regression.inner_product import squared_norms

_RANKS, _SWEEPS = (1, 2, 3, 4, 6, 8, 12), 100
_MOST_OPERATIONS = 1e9


def fit_bounded_field(task: Task, bounds: dict[int, Array], fit: Fitter) -> Outcome:
    """The runs as they are, or completed beyond the bounds: whichever predicts them better when they are left out."""
    link, filled = Link.clipping(bounds[len(task.cheap)]), task
    for place, runs in tables_of(task).items():
        if (sides := sides_of(runs.Y, bounds[place]))[:, np.ptp(runs.Y, axis=0) > 0].any():
            filled = with_level(filled, place, replace(runs, Y=completed(runs.Y, sides), gradients=None))
    tasks = [task] if filled is task else [task, filled]
    outcomes = [bounded_outcome(fit(each), task.runs, each.runs.Y, link) for each in tasks]
    return min(outcomes, key=lambda each: task.runs.average(squared_norms(each.held_out.value, task.inner_product)))


def completed(Y: Array, sides: Array) -> Array:
    """A table of low rank that agrees with the free values, and lies beyond the bound at the others."""
    filled, sweeps = Y, int(np.clip(_MOST_OPERATIONS / (20 * len(_RANKS) * Y.size), 3, _SWEEPS))
    generator, scores = np.random.default_rng(0), np.zeros((len(Y), 0))
    for rank in (rank for rank in _RANKS if 3 * rank <= min(Y.shape)):
        scores, before = np.hstack([scores, generator.normal(size=(len(Y), rank - scores.shape[1]))]), filled
        for sweep in range(sweeps):
            # Alternating projections, with Nesterov's momentum.
            ahead = filled + sweep / (sweep + 3) * (filled - before)
            centred = ahead - (centre := ahead.mean(axis=0))
            scores = np.linalg.qr(centred @ (centred.T @ scores))[0]
            before, filled = filled, Y - sides * (sides * (Y - centre - scores @ (scores.T @ centred))).clip(0)
    return filled
