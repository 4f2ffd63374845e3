"""The rows under the header, gathered into columns."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from operator import itemgetter

import pyarrow as pa

from polyfid.errors import PolyfidError
from polyfid.files.tables.blocks import block_columns
from polyfid.files.tables.cells import Cells, empty_as_null
from polyfid.files.tables.footer import before_footer
from polyfid.files.tables.layout import Layout, as_units, is_rule, names_like
from polyfid.files.tables.lines import BLANKS, Row
from polyfid.files.tables.settings import is_setting
from polyfid.files.tables.spellings import is_number, is_word
from polyfid.names import name_key

_BATCH_CELLS = 200_000


def gather(rows: Iterable[Row], layout: Layout, source: str, separator: str | None = None) -> Cells:
    """The runs among ``rows``. Those under a later header are matched by name, and blocks' settings are added."""
    noun = "line" if separator else "row"
    lines = array("q")
    notes: list[Row] = []
    chunks: dict[tuple[str, int], list[pa.Array]] = {key: [] for key in _keys(layout)}
    names, units = list(layout.names or ()), list(layout.units)
    for section, found in groupby(_runs(rows, layout, notes, f"{source}, {noun}"), itemgetter(0)):
        keys = _keys(section)
        for j, key in enumerate(keys):
            if key not in chunks and section.names:
                chunks[key] = [pa.nulls(len(lines), pa.string())]
                names.append(section.names[j])
                units += section.units[j : j + 1] or [""] if units else []
        runs = before_footer(map(itemgetter(1), found), section, f"{source}, {noun}")
        while batch := list(islice(runs, max(20, _BATCH_CELLS // section.width))):
            lines.extend(row.line for row in batch)
            cells = (
                row.cells if len(row.cells) == section.width else _fitted(row, section, source, separator)
                for row in batch
            )
            values = dict(zip(keys, zip(*cells, strict=True), strict=True))
            for key, column in chunks.items():
                column.append(pa.array(values.get(key) or [None] * len(batch), pa.string()))
    columns = [empty_as_null(pa.chunked_array(column, pa.string())) for column in chunks.values()]
    table = Cells(source, columns, layout.names and names, lambda row: f"{noun} {lines[row]}", units, separator)
    return block_columns(table, [note for note in notes if not layout.fits(note)], lines)


def _keys(layout: Layout) -> list[tuple[str, int]]:
    """What identifies each column under any header: its name, and how many before it have that name."""
    names = layout.names or [""] * layout.width
    spellings = Counter(map(name_key, set(names)))
    seen: Counter[str] = Counter()
    keys = []
    for name in names:
        key = name if spellings[name_key(name)] > 1 else name_key(name)
        keys.append((key, seen[key]))
        seen[key] += 1
    return keys


def _runs(rows: Iterable[Row], layout: Layout, notes: list[Row], where: str) -> Iterator[tuple[Layout, Row]]:
    """Each run, with the layout that it has. Titles, comments and settings go to ``notes``."""
    titles, started = set(), False
    header: list[Row] = []
    for row in rows:
        if row.line < layout.first_line or _starts_with_number(row, layout):
            is_run = row.line >= layout.first_line
            if not is_run:
                titles.add(tuple(row.cells))
                notes.append(row)
        else:
            is_run = False
            if names_like(row, layout):
                header = [row]
            elif len(header) == 1 and layout.units and as_units(row, header[0].cells, layout.numeric):
                header.append(row)
            elif row.commented or is_setting(row):
                notes.append(row)
            elif is_rule(row):
                # Fortran fills a field with stars when its number does not fit.
                is_run = started and not header and len(row.cells) == layout.width and row.cells[0][:1] == "*"
            else:
                is_run = tuple(row.cells) not in titles or layout.fits(row)
        if is_run:
            if header:
                layout, header = _under(header, row, layout, where), []
            started = True
            yield layout, row


def _starts_with_number(row: Row, layout: Layout) -> bool:
    """A quick test that most runs pass."""
    first = layout.numeric[0] if layout.numeric else len(row.cells)
    return not row.commented and first < len(row.cells) and is_number(row.cells[first]) and "=" not in row.text


def _under(header: Sequence[Row], run: Row, layout: Layout, where: str) -> Layout:
    """The layout of the runs under a later header and its units, of which ``run`` is the first."""
    readings = names_like(header[0], layout)
    names = next((names for names in readings if len(names) == len(run.cells)), None)
    if names is None and header[0].commented:
        return layout
    names = names or readings[0]
    if not any(names[layout.width :]) and list(filter(None, names)) == list(filter(None, layout.names or ())):
        later = layout
    else:
        numeric = [j for j, cell in enumerate(run.cells[: len(names)]) if cell and not is_word(cell)]
        later = replace(layout, width=len(names), numeric=numeric, names=names)
    known = dict(zip(_keys(layout), layout.units, strict=False))
    units = header[1:] and as_units(header[1], later.names or names, later.numeric)
    for key, name, unit in zip(_keys(later), names, units or (), strict=False):
        if unit and known.get(key, unit) not in ("", unit):
            raise PolyfidError(
                f'{where} {header[1].line}: "{name}" is in {unit} here, but in {known[key]} above. '
                "Convert the runs to one unit."
            )
    return (
        later
        if later is layout
        else replace(later, units=units or [known.get(key, "") for key in _keys(later) if known])
    )


def _fitted(row: Row, layout: Layout, source: str, separator: str | None) -> list[str]:
    """The row at the table's width, if all that differs is empty cells or a remark at its end."""
    count = len(row.cells)
    if count > layout.width and not any(row.cells[layout.width :]):
        return row.cells[: layout.width]
    if layout.numeric and layout.numeric[-1] < count < layout.width:
        return row.cells + [""] * (layout.width - count)
    if separator == BLANKS:
        remedy = "Write nan for a missing value, and put quotes round text with spaces."
    elif count > layout.width and separator == ",":
        remedy = "If numbers have decimal commas or thousands commas, separate the cells with semicolons."
    else:
        remedy = "Give every row a cell for each column; a failed run's output is an empty cell."
    expected = "the header has" if layout.names else "the other rows have"
    raise PolyfidError(f"{source}, line {row.line} has {count} cells, but {expected} {layout.width}. {remedy}")
