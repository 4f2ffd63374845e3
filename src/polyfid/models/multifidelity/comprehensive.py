"""The correction ρ L + δ. The additive one has ρ = 1."""

from dataclasses import replace

import numpy as np

from polyfid.archive.codec import Deferred
from polyfid.arrays import Array
from polyfid.models.chaos.least_squares import fit_given_set
from polyfid.models.chaos.search import fit_found_terms
from polyfid.models.gp.structure import POLYNOMIAL, STATIONARY, Structure
from polyfid.models.multifidelity.autoregressive import Autoregression, fit_output
from polyfid.models.multifidelity.bumpiness import Bumpiness
from polyfid.models.multifidelity.correction import EXACT, Correction
from polyfid.models.multifidelity.parts import fit_part, unused_notes
from polyfid.models.multifidelity.projection import less
from polyfid.models.multifidelity.recursion import UNDETERMINED_NOTE, Level
from polyfid.models.multifidelity.scales import Projection, least_over_rho
from polyfid.models.outcome import Outcome
from polyfid.models.predictors.levels import Corrected
from polyfid.models.predictors.pod import PodScores
from polyfid.models.runs import Task
from polyfid.polynomials.basis import Expansion
from polyfid.regression.inner_product import squared_norms

_MOST_SEARCHED_DERIVATIVES = 200


def _fit_discrepancy(step: Correction, rho: float) -> Outcome:
    task = step.on(less(step.task.runs, step.lower_runs, rho))
    if step.discrepancy is not None:
        return fit_part(step.discrepancy, task, "discrepancy")
    projection = step.best_projection(step.lower_runs, rho)
    if projection.error <= EXACT**2 * np.sum(step.task.runs.spread**2):
        return fit_given_set(task, projection.basis.index_set)
    if task.runs.Y.shape[1] > 1:
        return fit_found_terms(task)
    return fit_output(task, Structure((STATIONARY, POLYNOMIAL)))


def _size(step: Correction, fields: Array) -> float:
    return float(np.nansum(squared_norms(fields, step.task.inner_product)))


def _choose_rho(step: Correction, scale: str, guess: Projection) -> tuple[float, str, tuple[str, ...]]:
    """ρ, how it was found, and notes."""
    spread = step.values - step.values.mean(axis=0)
    stride = 0.25 * np.sqrt(
        _size(step, step.task.runs.Y - step.task.runs.Y.mean(axis=0)) / (_size(step, spread) or 1.0)
    )
    if scale == "likelihood":
        return _likely_rho(step), "maximum likelihood", ()
    gradients = step.task.runs.gradients
    if step.given_set is None and gradients is not None and np.isfinite(gradients).sum() > _MOST_SEARCHED_DERIVATIVES:
        # A search fits the discrepancy some dozens of times.
        step = step.without_gradients()
    if scale == "bumpiness":
        measure = Bumpiness(np.vstack([step.task.runs.X, step.space.runs]), step.task.inputs.numeric)

        def bumpiness(rho: float) -> float:
            return _size(step, measure.curvatures(_fit_discrepancy(step, rho).predictor.mean))

        if (
            np.ptp([bumpiness(float(guess.rho[0]) + side * 4 * stride) for side in (-1, 0, 2)])
            > 1e-9 * _size(step, spread) * stride**2
        ):
            return least_over_rho(bumpiness, float(guess.rho[0]), stride), "least bumpiness", ()
        rho, how, _ = _choose_rho(step, "least_squares", guess)
        return rho, how, ("The discrepancy's bumpiness does not depend on ρ, so least squares chose it.",)
    if step.discrepancy is None or step.given_set is not None or guess.spare < 1:
        return float(guess.rho[0]), "least squares", ()
    rho = least_over_rho(
        lambda rho: _size(step, _fit_discrepancy(step, rho).held_out.value), float(guess.rho[0]), stride
    )
    return rho, "least cross-validated error", ()


def _likely_rho(step: Correction) -> float:
    """For a field, from its strongest pattern in the lower level."""
    runs, pattern = (
        step.task.runs,
        np.linalg.svd(step.values - step.values.mean(axis=0), full_matrices=False)[2][:1],
    )
    lower = Level(PodScores(step.lower, np.zeros(runs.Y.shape[1]), pattern), "")
    autoregression = Autoregression(step.space, Structure((STATIONARY,), ()))
    return autoregression(
        Task(step.task.inputs, replace(runs, weights=None).combined(runs.Y @ pattern.T, pattern)), [lower], True
    ).rho[-1]


def scaled(step: Correction, scale: str | float) -> Outcome:
    """ρ L + δ."""
    projection = step.best_projection(step.lower_runs, None if isinstance(scale, str) else scale)
    notes: tuple[str, ...] = ()
    rho, how = float(projection.rho[0]), ""
    undetermined = isinstance(scale, str) and not projection.determined
    if isinstance(scale, str) and (projection.determined or step.given_set is None or scale != "least_squares"):
        rho, how, notes = _choose_rho(step, scale, projection)
        undetermined = undetermined and (how != "least bumpiness" or step.given_set is None)
    if undetermined:
        rho, how = 1.0, ""
        notes += (f"{UNDETERMINED_NOTE} 1 is used.",)
    discrepancy, runs = _fit_discrepancy(step, rho), step.task.runs
    floor, few = step.floor(projection.spare, rho)
    is_free = isinstance(scale, str) and runs.Y.shape[1] == 1
    predictor = Corrected(
        step.lower,
        rho,
        discrepancy.predictor,
        projection.rho_variance,
        Expansion(projection.basis, projection.absorbed[1]) if is_free else None,
        floor,
        max(projection.spare, 1) + (step.given_set is None),
    )
    stretch = projection.stretch if step.given_set is not None else 1 + is_free / max(len(runs) - 2, 1)
    held_out = (discrepancy.held_out.value * stretch + rho * step.lower_errors) * (np.nan if few else 1.0)
    times = "" if scale == 1 else f"{rho:.4g} × "
    method = f"{times}{step.below.phrase}{f' (ρ by {how})' if how else ''} + {discrepancy.finding(0).method}"
    finding = step.finding(
        method, (*notes, *few, *unused_notes(step.discrepancy, runs, "discrepancy")), np.nan if undetermined else rho
    )
    return Outcome(predictor, (finding,), Deferred(value=held_out), discrepancy.noise)
