"""Values and derivatives as the rows of one least-squares problem, each weighted by how far it can be trusted."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from polyfid.arrays import Array, row_blocks
from polyfid.inputs.inputs import Inputs
from polyfid.models.embedding import EmbeddedInputs
from polyfid.models.predictors.circles import Circles
from polyfid.models.runs import Runs
from polyfid.polynomials.basis import Basis, Expansion, Families

VALUE = -1


@dataclass(frozen=True, eq=False, kw_only=True)
class Equations(Runs):
    """A row for each value, followed by one for each of its run's derivatives that all the outputs have.

    A derivative is by its input's reference variable, or its angle, and is scaled to err as much as a typical value.
    """

    along: Array
    """The input of a derivative, or ``VALUE``."""
    scales: Array
    run: Array
    circles: Circles | None
    values: Runs
    """The runs that the rows come from."""

    @classmethod
    def of(cls, inputs: Inputs, runs: Runs, misfits: Array) -> Self:
        """``misfits`` are the variances of what a polynomial leaves of the values, and of each input's derivatives.

        They are in units of the outputs' variances, and hold any noise that is not given.
        """
        circles = inputs.circles if isinstance(inputs, EmbeddedInputs) else None
        table = _table(inputs, circles, runs)
        run, slot = np.nonzero(~np.isnan(table).any(axis=1))
        variances = misfits[0] + relative_noise(runs)
        scales = np.where(slot > 0, np.sqrt(variances.mean() / misfits[slot]), 1.0)
        weights = np.where(slot > 0, 1.0, variances.mean() / variances[run])
        weights *= 1.0 if runs.weights is None else runs.weights[run] / runs.weights.mean()
        Y = table[run, :, slot] * scales[:, None]
        return cls(runs.X[run], Y, weights, along=slot - 1, scales=scales, run=run, circles=circles, values=runs)

    def like(self, inputs: Inputs, runs: Runs) -> "Equations":
        """The same rows and weights for other outputs at the same points, which have all these derivatives."""
        return replace(self, Y=_table(inputs, self.circles, runs)[self.run, :, self.along + 1] * self.scales[:, None])

    def __getitem__(self, rows: Array | slice) -> "Equations":
        fields = {name: getattr(self, name)[rows] for name in ("X", "Y", "weights", "along", "scales", "run")}
        return replace(self, **fields)

    @cached_property
    def spread(self) -> Array:
        return self.values.spread

    @cached_property
    def repeats(self) -> Array:
        return np.unique(self.values.repeats[self.run] * (self.X.shape[1] + 1) + self.along, return_inverse=True)[1]

    def design(self, basis: Basis, rows: slice) -> Array:
        X, along = self.X[rows], self.along[rows]
        design, slopes = basis(X), along != VALUE
        if slopes.any():
            design[slopes] = self._slopes(basis, X[slopes], along[slopes]) * self.scales[rows][slopes, None]
        return design

    def _slopes(self, basis: Basis, X: Array, along: Array) -> Array:
        slopes = _term_slopes(basis, X, along)
        if self.circles is not None:
            maps = basis.families.maps
            for sine, cosine in enumerate(self.circles.columns, start=X.shape[1] - len(self.circles)):
                own, rates = along == cosine, maps[[cosine, sine], 3] / maps[[cosine, sine], 2]
                by_sine = _term_slopes(basis, X[own], np.full(own.sum(), sine))
                slopes[own] = rates[1] * X[own, cosine, None] * by_sine - rates[0] * X[own, sine, None] * slopes[own]
        return slopes


def needs_equations(runs: Runs) -> bool:
    return runs.gradients is not None or runs.noise is not None


def units_of(runs: Runs) -> Array:
    """(q,): each output's spread, or 1 where it has none."""
    return np.where(runs.spread > 0, runs.spread, 1.0)


def relative_noise(runs: Runs) -> Array:
    """(n,): the variance given for each run, over the outputs'. A run that has none is taken to be like the others."""
    if runs.noise is None:
        return np.zeros(len(runs))
    variances = (runs.noise / units_of(runs)) ** 2
    return np.where(np.isnan(variances), np.nan_to_num(runs.average(variances)), variances).mean(axis=1)


def design_of(basis: Basis, runs: Runs, rows: slice = slice(None)) -> Array:
    return runs.design(basis, rows) if isinstance(runs, Equations) else basis(runs.X[rows])


def residuals_of(expansion: Expansion, runs: Runs) -> Array:
    if not isinstance(runs, Equations):
        return runs.Y - expansion(runs.X)
    blocks = row_blocks(len(runs), len(expansion.basis), 1 << 22)
    return runs.Y - np.vstack([runs.design(expansion.basis, rows) @ expansion.coef for rows in blocks])


def values_of(runs: Runs) -> Runs:
    return runs.values if isinstance(runs, Equations) else runs


def _table(inputs: Inputs, circles: Circles | None, runs: Runs) -> Array:
    """(n, q, slots): the values, then the derivatives. That by an angle stands in its cosine's place."""
    if runs.gradients is None:
        return runs.Y[:, :, None]
    rates = np.column_stack([own.variable_map.derivative(x) for own, x in zip(inputs.marginals, runs.X.T, strict=True)])
    rates[:, [marginal.max_degree == 0 or marginal.labels is not None for marginal in inputs.marginals]] = np.nan
    if circles is None:
        return np.dstack([runs.Y, runs.gradients / rates[:, None]])
    rates[:, circles.columns] = circles.rates
    return np.dstack([runs.Y, circles.along(runs.X, runs.gradients) / rates[:, None, : -len(circles)]])


def _term_slopes(basis: Basis, X: Array, along: Array) -> Array:
    """(n, terms): each term's derivative by the reference variable of each point's input."""
    families, factors = basis.families, basis.table_rows
    table = families.table(X)
    owners = np.r_[VALUE, np.repeat(np.arange(len(families.maps)), families.degrees)]
    differentiated = owners[:, None] == along
    table = np.where(differentiated, _table_slopes(families, table), table)
    slopes, involved = table[factors[:, 0]], differentiated[factors[:, 0]]
    for column in factors.T[1:]:
        slopes *= table[column]
        involved |= differentiated[column]
    return (slopes * involved).T


def _table_slopes(families: Families, table: Array) -> Array:
    """By differentiating the recurrence. Degree 1 gives the variable back."""
    slopes = np.zeros_like(table)
    for low, high in zip(families.offsets[:-1], families.offsets[1:], strict=True):
        for row in range(low, high):
            a, b = families.steps[row]
            if row == low:
                variable, slopes[row] = a + b * table[row], 1 / b
            else:
                before = families.steps[row - 1, 1] * slopes[row - 2] if row > low + 1 else 0.0
                slopes[row] = (table[row - 1] + (variable - a) * slopes[row - 1] - before) / b
    return slopes
