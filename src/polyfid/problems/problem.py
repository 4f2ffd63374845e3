"""A model with random inputs, at one or more fidelities."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from polyfid.arrays import Array
from polyfid.inputs import Inputs
from polyfid.runner.level import Level


@dataclass(frozen=True, eq=False)
class Field:
    """A finite-element solution as an output: every level gives its values on the finest mesh.

    ``points`` holds the position of each value, and ``values.reshape(shape)`` lays them out by x, then y. ``mass`` is
    the sparse matrix of the L² inner product, for a model's ``inner_product=``.
    """

    name: str
    levels: tuple[Level, ...]
    points: Array
    shape: tuple[int, int]
    mass: Any

    def __call__(self, X: Any) -> Array:
        return self.levels[-1](X)

    def __repr__(self) -> str:
        return f"Field({self.name}: {len(self.points)} values, {len(self.levels)} levels)"


@dataclass(frozen=True, eq=False)
class Problem:
    """Inputs, and the ``levels`` that give the main output, cheapest first. Calling it runs the top level.

    ``quantities`` holds the levels of each scalar output by name, where there are several.
    """

    name: str
    inputs: Inputs
    levels: tuple[Level, ...]
    quantities: Mapping[str, tuple[Level, ...]] = dataclasses.field(default_factory=dict)
    field: Field | None = None

    def __call__(self, X: Any) -> Array:
        return self.levels[-1](X)

    def __repr__(self) -> str:
        levels = ", ".join(f"{level.name} (cost {level.cost:g})" for level in self.levels)
        return f"Problem({self.name}: {len(self.inputs)} inputs; levels {levels})"
