"""A model's outputs as people think of them: single numbers, and curves."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polyfid.analysis.question import output_positions
from polyfid.arrays import Array
from polyfid.names import locate_names

_ON_A_GRID = re.compile(r"(.+?)\s*\[\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*\]")
_NUMBERED = re.compile(r"(.*?[^\d_ .-])[_ .]?(\d+)")
_LEAST_NUMBERED = 13
_MOST_SHOWN_VALUES = 200


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    columns: Array
    grid: Array | None = None
    """For a curve: the rising place of each column."""

    @cached_property
    def shown(self) -> "Subject":
        """A long curve at evenly spread places."""
        if self.grid is None or len(self.grid) <= _MOST_SHOWN_VALUES:
            return self
        kept = np.linspace(0, len(self.grid) - 1, _MOST_SHOWN_VALUES).round().astype(int)
        return Subject(self.name, self.columns[kept], self.grid[kept])

    @property
    def output(self) -> int | Array:
        """For the statistics' ``output=``."""
        return int(self.columns[0]) if self.grid is None else self.shown.columns


def subjects_in(names: Sequence[str]) -> list[Subject]:
    """Outputs named ``name[place]`` are a curve, and so is a long series such as ``y0``, ``y1``, ..."""
    series: dict[tuple[str, int], list[tuple[float, int]]] = {}
    for column, name in enumerate(names):
        if found := _ON_A_GRID.fullmatch(name):
            series.setdefault((found[1], 2), []).append((float(found[2]), column))
        elif found := _NUMBERED.fullmatch(name):
            series.setdefault((found[1], _LEAST_NUMBERED), []).append((float(found[2]), column))
    subjects, single = [], np.ones(len(names), dtype=bool)
    for (name, least), members in series.items():
        if len(members) >= least:
            grid, columns = np.array(sorted(members)).T
            subjects.append(Subject(name, columns.astype(int), grid))
            single[columns.astype(int)] = False
    subjects += [Subject(names[column], np.array([column])) for column in np.flatnonzero(single).tolist()]
    return sorted(subjects, key=lambda subject: subject.columns.min())


def subject_named(wanted: str | int, subjects: Sequence[Subject], names: Sequence[str]) -> Subject:
    """A curve by its name, or any one output by its name or position."""
    if isinstance(wanted, str) and (found := locate_names([wanted], [each.name for each in subjects])[0]) is not None:
        return subjects[found]
    columns = output_positions(names, wanted)
    return Subject(names[columns[0]], columns)
