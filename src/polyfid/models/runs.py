"""Runs as models see them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polyfid.archive.codec import storable
from polyfid.arrays import Array, row_blocks
from polyfid.inputs.inputs import Inputs
from polyfid.models.predictors.base import Predictor
from polyfid.models.predictors.columns import Columns
from polyfid.regression.inner_product import InnerProduct


@storable("runs", X="n d", Y="n q", weights="n ?", gradients="n q d ?", noise="n q ?")
@dataclass(frozen=True, eq=False)
class Runs:
    """Coded points (n, d), outputs (n, q) and importance weights. An input that a level lacks is held constant."""

    X: Array
    Y: Array
    weights: Array | None = None
    gradients: Array | None = None
    """(n, q, d), by the coded inputs in their own units. NaN where unknown, and None if none is known."""
    noise: Array | None = None
    """(n, q): the standard deviation of each value. NaN where not given, and None if none is given."""

    def __post_init__(self) -> None:
        for name in ("gradients", "noise"):
            if (given := getattr(self, name)) is not None and np.isnan(given).all():
                object.__setattr__(self, name, None)

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: Array | slice) -> "Runs":
        optional = (self.weights, self.gradients, self.noise)
        return Runs(self.X[rows], self.Y[rows], *(None if each is None else each[rows] for each in optional))

    def outputs(self, columns: Array) -> "Runs":
        """Some of the outputs, on the rows that have them all."""
        optional = (None if each is None else each[:, columns] for each in (self.gradients, self.noise))
        return Runs(self.X, self.Y[:, columns], self.weights, *optional).complete()

    def transformed(self, Y: Array, slope: Array | float) -> "Runs":
        """With ``Y`` a function of each output alone, whose derivative at the runs is ``slope``, (n, q)."""
        gradients = None if self.gradients is None else self.gradients * np.asarray(slope)[..., None]
        return Runs(self.X, Y, self.weights, gradients, None if self.noise is None else self.noise * np.abs(slope))

    def combined(self, Y: Array, mixes: Array) -> "Runs":
        """With ``Y`` a constant plus ``self.Y @ mixes.T``. The outputs' noises count as independent."""

        def mixed(values: Array, mixes: Array) -> Array:
            unknown = np.isnan(values) @ (mixes != 0).T
            return np.where(unknown, np.nan, np.nan_to_num(values) @ mixes.T)

        gradients = None if self.gradients is None else mixed(self.gradients.swapaxes(1, 2), mixes).swapaxes(1, 2)
        noise = None if self.noise is None else np.sqrt(mixed(self.noise**2, mixes**2))
        return Runs(self.X, Y, self.weights, gradients, noise)

    def complete(self) -> "Runs":
        whole: Any = ~np.isnan(self.Y).any(axis=1)
        return self if whole.all() else self[whole]

    @cached_property
    def varying(self) -> Array:
        """(d,): whether each input changes by more than rounding."""
        return np.ptp(self.X, axis=0) > 4 * np.spacing(np.abs(self.X).max(axis=0))

    @cached_property
    def distinct_values(self) -> Array:
        """(d,): how many values each input takes."""
        return 1 + self.varying * np.count_nonzero(np.diff(np.sort(self.X, axis=0), axis=0), axis=0)

    @cached_property
    def repeats(self) -> Array:
        """(n,): a number for each row, from 0, that rows at the same point share."""
        return np.unique(point_keys(self.X, self.X), return_inverse=True)[1]

    @cached_property
    def spread(self) -> Array:
        """(q,): each output's weighted standard deviation."""
        parts = [self.Y[:, columns] for columns in row_blocks(self.Y.shape[1], len(self))]
        return np.sqrt(np.concatenate([self.average((part - self.average(part)) ** 2) for part in parts]))

    def average(self, values: Array) -> Array:
        """The weighted mean over rows, leaving out NaN; NaN if nothing is left."""
        weights = np.ones(len(self)) if self.weights is None else self.weights
        known = ~np.isnan(values)
        if known.all():
            return weights @ values / weights.sum()
        with np.errstate(invalid="ignore"):
            return weights @ np.where(known, values, 0) / (weights @ known)

    def scatter_of_repeats(self) -> tuple[Array, int]:
        """The (q,) variance among runs at the same point, and its degrees of freedom; NaN and 0 without repeats."""
        counts = np.bincount(self.repeats)
        repeated = counts[self.repeats] > 1
        if not repeated.any():
            return np.full(self.Y.shape[1], np.nan), 0
        groups, values = np.unique(self.repeats[repeated], return_inverse=True)[1], self.Y[repeated]
        sums = np.zeros((groups.max() + 1, values.shape[1]))
        np.add.at(sums, groups, values)
        degrees_of_freedom = len(values) - len(sums)
        deviations = values - sums[groups] / np.bincount(groups)[groups, None]
        return np.nansum(deviations**2, axis=0) / degrees_of_freedom, degrees_of_freedom


