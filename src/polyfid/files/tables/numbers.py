"""Deciding which columns hold numbers, and reading them."""

from collections.abc import Collection
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from polyfid.files.tables import spellings
from polyfid.files.tables.cells import Cells

_PROBE = 50
_WITH_UNIT = r"^[$€£]? ?[-+]?[0-9]*[.,]?[0-9]+(?:e[-+]?[0-9]+)?(?P<unit> ?[^-+0-9.,:/_ ].*|)$"
_AS_LABELS = "If the column holds labels, name it with --category (categories= in Python)."


@dataclass(frozen=True)
class Fault:
    """A cell that stops its column from being read."""

    row: int
    problem: str


def read_numbers(cells: Cells, labels: Collection[int], decimal: str | None) -> list[pa.ChunkedArray | Fault | None]:
    """For each column its floats, its first fault, or None if it holds labels."""
    results: list[pa.ChunkedArray | Fault | None] = [_plain_floats(column) for column in cells.columns]
    texts = {}
    for j, column in enumerate(cells.columns):
        if j in labels:
            results[j] = None
        elif results[j] is None:
            results[j], text = _respelt_numbers(column)
            if text is not None:
                texts[j] = text
    if decimal == "," or any(_has(text, ",") for text in texts.values()):
        # With commas about, 1.234 may be a thousand and more.
        for j, column in enumerate(cells.columns):
            if isinstance(results[j], pa.ChunkedArray) and column.type == pa.string():
                texts[j] = column
        marks = {j: _decimal_marks(text) for j, text in texts.items()}
        in_file = set().union(*marks.values()) or ({","} if cells.separator == ";" else set())
        for j, text in texts.items():
            results[j] = _with_either_mark(text, cells.columns[j], decimal, marks[j], in_file)
    else:
        for j, text in texts.items():
            results[j] = _with_either_mark(text, cells.columns[j], decimal, set(), {"."})
    return results


