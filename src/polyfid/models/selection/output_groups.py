"""A model's outputs as people think of them: single numbers, and curves or fields, each on its own scale."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from polyfid.arrays import Array
from polyfid.models.outcome import Fit
from polyfid.models.runs import Runs, Task

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_ON_A_GRID = re.compile(rf"(.+?)\s*\[\s*([-+]?{_NUMBER})\s*\]")
_NUMBERED = re.compile(rf"((?:(?<![^\W_])-)?{_NUMBER})")
LONG = 13
"""The fewest numbered outputs that make a field."""
_MOST_PARTS = 32
_JUMP = 5


@dataclass(frozen=True, eq=False)
class OutputGroup:
    name: str
    columns: Array
    grid: Array | None = None
    """For a curve or field: the rising place of each column."""

    def error(self, fit: Fit) -> float:
        """The stated error over the spread, of the group as a whole."""
        if fit.inner_product is not None and len(self.columns) == len(fit.output_names):
            return fit.field_error
        variances, squares = fit.runs.spread[self.columns] ** 2, fit.errors[self.columns] ** 2
        return float(np.sqrt(variances @ squares / variances.sum() if variances.any() else squares.mean()))


def output_groups(names: Sequence[str], Y: Array | None = None) -> list[OutputGroup]:
    """Outputs named ``name[place]`` are a curve, and so is a long series whose names differ in a number.

    Where the outputs have no names of their own, the runs' ``Y`` can show single numbers at either end of a field.
    """
    if len(names) >= LONG and all(name == f"y{column}" for column, name in enumerate(names)):
        first, last = (0, 0) if Y is None else (_scalars_before_a_field(end[:, : 2 * LONG]) for end in (Y, Y[:, ::-1]))
        columns = np.arange(first, len(names) - last) if len(names) - first - last >= LONG else np.arange(len(names))
        groups = [OutputGroup("y", columns, columns.astype(float))]
    else:
        groups = list(_series(names))
    single = np.ones(len(names), dtype=bool)
    for group in groups:
        single[group.columns] = False
    groups += [OutputGroup(names[column], np.array([column])) for column in np.flatnonzero(single).tolist()]
    return sorted(groups, key=lambda group: group.columns.min())


def _series(names: Sequence[str]) -> Iterator[OutputGroup]:
    series: dict[tuple[str, ...], list[tuple[int, list[str]]]] = {}
    for column, name in enumerate(names):
        if found := _ON_A_GRID.fullmatch(name):
            series.setdefault((found[1],), []).append((column, [found[2]]))
        elif len(parts := _NUMBERED.split(name)) > 1:
            series.setdefault(tuple(parts[::2]), []).append((column, parts[1::2]))
    for words, members in series.items():
        if len(members) >= (2 if len(words) == 1 else LONG):
            columns, numbers = np.array([column for column, _ in members]), np.array([n for _, n in members], float)
            varying = np.flatnonzero(np.ptp(numbers, axis=0))
            grid = numbers[:, varying[0]] if len(varying) == 1 else np.arange(len(columns), dtype=float)
            fixed = ["*" if place in varying else text for place, text in enumerate(members[0][1])]
            name = "".join(word + text for word, text in zip(words, [*fixed, ""], strict=False)).rstrip("*_ .-=")
            order = np.argsort(grid, kind="stable")
            yield OutputGroup(words[0] if len(words) == 1 else name or "y", columns[order], grid[order])


def groups_of(fit: Fit) -> list[OutputGroup]:
    """An inner product makes all outputs one field."""
    groups = output_groups(fit.output_names, fit.runs.Y if fit.inner_product is None else None)
    if fit.inner_product is None or len(groups) == 1:
        return groups
    return [OutputGroup("the field", np.arange(len(fit.output_names)), np.arange(len(fit.output_names), dtype=float))]


def _scalars_before_a_field(Y: Array) -> int:
    """How many columns come before a jump, in value or in how they move, that dwarfs the steps after it."""
    centred = np.nan_to_num(Y - np.nanmean(Y, axis=0))
    sizes = np.linalg.norm(centred, axis=0)
    varies = sizes > 1e-9 * np.nanmax(np.abs(Y), axis=0)
    cosines = (centred[:, 1:] * centred[:, :-1]).sum(axis=0) / (sizes[1:] * sizes[:-1] + 1e-300)
    turns = np.sqrt((1 - cosines**2).clip(0)) * varies[1:] * varies[:-1] + 0.01
    steps = np.linalg.norm(np.nan_to_num(np.diff(Y, axis=1)), axis=0) + 0.01 * sizes[1:]
    counts = [
        count
        for count in range(1, min(LONG, len(sizes) - LONG + 1))
        if varies[:count].any()
        and any(m[count - 1] > _JUMP * m[count : count + LONG].max() > 0 for m in (steps, turns))
    ]
    return max(counts, default=0)


def columns_to_fit_apart(task: Task, names: Sequence[str], *, whole: bool = False) -> list[Array]:
    """Each curve or field, and the single numbers; split further where outputs are missing in different runs."""
    if task.inner_product is not None:
        return [np.arange(len(names))]
    groups = output_groups(names, task.runs.Y)
    parts = [np.sort(group.columns) for group in groups if group.grid is not None]
    singles = [group.columns for group in groups if group.grid is None]
    # A model fits a few numbers apart by itself, and finds out whether a great many have modes in common.
    parts += singles if LONG <= len(singles) <= _MOST_PARTS or not singles else [np.concatenate(singles)]
    parts = [np.arange(len(names))] if whole else parts
    tables = [level.Y for level in (task.runs, *task.cheap) if isinstance(level, Runs)]
    if not any(np.isnan(Y).any() for Y in tables):
        return parts
    gaps = np.packbits(np.vstack([np.isnan(Y) for Y in tables]), axis=0)
    split = []
    for columns in parts:
        patterns = np.unique(gaps[:, columns], axis=1, return_inverse=True)[1].ravel()
        split += [columns[patterns == k] for k in np.unique(patterns)] if patterns.max() < _MOST_PARTS else [columns]
    return split
