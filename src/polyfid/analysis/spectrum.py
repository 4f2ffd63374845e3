"""A polynomial model's coefficients in polynomials that are orthonormal under the distribution that is asked about."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from polyfid.analysis.quantity_of_interest import QuantityOfInterest
from polyfid.arrays import Array
from polyfid.inputs.marginals import ARCSINH, Discrete, Marginal
from polyfid.polynomials.basis import Families
from polyfid.polynomials.index_sets import DEGREE_BITS, MAX_DEGREE

_MOST_COEFFICIENTS = 30_000_000
_SCORES = np.linspace(-12, 12, 4097)


class Spectrum(NamedTuple):
    factors: Array
    """(terms, width), as in ``IndexSet``, in any order within a row."""
    coef: Array
    """(terms, k)."""

    @property
    def varying(self) -> Array:
        """(terms,): all but the constant term."""
        return np.asarray(self.factors.any(axis=1))

    @property
    def mean(self) -> Array:
        return self.coef[~self.varying].sum(axis=0)

    @property
    def variance(self) -> Array:
        return np.einsum("t,tk,tk->k", self.varying.astype(float), self.coef, self.coef)

    def members(self, dimension: int) -> sparse.csr_array:
        """(terms, d): one where a term depends on an input."""
        terms, slots = np.nonzero(self.factors)
        places = (terms, self.factors[terms, slots] >> DEGREE_BITS)
        return sparse.csr_array((np.ones(len(terms)), places), shape=(len(self.factors), dimension))


def spectrum_of(qoi: QuantityOfInterest) -> Spectrum | None:
    """None unless the quantities are polynomials of independent inputs."""
    if qoi.function is not None or qoi.distribution.correlation is not None or qoi.expansion is None:
        return None
    if qoi.held:
        return None
    basis = qoi.expansion.basis
    spectrum = Spectrum(basis.index_set.factors, qoi.expansion.coef)
    for j, (asked, fitted) in enumerate(zip(qoi.distribution.marginals, qoi.fit.inputs.marginals, strict=True)):
        if asked is fitted or not basis.index_set.max_degrees[j]:
            continue
        # Under a heavy tail, a polynomial in any other variable has moments that rounding alone would decide.
        if asked.variable_map.kind == ARCSINH and asked.variable_map != fitted.variable_map:
            return None
        if spectrum.coef.size * basis.families.degrees[j] > _MOST_COEFFICIENTS:
            return None
        spectrum = _changed_in(spectrum, j, _change_of_basis(qoi, basis.families, j, asked))
    return spectrum


def _change_of_basis(qoi: QuantityOfInterest, families: Families, position: int, marginal: Marginal) -> Array:
    """Column p holds one input's fitted polynomial of degree p, in those that are orthonormal under ``marginal``."""
    if isinstance(marginal, Discrete):
        nodes, masses = marginal.values, marginal.probabilities
    else:
        nodes = marginal.from_normal(_SCORES)
        nodes, masses = nodes[np.isfinite(nodes)], np.exp(-(_SCORES[np.isfinite(nodes)] ** 2) / 2)
    X = np.repeat(qoi.fit.runs.X[:1], len(nodes), axis=0)
    X[:, position] = nodes
    rows = np.r_[0, families.offsets[position] : families.offsets[position + 1]]
    values = families.products(qoi.clipped(X), rows[:, None]).T
    change = np.asarray(np.linalg.qr(np.sqrt(masses / masses.sum())[:, None] * values, mode="r"))
    return change * np.sign(change[0, 0])


def _changed_in(spectrum: Spectrum, position: int, change: Array) -> Spectrum:
    """Each term becomes those of its own and lower degrees in one input, and like terms are gathered."""
    own = (spectrum.factors >> DEGREE_BITS == position) & (spectrum.factors > 0)
    degrees = (spectrum.factors * own).sum(axis=1) & MAX_DEGREE
    sources, lowered = np.nonzero(np.arange(len(change)) <= degrees[:, None])
    replacement = np.where(lowered > 0, position << DEGREE_BITS | lowered, 0)
    factors = np.sort(np.where(own[sources], replacement[:, None], spectrum.factors[sources]), axis=1)
    factors, targets = np.unique(factors, axis=0, return_inverse=True)
    gathering = sparse.csr_array((change[lowered, degrees[sources]], (targets.ravel(), sources)))
    return Spectrum(factors, gathering @ spectrum.coef)
