"""A fit to latent values, as one of the bounded output."""

from dataclasses import replace
from functools import partial

import numpy as np

from polyfid.archive.codec import Deferred
from polyfid.arrays import Array
from polyfid.models.bounds.detection import sides_of
from polyfid.models.outcome import Outcome
from polyfid.models.predictors.bounded import SIDES, Bounded, Link
from polyfid.models.runs import Runs


def bounded_outcome(outcome: Outcome, runs: Runs, latent: Array, link: Link) -> Outcome:
    """``latent`` are the values from which ``outcome.held_out`` is measured."""
    if not np.isfinite(link.bounds).any() and not link.shift.any():
        return outcome
    sides = sides_of(runs.Y, link.bounds)
    ends = link.bounds[0].min(), link.bounds[1].max()
    bounds = tuple(float(end) if np.isfinite(end) else None for end in ends)
    notes = tuple(_note(side, bound, sides, link) for side, bound in enumerate(bounds) if bound is not None)
    findings = tuple(replace(found, notes=(*notes, *found.notes), bounds=bounds) for found in outcome.findings)
    slopes = np.square(link.slope(latent) * (sides == 0)).sum(axis=0) / np.sum(sides == 0, axis=0).clip(1)
    return Outcome(
        Bounded(outcome.predictor, link),
        findings,
        Deferred(partial(_residuals, outcome, runs, latent, link)),
        outcome.noise and Deferred(value=outcome.noise.value * np.sqrt(slopes)),
    )


def _residuals(outcome: Outcome, runs: Runs, latent: Array, link: Link) -> Array:
    left_out = latent - outcome.held_out.value
    return np.where(np.isnan(left_out), np.nan, runs.Y - link(left_out))


def _note(side: int, bound: float, sides: Array, link: Link) -> str:
    count, name = int(np.sum(sides == SIDES[side])), f"{('lower', 'upper')[side]} bound of {bound:.10g}"
    if not count:
        return f"It has {('a', 'an')[side]} {name}, which no run reaches."
    where = f"{count:,} of {len(sides):,} runs" if sides.shape[1] == 1 else f"{count / sides.size:.0%} of its values"
    power, jump = link.powers[side, 0], link.jumps[side, 0]
    onset = f" It leaves the bound with a jump of about {jump:.2g}." * bool(jump)
    onset += f" It leaves the bound as a power of about {power:g}." * bool(power != 1)
    return f"It sits on its {name} in {where}. Predictions and statistics keep to that bound.{onset}"
