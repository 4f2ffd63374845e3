"""Beyond the outermost runs a polynomial of high degree can go wild, and its moments with it.

Such a tail is replaced by a straight line, and the result is projected on the polynomials again.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from polyfid.archive.codec import Deferred
from polyfid.arrays import Array
from polyfid.inputs.inputs import Inputs
from polyfid.inputs.marginals import LINEAR, Marginal, VariableMap
from polyfid.models.gp.polynomial_kernel import pruned
from polyfid.models.gp.polynomial_prior import long_tailed
from polyfid.models.outcome import Outcome
from polyfid.models.predictors.polynomial import ProjectedPolynomial
from polyfid.models.runs import Runs
from polyfid.polynomials.basis import Basis, Expansion, Families
from polyfid.polynomials.index_sets import DEGREE_BITS, IndexSet, in_form
from polyfid.polynomials.recurrences import recurrence_for, reference_quadrature

_PROJECTED_DEGREE = 80
# How many runs may lie beyond a cut.
_RANKS = (0, 1, 2, 3, 5, 8, 13)
_JUDGING_RUNS = 2
# The line is the secant over this share of the way back to the median run.
_SECANT_SHARE = 0.25
_PRUNED_SHARE_OF_ERROR = 0.02
_FEWEST_RUNS = 8
_NORM_TOLERANCE = 1e-8


class _Cut(NamedTuple):
    """From ``edge`` outwards, the line through the polynomial at ``edge`` and ``anchor``, in the reference variable."""

    edge: float
    anchor: float
    rows: Array
    """The runs beyond the edge, then the one on it."""


class _Section:
    """An expansion as polynomials in one input, one for each product of the other inputs' polynomials."""

    def __init__(self, expansion: Expansion, position: int, marginal: Marginal) -> None:
        self._families, terms, self._position = expansion.basis.families, expansion.basis.index_set, position
        own = (terms.factor_inputs == position) * terms.factor_degrees
        others, groups = np.unique(in_form(np.where(own > 0, 0, terms.factors)), axis=0, return_inverse=True)
        self._others = Basis(self._families, IndexSet.from_state(terms.dimension, others))
        self._coef = np.zeros((own.max() + 1, len(others), expansion.coef.shape[1]))
        self._coef[own.sum(axis=1), groups.ravel()] = expansion.coef
        degree = int(min(_PROJECTED_DEGREE, marginal.max_degree))
        steps = np.vstack([[0.0, 1.0], np.column_stack(recurrence_for(marginal, degree))])
        self._own = Families(np.array([VariableMap(LINEAR, 0.0, 1.0)], dtype=float), np.array([1, degree + 1]), steps)
        self._nodes, self._masses = reference_quadrature(marginal)

    def _table(self, t: Array, *cuts: _Cut) -> Array:
        """(degrees, len(t)): the input's polynomials, with their tails cut."""
        table = self._own.table(t[:, None])[: len(self._coef)]
        for edge, anchor, _ in cuts:
            (inner, outer), along = self._table(np.array([anchor, edge])).T, (t - edge) / (edge - anchor)
            table = np.where(along > 0, outer[:, None] + np.outer(outer - inner, along), table)
        return table

    def values(self, X: Array, t: Array, *cuts: _Cut) -> Array:
        return np.einsum("kn,knq->nq", self._table(t, *cuts), self._others(X) @ self._coef)

    def change(self, cut: _Cut) -> float:
        """The mean square of what the cut takes away, under the inputs' distributions."""
        beyond = (self._nodes - cut.edge) * (cut.edge - cut.anchor) > 0
        t = self._nodes[beyond]
        weighted = (self._table(t) - self._table(t, cut)) * np.sqrt(self._masses[beyond])
        return float(np.square(np.tensordot(np.linalg.qr(weighted.T, mode="r"), self._coef, 1)).sum())

    def projected(self, inputs: Inputs, cuts: list[_Cut], allowance: Array) -> Expansion:
        table = self._own.table(self._nodes[:, None])
        # For a discrete distribution the recurrence loses its accuracy long before the last degree.
        sound = np.cumprod(np.abs(table**2 @ self._masses - 1) < _NORM_TOLERANCE).astype(bool)
        operator = (table[sound] * self._masses) @ self._table(self._nodes, *cuts).T
        coef = np.tensordot(operator, self._coef, 1).reshape(-1, self._coef.shape[2])
        others = self._others.index_set
        degrees = np.repeat(np.arange(len(operator)), len(others))
        own = np.where(degrees > 0, self._position << DEGREE_BITS | degrees, 0)
        factors = in_form(np.column_stack([np.tile(others.factors, (len(operator), 1)), own]).astype(np.int32))
        return pruned(Expansion(Basis.of(inputs, IndexSet.from_state(len(inputs), factors)), coef), allowance)


