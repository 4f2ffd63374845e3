"""Generalised least squares for runs with gradients or noise. The weights are estimated with the coefficients."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from polyfid.arrays import Array, row_blocks
from polyfid.inputs.inputs import Inputs
from polyfid.models.chaos.equations import VALUE, Equations, relative_noise, residuals_of, units_of
from polyfid.models.runs import Runs
from polyfid.polynomials.basis import Basis, Expansion
from polyfid.regression.least_squares import LeastSquares

_FIRST_MISFIT, _LEAST_MISFIT = 1e-2, 1e-26
# No value or derivative is trusted over this many times as far as the prior or the given noise suggests.
_MOST_RATIO = 1e12
_PRIOR_DEGREES_OF_FREEDOM = 2.0
_MOST_ROUNDS, _SETTLED = 8, 0.3
_UNVALIDATED = 1e10


def prior_misfits(inputs: Inputs, degrees: Array | int = 3) -> Array:
    """(1 + d,): what is left out of a polynomial wiggles about as fast as a term of the next degree."""
    one_sigma = inputs.from_scores(np.outer([-1.0, 1.0], np.ones(len(inputs))))
    widths = [np.ptp(own.variable_map(ends)) / 2 for own, ends in zip(inputs.marginals, one_sigma.T, strict=True)]
    return _FIRST_MISFIT * np.r_[1.0, (degrees + 1.0) ** 2 / np.where(widths, widths, 1.0) ** 2]


def estimated_misfits(equations: Equations, residuals: Array, room: Array, misfits: Array, prior: Array) -> Array:
    """One step of restricted maximum likelihood. ``room`` is one less each row's leverage.

    A kind of row that has little room to show its misfit takes that of the others, in the proportions of ``prior``.
    """
    kinds, runs = equations.along + 1, equations.values
    given = np.where(kinds == 0, relative_noise(runs)[equations.run], 0.0)
    squares = np.mean((residuals / units_of(runs)) ** 2, axis=1) / equations.scales**2
    importance = 1.0 if runs.weights is None else runs.weights[equations.run] / runs.weights.mean()
    shares, room = misfits[kinds] / (misfits[kinds] + given), room.clip(0)
    excess, spare, evidence = (
        np.bincount(kinds, shares**2 * each, len(prior))
        for each in (importance * (squares - room * given), importance * room, room)
    )
    found = np.maximum(excess / (spare + 1e-300), _LEAST_MISFIT * prior / prior[0])
    found[0] = max(found[0], misfits[0] / 10 * given.any())
    if not evidence.sum() > 1e-6:
        return misfits
    logs = np.log(found / prior)
    pooled = evidence @ logs / evidence.sum()
    logs = (evidence * logs + _PRIOR_DEGREES_OF_FREEDOM * pooled) / (evidence + _PRIOR_DEGREES_OF_FREEDOM)
    return prior * np.exp(
        np.maximum(logs, max(logs.max(), np.log(given.max() / prior[0] + 1e-300)) - np.log(_MOST_RATIO))
    )


def left_out_whole(basis: Basis, equations: Equations, root: Array, residuals: Array) -> tuple[Array, Array]:
    """Each run's (n, q) error when its derivatives are left out with it, and the (n,) factor on its variance.

    ``root @ root.T`` inverts the Gram matrix, with the equations' own weights. NaN where the others do not suffice.
    """
    assert equations.weights is not None
    count = len(equations.values)
    starts = np.searchsorted(equations.run, np.arange(count + 1))
    width, errors, factors = int(np.diff(starts).max()), np.empty((count, residuals.shape[1])), np.empty(count)
    for block in row_blocks(count, width * (len(basis) + width + residuals.shape[1]), 1 << 22):
        first, last = block.indices(count)[:2]
        rows = slice(starts[first], starts[last])
        places = equations.run[rows] - first, np.arange(rows.start, rows.stop) - starts[equations.run[rows]]
        roots = np.sqrt(equations.weights[rows, None])
        whitened, misses = (np.zeros((last - first, width, size)) for size in (root.shape[1], residuals.shape[1]))
        whitened[places], misses[places] = roots * equations.design(basis, rows) @ root, roots * residuals[rows]
        room, axes = np.linalg.eigh(np.eye(width) - whitened @ whitened.swapaxes(1, 2))
        inverse = np.einsum("nk,njk->nj", axes[:, 0] / np.maximum(room, 1e-14), axes)
        errors[block] = np.einsum("nj,njq->nq", inverse, misses) / np.sqrt(equations.weights[starts[first:last], None])
        factors[block] = inverse[:, 0]
    known = factors < _UNVALIDATED
    return np.where(known[:, None], errors, np.nan), np.where(known, factors, np.nan)


class Generalised:
    """The fit of ``basis`` to values and derivatives. All the outputs share the weights."""

    def __init__(self, inputs: Inputs, basis: Basis, runs: Runs) -> None:
        self.basis, noise = basis, relative_noise(runs)
        self.misfits = prior = prior_misfits(inputs, basis.index_set.max_degrees)
        for _ in range(_MOST_ROUNDS):
            self.equations = equations = Equations.of(inputs, runs, self.misfits)
            self.solution = LeastSquares(partial(equations.design, basis), equations.Y, equations.weights)
            self.expansion = Expansion(basis, self.solution.coef)
            self.residuals = residuals_of(self.expansion, equations)
            inputs_given = np.unique(equations.along[equations.along != VALUE])
            found = estimated_misfits(equations, self.residuals, 1 - self.solution.leverages, self.misfits, prior)
            before, after = (np.r_[each[0] + noise, each[1:][inputs_given]] for each in (self.misfits, found))
            self.misfits = found
            if np.ptp(np.log(after / before)) < _SETTLED:
                break

    @property
    def typical_weight(self) -> float:
        """That of a new run's value, beside the weights of ``solution``, whose mean is one."""
        assert self.equations.weights is not None
        return float(1 / self.equations.weights.mean())

    @cached_property
    def _left_out(self) -> tuple[Array, Array]:
        root = self.solution.root * np.sqrt(self.typical_weight)
        return left_out_whole(self.basis, self.equations, root, self.residuals)

    @property
    def held_out(self) -> Array:
        return self._left_out[0]

    @cached_property
    def residual_variance(self) -> Array:
        """(q,): of a new run's value. A run's rows err together, so leaving runs out has the last word."""
        runs, (errors, factors) = self.equations.values, self._left_out
        assert self.equations.weights is not None
        own = self.equations.weights[self.equations.along == VALUE]
        validated = replace(runs, weights=None).average(errors**2 * (own / factors)[:, None])
        given = np.nan if runs.noise is None else runs.average(runs.noise**2)
        return np.fmax(np.fmax(self.solution.residual_variance / self.typical_weight, validated), given)
