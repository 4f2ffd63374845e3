"""Designs for several levels, in which every expensive point is also a cheap one."""

from collections.abc import Sequence
from typing import Any

from polyfid.errors import PolyfidError
from polyfid.inputs.inputs import Inputs
from polyfid.sampling.design import Design, kept_points
from polyfid.sampling.optimal import optimal_design
from polyfid.sampling.space_filling import growing_latin_designs, sample_design


def nested_designs(
    inputs: Inputs,
    sizes: Sequence[int],
    *,
    method: str = "sobol",
    index_sets: Sequence[Any] = (),
    seed: int = 0,
    existing: Any = None,
) -> tuple[Design, ...]:
    """A design for each level, cheapest first. Each starts with the next, smaller one, and the last with ``existing``.

    ``method`` is one of `sample_design`'s, or "optimal", which takes one of ``index_sets`` for each level.
    """
    for n in sizes:
        kept_points(inputs, n, existing)
    if list(sizes) != sorted(sizes, reverse=True):
        raise PolyfidError(f"The numbers of runs {list(sizes)} must not rise. Give the cheapest level first.")
    if len(index_sets) != (len(sizes) if method == "optimal" else 0):
        raise PolyfidError('method="optimal" needs one of index_sets for each level, and the other methods take none.')
    if method == "lhs" and existing is None:
        return tuple(growing_latin_designs(inputs, sizes[::-1], seed))[::-1]
    designs: list[Design] = []
    for level in reversed(range(len(sizes))):
        if method == "optimal":
            existing = optimal_design(inputs, index_sets[level], sizes[level], seed=seed, existing=existing)
        else:
            existing = sample_design(inputs, sizes[level], method=method, seed=seed, existing=existing)
        designs.insert(0, existing)
    return tuple(designs)