def with_straight_tails(inputs: Inputs, runs: Runs, outcome: Outcome) -> Outcome:
    """The same fit of a polynomial, without the tails that the runs, which are distinct, do not vouch for."""
    first: Any = outcome.predictor
    expansion, box = first.as_expansion(), np.tile([[-np.inf], [np.inf]], len(inputs))
    suspects = np.flatnonzero(long_tailed(inputs) & (expansion.basis.index_set.max_degrees > 2))
    # Only under independent inputs is the projection close to the function where the runs lie.
    if not len(suspects) or len(runs) < _FEWEST_RUNS or inputs.correlation is not None:
        return outcome
    held_out = outcome.held_out.value.copy()
    for position in suspects.tolist():
        marginal = inputs.marginals[position]
        section, t = _Section(expansion, position, marginal), marginal.variable_map(runs.X[:, position])
        cuts = {end: cut for end in (0, 1) if (cut := _wild_tail(section, runs, held_out, t, end))}
        if not cuts:
            continue
        residuals = runs.Y - expansion(runs.X)
        for end, cut in cuts.items():
            box[end, position] = runs.X[cut.rows[-1], position]
            # The line does not pass through the runs beyond its edge, so they test it as they are.
            held_out[cut.rows[:-1]] = residuals[cut.rows[:-1]]
        allowance = _PRUNED_SHARE_OF_ERROR * np.nanmedian(held_out**2, axis=0)
        expansion = section.projected(inputs, list(cuts.values()), allowance)
        held_out += runs.Y - expansion(runs.X) - residuals
        expansion = pruned(expansion, _PRUNED_SHARE_OF_ERROR * np.nanmedian(held_out**2, axis=0))
    if np.isinf(box).all():
        return outcome
    return replace(outcome, predictor=ProjectedPolynomial(expansion, first, box), held_out=Deferred(value=held_out))


def _wild_tail(section: _Section, runs: Runs, held_out: Array, t: Array, end: int) -> _Cut | None:
    """Where to cut the lower (0) or upper (1) tail, if at all.

    The outermost runs show how far a line misses, and by what factor the polynomial does better. The polynomial stays
    if it departs from the line, over the whole tail, by less than that miss times that factor.
    """
    order, middle = np.argsort(-t if end else t, kind="stable"), np.median(t)
    cuts = {
        rank: _Cut(edge, edge + _SECANT_SHARE * (middle - edge), order[: rank + 1])
        for rank in _RANKS
        if 4 * rank <= len(t) and (edge := t[order[rank]]) != middle
    }
    if _JUDGING_RUNS not in cuts:
        return None
    shares = np.full(len(t), 1 / len(t)) if runs.weights is None else runs.weights / runs.weights.sum()
    errors, misses = np.r_[0, np.cumsum((shares * np.nansum(held_out**2, axis=1))[order])], {}
    for rank, cut in cuts.items():
        rows = order[:rank]
        misses[rank] = shares[rows] @ np.square(runs.Y[rows] - section.values(runs.X[rows], t[rows], cut)).sum(axis=1)
    best = min(cuts, key=lambda rank: misses[rank] - errors[rank])
    change = section.change(cuts[best])
    matters = change > errors[-1] - errors[best]
    return cuts[best] if matters and change * errors[_JUDGING_RUNS] > misses[_JUDGING_RUNS] ** 2 else None
