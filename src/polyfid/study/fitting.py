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

    definition, tables = session.definition, dict[str, Any]()
    for name, ledger in session.ledgers.items():
        runs = session.recorded(name)
        if np.isfinite(runs.y).any():
            X, y = session.inputs.to_frame(runs.X), pd.DataFrame(runs.y, columns=session.columns).squeeze("columns")
            tables[name] = {"X": X, "y": y, "gradients": runs.gradients, "noise": runs.noise}
        elif failed := next((record for record in ledger.runs.values() if not record.done), None):
            failure = describe_failure(failed, session.definition.home)
            raise PolyfidError(f"Level {name}: every run failed, so there is nothing to fit. One of them:\n{failure}")
        elif name == next(reversed(session.ledgers)):
            raise PolyfidError(f"Level {name} has no runs to fit. Give it some runs, or import a table.")
    sizes = [definition.levels[name].mesh_size for name in tables]
    name, top = tables.popitem()
    model = models.AutoSurrogate(session.inputs, low=tables, mesh_sizes=sizes if any(sizes) else None)
    return model.fit(**top, bounds=definition.file.bounds, failure_codes=definition.file.failure_codes, level_name=name)


def warn_of_unread(session: Session) -> None:
    """A level may have no adjoint, but a derivative that no run at all gives is being read wrongly."""
    good = [(ledger, record) for ledger in session.ledgers.values() for record in ledger.runs.values() if record.done]
    given = {
        output.name
        for ledger, record in good
        for output in ledger.reading.companions
        if record.read_by.get(output.name) in (output.key, output.imported_key)
    }
    for ledger, record in [(ledger, record) for ledger, record in good if record.folder][-1:]:
        for name, reason in ledger.reading.unread(record, session.definition.home / record.folder).items():
            if name not in given:
                warnings.warn(f'No run gives "{name}", so the model goes without it: {reason}.', PolyfidWarning, 1)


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
