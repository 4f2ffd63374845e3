"""Which columns of a table are inputs, outputs and weights, and why the others are not used."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.files.tables.table import Table
from polyfid.names import locate_names, name_key, nearest_hint, quoted

RESERVED_PREFIX = "polyfid_"
WEIGHT_COLUMN = "polyfid_weight"

_RUN = (
    r"(?:eval(?:uation)?|run|case|sample|sim(?:ulation)?|job|row|trial|exp(?:eriment)?|design|(?:design)?point|test|dp)"
)
_NUMBER = r"(?:id|idx|index|no|nr|num|number|#)"
_SURE_COUNTER = re.compile(rf"unnamed\d+(?:\.\d+)?|indexlevel\d+|#|{_RUN}{_NUMBER}")
_LIKELY_COUNTER = re.compile(rf"{_RUN}|{_NUMBER}|level0|iter(?:ation)?|seed|serial")


@dataclass(frozen=True)
class Roles:
    """What each column of one table is used as, under the table's own names."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    weight: str | None
    unused: Mapping[str, str]
    """The reason for each column that is left out."""


def find_columns(table: Table, names: Sequence[str]) -> list[str | None]:
    """The table's own name for each of ``names``, whatever its case or padding, or None."""
    columns = list(table.frame.columns)
    try:
        return [None if position is None else columns[position] for position in locate_names(names, columns)]
    except PolyfidError as error:
        raise PolyfidError(f"{table.source}: {error}") from None


def require_columns(table: Table, names: Sequence[str]) -> list[str]:
    """The table's own name for each of ``names``, or an error about those it lacks."""
    found = find_columns(table, names)
    if missing := [name for name, column in zip(names, found, strict=True) if column is None]:
        raise no_such_column(table, missing, [column for column in table.frame if column not in found])
    return [column for column in found if column is not None]


def no_such_column(table: Table, names: Sequence[str], candidates: Sequence[str]) -> PolyfidError:
    """The error for columns that the table lacks."""
    has = "Its columns are" if table.has_header else "No line with a name for each column was found, so they are"
    hint = nearest_hint(names[0], candidates)
    return PolyfidError(f"{table.source} has no column {quoted(names)}.{hint} {has} {quoted(table.frame.columns)}.")


def match_columns(table: Table, patterns: Sequence[str], *, required: bool = True) -> list[str]:
    """The columns that names, wildcards, lists with commas or positions from 1 pick out, in the order asked for."""
    columns = list(table.frame.columns)
    matched: list[str] = []
    for pattern, column in zip(patterns, find_columns(table, patterns), strict=True):
        if column is not None:
            matched.append(column)
        elif "," in pattern:
            matched += match_columns(table, [part for part in pattern.split(",") if part.strip()], required=required)
        elif pattern.isdecimal() and not table.has_header and 1 <= int(pattern) <= len(columns):
            matched.append(columns[int(pattern) - 1])
        else:
            # Brackets hold units in names, so they match themselves.
            wildcard = name_key(pattern).replace("[", "[[]")
            found = [name for name in columns if fnmatchcase(name_key(name), wildcard) and not _is_reserved(name)]
            if required and not found:
                raise no_such_column(table, [pattern], columns)
            matched += found
    return list(dict.fromkeys(matched))


def assign_roles(
    table: Table,
    outputs: Sequence[str],
    *,
    inputs: Sequence[str] = (),
    ignore: Sequence[str] = (),
    others: Sequence[Table] = (),
) -> Roles:
    """The roles of the columns. Without ``inputs``, they are the columns that could be inputs.

    ``others`` are tables of the same inputs, which show what a column is where ``table`` is too short to.
    """
    unused = dict.fromkeys(match_columns(table, ignore, required=False), "ignored")
    chosen = [name for name in match_columns(table, inputs) if name not in unused]
    named = set(find_columns(table, outputs))
    results = [
        name
        for name in match_columns(table, outputs)
        if name in named or not (name in unused or name in chosen or _is_counter(table, name))
    ]
    if not results:
        raise PolyfidError(f"{table.source}: no column is left as an output. Check --output and --ignore.")
    if both := [name for name in results if name in chosen or name in unused]:
        raise PolyfidError(f"{quoted(both)} cannot be an output and also an input or ignored. Give it one role.")
    (weight,) = find_columns(table, [WEIGHT_COLUMN])
    weight = None if weight in unused else weight
    taken = {*results, *chosen, *unused, weight}
    rest = [name for name in table.frame if name not in taken]
    if inputs:
        unused |= dict.fromkeys(rest, "not among the inputs")
    else:
        succeeded = table.frame[results].notna().any(axis=1)
        others = [_successful(other, results) for other in others]
        unused |= {name: why for name in rest if (why := why_not_an_input(table, name, succeeded, others))}
        chosen = [name for name in rest if name not in unused]
        for name in [name for name in chosen if _counts_up(table.frame[name])]:
            # A sweep over 1, 2, 3, ... looks the same, but then nothing else varies.
            twins = [other.frame[twin] for other in others if (twin := find_columns(other, [name])[0])]
            others_vary = any(table.frame[other].nunique() > 1 for other in chosen if other != name)
            if others_vary and all(twin.is_unique for twin in twins):
                chosen.remove(name)
                unused[name] = "a row counter"
        _warn_of_other_outputs(table, chosen, results)
    if not chosen:
        left_out = "".join(f' "{name}" is {why}.' for name, why in list(unused.items())[:8])
        raise PolyfidError(f"{table.source} has no input columns.{left_out} Name the inputs with --input.")
    return Roles(tuple(chosen), tuple(results), weight, unused)


