"""Inputs that keep to a sum, as the fractions of a mixture do."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from polyfid.arrays import Array
from polyfid.inputs.marginals import Marginal

_FEWEST_RUNS = 4
_MOST_INPUTS = 200
# What rounding may leave of the scatter that independent parts would give their sum.
_ROUNDING = 0.04
_FALSE_ALARMS = 2e-3
_SECANT_STEPS = 3


class Sum(NamedTuple):
    """The inputs at ``columns`` add up to ``total``; or to no more, if the table leaves out a ``remainder``."""

    columns: Array
    total: float
    remainder: bool = False
    stretch: float = 1.0
    """Of the normal scores. It gives the parts back the spread that moving them onto the sum takes away."""

    def place(self, X: Array, scores: Array, marginals: Sequence[Marginal]) -> None:
        """Moves the points ``X`` onto the sum by one shift of their normal scores, so each part keeps its bounds."""
        rows = np.flatnonzero(X[:, self.columns].sum(axis=1) > self.total) if self.remainder else np.arange(len(X))
        own, place = [marginals[j] for j in self.columns], np.ix_(rows, self.columns)
        scores = self.stretch * scores[place]
        parts = np.column_stack([each.from_normal(z) for each, z in zip(own, scores.T, strict=True)])
        slope = np.full(len(rows), sum(np.ptp(each.from_normal(np.array([-1.0, 1.0]))) for each in own) / 2)
        shift, excess = np.zeros(len(rows)), parts.sum(axis=1) - self.total
        for _ in range(_SECANT_STEPS):
            step = (-excess / slope).clip(-2, 2)
            shift += step
            parts = np.column_stack([each.from_normal(z + shift) for each, z in zip(own, scores.T, strict=True)])
            change = parts.sum(axis=1) - self.total - excess
            slope = np.divide(change, step, out=slope, where=change * step > 0)
            excess += change
        X[place] = self.settled(parts, np.transpose([each.support for each in own]))

    def settled(self, parts: Array, bounds: Array) -> Array:
        """Shares out what is missing, or too much, by the room that each part has within its (2, parts) ``bounds``."""
        missing = self.total - parts.sum(axis=1, keepdims=True)
        room = np.abs(np.where(missing > 0, bounds[1], bounds[0]) - parts) + 1e-100
        return parts + (np.minimum(missing, 0) if self.remainder else missing) * room / room.sum(axis=1, keepdims=True)


def find_sums(X: Array, columns: Array) -> list[Sum]:
    """The sums that every run keeps to among these varying columns. No two share an input."""
    if len(X) < _FEWEST_RUNS or not 2 <= len(columns) <= _MOST_INPUTS:
        return []
    sums, free = [], np.ones(len(columns), dtype=bool)
    values = X[:, columns]
    for group in _groups(values - values.mean(axis=0)):
        if len(group) > 1 and free[group].all() and (total := _total(values[:, group])) is not None:
            sums.append(Sum(columns[group], total))
            free[group] = False
    for total in (1.0, 100.0):
        group = np.flatnonzero(free & (values.min(axis=0) >= 0) & (values.max(axis=0) <= total))
        group = group[values[:, group].max(axis=0) > total / 100]
        if len(group) > 1 and _stays_below(values[:, group], total):
            sums.append(Sum(columns[group], total, remainder=True))
            free[group] = False
    return sums


def _groups(centred: Array) -> Iterator[Array]:
    """Columns that may add up to a constant: those that explain an earlier one, and then neighbours."""
    sizes, independent = np.linalg.norm(centred, axis=0), [0]
    for j in range(1, centred.shape[1]):
        if len(independent) > len(centred) - 3:
            break
        coef = linalg.lstsq(centred[:, independent] / sizes[independent], centred[:, j])[0] / sizes[independent]
        if np.linalg.norm(centred[:, independent] @ coef - centred[:, j]) > 0.2 * sizes[j]:
            independent.append(j)
        else:
            yield np.r_[np.array(independent)[np.abs(coef + 1) < 0.3], j]
    for first in range(centred.shape[1] - 1):
        scatter = np.linalg.norm(np.cumsum(centred[:, first:], axis=1), axis=0)
        tight = scatter / np.sqrt(np.cumsum(sizes[first:] ** 2))
        yield np.arange(first, first + 1 + tight.argmin())


def _total(parts: Array) -> float | None:
    """The roundest number that the sums agree on."""
    sums = parts.sum(axis=1)
    if sums.std() > min(_ROUNDING * np.sqrt(parts.var(axis=0).sum()), 0.02 * np.abs(parts).sum(axis=1).mean()):
        return None
    slack = sums.std() + 1e-12 * np.abs(parts).max()
    roundings = (float(f"{sums.mean():.{digits}e}") for digits in range(17))
    return next(total for total in (0.0, *roundings) if abs(total - sums.mean()) <= slack)


def _stays_below(parts: Array, total: float) -> bool:
    """Whether no run passes ``total``, though the same values would often do so in other combinations."""
    if parts.sum(axis=1).max() > total * (1 + 1e-9):
        return False
    shuffled = np.random.default_rng(0).permuted(np.tile(parts, (1 + 2000 // len(parts), 1)), axis=0)
    return bool(np.mean(shuffled.sum(axis=1) <= total * (1 + 1e-9)) ** len(parts) < _FALSE_ALARMS)
