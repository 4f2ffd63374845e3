"""Array types, and the row blocks that keep memory flat."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

BLOCK_VALUES = 1 << 20


def row_blocks(rows: int, values_per_row: int, block_values: int = BLOCK_VALUES) -> Iterator[slice]:
    """Slices that cover ``rows``, each worth about ``block_values`` numbers of scratch space."""
    step = max(1, block_values // max(1, values_per_row))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))
