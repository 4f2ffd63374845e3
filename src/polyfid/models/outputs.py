"""Fitting several outputs with a method that takes one."""

from collections.abc import Callable
from functools import partial

import numpy as np

from polyfid.models.outcome import Outcome, fit_apart
from polyfid.models.pod import fit_modes, is_field
from polyfid.models.runs import Task


def each_output(task: Task, fit: Callable[[Task], Outcome]) -> Outcome:
    outputs = task.runs.Y.shape[1]
    return fit(task) if outputs == 1 else fit_apart(task, list(np.arange(outputs)[:, None]), fit)


def each_output_or_mode(task: Task, fit: Callable[[Task], Outcome]) -> Outcome:
    """A field goes through its reduced basis."""
    return fit_modes(task, partial(each_output, fit=fit)) if is_field(task) else each_output(task, fit)
