"""What every format is read into, before its text is turned into numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa


class Row(NamedTuple):
    """A line of a text file or a row of a sheet, with the padding taken off its cells."""

    line: int
    cells: list[str]
    text: str = ""
    commented: bool = False


@dataclass(frozen=True)
class Cells:
    """Columns of text or of floats, in which an empty cell is null."""

    source: str
    columns: Sequence[pa.ChunkedArray]
    names: Sequence[str] | None
    place: Callable[[int], str]
    """Where a row is in the file, as in "line 14"."""
    units: Sequence[str] = ()
    separator: str | None = None
