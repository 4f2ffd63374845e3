"""Tecplot's ASCII files: a record of names, then zones of numbers."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice

from polyfid.errors import PolyfidError
from polyfid.files.tables.layout import Layout
from polyfid.files.tables.lines import BLANKS, Row, split_line

_KEYWORD = r"(?:zone|title|filetype|variables|text|geometry|customlabels|\w*auxdata)\b"
_RECORD = re.compile(rf"""\s*(?:{_KEYWORD}|,?\s*\w+\s*=|["'(][^\d.+-])""", re.IGNORECASE)
_VARIABLES = re.compile(
    r"""^\s*variables\s*=[\s\\]*(.*(?:\n[ \t,]*["'].*|(?<=,)\n.*)*)""", re.IGNORECASE | re.MULTILINE
)
_NAME = re.compile(r""""([^"]*)"|'([^']*)'|([^\s,\\]+(?: [\[(][^\])]*[\])])?)""")
_PARAMETER = re.compile(r'(auxdata\s+)?(\w+)\s*=\s*(?:"([^"]*)"|([^\s,]+))', re.IGNORECASE)
_ZONE = re.compile(r"^\s*zone\b", re.IGNORECASE | re.MULTILINE)
_REPEAT = re.compile(r"(\d{1,7})\*(.+)")
_REMEDY = "Export the data from Tecplot in point format, at the nodes and with no shared variables."


def tecplot_layout(opening: Sequence[str]) -> Layout | None:
    """The layout, if the opening lines are those of a Tecplot file."""
    text = "".join(opening)
    found = _VARIABLES.search(text)
    if not found or not ('"' in found[1] or _ZONE.search(text)):
        return None
    names, after = _names(found[1]), text.count("\n", 0, found.end()) + 1
    data = (k for k, line in enumerate(opening[after:], after + 1) if line.strip() and not _is_heading(line))
    return Layout(next(data, len(opening) + 1), len(names), range(len(names)), names)


def is_by_line(heading: Iterable[str]) -> bool:
    """Whether the zone under these lines holds nothing but one point after another."""
    zone = _parameters("".join(heading))
    return not _is_by_variable(zone) and not _nodes(zone)


def zone_rows(lines: Iterable[str], layout: Layout, source: str) -> Iterator[Row]:
    """A row for each point, under comments with its zone's time, auxiliary data and title."""
    zone: dict[str, str] = {}
    numbered = ((k, line) for k, line in enumerate(lines, 1) if line.strip() and not line.lstrip().startswith("#"))
    for is_heading, group in groupby(numbered, lambda pair: pair[0] < layout.first_line or _is_heading(pair[1])):
        if not is_heading:
            yield from _points((Row(k, _values(line)) for k, line in group), zone, layout.width, source)
            continue
        numbers, texts = zip(*group, strict=True)
        text = "".join(texts)
        if (found := _VARIABLES.search(text)) and _names(found[1]) != layout.names:
            raise PolyfidError(f"{source}, line {numbers[0]}: the variables change. Give each table its own file.")
        zone = _parameters(text)
        if "varsharelist" in zone or "d" in zone or "cellcentered" in text.lower():
            raise PolyfidError(f"{source}, line {numbers[0]}: the zone lacks values at its points. {_REMEDY}")
        stated = [(name, value or bare) for aux, name, value, bare in _PARAMETER.findall(text) if aux]
        stated += [("solution time", zone["solutiontime"])] if "solutiontime" in zone else []
        for note in [*(f"{name} = {value}" for name, value in stated), zone.get("t", "")]:
            yield Row(numbers[0], [note], note, "#")


def _is_heading(line: str) -> bool:
    return line.lstrip().startswith("#") or bool(_RECORD.match(line))


def _names(record: str) -> list[str]:
    record = _ZONE.split(record)[0]
    if "," in record and not re.search("[\"']", record):
        return [name.strip() for name in record.strip(", \n").split(",")]
    return ["".join(groups) for groups in _NAME.findall(record)]


def _parameters(text: str) -> dict[str, str]:
    found = _PARAMETER.findall(_ZONE.split(text)[-1])
    return {name.lower(): value or bare for aux, name, value, bare in found if not aux}


def _is_by_variable(zone: dict[str, str]) -> bool:
    return "block" in zone.get("datapacking", zone.get("f", "")).lower()


def _nodes(zone: dict[str, str]) -> int:
    """The points of a finite-element zone, after which come its elements."""
    count = zone.get("nodes", zone.get("n", ""))
    return int(count) if count.isdecimal() else 0


def _values(line: str) -> list[str]:
    cells = split_line(line.replace(",", " "), BLANKS)
    if "*" not in line:
        return cells
    repeats = [(int(found[1]), found[2]) if (found := _REPEAT.fullmatch(cell)) else (1, cell) for cell in cells]
    return [value for count, value in repeats for _ in range(count)]


def _points(rows: Iterator[Row], zone: dict[str, str], width: int, source: str) -> Iterator[Row]:
    sizes = [int(zone[axis]) for axis in "ijk" if zone.get(axis, "").isdecimal()]
    count, by_variable = _nodes(zone) or (math.prod(sizes) if sizes else 0), _is_by_variable(zone)
    first = next(rows)
    is_wrapped = count and len(first.cells) != width and ("datapacking" in zone or "f" in zone)
    if not by_variable and not is_wrapped:
        yield first
        yield from islice(rows, count - 1 if _nodes(zone) else None)
        return
    values = [(row.line, cell) for row in (first, *rows) for cell in row.cells]
    count = count or len(values) // width
    if len(values) < count * width or (len(values) > count * width and not _nodes(zone)):
        raise PolyfidError(
            f"{source}, line {first.line}: the zone has {len(values)} numbers, not {width} for each of {count} points. "
            + _REMEDY
        )
    for k in range(count):
        point = values[k : count * width : count] if by_variable else values[k * width : (k + 1) * width]
        yield Row(point[0][0], [cell for _, cell in point])
