"""Any regressor as a part of a multi-fidelity model."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from polyfid.archive.codec import Deferred
from polyfid.arrays import Array
from polyfid.errors import PolyfidError, warn
from polyfid.models.base import Surrogate
from polyfid.models.given_levels import Called
from polyfid.models.outcome import Finding, Outcome, fit_apart
from polyfid.models.runs import Runs, Task
from polyfid.models.selection.folds import held_out_errors


def fit_part(regressor: Any, task: Task, argument: str) -> Outcome:
    """Fit a polyfid model, or a copy of any scikit-learn regressor, which sees the inputs as users give them."""
    if isinstance(regressor, Surrogate):
        return regressor.fit_task(task)
    if isinstance(regressor, type) or not (hasattr(regressor, "fit") and hasattr(regressor, "predict")):
        raise PolyfidError(f"{argument}={regressor!r} is not a regressor. Give one such as pf.Kriging() or SVR().")
    outputs = task.runs.Y.shape[1]
    if outputs > 1 and not get_tags(regressor).target_tags.multi_output:
        return fit_apart(task, list(np.arange(outputs)[:, None]), partial(fit_part, regressor, argument=argument))
    for note in (notes := unused_notes(regressor, task.runs, argument)):
        warn(note)
    name, residuals = type(regressor).__name__, _cross_validated(regressor, task)
    variance = np.where(np.isnan(residuals).any(), task.runs.spread**2, task.runs.average(residuals**2))
    predictor = Called(
        _fitted(regressor, task, task.runs).predict, task.inputs, outputs, f"The {name} in {argument}=", variance
    )
    return Outcome(predictor, (Finding(name, notes),), Deferred(value=residuals))


def unused_notes(regressor: Any, runs: Runs, argument: str) -> tuple[str, ...]:
    """Another library's regressor takes values alone."""
    given = [name for name in ("gradients", "noise") if getattr(runs, name) is not None]
    if not given or regressor is None or isinstance(regressor, Surrogate):
        return ()
    return (
        f"The {type(regressor).__name__} in {argument}= cannot use the {' and '.join(given)}, and is fitted to the "
        "values alone. polyfid's own models can.",
    )


def _fitted(regressor: Any, task: Task, runs: Runs) -> Any:
    weighted = runs.weights is not None and has_fit_parameter(regressor, "sample_weight")
    options = {"sample_weight": runs.weights / runs.weights.mean()} if runs.weights is not None and weighted else {}
    y = runs.Y[:, 0] if runs.Y.shape[1] == 1 else runs.Y
    return clone(regressor).fit(task.inputs.decode(runs.X), y, **options)


def _cross_validated(regressor: Any, task: Task) -> Array:
    def fit_and_predict(kept: Runs, X: Array) -> Array:
        return np.reshape(_fitted(regressor, task, kept).predict(task.inputs.decode(X)), (len(X), -1))

    return held_out_errors(fit_and_predict, task.runs, task.inputs)
