"""The model of a study's recorded runs."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.names import quoted
from polyfid.runner.ledger import Ledger, describe_failure
from polyfid.study.session import Runs, Session


def fit_recorded(session: Session) -> Any:
    """``AutoSurrogate`` on every level's runs. Failed runs go in as NaN, so that it can tell where they lie."""
    from polyfid import models

    tables: Any = {}
    for name, ledger in session.ledgers.items():
        runs = session.recorded(name)
        if np.isfinite(runs.y).any():
            outputs = pd.DataFrame(runs.y, columns=session.columns)
            tables[name] = session.inputs.to_frame(runs.X), outputs.squeeze("columns")
        elif failed := next((record for record in ledger.runs.values() if not record.done), None):
            failure = describe_failure(failed, session.definition.home)
            raise PolyfidError(f"Level {name}: every run failed, so there is nothing to fit. One of them:\n{failure}")
        elif name == next(reversed(session.ledgers)):
            raise PolyfidError(f"Level {name} has no runs to fit. Give it some runs, or import a table.")
    name, top = tables.popitem()
    model = models.AutoSurrogate(session.inputs, low=tables)
    return model.fit(*top, failure_codes=session.definition.file.failure_codes, level_name=name)


def warn_of_constants(session: Session) -> None:
    for name, ledger in session.ledgers.items():
        _warn_if_constant(ledger, session.recorded(name))


def _warn_if_constant(ledger: Ledger, runs: Runs) -> None:
    y = runs.y[np.isfinite(runs.y).all(axis=1)]
    if len(y) < 3:
        return
    varies = dict(zip(ledger.reading.columns, np.ptp(y, axis=0) > 0, strict=True))
    constant = [output.name for output in ledger.reading.outputs if not any(varies[name] for name in output.columns)]
    if constant:
        warnings.warn(
            f"Level {ledger.name}: {quoted(constant)} is the same in all {len(y)} runs. A solver can skip a line that "
            "it does not understand and still exit 0: read a run's log.",
            PolyfidWarning,
            stacklevel=1,
        )
