"""The correction ρ L + δ. The additive one has ρ = 1."""

import numpy as np

from polyfid.archive.codec import Deferred
from polyfid.arrays import Array
from polyfid.models.chaos.estimator import PolynomialChaos
from polyfid.models.chaos.given_set import fit_given_set
from polyfid.models.kriging.estimators import Kriging
from polyfid.models.kriging.forms import CONSTANT_SCALE
from polyfid.models.kriging.levels import fit_level
from polyfid.models.level_fit import UNDETERMINED_NOTE, LevelFit
from polyfid.models.multifidelity.bumpiness import Bumpiness
from polyfid.models.multifidelity.corrected import Corrected
from polyfid.models.multifidelity.parts import fit_part
from polyfid.models.multifidelity.scales import Projection, least_over_rho
from polyfid.models.multifidelity.step import EXACT, Step
from polyfid.models.outcome import Outcome
from polyfid.models.reduction import Projected
from polyfid.models.runs import Runs
from polyfid.regression.inner_product import squared_norms


def _fit_discrepancy(step: Step, rho: float) -> Outcome:
    task = step.on(step.task.runs.Y - rho * step.values, step.task.runs.weights)
    if step.discrepancy is not None:
        return fit_part(step.discrepancy, task, "discrepancy")
    projection = step.best_projection(step.values, rho)
    if projection.error <= EXACT**2 * np.sum(step.task.runs.spread**2):
        return fit_given_set(task, projection.absorbed.basis.index_set)
    return (Kriging() if task.runs.Y.shape[1] == 1 else PolynomialChaos()).fit_task(task)


def _size(step: Step, fields: Array) -> float:
    return float(np.nansum(squared_norms(fields, step.task.inner_product)))


def _choose_rho(step: Step, scale: str, guess: Projection) -> tuple[float, str, tuple[str, ...]]:
    """ρ, how it was found, and notes."""
    spread = step.values - step.values.mean(axis=0)
    stride = 0.25 * np.sqrt(
        _size(step, step.task.runs.Y - step.task.runs.Y.mean(axis=0)) / (_size(step, spread) or 1.0)
    )
    if scale == "likelihood":
        return _likely_rho(step), "maximum likelihood", ()
    if scale == "bumpiness":
        measure = Bumpiness(np.vstack([step.task.runs.X, step.space.corners]), step.task.inputs.numeric)

        def bumpiness(rho: float) -> float:
            return _size(step, measure.curvatures(_fit_discrepancy(step, rho).predictor.mean))

        if (
            np.ptp([bumpiness(guess.rho + side * 4 * stride) for side in (-1, 0, 2)])
            > 1e-9 * _size(step, spread) * stride**2
        ):
            return least_over_rho(bumpiness, guess.rho, stride), "least bumpiness", ()
        rho, how, _ = _choose_rho(step, "least_squares", guess)
        return rho, how, ("The discrepancy's bumpiness does not depend on ρ, so least squares chose it.",)
    if step.discrepancy is None or step.given_set is not None or guess.spare < 1:
        return guess.rho, "least squares", ()
    rho = least_over_rho(lambda rho: _size(step, _fit_discrepancy(step, rho).held_out.value), guess.rho, stride)
    return rho, "least cross-validated error", ()


def _likely_rho(step: Step) -> float:
    """For a field, from its strongest pattern in the lower level."""
    runs, pattern = (
        step.task.runs,
        np.linalg.svd(step.values - step.values.mean(axis=0), full_matrices=False)[2][:1],
    )
    lower = LevelFit(Projected(step.lower, np.zeros(runs.Y.shape[1]), pattern), "")
    return fit_level(step.space, Runs(runs.X, runs.Y @ pattern.T), [CONSTANT_SCALE], lower).rho[-1]


def scaled(step: Step, scale: str | float) -> Outcome:
    """ρ L + δ."""
    projection = step.best_projection(step.values, None if isinstance(scale, str) else scale)
    notes: tuple[str, ...] = ()
    rho, how = projection.rho, ""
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
        projection.absorbed if is_free else None,
        floor,
        max(projection.spare, 1) + (step.given_set is None),
    )
    stretch = projection.stretch if step.given_set is not None else 1 + is_free / max(len(runs) - 2, 1)
    held_out = (discrepancy.held_out.value * stretch + rho * step.lower_errors) * (np.nan if few else 1.0)
    times = "" if scale == 1 else f"{rho:.4g} × "
    method = f"{times}the cheap level{f' (ρ by {how})' if how else ''} + {discrepancy.finding(0).method}"
    finding = step.finding(method, (*notes, *few), np.nan if undetermined else rho)
    return Outcome(predictor, (finding,), Deferred(value=held_out), discrepancy.noise)
