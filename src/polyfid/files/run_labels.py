"""Columns that name or record the runs, and so say nothing about the inputs."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from polyfid.files.tables.table import Table
from polyfid.names import name_key

_RUN = r"(?:eval(?:uation)?|run|sample|sim(?:ulation)?|job|row|trial|replicat(?:e|ion)|reali[sz]ation|designpoint|dp)"
_THING = rf"(?:{_RUN}|case|exp(?:eriment)?|design|point|test)"
_OTHER_THING = r"(?:config(?:uration)?|variant|specimen|scenario|doe|geometry|part|model|curve|batch|repeat)"
_NUMBER = r"(?:id|idx|index|no|nr|num|number|#)"
_SURE = re.compile(rf"unnamed\d+|indexlevel\d+|#|{_THING}{_NUMBER}|{_RUN}")
_LIKELY = re.compile(
    rf"{_THING}(?:name|label)?|{_OTHER_THING}(?:{_NUMBER}|name)?|{_NUMBER}|name|label|level0|iter(?:ation)?|seed|serial"
    r"|(?:run|std)?order"
)
_RECORD = re.compile(
    r"(?:(?:cpu|wall|wallclock|comput(?:e|ing|ation)|solver?|execution)time|runtime|run(?:seconds|folder|reason|recipe)"
    r"|cpu(?:hours|seconds)|corehours)(?:s|sec|min|h)?|date|timestamp|datetime|host(?:name)?|user(?:name)?|folder"
)
_RECORD_AFTER_RESULTS = re.compile(
    r"seconds|elapsed(?:time)?s?|reason|recipe|(?:final)?residuals?|(?:n|num)?iter(?:ation)?s?"
)


@lru_cache(1 << 16)
def plain_name(name: str) -> str:
    """The name without case, punctuation or a unit in brackets."""
    return re.sub(r"[\[(].*[\])]|[\s_:.?-]", "", name_key(name))


def is_whole(column: pd.Series) -> bool:
    values = column.to_numpy()
    return values.dtype.kind == "f" and not (np.floor(values) < values).any()


def is_counter(table: Table, name: str) -> bool:
    """Whether the column's name and values show that it numbers the runs."""
    key = plain_name(name)
    is_id = bool(re.search(r"[\s_.-](?:id|idx)$", name_key(name)))
    if not (_SURE.fullmatch(key) or _LIKELY.fullmatch(key) or is_id):
        return False
    column = table.frame[name]
    if _SURE.fullmatch(key) and not (re.fullmatch(_RUN, key) and (name in table.units or name[-1] in ")]")):
        is_text = column.dtype.kind != "f"
        if key.startswith("unnamed") or (is_text and not re.fullmatch(_RUN, key)):
            return True
        # A pressure drop is also a "dp", and a material a "sample".
        if is_whole(column) and not (key == "dp" and np.ptp(column.dropna()) > 3 * len(column)):
            return True
    # An inner diameter is also an "ID", and a load case a "case", but their values repeat or are not whole.
    is_distinct = is_whole(column) and column.nunique() > 0.8 * column.count()
    return is_distinct and (not is_id or np.ptp(column.dropna()) < 2 * len(column))


def is_record(name: str, *, after_results: bool) -> bool:
    """Whether the column says when, where or how quickly a run was made."""
    key = plain_name(name)
    return bool(_RECORD.fullmatch(key) or (after_results and _RECORD_AFTER_RESULTS.fullmatch(key)))


def counts_up(column: pd.Series) -> bool:
    """Whether the values go 1, 2, 3, ... or 101, 102, 103, ..., perhaps with a few runs deleted."""
    values = column.to_numpy()
    if len(values) < 8 or not is_whole(column) or values[0] % 100 not in (0, 1):
        return False
    return bool((np.diff(values) > 0).all() and np.ptp(values) < 1.2 * len(values))


def labels_groups(frame: pd.DataFrame, name: str, others: Sequence[str]) -> bool:
    """Whether the column only names groups of rows that other inputs tell apart, as in a long table of curves."""
    column, key = frame[name], plain_name(name)
    if column.dtype.kind == "f" and not is_whole(column):
        return False
    values = column.dropna().unique()
    if not 1 < len(values) <= len(column) / 1.2:
        return False
    if key == "dp" or not (_SURE.fullmatch(key) or _LIKELY.fullmatch(key)):
        if column.dtype.kind == "f":
            is_series = values[0] in (0, 1) and bool((np.diff(values) == 1).all())
        else:
            is_series = len({re.sub(r"\d+", "0", label) for label in values}) == 1
        if not is_series or len(values) < 5:
            return False
    groups = frame.groupby(name)[list(others)]
    fixed = [other for other, most in groups.nunique().max().items() if most <= 1]
    # Nothing is lost, unless for the odd design that was run twice.
    return bool(fixed) and len(groups.first()[fixed].drop_duplicates()) > max(1, 0.8 * len(values))
