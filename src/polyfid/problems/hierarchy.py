"""From one solver for each mesh to a problem with levels for every quantity and for the field."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from polyfid.arrays import Array
from polyfid.inputs import Inputs
from polyfid.problems.elements import Grid
from polyfid.problems.problem import Field, Problem
from polyfid.runner.level import Level

Measure = Callable[[Grid, Array], float]


class Solver(NamedTuple):
    """A function from one row of inputs to values at the nodes of a grid."""

    grid: Grid
    solve: Callable[[Array], Array]


class Recipe(NamedTuple):
    """How to make a level's solver. It pickles in a few bytes, and each process assembles it once."""

    name: str
    cost: float
    assemble: Callable[..., Solver]
    arguments: tuple[Hashable, ...]


@lru_cache(maxsize=32)
def _solver(recipe: Recipe) -> Solver:
    return recipe.assemble(*recipe.arguments)


@dataclass(frozen=True)
class _Quantity:
    recipe: Recipe
    inputs: Inputs
    measure: Measure

    def __call__(self, X: Any) -> Array:
        grid, solve = _solver(self.recipe)
        return np.array([self.measure(grid, solve(row)) for row in self.inputs.encode(X)])


@lru_cache(maxsize=32)
def _interpolation(coarse: Grid, fine: Grid) -> Any:
    return coarse.interpolation_to(fine)


@dataclass(frozen=True)
class _FieldValues:
    recipe: Recipe
    inputs: Inputs
    finest: Recipe

    def __call__(self, X: Any) -> Array:
        grid, solve = _solver(self.recipe)
        interpolation = _interpolation(grid, _solver(self.finest).grid)
        rows = self.inputs.encode(X)
        values = np.empty((len(rows), interpolation.shape[0]))
        for i, row in enumerate(rows):
            values[i] = interpolation @ solve(row)
        return values


def mean_value(grid: Grid, values: Array) -> float:
    return float(grid.areas @ values) / grid.length


def largest_value(grid: Grid, values: Array) -> float:
    return float(np.abs(values).max())


def mesh_problem(
    name: str, inputs: Inputs, recipes: Sequence[Recipe], field_name: str, measures: Mapping[str, Measure]
) -> Problem:
    """The problem whose main output is the first of ``measures``."""

    def levels(function: Callable[..., Any], argument: Any) -> tuple[Level, ...]:
        return tuple(Level(function(each, inputs, argument), cost=each.cost, name=each.name) for each in recipes)

    quantities = {label: levels(_Quantity, measure) for label, measure in measures.items()}
    grid = _solver(recipes[-1]).grid
    field = Field(field_name, levels(_FieldValues, recipes[-1]), grid.points, grid.shape, grid.mass)
    return Problem(name, inputs, next(iter(quantities.values())), quantities, field)
