"""A prior that borrows the cheap level's polynomial terms: what matters there probably matters in the correction."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polyfid.archive.codec import storable
from polyfid.arrays import Array
from polyfid.polynomials.basis import Basis, Expansion

_MOST_TERMS = 150
_USUAL_POWER, _POWER_SPREAD, _TILT_SPREAD = 1.3, 0.35, 0.4


@storable("term_kernel", basis="d=d terms=terms", variances="terms")
@dataclass(frozen=True, eq=False)
class TermKernel:
    """Independent Gaussian coefficients on a basis."""

    basis: Basis
    variances: Array

    def matrix(self, A: Array, B: Array) -> Array:
        return self.basis(A) * self.variances @ self.basis(B).T

    def diagonal(self, A: Array) -> Array:
        return self.basis(A) ** 2 @ self.variances

    def combination(self, centres: Array, weights: Array) -> Expansion:
        return Expansion(self.basis, self.variances[:, None] * (self.basis(centres).T @ weights))


class BorrowedTerms:
    """A term's variance is a power of its cheap coefficient, tilted by its degree. Power and tilt are fitted."""

    def __init__(self, cheap: Expansion, X: Array) -> None:
        index_set = cheap.basis.index_set
        sizes = np.abs(cheap.coef[:, 0]) * (index_set.degrees > 0)
        count = np.clip(np.count_nonzero(sizes > 1e-7 * sizes.max()), 1, _MOST_TERMS)
        kept = np.argsort(-sizes, kind="stable")[:count]
        self._basis, logs = Basis(cheap.basis.families, index_set[kept]), np.log(np.maximum(sizes[kept], 1e-300))
        self._design, self._usual = self._basis(X), _USUAL_POWER * (logs - logs[0])
        self._effects = np.array([_POWER_SPREAD * (logs - logs[0]), _TILT_SPREAD * index_set.degrees[kept]])
        self.start, self.bounds = np.zeros(2), np.tile([-3.0, 3.0], (2, 1))

    def kernel(self, parameters: Array) -> TermKernel:
        variances = np.exp(self._usual + parameters @ self._effects)
        return TermKernel(self._basis, variances / variances.sum())

    def gram(self, parameters: Array) -> tuple[Array, Callable[[Array], Array]]:
        variances, design = self.kernel(parameters).variances, self._design

        def pull_back(sensitivity: Array) -> Array:
            by_logs = np.einsum("ij,ij->j", sensitivity @ design, design) * variances
            return self._effects @ (by_logs - by_logs.sum() * variances)

        return design * variances @ design.T, pull_back

    def penalty(self, parameters: Array) -> tuple[float, Array]:
        return float(parameters @ parameters / 2), parameters
