"""The ``mesh_sizes`` that users give."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from polyfid.arrays import Array
from polyfid.errors import PolyfidError

_EXAMPLE = "as in mesh_sizes=[0.2, 0.1, 0.05]"


def checked_sizes(given: Any, levels: int) -> Array:
    """(levels,): NaN for a cheap level that is no mesh."""
    try:
        sizes = np.array(list(given.values()) if isinstance(given, Mapping) else given, dtype=float)
    except (TypeError, ValueError):
        sizes = np.zeros(())
    if sizes.ndim != 1:
        raise PolyfidError(f"mesh_sizes={given!r} must list an element size for each level, {_EXAMPLE}.")
    known, listed = sizes[~np.isnan(sizes)], f"mesh_sizes=[{', '.join(f'{size:g}' for size in sizes)}]"
    if levels == 1:
        raise PolyfidError(f"{listed} needs runs on two meshes or more. Give those of the coarser ones in low=.")
    if len(sizes) != levels:
        raise PolyfidError(
            f"{listed} has {len(sizes)} for {levels} levels. Give a size for each level in low=, cheapest first, and "
            "then for the runs given to fit. Write None for a cheap level that is no mesh."
        )
    if len(known) < 2 or np.isnan(sizes[-1]):
        raise PolyfidError(f"{listed} needs a size for the expensive level, and for at least one cheap level.")
    if not (np.isfinite(known) & (known > 0)).all():
        raise PolyfidError(f"{listed} must hold positive element sizes, {_EXAMPLE}.")
    if not (known[1:] < 0.999 * known[:-1]).all():
        raise PolyfidError(
            f"{listed} must fall from the cheapest level to the expensive one, {_EXAMPLE}. For N elements in "
            "d dimensions, the size is N ** (-1 / d)."
        )
    return sizes