def why_not_an_input(table: Table, name: str, succeeded: pd.Series, others: Sequence[Table] = ()) -> str | None:
    """Why the column cannot be an input, if it cannot. ``succeeded`` marks the runs that have an output."""
    whole = table.frame[name]
    column = whole[succeeded] if succeeded.any() else whole
    if _is_reserved(name):
        return "polyfid's own"
    if _is_counter(table, name):
        return "a row counter" if not name.startswith("Unnamed") or _is_whole(whole) else "unnamed"
    if column.isna().all():
        return "empty"
    if name in table.faults or column.dtype.kind == "f":
        return None
    if column.isna().mean() > 0.3:
        return "remarks"
    # Three materials in three expensive runs look like labels, until the cheap runs repeat them.
    for other in others:
        (twin,) = find_columns(other, [name])
        labels = other.frame[twin].dropna() if twin else column[:0]
        if 1 < labels.nunique() <= len(labels) / 2 and column.isin(labels).any():
            return None
    if column.nunique() == 1:
        return "constant text"
    return "a label for each row" if column.nunique() > 0.8 * column.count() else None


def _successful(table: Table, outputs: Sequence[str]) -> Table:
    """Without the failed runs, in which a column such as "status" varies."""
    columns = [column for column in find_columns(table, outputs) if column]
    return replace(table, frame=table.frame.dropna(subset=columns, how="all"))


def _is_reserved(name: str) -> bool:
    return name_key(name).startswith(RESERVED_PREFIX)


def _is_whole(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool((column.dropna() % 1 == 0).all())


def _is_counter(table: Table, name: str) -> bool:
    key = re.sub(r"[\s_:.-]", "", name_key(name))
    if not (_SURE_COUNTER.fullmatch(key) or _LIKELY_COUNTER.fullmatch(key)):
        return False
    column = table.frame[name]
    if _SURE_COUNTER.fullmatch(key):
        return key.startswith("unnamed") or column.dtype.kind != "f" or _is_whole(column)
    # An inner diameter is also an "ID", and a load case a "case", but their values repeat or are not whole.
    return _is_whole(column) and column.nunique() > 0.8 * column.count()


def _counts_up(column: pd.Series) -> bool:
    values = column.to_numpy()
    return len(values) > 7 and _is_whole(column) and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _warn_of_other_outputs(table: Table, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    """A second output taken as an input gives a model that validates well and cannot be used."""
    order = {name: position for position, name in enumerate(table.frame)}
    numeric = [name for name in inputs if table.frame[name].dtype.kind == "f"]
    first = min(order[name] for name in outputs)
    failed = table.frame[list(outputs)].isna().all(axis=1)
    suspects = [name for name in numeric if failed.any() and table.frame[name].isna().equals(failed)]
    sign = "is empty in just the failed runs"
    if not suspects and any(order[name] < first for name in inputs):
        suspects, sign = [name for name in numeric if order[name] > first], "comes after an output"
    if not suspects and len(numeric) > 1 and _last_follows_the_rest(table.frame[numeric][:2000].dropna().to_numpy()):
        suspects, sign = numeric[-1:], "follows from the other inputs"
    if suspects:
        subject = f"each of {quoted(suspects)}" if len(suspects) > 1 else quoted(suspects)
        warnings.warn(
            f"{table.source}: {subject} is taken as an input, but {sign}. If it is a result, add it with "
            "--output or leave it out with --ignore. Naming the inputs with --input ends this warning.",
            PolyfidWarning,
            stacklevel=2,
        )


def _last_follows_the_rest(values: np.ndarray) -> bool:
    """Whether a sum of parabolas in the other columns explains most of the last, though no plane gives it exactly."""
    if len(values) < 6 * values.shape[1] or not np.isfinite(values).all() or not np.ptp(values[:, -1]):
        return False
    spans = np.ptp(values, axis=0)
    scaled = (values - values.mean(axis=0)) / np.where(spans, spans, 1)
    rest, last = scaled[:, :-1], scaled[:, -1]
    plane = np.column_stack([np.ones(len(last)), rest])
    misfits = [
        np.var(last - A @ np.linalg.lstsq(A, last)[0]) / np.var(last) for A in (plane, np.hstack([plane, rest**2]))
    ]
    return bool(misfits[0] > 1e-6 and misfits[1] < 0.1)
