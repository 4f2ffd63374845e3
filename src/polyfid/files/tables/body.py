"""The rows under the header, gathered into columns one at a time."""

import re
import warnings
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.files.tables.cells import Cells, Row
from polyfid.files.tables.layout import Layout, is_rule
from polyfid.files.tables.lines import BLANKS
from polyfid.files.tables.spellings import is_number, is_word

_FOOTER_ROWS = 30
_BATCH_CELLS = 200_000
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|avg|std\.? ?(dev)?|stdev)[.:]?", re.IGNORECASE)
_EXTREME = re.compile(r"(min(imum)?|max(imum)?|median|count)[.:]?", re.IGNORECASE)


def gather(rows: Iterable[Row], layout: Layout, source: str, separator: str | None = None) -> Cells:
    """The runs among ``rows``, without comments, rules, repeats of the header and any footer."""
    noun = "line" if separator else "row"
    lines = array("q")
    chunks: list[list[pa.Array]] = [[] for _ in range(layout.width)]
    runs = _before_footer(_without_furniture(rows, layout), layout, f"{source}, {noun}")
    while batch := list(islice(runs, max(20, _BATCH_CELLS // layout.width))):
        lines.extend(row.line for row in batch)
        cells = [
            row.cells if len(row.cells) == layout.width else _fitted(row, layout, source, separator) for row in batch
        ]
        for column, values in zip(chunks, zip(*cells, strict=True), strict=True):
            column.append(pa.array(values, pa.string()))
    columns = [empty_as_null(pa.chunked_array(column, pa.string())) for column in chunks]
    return Cells(source, columns, layout.names, lambda row: f"{noun} {lines[row]}", layout.units, separator)


def empty_as_null(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column with its empty strings made null."""
    return pc.if_else(pc.equal(column, ""), None, column)


def could_be_footer(row: Row, layout: Layout) -> bool:
    """Whether the row is a remark or a summary, if it comes last."""
    return _is_remark(row, layout) or bool(_SUMMARY.fullmatch(_label(row)) or _EXTREME.fullmatch(_label(row)))


def _without_furniture(rows: Iterable[Row], layout: Layout) -> Iterator[Row]:
    after_header = False
    for row in rows:
        if row.line < layout.first_line or row.commented:
            continue
        # Files joined end to end repeat the header, and the units under it.
        repeats = row.cells == layout.names and bool(layout.numeric) and not is_number(row.cells[layout.numeric[0]])
        is_units = after_header and layout.units and not any(is_number(cell) and cell != "1" for cell in row.cells)
        after_header = repeats
        if not (repeats or is_units or (not row.cells[0][-1:].isalnum() and is_rule(row))):
            yield row


def _label(row: Row) -> str:
    return next(cell for cell in row.cells if cell)


def _is_remark(row: Row, layout: Layout) -> bool:
    if not layout.numeric or layout.width == 1 or not is_word(_label(row)):
        return False
    filled, numbers = sum(map(bool, row.cells)), sum(map(is_number, row.cells))
    if len(row.cells) == layout.width:
        return filled == 1
    # A run that was cut short starts as the others do: with labels, then a number.
    first = layout.numeric[0]
    return 2 * numbers <= filled and not (first < len(row.cells) and is_number(row.cells[first]))


def _before_footer(rows: Iterator[Row], layout: Layout, where: str) -> Iterator[Row]:
    held = deque(islice(rows, 10 * _FOOTER_ROWS))
    for row in rows:
        held.append(row)
        yield held.popleft()
    last = list(held)
    end = len(last)
    while end > max(1, len(last) - _FOOTER_ROWS) and could_be_footer(last[end - 1], layout):
        end -= 1
    if not _is_summary(last[end:], last[:end], layout):
        end = max([end] + [i + 1 for i in range(end, len(last)) if not _is_remark(last[i], layout)])
    if end < len(last):
        text = " ".join(filter(None, last[end].cells))[:60]
        warnings.warn(
            f'{where} {last[end].line}: "{text}" starts a footer, which is left out.', PolyfidWarning, stacklevel=2
        )
    yield from last[:end]


def _is_summary(footer: Sequence[Row], runs: Sequence[Row], layout: Layout) -> bool:
    """Whether labels such as "mean" and "max" mark statistics of the runs, and are not the labels of runs."""
    if layout.width == 1 or any(could_be_footer(row, layout) and not _is_remark(row, layout) for row in runs):
        return False
    return any(_SUMMARY.fullmatch(_label(row)) or row.cells.index(_label(row)) in layout.numeric for row in footer)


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
