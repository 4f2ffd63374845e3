"""Designs for several levels, in which every expensive point is also a cheap one."""

from collections.abc import Sequence
from typing import Any

from polyfid.errors import PolyfidError
from polyfid.inputs.inputs import Inputs
from polyfid.sampling.design import Design, kept_points
from polyfid.sampling.optimal import optimal_design
from polyfid.sampling.space_filling import growing_latin_designs, sample_design


def nested_designs(
    inputs: Inputs, sizes: Sequence[int], *, method: str = "sobol", index_sets: Sequence[Any] = (), seed: int = 0
) -> tuple[Design, ...]:
    """A design for each level, cheapest first. Each starts with the points of the next, smaller one.

    ``method`` is one of `sample_design`'s, or "optimal", which takes one of ``index_sets`` for each level.
    """
    for n in sizes:
        kept_points(inputs, n, None)
    if list(sizes) != sorted(sizes, reverse=True):
        raise PolyfidError(f"The numbers of runs {list(sizes)} must not rise. Give the cheapest level first.")
    if len(index_sets) != (len(sizes) if method == "optimal" else 0):
        raise PolyfidError('method="optimal" needs one of index_sets for each level, and the other methods take none.')
    if method == "lhs":
        return tuple(growing_latin_designs(inputs, sizes[::-1], seed))[::-1]
    if method != "optimal":
        return tuple(sample_design(inputs, n, method=method, seed=seed) for n in sizes)
    designs: list[Design] = []
    for n, index_set in zip(sizes[::-1], index_sets[::-1], strict=True):
        designs.insert(0, optimal_design(inputs, index_set, n, seed=seed, existing=designs[0] if designs else None))
    return tuple(designs)
