"""The errors of a least-squares fit that leave no residual, because the design hides them."""

from dataclasses import replace

import numpy as np

from polyfid.arrays import Array
from polyfid.inputs.inputs import Inputs
from polyfid.models.chaos.growing import gram_border
from polyfid.models.chaos.marking import outside
from polyfid.models.gp.components import CURVATURE, DECAY, INTERACTIONS
from polyfid.models.runs import Runs
from polyfid.polynomials.basis import Basis, Expansion, max_degrees
from polyfid.polynomials.index_sets import DEGREE_BITS, IndexSet

_MOST_INPUTS_IN_PAIRS, _MOST_TERMS = 20, 600
_LEAST_DEGREE = 4


def unseen_errors(inputs: Inputs, basis: Basis, root: Array, runs: Runs, residual_variance: Array) -> Expansion | None:
    """The terms left out, each less what the fit would make of it, and the combinations that the runs do not determine.

    A term is as large as it usually is, but for the share of it that would have shown in the residual.
    ``root @ root.T`` inverts the Gram matrix of ``basis``, with weights whose mean is one.
    """
    own, (known, rank) = basis.index_set, root.shape
    whole = Basis.of(inputs, own | outside(_simple_terms(inputs, own), own)[:_MOST_TERMS])
    weights = None if runs.weights is None else runs.weights / runs.weights.mean()
    border, corner = gram_border(whole, replace(runs, weights=weights), known)
    explained, usual = root.T @ border, _usual_variances(inputs, whole.index_set)
    shown = ((corner.diagonal() - np.square(explained).sum(axis=0)) / max(len(runs) - rank, 1)).clip(0, 1)
    shown[shown < 1e-9] = 0
    relative = np.mean(np.divide(residual_variance, runs.spread**2, out=0 * residual_variance, where=runs.spread > 0))
    shrinkage = np.clip(relative / (usual[known:] @ shown + 1e-300), 1e-300, 1)
    variances = usual[known:] * (1 - shown) * shrinkage / (shrinkage + (1 - shrinkage) * shown)
    errors = np.vstack([-root @ explained, np.eye(len(shown))]) * np.sqrt(variances)
    if rank < known:
        undetermined = np.linalg.qr(root, mode="complete")[0][:, rank:]
        errors = np.hstack(
            [errors, np.pad(undetermined * np.sqrt(usual[:known] @ undetermined**2), ((0, len(shown)), (0, 0)))]
        )
    errors = errors[:, np.square(errors).sum(axis=0) > relative / 100]
    return Expansion(whole, errors) if errors.size else None


def _simple_terms(inputs: Inputs, own: IndexSet) -> IndexSet:
    """Each input alone, to two degrees above those fitted, and the products of two."""
    count, limits = len(inputs), max_degrees(inputs)
    highest = np.minimum(np.where(inputs.numeric, np.maximum(own.max_degrees + 2, _LEAST_DEGREE), np.inf), limits)
    factors = [(j << DEGREE_BITS | degree, 0) for j in range(count) for degree in range(1, int(highest[j]) + 1)]
    if count <= _MOST_INPUTS_IN_PAIRS:
        factors += [(j << DEGREE_BITS | 1, k << DEGREE_BITS | 1) for j in range(count) for k in range(j + 1, count)]
    return IndexSet.from_state(count, np.array(factors, dtype=np.int32).reshape(-1, 2)).within(limits).graded()


def _usual_variances(inputs: Inputs, terms: IndexSet) -> Array:
    degrees = np.where(inputs.numeric[terms.factor_inputs], terms.factor_degrees, np.minimum(terms.factor_degrees, 1))
    factors, total = np.count_nonzero(degrees, axis=1), degrees.sum(axis=1)
    sizes = np.where(total < 2, 1.0, np.where(factors > 1, 2 * INTERACTIONS, CURVATURE) * DECAY ** (total - 2.0))
    return sizes / float(len(inputs)) ** factors
