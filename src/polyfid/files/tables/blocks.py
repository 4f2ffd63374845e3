"""Columns for what the comment above each block of runs says about it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from polyfid.files.tables.cells import Cells
from polyfid.files.tables.lines import Row
from polyfid.files.tables.settings import Setting, settings_in
from polyfid.names import name_key

TITLE_COLUMN = "block"

# What a file says of its own making, which differs between files that are joined end to end.
_RECORD = re.compile(
    r"\b(?:date|timestamp|(?:cpu|wall|run) ?time|elapsed|host(?:name)?|user|author|version|file(?:name)?|notes?"
    r"|remarks?|comments?|todo|warning|rows|(?<!grid )(?<!mesh )points|page"
    r"|created|generated|written|exported|saved|(?:re)?started)\b"
    r"|\d[-/.]\d\d[-/.]\d|\d:\d\d",
    re.IGNORECASE,
)
_NO_QUANTITY = re.compile(r"zone|block|part|batch|set|table|in|on|of|at|to|by|the", re.IGNORECASE)


def block_columns(cells: Cells, notes: Sequence[Row], lines: Sequence[int]) -> Cells:
    """The table with a column for each setting that is stated above its first run, and changed further down.

    ``notes`` are the lines that are not runs, and ``lines`` says where each run is.
    """
    names = {name_key(name) for name in cells.names or ()}
    blocks: dict[int, list[Row]] = {}
    for start, note in zip(np.searchsorted(lines, [note.line for note in notes]).tolist(), notes, strict=True):
        if start < len(lines) and not set(map(name_key, note.cells)) <= names | set(map(name_key, cells.units)):
            blocks.setdefault(start, []).append(note)
    blocks = {0: []} | blocks
    if len(blocks) < 2:
        return cells
    restarts = _sweep_restarts(cells, list(blocks)[1])
    added = {name: values for name, values in _varied(list(blocks.values()), restarts) if name_key(name) not in names}
    titles = [notes[-1].text.strip(" \t\n,;") if notes else "" for notes in blocks.values()]
    # Where the blocks go through the same sweep, their titles may be all that tells them apart.
    if restarts and not added and all(titles) and len(set(titles)) > 1 and not any(map(_RECORD.search, titles)):
        added = {TITLE_COLUMN: [Setting(title, "") for title in titles]}
    block_of_run = np.searchsorted(list(blocks), np.arange(len(lines)), "right") - 1
    columns, units = list(cells.columns), [*cells.units] or [""] * len(cells.columns)
    for values in added.values():
        # Values in different units keep them, and so are refused as numbers.
        mixed = len({setting.unit for setting in values if setting.value}) > 1
        texts = [setting.value + setting.unit * mixed or None for setting in values]
        columns.append(pa.chunked_array([pa.array(texts, pa.string()).take(block_of_run)]))
        units.append("" if mixed else values[-1].unit)
    return replace(cells, columns=columns, units=units, settings=list(added))


def _varied(blocks: Sequence[Sequence[Row]], restarts: bool) -> Iterator[tuple[str, list[Setting]]]:
    """Each setting's value in each block. It holds until it is stated again."""
    stated = [dict(pair for note in notes for pair in settings_in(note.text)[0].items()) for notes in blocks]
    by_key = [{name_key(name): setting for name, setting in each.items()} | each for each in stated]
    # What the first block does not state is a passing remark, unless a sweep starts again under it.
    for name in stated[0] | (stated[1] if restarts and len(blocks) > 2 and not stated[0] else {}):
        setting = Setting("", "")
        values = [setting := each.get(name) or each.get(name_key(name), setting) for each in by_key]
        if len({each for each in values if each.value}) > 1 and not (
            _RECORD.search(name) or _NO_QUANTITY.fullmatch(name) or (name_key(name) == "node" and not restarts)
        ):
            yield name, values


def _sweep_restarts(cells: Cells, second: int) -> bool:
    """Whether the first column starts afresh in the row ``second``, and is not just a count of the runs."""
    column = cells.columns[0]
    is_count = cells.names and re.match(r"(?:run|id|no|case|sample|index|eval|#)?(?:$|[\W_])", name_key(cells.names[0]))
    return second > 1 and not is_count and column[1] != column[0] == column[second]
