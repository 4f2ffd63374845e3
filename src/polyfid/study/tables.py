"""A study's runs to and from tables."""

import os
import time
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.files.spelling import listed, suggestion
from polyfid.files.tables.table import read_table
from polyfid.inputs.columns import as_numbers
from polyfid.inputs.names import locate_names
from polyfid.runner.ledger import Ledger
from polyfid.runner.reading import Reading
from polyfid.runner.record import Record
from polyfid.runner.store import RunStore
from polyfid.study.definition import Definition
from polyfid.study.points import plausible, to_points
from polyfid.study.session import Session

_SET_ASIDE = ("outdated", "replaced")


def _bookkeeping(definition: Definition) -> dict[str, str]:
    """The heading of each column that is neither an input nor an output, kept clear of the user's own names."""
    taken = {name.casefold() for name in (*definition.file.inputs, *definition.file.outputs)}
    keys = ("level", "status", "seconds", "reason", "folder", "recipe")
    return {key: f"run_{key}" if key in taken else key for key in keys}


def _cells(record: Record, reading: Reading | None) -> dict[str, Any]:
    """A good run's outputs by column. A curve whose grid is no longer known is numbered instead."""
    outputs = {output.name: output for output in reading.outputs} if reading else {}
    cells: dict[str, Any] = {}
    for name, value in record.outputs.items() if record.done else ():
        output = outputs.get(name)
        if not isinstance(value, list):
            cells[name] = value
        elif output and record.read_by[name] in (output.key, output.imported_key):
            cells |= zip(output.columns, value, strict=True)
        else:
            cells |= {f"{name} #{place}": number for place, number in enumerate(value, 1)}
    return cells


def runs_table(definition: Definition, level: str | None, history: bool) -> pd.DataFrame:
    """The runs as stored. With a ``level`` and no ``history``, only inputs and outputs."""
    chosen = [definition.level(level)] if level else list(definition.levels.values())
    current = {each.simulator.recipe for each in definition.levels.values()}
    headings, rows = _bookkeeping(definition), []
    with RunStore(definition.home) as store:
        recipes = {each.simulator.recipe: each.name for each in chosen}
        if history:
            names = {recipe: name for recipe, (name, _) in store.recipes().items()}
            earlier = {recipe: names.get(recipe, "") for recipe in store.tally() if recipe not in current}
            recipes |= {recipe: name for recipe, name in earlier.items() if level in (None, name)}
        for recipe, name in recipes.items():
            reading = definition.levels[name].reading if name in definition.levels else None
            records = store.records(recipe, earlier_attempts=history)
            latest = {record.point: record for record in records}
            for record in sorted(records, key=lambda record: record.folder):
                status = "done" if record.done else "failed"
                status = (
                    "outdated" if recipe not in current else status if latest[record.point] is record else "replaced"
                )
                folder = record.folder and f"{definition.home.name}/{record.folder}"
                facts = zip(
                    headings.values(), (name, status, record.seconds, record.reason, folder, recipe), strict=True
                )
                rows.append(record.inputs | _cells(record, reading) | dict(facts))
    columns = [*definition.file.inputs, *chosen[0].reading.columns]
    if history:
        columns += [key for key in pd.DataFrame(rows).columns if key not in (*columns, *headings.values())]
    if history or not level:
        columns += [heading for key, heading in headings.items() if history or key != "recipe"]
    return pd.DataFrame(rows, columns=columns)


def import_runs(session: Session, source: pd.DataFrame | str | os.PathLike[str], level: str | None) -> int:
    """Add a table's rows to the store, all or none, and count those that were new."""
    table = source if isinstance(source, pd.DataFrame) else read_table(source)
    try:
        found = _records(session, table, level)
    except PolyfidError as error:
        raise PolyfidError(f"{'The table' if source is table else source}: {error}") from None
    new: dict[tuple[str, str], Record] = {}
    differing = 0
    for ledger, record in found:
        earlier = new.get((record.recipe, record.point)) or ledger.runs.get(record.point)
        if earlier is None or (record.done and not earlier.done):
            new[record.recipe, record.point] = record
        elif record.done and not np.allclose(ledger.reading.row(record), ledger.reading.row(earlier), 1e-9, 0):
            differing += 1
    if differing:
        warnings.warn(
            f"{differing} rows repeat the inputs of another run with different outputs. The first of each is kept.",
            PolyfidWarning,
            stacklevel=1,
        )
    next(iter(session.ledgers.values())).store.add(new.values())
    return len(new)


def _records(session: Session, table: pd.DataFrame, level: str | None) -> list[tuple[Ledger, Record]]:
    headings, inputs = _bookkeeping(session.definition), session.inputs
    wanted = [*inputs.names, *session.columns, *headings.values()]
    columns = {
        name: table.iloc[:, place]
        for name, place in zip(wanted, locate_names(wanted, list(table.columns)), strict=True)
        if place is not None
    }
    if missing := [name for name in (*inputs.names, *session.columns) if name not in columns]:
        raise PolyfidError(
            f"there is no column for {listed(missing)}. {suggestion(missing[0], map(str, table.columns))}"
        )
    facts = pd.DataFrame(
        {key: columns[heading] for key, heading in headings.items() if heading in columns}, table.index
    )
    keep = ~facts["status"].isin(_SET_ASIDE).to_numpy() if "status" in facts else np.ones(len(table), dtype=bool)
    if "level" in facts:
        names = facts["level"].astype(str).str.strip().to_numpy()
        if level and (names == level).any():
            keep &= names == level
        elif level and len(set(names)) > 1:
            raise PolyfidError(f'its level column holds {listed(sorted(set(names)))}, but not "{level}". Split it.')
    elif level is None and len(session.ledgers) > 1:
        raise PolyfidError(f"say which level these runs belong to, with --level: {listed(session.ledgers)}.")
    only = level or (None if "level" in facts else next(iter(session.ledgers)))
    X = inputs.encode(pd.DataFrame({name: columns[name][keep] for name in inputs.names}))
    y = np.column_stack([as_numbers(columns[name][keep].to_numpy(), name) for name in session.columns])
    if (outside := ~plausible(inputs, X)).any():
        name = inputs.names[outside.sum(axis=0).argmax()]
        warnings.warn(
            f'{outside.any(axis=1).sum()} rows lie outside the distributions, most in "{name}". Check its units.',
            PolyfidWarning,
            stacklevel=1,
        )
    seconds = pd.to_numeric(facts.get("seconds", pd.Series(np.nan, table.index)), errors="coerce")[keep]
    levels = [only] * len(X) if only else names[keep]
    found = []
    for name, point, values, time_taken in zip(levels, to_points(inputs, X), y, seconds, strict=True):
        ledger = session.ledgers[session.definition.level(name).name]
        record = Record(ledger.simulator.recipe, point, "", time.time(), time_taken if time_taken > 0 else None)
        found.append((ledger, _with_outputs(record, ledger.reading, values.tolist())))
    return found


def _with_outputs(record: Record, reading: Reading, values: list[float]) -> Record:
    if not np.isfinite(values).all():
        return reading.judged(replace(record, fault="imported without a value"), None)[0]
    numbers, outputs = iter(values), {}
    for output in reading.outputs:
        own = [next(numbers) for _ in output.columns]
        outputs[output.name] = own if output.settings.grid else own[0]
    read_by = {output.name: output.imported_key for output in reading.outputs}
    return reading.judged(replace(record, outputs=outputs, read_by=read_by), None)[0]