def point_grid(reference: Array) -> tuple[Array, Array]:
    """The origin of the cells of ``point_keys``, and how many there are to a unit of each input."""
    span = np.ptp(reference, axis=0)
    # An irrational step keeps round numbers away from the edges of the cells.
    return reference.min(axis=0), np.divide(np.pi * 1e8, span, out=np.zeros_like(span), where=span > 0)


def point_keys(X: Array, reference: Array) -> Array:
    """Sortable keys, equal for points that agree to about a billionth of the range of ``reference``.

    Inputs that are constant in ``reference`` are ignored.
    """
    low, density = point_grid(reference)
    cells = np.rint((X - low) * density) + 0.0
    return np.ascontiguousarray(cells).view(f"S{8 * X.shape[1]}").ravel()


class Lookup:
    """Finds the row of ``known`` at which each point stands, or -1."""

    def __init__(self, known: Array) -> None:
        self._box = np.stack([known.min(axis=0), known.max(axis=0)])
        self._keys, self._rows = np.unique(point_keys(known, self._box), return_index=True)

    def __call__(self, X: Array) -> Array:
        keys = point_keys(X, self._box)
        places = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.where(self._keys[places] == keys, self._rows[places], -1)


def spread_rows(rows: int, count: int) -> Array:
    """At most ``count`` row numbers, rising, from all over a table. The golden ratio falls in step with no grid."""
    return np.sort(np.argsort(np.arange(rows) * (np.sqrt(5) - 1) / 2 % 1)[:count])


@dataclass(frozen=True, eq=False)
class Task:
    """What a model is fitted to. No output is missing, and every level has the same inputs and outputs."""

    inputs: Inputs
    runs: Runs
    cheap: tuple[Runs | Predictor, ...] = ()
    """Cheapest first: runs, or a function or fitted model."""
    inner_product: InnerProduct | None = None
    level_names: tuple[str, ...] = ()
    """For each cheap level, then the top. Names that do not fit the levels give way to the defaults."""
    bounds: Array | None = None
    """(2, q): the least and the greatest value that the user declared for each output, or else -inf and inf."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "level_names", named_levels(self.level_names, len(self.cheap)))

    def outputs(self, columns: Array) -> "Task":
        """The same task for some of the outputs."""
        cheap = (level.outputs(columns) if isinstance(level, Runs) else Columns(level, columns) for level in self.cheap)
        bounds = None if self.bounds is None else self.bounds[:, columns]
        return Task(self.inputs, self.runs.outputs(columns), tuple(cheap), None, self.level_names, bounds)


def named_levels(names: Sequence[str | None], cheap: int) -> tuple[str, ...]:
    """The user's names for ``cheap`` levels and the top one, with defaults where there are none."""
    defaults = (*(f"cheap level {place + 1}" for place in range(cheap)), "the expensive level")
    if len(names) != len(defaults):
        return defaults
    return tuple(name or default for name, default in zip(names, defaults, strict=True))


def is_own_name(name: str) -> bool:
    return not re.fullmatch(r"cheap level \d+|the expensive level", name)


def level_phrase(name: str, *, capital: bool = False) -> str:
    """A level as a sentence calls it."""
    phrase = f'level "{name}"' if is_own_name(name) else name
    return phrase[0].upper() + phrase[1:] if capital else phrase
