"""Fitting one level, alone or on top of another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polyfid.models.kriging.averaging import average, score
from polyfid.models.kriging.candidate import fit_form
from polyfid.models.kriging.conditioning import MOST_EXACT_RUNS
from polyfid.models.kriging.objective import Form
from polyfid.models.kriging.setting import Setting, Space
from polyfid.models.level_fit import LevelFit, Lookup
from polyfid.models.runs import Runs

_RUNS_TO_SCREEN_ON = 500
_DRAWS, _MOST_RUNS_FOR_DRAWS = 4, 60


def draws_for(runs: Runs) -> int:
    """How many draws of the parameters a level needs beside the most probable ones."""
    return _DRAWS if len(runs) <= _MOST_RUNS_FOR_DRAWS else 0


def fit_level(
    space: Space, runs: Runs, forms: Sequence[Form], below: LevelFit | None = None, *, draws: int = 0
) -> LevelFit:
    """The first form decides if the lower level's departures from its surrogate recur here, or are its own noise."""
    settings = [Setting.of(space, runs, below)]
    if len(forms) > 1 and len(settings[0]) > _RUNS_TO_SCREEN_ON:
        sample = settings[0].subset(_RUNS_TO_SCREEN_ON, clustered=True)
        forms = sorted(forms, key=lambda form: -score(fit_form(form, sample)))[: 1 + (len(runs) <= MOST_EXACT_RUNS)]
    if below is not None and _smooths_shared_points(below, runs):
        settings.append(Setting.of(space, runs, below, use_observed=True))
    first, setting = min(
        ((fit_form(forms[0], setting, draws), setting) for setting in settings), key=lambda pair: pair[0].cost
    )
    return average([first, *(fit_form(form, setting, draws) for form in forms[1:])], setting)


def with_honest_error(fit: LevelFit, space: Space) -> LevelFit:
    """A few left-out runs often miss where a model is worst, so the error reported is drawn up toward its own doubt."""
    assert fit.runs is not None and fit.residuals is not None
    if not draws_for(fit.runs) or not fit.mean_square:
        return fit
    doubt = float(fit.predictor.variance(space.probes).mean())
    return replace(fit, residuals=fit.residuals * max(doubt / fit.mean_square, 1.0) ** 0.25)


def _smooths_shared_points(below: LevelFit, runs: Runs) -> bool:
    if below.runs is None or below.runs.scatter_of_repeats()[0][0] > 0:
        return False
    rows = Lookup(below.runs.X)(runs.X)
    shared = below.runs[rows[rows >= 0]]
    return len(shared) > 0 and np.mean((below.predictor.mean(shared.X) - shared.Y) ** 2) > 1e-4 * below.mean_square
