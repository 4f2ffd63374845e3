"""What a report speaks of: a single number, or a curve."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polyfid.analysis.quantity_of_interest import output_positions
from polyfid.arrays import Array
from polyfid.models.selection.output_groups import OutputGroup, output_groups
from polyfid.names import locate_names

_MOST_SHOWN_VALUES = 200


@dataclass(frozen=True, eq=False)
class Subject(OutputGroup):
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


def subjects_in(names: Sequence[str], Y: Array | None = None) -> list[Subject]:
    return [Subject(group.name, group.columns, group.grid) for group in output_groups(names, Y)]


def subject_named(wanted: str | int, subjects: Sequence[Subject], names: Sequence[str]) -> Subject:
    """A curve by its name, or any one output by its name or position."""
    if isinstance(wanted, str) and (found := locate_names([wanted], [each.name for each in subjects])[0]) is not None:
        return subjects[found]
    columns = output_positions(names, wanted)
    return Subject(names[columns[0]], columns)
