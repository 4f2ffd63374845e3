"""The derivatives that came with a level's runs, in standardised units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from polyfid.arrays import Array
from polyfid.models.runs import Runs
from polyfid.models.space import STEP, Space


@dataclass(frozen=True, eq=False)
class Derivatives:
    owners: Array
    """(m,): the run of each, rising."""
    columns: Array
    steps: Array
    """(m, width): from the run to the point ahead."""
    Y: Array
    """(m, q): each output's change over its input's range."""

    @classmethod
    def of(cls, runs: Runs, space: Space) -> Self:
        gradients = np.full((0, 1, len(space.inputs)), np.nan) if runs.gradients is None else runs.gradients
        owners, columns = np.nonzero(np.isfinite(gradients).all(axis=1) & space.spanned & space.inputs.numeric)
        steps = np.zeros((len(owners), len(space.inputs)))
        if not len(owners):
            return cls(owners, columns, steps, runs.Y[:0])
        lengths = space.steps(runs.X)[owners, columns]
        steps[np.arange(len(owners)), columns] = lengths
        return cls(owners, columns, steps, gradients[owners, :, columns] * lengths[:, None] / STEP)

    def __len__(self) -> int:
        return len(self.owners)

    def __getitem__(self, rows: Array) -> "Derivatives":
        return Derivatives(self.owners[rows], self.columns[rows], self.steps[rows], self.Y[rows])

    @property
    def variance(self) -> Array:
        """(q,): that of a plane over the inputs' ranges, if it were as steep."""
        return (self.Y**2 / np.bincount(self.columns)[self.columns, None]).sum(axis=0) / 12

    @property
    def noise_pattern(self) -> Array:
        """(m,): a solver's error may follow each derivative's own size, or that of all, so this lies between."""
        if not len(self):
            return np.zeros(0)
        squares = np.square(self.Y).mean(axis=1) + 1e-300
        own = np.bincount(self.columns, squares)[self.columns] / np.bincount(self.columns)[self.columns]
        return np.sqrt(own / squares.mean() + 1e-4)
