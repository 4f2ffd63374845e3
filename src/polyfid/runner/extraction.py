"""Numbers out of a solver's text: by pattern, by column or by JSON key."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from polyfid.errors import PolyfidError
from polyfid.names import suggestion
from polyfid.runner.record import RunFailed

# A curve's positions, if there are any, and the values. Cells become numbers only when they are used.
Series = tuple[Sequence[Any] | None, Sequence[Any]]

# Fortran writes 1.5D+03, and drops the letter from 0.15-100.
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+))(?:[eEdD]([-+]?\d+)|(?<=\d)([-+]\d{3}))?")
_REST_OF_NUMBER = re.compile(r"[eEdD][-+]?\d|\.\d")
_ROW_START = re.compile(r"[-+]?(nan|inf(inity)?)|\*{3,}[^\s*]*\d", re.IGNORECASE)


def to_number(cell: Any) -> float:
    if isinstance(cell, str):
        found = _NUMBER.fullmatch(cell.strip())
        value = float(f"{found[1]}e{found[2] or found[3] or 0}") if found else math.nan
    else:
        try:
            value = float(cell)
        except (TypeError, ValueError, OverflowError):
            value = math.nan
    if not math.isfinite(value):
        raise RunFailed(f"{json.dumps(cell, default=str, ensure_ascii=False)[:60]} is not a finite number")
    return value


def text_after(heading: str, text: str) -> str:
    """What follows the last match of ``heading``, starting with the rest of its line."""
    ends = [found.start() + len(found[0].rstrip()) for found in re.finditer(heading, text, re.MULTILINE)]
    if not ends:
        raise RunFailed(f"nothing matches the heading '{heading}'")
    return text[ends[-1] :]


def _captured(found: re.Match[str], group: int) -> str:
    """A group's text, unless it is only part of a number."""
    text, (start, end) = found.string, found.span(group)
    loses_sign = re.fullmatch(r"\W?-[\d.]", text[max(start - 2, 0) : start + 1]) and "-(" not in found.re.pattern
    if start >= 0 and _NUMBER.fullmatch(found[group]) and (loses_sign or _REST_OF_NUMBER.match(text, end)):
        raise RunFailed(
            f'the regex captures only "{found[group]}" of "{text[max(start - 2, 0) : end + 5].strip()}". '
            r"Capture the whole number, as (\S+) does"
        )
    return found[group] or ""


def by_pattern(regex: str, text: str) -> Series:
    pattern = re.compile(regex, re.MULTILINE)
    matches = list(pattern.finditer(text))
    if not matches:
        raise RunFailed(f"nothing matches '{regex}'")
    positions = [_captured(found, 1) for found in matches] if pattern.groups == 2 else None
    return positions, [_captured(found, pattern.groups) for found in matches]


def _fields(line: str) -> list[str]:
    separator = ";" if ";" in line else "," if "," in line else None
    return [field.strip() for field in line.strip().removesuffix(separator or "").split(separator)]


def by_column_number(column: int, along: int | None, text: str, *, one_block: bool) -> Series:
    """A column of the lines that start with a number; with ``one_block``, only of the first such lines."""
    rows = []
    for line in text.split("\n")[one_block:]:
        fields = _fields(line)
        if fields and (_NUMBER.fullmatch(fields[0]) or _ROW_START.fullmatch(fields[0])):
            rows.append(fields)
        elif rows and one_block:
            break
    if not rows:
        raise RunFailed("there are no rows of numbers")
    widths = sorted({len(row) for row in rows})
    if len(widths) > 1:
        raise RunFailed(
            f"the rows have from {widths[0]} to {widths[-1]} columns: the file is cut short, or holds several tables "
            "(choose one with after)"
        )
    if max(column, along or 0) > widths[0]:
        raise RunFailed(f"there is no column {max(column, along or 0)}, only {widths[0]}")
    return [row[along - 1] for row in rows] if along else None, [row[column - 1] for row in rows]


def by_column_name(column: str, along: str | None, path: Path) -> Series:
    from polyfid.files.roles import require_columns
    from polyfid.files.tables.table import load_table

    try:
        table = load_table(path)
        names = require_columns(table, [column] if along is None else [along, column])
        cells = [table.column(name).tolist() for name in names]
    except PolyfidError as error:
        raise RunFailed(str(error).replace(f"{path.parent}/", "").rstrip(".")) from None
    return None if along is None else cells[0], cells[-1]


def _lookup(data: Any, key: str) -> Any:
    """The value at a dotted key. A name goes into each entry of a list, and a number picks one."""
    if isinstance(data, dict) and key in data:
        return data[key]
    head, _, rest = key.partition(".")
    if isinstance(data, list) and not re.fullmatch(r"-?\d+", head):
        return [_lookup(entry, key) for entry in data]
    try:
        value = data[int(head) if isinstance(data, list) else head]
    except (LookupError, TypeError):
        hint = suggestion(head, data) if isinstance(data, dict) else "Return a dict, with a key for each output."
        raise RunFailed(f'there is no key "{head}". {hint}'.rstrip(". ")) from None
    return _lookup(value, rest) if rest else value


def as_series(value: Any) -> Sequence[Any]:
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if isinstance(value, list | tuple) else [value]


def by_json_key(key: str, along: str | None, text: str, *, bare: bool) -> Series:
    """The value under ``key``; with ``bare``, a document that is not an object is itself the value."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise RunFailed(f"it is not complete JSON ({error})") from None
    if bare and not isinstance(data, dict):
        return None, as_series(data)
    return None if along is None else as_series(_lookup(data, along)), as_series(_lookup(data, key))
