"""Orthogonal matching pursuit with double Dörfler marking: the steps, on runs that may grow between them."""

from dataclasses import dataclass

import numpy as np

from polyfid.archive.codec import storable
from polyfid.arrays import Array
from polyfid.errors import PolyfidError
from polyfid.inputs.inputs import Inputs
from polyfid.models.chaos.equations import residuals_of, values_of
from polyfid.models.chaos.growing import GrowingFit, overlaps_and_chance
from polyfid.models.chaos.marking import dorfler, near_the_strongest, neighbours, outside, with_ancestors
from polyfid.models.runs import Runs
from polyfid.polynomials.basis import Basis, Expansion, max_degrees
from polyfid.polynomials.index_sets import MAX_DEGREE, IndexSet
from polyfid.regression.inner_product import InnerProduct, squared_norms

ROUNDING_ERROR = 1e-14
_MOST_LOOKED_AT = 4000


@storable("dorfler_step")
@dataclass(frozen=True)
class Step:
    """The fit after one step used the first ``terms`` of the final set, and the first ``runs``."""

    terms: int
    runs: int
    error: float
    """The estimated RMS error over the output's standard deviation."""


@dataclass(frozen=True)
class Marking:
    theta: tuple[float, float]
    look_ahead: bool
    inner_product: InnerProduct | None

    def __post_init__(self) -> None:
        if np.shape(self.theta) != (2,) or not all(0 < share <= 1 for share in self.theta):
            raise PolyfidError(f"theta={self.theta!r} must be two shares above 0 and up to 1, such as (0.9, 0.7).")


class Pursuit:
    """A downward closed set, from the constant on, with its coefficients and their residual at the runs."""

    def __init__(self, inputs: Inputs, runs: Runs, marking: Marking) -> None:
        self.marking, self.fit = marking, GrowingFit.start(inputs, runs)
        self._limits = np.minimum(max_degrees(inputs), MAX_DEGREE - 2)
        self._barred = self.fit.index_set[:0]
        """Candidates that the present runs cannot tell from the terms."""
        self._adopt(self.fit.expansion())

    def _adopt(self, expansion: Expansion) -> None:
        self.expansion, self.residual = expansion, residuals_of(expansion, self.fit.runs)

    def __len__(self) -> int:
        return len(self.fit.basis)

    def relative(self, squares: Array, runs: Runs) -> float:
        """The root of the mean of these squared norms over ``runs``, over the spread of all runs."""
        known = values_of(self.fit.runs)
        spread = known.average(squared_norms(known.Y - known.average(known.Y), self.marking.inner_product))
        floor = (4 * np.finfo(float).eps) ** 2 * squared_norms(known.Y[:1], self.marking.inner_product)[0]
        return float(np.sqrt(max(runs.average(squares) - floor, 0) / spread)) if spread else 0.0

    def error(self) -> float:
        """Generalised cross-validation, which takes the terms as given."""
        runs = self.fit.runs
        squares = squared_norms(self.residual, self.marking.inner_product)
        return self.relative(squares, runs) / max(1 - len(self) / len(runs), 1e-3)

    def extend(self, runs: Runs) -> None:
        """Take in further runs, which follow the present ones."""
        self.fit, self._barred = self.fit.with_runs(runs), self._barred[:0]
        self._adopt(self.expansion)

    def advance(self, room: int) -> bool:
        """Add at most ``room`` terms. False if there is none left to add."""
        while len(marked := self._first_marking()):
            known, trial = len(self), self.fit.with_terms(marked)
            self._barred = self._barred | outside(marked, trial.index_set)
            if len(trial.basis) == known:
                continue
            coef = trial.solve(self.residual)
            coef[:known] += self.expansion.coef
            chosen = dorfler(squared_norms(coef[known:], self.marking.inner_product), self.marking.theta[1])
            added = with_ancestors(trial.index_set[known + chosen[:room]], self.fit.index_set)
            kept = np.r_[np.ones(known, dtype=bool), added.positions(trial.index_set[known:]) >= 0]
            # The trial's new terms rise in degree, so any start of them keeps the set closed.
            kept &= np.cumsum(kept) <= known + room
            self.fit = trial.keeping(kept)
            self._adopt(Expansion(self.fit.basis, coef[kept]))
            return True
        return False

    def _first_marking(self) -> IndexSet:
        """The candidates that hold the share θ₁ of the residual's inner products, as many as the runs can fit."""
        terms, runs = self.fit.index_set, self.fit.runs
        margin = terms.reduced_margin()
        near = pool = outside(margin.within(self._limits), self._barred)
        if self.marking.look_ahead:
            pool = near | outside(self._farther(margin), self._barred)
        if not len(pool):
            return pool
        basis = Basis.of(self.fit.inputs, pool)
        squares, chance = overlaps_and_chance(basis, runs, self.residual, self.marking.inner_product)
        # A term beyond the margin takes part only if it stands out from chance, and from all within the margin.
        bar = np.maximum(2 * np.log(len(pool)) * chance, squares[: len(near)].max(initial=0))
        eligible = np.flatnonzero((np.arange(len(pool)) < len(near)) | (squares > bar))
        capacity = max(1, (len(runs) - len(terms)) // 2)
        marked = eligible[dorfler(squares[eligible], self.marking.theta[0])[:capacity]]
        return outside(with_ancestors(pool[marked], terms), self._barred)[: max(1, len(runs) - len(terms) - 1)]

    def _farther(self, margin: IndexSet) -> IndexSet:
        """Past a zero coefficient: two degrees above a strong term, or the product of two inputs."""
        terms = self.fit.index_set
        most = min(_MOST_LOOKED_AT, 20 * len(margin) + 100)
        squares = squared_norms(self.expansion.coef, self.marking.inner_product)
        linear = margin[margin.degrees == 1][: max(1, most // (2 * terms.dimension))]
        return near_the_strongest(terms, squares, self._limits, most) | outside(neighbours(linear, self._limits), terms)
