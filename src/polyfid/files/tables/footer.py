"""Telling the remarks and summaries that close a table from its last runs."""

import re
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice

from polyfid.errors import PolyfidWarning
from polyfid.files.tables.layout import Layout
from polyfid.files.tables.lines import Row
from polyfid.files.tables.spellings import is_damaged, is_number, is_word

_FOOTER_ROWS = 30
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|avg|std\.? ?(dev)?|stdev)[.:]?", re.IGNORECASE)
_EXTREME = re.compile(r"(min(imum)?|max(imum)?|median|count)[.:]?", re.IGNORECASE)


def could_be_footer(row: Row, layout: Layout) -> bool:
    """Whether the row is a remark or a summary, if it comes last."""
    return _is_remark(row, layout) or bool(_SUMMARY.fullmatch(_label(row)) or _EXTREME.fullmatch(_label(row)))


def _label(row: Row) -> str:
    return next(cell for cell in row.cells if cell)


def _is_remark(row: Row, layout: Layout) -> bool:
    if not layout.numeric or layout.width == 1 or not is_word(_label(row)) or is_damaged(_label(row)):
        return False
    filled, numbers = sum(map(bool, row.cells)), sum(map(is_number, row.cells))
    if len(row.cells) == layout.width:
        return filled == 1
    # A run that was cut short starts as the others do: with labels, then a number.
    first = layout.numeric[0]
    return 2 * numbers <= filled and not (first < len(row.cells) and is_number(row.cells[first]))


def before_footer(rows: Iterator[Row], layout: Layout, where: str) -> Iterator[Row]:
    """The rows without their footer, of which a warning tells."""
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
