"""The rows of numbers in a solver's output, however it is paged or cut short."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

from polyfid.files.tables.lines import BLANKS, Row, find_separator, is_comment, split_line
from polyfid.files.tables.spellings import is_damaged, is_number, is_word, to_float
from polyfid.runner.record import RunFailed

# Fortran starts the title of a page with a 1.
_ROW_START = re.compile(r'(?!1 .*\bpage\W+\d)\s*"?(?:[-+−]?[.,]?\d|\*{3}|[-+]?(?:nan|inf))', re.IGNORECASE)
_PAGE = re.compile(r"\f|\bpage\W+\d", re.IGNORECASE)
_ASIDE = re.compile(r"\W*(?:warning|note|info)\b", re.IGNORECASE)
_WIDEST_FIELD = 25


def rows_of_numbers(lines: Sequence[str]) -> list[Row]:
    """The lines that start with a number, or with what is left of one. Each has its index in ``lines``."""
    starts = [k for k, line in enumerate(lines) if _ROW_START.match(line)]
    # Commas may be decimal marks.
    by_commas = find_separator([lines[k] for k in starts if "," in lines[k]][:50]) == ","
    rows, doubtful = {}, []
    for k in starts:
        line = lines[k].rstrip()
        separator = ";" if ";" in line else "," if by_commas and "," in line else BLANKS
        row = Row(k, split_line(line.removesuffix(separator), separator), line)
        if is_number(first := row.cells[0]):
            rows[k] = row
        elif is_damaged(first):
            doubtful.append(row)
    for row in doubtful:
        if _is_damaged_row(row, rows.get(row.line - 1), rows.get(row.line + 1)):
            rows[row.line] = row
    return [rows[k] for k in sorted(rows)]


def _is_damaged_row(row: Row, before: Row | None, after: Row | None) -> bool:
    """Banners are stars too, and dates have two points."""
    neighbour = before or after
    if not re.search(r"[*\d]", row.cells[0]) or "#" in row.cells[0]:
        return True  # NaN or an infinity
    if any(is_word(cell) and not is_damaged(cell) for cell in row.cells):
        return neighbour is not None and len(row.cells) == len(neighbour.cells) and any(map(is_number, row.cells))
    if "*" not in row.text:
        return bool(neighbour)
    if row.text.strip(" *\t"):
        return True
    if neighbour and (len(row.text) == len(neighbour.text) or 1 < len(row.cells) == len(neighbour.cells)):
        return True
    return before is not None and len(before.cells) == 1 and len(row.cells[0]) <= _WIDEST_FIELD


def first_table(lines: Sequence[str], rows: Sequence[Row]) -> Sequence[Row]:
    """The first block of ``rows``, with all of its pages."""
    heading = {_squeezed(line) for line in lines[: rows[0].line]} - {""}
    has_names = len(rows[0].cells) == len(lines[rows[0].line - 1].split()) > 1
    table = [rows[0]]
    for row in rows[1:]:
        if gap := lines[table[-1].line + 1 : row.line]:
            words = [line for line in gap if _squeezed(line)]
            repeats = any(_squeezed(line) in heading for line in words)
            others = [line for line in words if _squeezed(line) not in heading and not _PAGE.search(line)]
            is_new_page = any(map(_PAGE.search, [*gap, row.text]))
            is_aside = all(_ASIDE.match(line) or is_comment(line) for line in gap)
            # A message between two steps: no blank line comes before it, and no names after it.
            is_aside |= has_names and len(gap) == len(words) and not repeats and _is_next_step(table, row)
            is_break = (repeats and is_new_page) or ((repeats or is_new_page) and not others) or is_aside
            if not is_break or not _goes_on(table, row):
                break
        table.append(row)
    return table


def last_pages(text: str, headings: Sequence[int]) -> list[str]:
    """The pages of the last table, each from the line of its heading. ``headings`` are places in those lines."""
    starts = [text.rfind("\n", 0, place) + 1 for place in headings]
    pages = [text[starts[-1] :]]
    for start, end in reversed(list(pairwise(starts))):
        above = text[max(start - 1000, 0) : start].split("\n")[-6:]
        titles = {_squeezed(line) for line in above if not _ROW_START.match(line)} - {""}
        heading, *lines = text[start:end].removesuffix("\n").split("\n")
        page = [heading, *(line for line in lines if _squeezed(line) not in titles)]
        if not _is_next_page(page, pages[0].split("\n", 50)[:50]):
            break
        pages.insert(0, "\n".join(page))
    return pages


def _is_next_page(first: Sequence[str], second: Sequence[str]) -> bool:
    rows, following = rows_of_numbers(["", *first[1:]]), rows_of_numbers(["", *second[1:]])
    if len(rows) < 2 or not following or len(rows[0].cells) < 2:
        return False
    lines = [*first, *second[: following[0].line + 1]]
    next_row = following[0]._replace(line=len(lines) - 1)
    return _is_monotonic(rows) and first_table(lines, [*rows, next_row])[-1] is next_row


def _squeezed(line: str) -> str:
    """A line's words, which a rule lacks."""
    return " ".join(line.split()) if any(map(str.isalnum, line)) else ""


def _is_monotonic(rows: Sequence[Row]) -> bool:
    steps = {to_float(b.cells[0]) > to_float(a.cells[0]) for a, b in pairwise(rows) if a.cells[0] != b.cells[0]}
    return len(steps) == 1


def _is_next_step(table: Sequence[Row], row: Row) -> bool:
    if len(table) < 2:
        return False
    before, last, following = (to_float(each.cells[0]) for each in (*table[-2:], row))
    return last != before and math.isclose(following - last, last - before, rel_tol=1e-3)


def _goes_on(table: Sequence[Row], row: Row) -> bool:
    """Whether the row is of this table, and does not start its nodes or times afresh."""
    if not is_number(row.cells[0]) or len(row.cells) < len(table[-1].cells):
        return True  # to be refused as damaged or cut short
    if len(row.cells) > len(table[-1].cells):
        return False
    if len(row.cells) == 1:
        return True
    last = table[-50:]
    return row.cells[0] != table[0].cells[0] and (not _is_monotonic(last) or _is_monotonic([*last, row]))


def check_rows(rows: Sequence[Row], needed: int) -> None:
    """Refuse rows in which the columns up to ``needed`` may not be where they should."""
    widths = sorted({len(row.cells) for row in rows})
    if len(widths) > 1:
        raise RunFailed(
            f"the rows have from {widths[0]} to {widths[-1]} columns: the file is cut short, a number overflowed its "
            "field, or there are several tables (choose one with after)"
        )
    if needed > widths[0]:
        raise RunFailed(f"there is no column {needed}, only {widths[0]}")
    if "," in (cell := rows[-1].cells[needed - 1]) and is_number(cell):
        raise RunFailed(f'there are no rows of numbers with decimal points: see "{cell}". Give the column by its name')
    for cell in (cell for row in rows for cell in row.cells[: needed - 1] if cell.count(".") > 1 or "*" in cell):
        if cell.strip("*") and is_damaged(cell):
            raise RunFailed(f'fields run together in "{cell}". Give them a wider format')
    first, last = rows[0].cells, rows[-1].cells
    lost = [b for a, b in zip(first, last, strict=True) if is_number(a) and not is_damaged(a) and not is_number(b)]
    if len(last) > 1 and len(lost) == len(last) - 1 and all(is_word(cell) and not is_damaged(cell) for cell in lost):
        raise RunFailed(f'"{rows[-1].text.strip()[:60]}" is no row of the table. Choose the table with after')
