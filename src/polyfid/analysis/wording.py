"""Numbers with their intervals, as results print them."""

import math
from collections.abc import Iterable, Sequence

MOST_PRINTED = 12


def in_parts(value: float, lower: float, upper: float) -> tuple[str, str]:
    """A value and its interval, with as many digits as the interval's width warrants."""
    if not math.isfinite(value):
        return "does not exist" if math.isnan(value) else "infinite", ""
    digits = digits_for(abs(value) or upper, max(upper - lower, 1e-9 * abs(value)))
    return f"{value:.{digits}g}", f"{lower:.{digits}g} to {upper:.{digits}g}"


def with_interval(value: float, lower: float, upper: float) -> str:
    number, interval = in_parts(value, lower, upper)
    return f"{number} ({interval})" if interval else number


def digits_for(size: float, resolution: float) -> int:
    """The significant digits that show a change of ``resolution`` in a number of this size."""
    if not 0 < resolution < math.inf or not 0 < size < math.inf:
        return 6
    whole = math.floor(math.log10(size)) + 1
    needed = min(max(whole - math.floor(math.log10(resolution / 3)), 2), 12)
    return max(needed, whole) if whole <= 6 else needed


def table(rows: Sequence[Sequence[str]], left_out: int = 0) -> list[str]:
    """Rows as aligned lines."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
    return [*lines, f"and {left_out:,} more"] if left_out > 0 else lines


def printed(lines: Iterable[str], level: float, notes: Iterable[str]) -> str:
    return "\n".join([*lines, f"In brackets: {100 * level:g}% intervals, with the surrogate's own error.", *notes])
