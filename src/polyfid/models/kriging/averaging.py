"""Averaging the forms that a level's runs support."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from polyfid.arrays import Array
from polyfid.models.few_runs import least_variance, too_few_note
from polyfid.models.kriging.candidate import Candidate
from polyfid.models.kriging.ensemble import Ensemble, Members
from polyfid.models.kriging.objective import NO_NOISE
from polyfid.models.kriging.setting import Setting
from polyfid.models.level_fit import UNDETERMINED_NOTE, LevelFit

_LEAST_SHARE = 0.04
_MOST_MEMBERS = 5
_MOST_RUNS_TO_AVERAGE = 1000
# Each sign of a good form is too noisy to follow outright, so each counts for a part.
_VALIDATION, _EVIDENCE, _SURENESS = 0.05, 0.4, 0.25
_RUNS_BEFORE_TEMPERING = 30
_WILD_DOUBT, _WILD_FACTOR = 1.0, 2.5


def shares_of(scores: Array, most: int) -> Array:
    """Weights from log scores, with the slight ones dropped: each member costs time at every prediction."""
    shares = softmax(scores)
    shares[np.argsort(-shares, kind="stable")[most:]] = 0
    shares[shares < min(_LEAST_SHARE, shares.max())] = 0
    return shares / shares.sum()


def score(candidate: Candidate) -> float:
    """Validation is by Student's t, which one wild run cannot dominate."""
    residuals, variances = candidate.residuals, candidate.variances
    validation = -np.sum(np.log(variances) / 2 + 3 * np.log1p(residuals**2 / variances / 5))
    # The likelihood grows with the runs, but all forms are wrong, and an average of wrong ones is often better.
    tempering = np.sqrt(max(1.0, len(residuals) / _RUNS_BEFORE_TEMPERING))
    return float(
        (_VALIDATION * validation - _EVIDENCE * candidate.cost) / tempering - _SURENESS * np.log(candidate.doubt)
    )


def _sound(candidates: Sequence[Candidate]) -> list[Candidate]:
    # Runs in clusters can make a form very likely that, by its own account, knows nothing a step away from them.
    most_doubt = max(_WILD_DOUBT, _WILD_FACTOR * min(c.doubt for c in candidates))
    tame = [c for c in candidates if c.doubt <= most_doubt]
    # Whether there is noise is decided once, or a deterministic simulator's runs would be half reproduced.
    return [c for c in tame if c.interpolates] if min(tame, key=lambda c: c.cost).interpolates else tame


def average(candidates: Sequence[Candidate], setting: Setting) -> LevelFit:
    n, scale = len(setting), setting.scale
    candidates = _sound(candidates)
    shares = shares_of(np.array([score(c) for c in candidates]), _MOST_MEMBERS if n < _MOST_RUNS_TO_AVERAGE else 1)
    order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    kept, shares = [candidates[place] for place in order], shares[order]
    counts = [len(c.processes) for c in kept]
    processes = tuple(process for c in kept for process in c.processes)
    members = Members(
        processes, np.repeat(shares / counts, counts), setting.offset, scale, setting.lower, setting.carry
    )

    each = np.array([c.residuals for c in kept])
    residuals = shares @ each
    variances = shares @ ([c.variances for c in kept] + (each - residuals) ** 2)
    groups, noise = setting.runs.repeats, float(shares @ [c.processes[0].noise for c in kept])
    own_residuals = setting.runs.Y[:, 0] - setting.offset - scale * (setting.y - residuals)[groups]
    rho, notes = _scales(float(shares @ [c.slope for c in kept]), setting)
    return LevelFit(
        Ensemble.of(members, max(n - 1 - (setting.lower is not None), 1) + 1.0, setting.features),
        kept[0].form.name,
        setting.runs,
        np.where(setting.counts[groups] > 1, own_residuals, scale * residuals[groups]),
        scale**2 * (variances + noise * (1 - 1 / setting.counts))[groups],
        0.0 if noise < NO_NOISE else scale * noise**0.5,
        rho,
        -float(shares @ [c.cost for c in kept]) - n * np.log(scale),
        (*notes, too_few_note(n)) if least_variance(n) else notes,
    )


def _scales(slope: float, setting: Setting) -> tuple[tuple[float, ...], tuple[str, ...]]:
    """ρ for every step up to this one, and notes."""
    if setting.below is None or setting.lower is None:
        return (), ()
    if setting.trend_imitates_lower:
        return (*setting.below.rho, np.nan), (UNDETERMINED_NOTE,)
    return (*setting.below.rho, slope * setting.scale / setting.lower.spread), ()
