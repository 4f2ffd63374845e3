"""A table of points with a model's predictions beside them."""

import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.compute as pc

from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.files.roles import find_columns, require_columns
from polyfid.files.runs import points_for, with_names
from polyfid.files.tables.table import Table, load_table


def prediction_table(model: Any, table: Table) -> pd.DataFrame:
    """The table's columns as typed, then for each output its prediction, its deviation and its 95% interval.

    The prediction has exactly the output's name; a column of the table that had that name gets "_given" added.
    """
    table = with_names(table, model.inputs_.names)
    X = points_for(table, model.inputs_)
    mean, std = model.predict(X, return_std=True)
    with warnings.catch_warnings(action="ignore", category=PolyfidWarning):  # the same points again
        lower, upper = model.predict_interval(X, level=0.95)
    parts = {"": mean, "_std": std, "_lower95": lower, "_upper95": upper}
    outputs = list(model.output_names_)
    inputs = set(require_columns(table, model.inputs_.names))
    taken = {*outputs, *inputs}
    predicted = {}
    for position, output in enumerate(outputs):
        for suffix, values in parts.items():
            name = _free(output + suffix, taken) if suffix else output
            taken.add(name)
            predicted[name] = values.reshape(len(X), -1)[:, position]
    twins = set(find_columns(table, list(predicted)))
    clashing = [name for name in table.frame if name in predicted or (name in twins and name not in inputs)]
    taken |= set(table.frame)
    # Numbers with decimal commas take the points that the rest of the result has.
    with_commas = {name for name in table.texts if table.frame[name].dtype.kind == "f" and _has_commas(table, name)}
    converted = inputs | (with_commas if with_commas & inputs else set())
    given = pd.DataFrame(
        {name: table.frame[name] if name in converted else table.as_typed(name) for name in table.frame}
    )
    given = given.rename(columns={name: _free(f"{name}_given", taken) for name in clashing})
    return pd.concat([given, pd.DataFrame(predicted)], axis=1)


def _has_commas(table: Table, name: str) -> bool:
    return bool(pc.any(pc.match_substring(table.texts[name], ",")).as_py())


def refuse_runs_file(path: Path, model: Any) -> None:
    """Refuse to write predictions over a table of the model's outputs that is not itself a prediction."""
    try:
        table = load_table(path) if path.is_file() else None
        found = find_columns(table, [name := model.output_names_[0], f"{name}_lower95"]) if table else [None]
    except PolyfidError:
        return
    if found[0] and not found[1]:
        raise PolyfidError(f'{path} holds results for "{name}", and would be overwritten. Give -o another name.')


def _free(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name
