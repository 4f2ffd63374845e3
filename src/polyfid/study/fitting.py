"""The model of a study's recorded runs."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.runner.ledger import describe_failure
from polyfid.study.session import Runs, Session


def fit_recorded(session: Session) -> Any:
    """``AutoSurrogate`` on every level's runs. Failed runs go in as NaN, so that it can tell where they lie."""
    from polyfid import models

    tables = []
    for name, ledger in session.ledgers.items():
        runs = session.recorded(name)
        if np.isfinite(runs.y).any():
            _warn_if_constant(name, runs, session.columns)
            outputs = pd.DataFrame(runs.y, columns=session.columns)
            tables.append((session.inputs.to_frame(runs.X), outputs.squeeze("columns")))
        elif failed := next((record for record in ledger.runs.values() if not record.done), None):
            failure = describe_failure(failed, session.definition.home)
            raise PolyfidError(f"Level {name}: every run failed, so there is nothing to fit. One of them:\n{failure}")
        elif name == next(reversed(session.ledgers)):
            raise PolyfidError(f"Level {name} has no runs to fit. Give it some runs, or import a table.")
    return models.AutoSurrogate(session.inputs, low=tables[:-1]).fit(*tables[-1])


def _warn_if_constant(level: str, runs: Runs, columns: list[str]) -> None:
    y = runs.y[np.isfinite(runs.y).all(axis=1)]
    if len(y) > 2 and (y == y[0]).all():
        warnings.warn(
            f"Level {level}: all {len(y)} runs gave the same result ({columns[-1]} = {y[0, -1]:g}). A solver can skip "
            "a line that it does not understand and still exit 0: read a run's log.",
            PolyfidWarning,
            stacklevel=1,
        )