def _plain_floats(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    if column.type == pa.float64():
        return column
    try:
        # A cast that fails is slow, so try a few cells first.
        column[:_PROBE].cast(pa.float64())
        return column.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _is(column: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(column, f"^(?:{pattern})$").fill_null(False)


def _has(column: pa.ChunkedArray, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(column, mark)).as_py())


def _first(mask: pa.ChunkedArray) -> int:
    return int(pc.index(mask, True).as_py())


def _respelt_numbers(column: pa.ChunkedArray) -> tuple[Fault | None, pa.ChunkedArray | None]:
    """A fault, or the text of a column of numbers in the usual spelling, or neither for a column of labels."""
    text = pc.utf8_lower(column)
    if not pc.all(pc.or_(_is(text, spellings.NUMBER), text.is_null())).as_py():
        if not pc.all(pc.string_is_ascii(text)).as_py():
            # Full-width digits and no-break spaces become plain ones, but 10³ must not become 103.
            text = pc.if_else(pc.match_substring_regex(text, r"\p{No}"), text, pc.utf8_normalize(text, "NFKC"))
        if _has(text, "d") and _plain_floats(fortran := pc.replace_substring(text, "d", "e")) is not None:
            return None, fortran
        for pattern, replacement in spellings.REWRITES:
            text = pc.replace_substring_regex(text, pattern, replacement)
        number, missing = _is(text, spellings.NUMBER), _is(text, spellings.MISSING)
        stray = pc.and_(text.is_valid(), pc.invert(pc.or_(number, missing)))
        if pc.any(stray).as_py():
            return _stray_word(column, text, number, stray), None
        if not pc.any(number).as_py() and _has(text, "none"):
            return None, None
        text = pc.if_else(missing, None, text)
    return None, text


def _stray_word(
    column: pa.ChunkedArray, text: pa.ChunkedArray, number: pa.ChunkedArray, stray: pa.ChunkedArray
) -> Fault | None:
    """The first word in a column of numbers; None for a column of labels, even if a few of them are numbers."""
    row = _first(stray)
    cell = f'"{column[row].as_py()[:60]}"'
    numbers, words = text.filter(number), text.filter(stray)
    kinds, word_kinds = len(numbers.unique()), words.unique()
    measured = pc.any(pc.match_substring_regex(numbers, "[.,]")).as_py()
    if len(numbers) and (len(numbers) >= len(words) or kinds >= len(word_kinds) or (measured and kinds > 1)):
        hint = "" if measured or kinds > 12 else f" {_AS_LABELS}"
        return Fault(row, f"{cell} is not a number. Correct it, or leave the cell empty to mark a failed run.{hint}")
    parts = pc.extract_regex(word_kinds, _WITH_UNIT)
    if not parts.null_count:
        units = [unit.strip() for unit in parts.field("unit").unique().to_pylist()]
        looks_measured = pc.any(pc.match_substring_regex(word_kinds, "[0-9][.,][0-9]|[%°$€£]")).as_py()
        if (len(units) <= 3 and looks_measured) or (len(units) == 1 and len(word_kinds) > 3):
            return Fault(row, f"{cell} is not a number. Move the unit to the column's name. {_AS_LABELS}")
    return None


def _decimal_marks(text: pa.ChunkedArray) -> set[str]:
    """The marks that some cell can only be using as its decimal mark."""
    sure = text.filter(pc.invert(_is(text, spellings.EITHER_WAY)))
    marks = set()
    for mark, other, grouped in ((",", ".", spellings.POINT_GROUPED), (".", ",", spellings.COMMA_GROUPED)):
        if (_has(sure, mark) and pc.any(_is(sure, rf"[^.,]*[{mark}][^.,]*")).as_py()) or (
            _has(sure, other)
            and pc.any(_is(sure, grouped).combine_chunks().filter(pc.match_substring(sure, other))).as_py()
        ):
            marks.add(mark)
    return marks


def _with_either_mark(
    text: pa.ChunkedArray, column: pa.ChunkedArray, decimal: str | None, in_column: set[str], in_file: set[str]
) -> pa.ChunkedArray | Fault:
    for mark in (" ", "'", "’"):
        if _has(text, mark):
            text = pc.replace_substring(text, mark, "")
    for mark, other, grouped in ((",", ".", spellings.COMMA_GROUPED), (".", ",", spellings.POINT_GROUPED)):
        if not _has(text, mark):
            continue
        thousands = pc.and_(_is(text, grouped), pc.match_substring(text, mark).fill_null(False))
        doubtful = pc.and_(thousands, _is(text, spellings.EITHER_WAY)) if pc.any(thousands).as_py() else thousands
        sure = pc.and_not(thousands, doubtful)
        if decimal == other or (decimal is None and pc.any(sure).as_py() and mark not in in_column):
            sure = thousands
        elif decimal is None and mark not in (in_column or in_file or {"."}) and pc.any(doubtful).as_py():
            return _ambiguous(column, _first(doubtful), mark)
        if pc.any(sure).as_py():
            text = pc.if_else(sure, _ungrouped(text, mark, other), text)
    return pc.replace_substring(text, ",", ".").cast(pa.float64())


def _ungrouped(text: pa.ChunkedArray, mark: str, other: str) -> pa.ChunkedArray:
    # The exponent keeps the result from being taken for a grouped number in its turn.
    return pc.binary_join_element_wise(pc.replace_substring(pc.replace_substring(text, mark, ""), other, "."), "e0", "")


def _ambiguous(column: pa.ChunkedArray, row: int, mark: str) -> Fault:
    cell = column[row].as_py()
    return Fault(
        row,
        f'"{cell}" is ambiguous: "{mark}" may be a decimal mark or a thousands separator. Save the file without '
        "thousands separators, or give the decimal mark with --decimal (decimal= in Python).",
    )
