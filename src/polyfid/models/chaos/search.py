"""The default polynomial model, which finds its own terms."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from polyfid.archive.codec import Deferred
from polyfid.arrays import Array
from polyfid.inputs.inputs import Inputs
from polyfid.models.chaos.distinct import DistinctRuns
from polyfid.models.chaos.exact import fit_exactly, low_degree_sets
from polyfid.models.chaos.expected_error import long_tailed
from polyfid.models.chaos.given_set import LeastSquaresPolynomial, Uncertainty
from polyfid.models.chaos.many_rows import fit_many_rows
from polyfid.models.chaos.posterior import fit_posterior, tuned
from polyfid.models.chaos.prior import PolynomialPrior, degree_limits
from polyfid.models.chaos.product_kernel import pruned
from polyfid.models.chaos.sparse import fit_sparse
from polyfid.models.chaos.tails import tamed
from polyfid.models.continued import fenced
from polyfid.models.outcome import Finding, Outcome, fit_apart
from polyfid.models.reduction import fit_modes, is_field
from polyfid.models.runs import Runs, Task
from polyfid.models.summary import counted
from polyfid.polynomials.basis import Basis, Expansion
from polyfid.polynomials.index_sets import IndexSet

MANY_ROWS = 2000
_FEWEST_ROWS_TO_SELECT = 10
# Of two fits that validate about equally, the one that weighs all terms is the steadier.
_SPARSE_HANDICAP = 0.5
_NEARLY_EXACT = 1e-4
_PRUNED_SHARE_OF_FIELD_ERROR = 0.002


def fit_found_terms(task: Task) -> Outcome:
    """Each output on its own or, for a field, each of its modes. Cheap levels are ignored."""
    task = replace(task, cheap=())
    if is_field(task):
        return fit_modes(task, partial(_fit_scores, []))
    return fit_apart(task, list(np.arange(task.runs.Y.shape[1])[:, None]), _fit_output)


def _fit_output(task: Task) -> Outcome:
    return _fenced(task, _fit_together(task))


def _fit_scores(errors: list[float], task: Task) -> Outcome:
    """Fit some modes, and drop the terms that are small beside the typical ``errors`` of all modes so far."""
    outcome = _fit_together(task)
    errors.append(np.median(np.nansum(outcome.held_out.value**2, axis=1)))
    modes = task.runs.Y.shape[1]
    predictor: Any = outcome.predictor
    expansion = pruned(predictor.expansion, np.full(modes, _PRUNED_SHARE_OF_FIELD_ERROR * sum(errors) / modes))
    if isinstance(predictor, LeastSquaresPolynomial):
        known = predictor.uncertainty.value
        root = known.root[predictor.expansion.basis.index_set.positions(expansion.basis.index_set)]
        predictor = replace(predictor, uncertainty=Deferred(value=replace(known, root=root)))
    return _fenced(task, replace(outcome, predictor=replace(predictor, expansion=expansion)))


def _fenced(task: Task, outcome: Outcome) -> Outcome:
    """For ranges that came from the runs, and for the tails of correlated inputs, which no projection can tame."""
    inputs, X = task.inputs, task.runs.X
    if not inputs.assumed and inputs.correlation is None:
        return outcome
    polynomial: Any = outcome.predictor
    supports = np.array([marginal.support for marginal in inputs.marginals]).T
    ranges = np.where(long_tailed(inputs), [X.min(axis=0), X.max(axis=0)], supports)
    suspects = np.flatnonzero(inputs.numeric & (polynomial.expansion.basis.index_set.max_degrees > 1))
    return replace(outcome, predictor=fenced(polynomial, X, ranges, suspects, task.runs.spread))


def _fit_together(task: Task) -> Outcome:
    """One set of terms for all the task's outputs."""
    data = DistinctRuns.of(task.runs)
    found = _constant(task.inputs, task.runs, data) if len(data) == 1 else _search(task.inputs, data)
    predictor: Any = found.predictor
    basis, coef = predictor.expansion.basis, predictor.expansion.coef.copy()
    coef[0] += data.centre
    found = replace(found, predictor=replace(predictor, expansion=Expansion(basis, coef)))
    found = tamed(task.inputs, replace(data.runs, Y=data.runs.Y + data.centre), found)
    predictor = found.predictor
    method = f"{counted(len(predictor.expansion.basis), 'polynomial term')} {found.finding(0).method}"
    return Outcome(predictor, (Finding(method),), Deferred(partial(_for_each_run, data, found.held_out)), found.noise)


def _for_each_run(data: DistinctRuns, held_out: Deferred[Array]) -> Array:
    """A point's repeats are all left out together."""
    return held_out.value[data.groups] + data.deviations


def _constant(inputs: Inputs, runs: Runs, data: DistinctRuns) -> Outcome:
    """From one point nothing can be validated, and the error may be as large as the output."""
    basis, size = Basis.of(inputs, IndexSet([[0] * len(inputs)])), np.abs(runs.Y).max(axis=0)
    known = Uncertainty(np.ones((1, 1)), np.where(size > 0, size, 1.0) ** 2, 1)
    predictor = LeastSquaresPolynomial(Expansion(basis, data.runs.Y), Deferred(value=known))
    return Outcome(predictor, (Finding("from a single point"),), Deferred(value=np.full(data.runs.Y.shape, np.nan)))


def _search(inputs: Inputs, data: DistinctRuns) -> Outcome:
    limits = degree_limits(inputs, data.runs)
    for terms in () if data.freedom else low_degree_sets(limits, len(data)):
        if exact := fit_exactly(inputs, terms, data):
            return exact
    evidence, parameters = tuned(PolynomialPrior(inputs, data.runs), data)
    if len(data) > MANY_ROWS:
        return fit_many_rows(inputs, evidence, parameters, data, limits)
    weighed = fit_posterior(inputs, evidence, parameters, data)
    if data.runs.Y.shape[1] > 1 or len(data) < _FEWEST_ROWS_TO_SELECT:
        return weighed
    predictor: Any = weighed.predictor
    strength = np.r_[np.inf, np.abs(predictor.expansion.coef[1:, 0])]
    hints, error = predictor.expansion.basis.index_set[np.argsort(-strength)], data.rms(weighed.held_out.value)[0]
    nearly_exact = not data.freedom and error < _NEARLY_EXACT * data.runs.spread[0]
    if nearly_exact and (exact := fit_exactly(inputs, hints[: int(0.7 * len(data))], data)):
        return exact
    return fit_sparse(inputs, data, limits, hints, _SPARSE_HANDICAP * error) or weighed
