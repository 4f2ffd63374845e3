"""Numbers with their intervals, as results print them."""

import math
from collections.abc import Iterable, Sequence

MOST_PRINTED = 12


def with_interval(value: float, lower: float, upper: float) -> str:
    """With as many digits as the interval's width warrants."""
    if math.isnan(value):
        return "does not exist"
    if math.isinf(value):
        return "infinite"
    size, width = max(abs(value), abs(lower), abs(upper)), upper - lower
    digits = digits_for(size, width)
    return f"{value:.{digits}g} ({lower:.{digits}g} to {upper:.{digits}g})"


def digits_for(size: float, resolution: float) -> int:
    """The significant digits that show a change of ``resolution`` in a number of this size."""
    if not 0 < resolution < math.inf or not 0 < size < math.inf:
        return 6
    whole = math.floor(math.log10(size)) + 1
    needed = min(max(whole - math.floor(math.log10(resolution)) + 1, 2), 12)
    return max(needed, whole) if whole <= 6 else needed


def table(rows: Sequence[Sequence[str]], left_out: int = 0) -> list[str]:
    """Rows as aligned lines."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
    return [*lines, f"and {left_out:,} more"] if left_out > 0 else lines


def printed(lines: Iterable[str], level: float, notes: Iterable[str]) -> str:
    return "\n".join([*lines, f"In brackets: {100 * level:g}% intervals, with the surrogate's own error.", *notes])
