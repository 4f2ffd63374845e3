"""Weighted least squares for any number of outputs on one factorisation, in blocks of rows."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from polyfid.arrays import Array, row_blocks
from polyfid.errors import PolyfidError

MAX_COLUMNS = 20_000
_BLOCK_VALUES = 1 << 24
# The normal equations lose as many digits as the Gram matrix's condition number has.
_CHOLESKY_CONDITION = 1e6
_UNVALIDATED_LEVERAGE = 1 - 1e-10


def require_solvable(rows: int, terms: int) -> None:
    if terms > MAX_COLUMNS:
        raise PolyfidError(
            f"A fit of {terms:,} terms needs {3 * 8 * terms**2 / 2**30:,.0f} GiB, and the limit is {MAX_COLUMNS:,} "
            "terms. Use a smaller index set, or leave it out and let the model find its own terms."
        )
    if rows < terms:
        raise PolyfidError(
            f"{rows} rows (n_samples = {rows}) cannot determine {terms} terms. Give at least {terms} runs, better "
            f"{2 * terms}; or use a smaller index set; or leave it out and let the model find its own terms."
        )


class LeastSquares:
    """Minimises the weighted sum of squares of ``Y - D @ coef``.

    ``design`` is D, or a function that returns a slice of its rows. Weights are scaled to a mean of one. If D is
    rank deficient, the coefficients are the smallest that fit. Everything but ``coef`` is computed on first use.
    """

    def __init__(self, design: Array | Callable[[slice], Array], Y: Array, weights: Array | None = None) -> None:
        self._design = design if callable(design) else design.__getitem__
        self.Y = Y
        self.weights = None if weights is None else weights / weights.mean()
        self.rows, self.terms = len(Y), self._design(slice(0, 1)).shape[1]
        require_solvable(self.rows, self.terms)
        self._slices = list(row_blocks(self.rows, self.terms, max(_BLOCK_VALUES, self.terms**2)))
        self._only_block: Array | None = None
        self.coef: Array
        self._upper: Array
        if not self._solve_by_cholesky():
            self._solve_by_qr()
        self._only_block = None

    def _blocks(self, keep: bool = False) -> Iterator[tuple[slice, Array]]:
        """Rows of D times the roots of their weights."""
        for rows in self._slices:
            block = self._weighted(self._design(rows), rows) if self._only_block is None else self._only_block
            if keep and len(self._slices) == 1:
                self._only_block = block
            yield rows, block

    def _weighted(self, values: Array, rows: slice) -> Array:
        return values if self.weights is None else values * np.sqrt(self.weights[rows, None])

    def _solve_by_cholesky(self) -> bool:
        gram = np.zeros((self.terms, self.terms), order="F")
        moments = np.zeros((self.terms, self.Y.shape[1]), order="F")
        for rows, block in self._blocks(keep=True):
            gram = blas.dsyrk(1.0, block, beta=1.0, c=gram, trans=1, overwrite_c=1)
            moments += _product(block, self._weighted(self.Y[rows], rows), transpose=True)
        magnitudes = np.abs(gram)
        norm = (magnitudes.sum(axis=0) + magnitudes.sum(axis=1) - magnitudes.diagonal()).max()
        self._upper, failed = lapack.dpotrf(gram, overwrite_a=1)
        if failed or lapack.dpocon(self._upper, norm)[0] * _CHOLESKY_CONDITION < 1:
            return False
        self.coef = lapack.dpotrs(self._upper, moments, overwrite_b=1)[0]
        # One step of refinement wins back the digits that squaring lost.
        moments = np.zeros_like(self.coef)
        for rows, block in self._blocks():
            residuals = _product(block, self.coef)
            np.subtract(self._weighted(self.Y[rows], rows), residuals, out=residuals)
            moments += _product(block, residuals, transpose=True)
        self.coef += lapack.dpotrs(self._upper, moments, overwrite_b=1)[0]
        self.rank = self.terms
        return True

    def _solve_by_qr(self) -> None:
        upper, projected = np.empty((0, self.terms)), np.empty((0, self.Y.shape[1]))
        for rows, block in self._blocks():
            targets = np.vstack([projected, self._weighted(self.Y[rows], rows)])
            transposed, upper = linalg.qr_multiply(np.vstack([upper, block]), targets.T, overwrite_a=True)
            projected = transposed.T
        self._upper = upper
        tolerance = 8 * np.finfo(float).eps * np.sqrt(self.rows)
        if lapack.dtrcon(upper)[0] > tolerance:
            self.rank, self.coef = self.terms, linalg.solve_triangular(upper, projected)
            return
        left, singular, right = linalg.svd(upper)
        self.rank = int((singular > tolerance * singular[0]).sum())
        self.root = right[: self.rank].T / singular[: self.rank]
        self.coef = self.root @ (left[:, : self.rank].T @ projected)

    @cached_property
    def root(self) -> Array:
        """(terms, rank): ``root @ root.T`` is the inverse of the weighted ``D.T @ D``."""
        return lapack.dtrtri(self._upper)[0]

    @cached_property
    def gram_spectrum(self) -> Array:
        """The eigenvalues of G, the weighted ``D.T @ D / rows``, rising."""
        return linalg.svdvals(self._upper)[::-1] ** 2 / self.rows

    @cached_property
    def leverages(self) -> Array:
        return np.concatenate([np.square(_product(block, self.root)).sum(axis=1) for _, block in self._blocks()])

    @cached_property
    def loo_residuals(self) -> Array:
        """(rows, q): each row's error when the others alone are fitted; NaN where they cannot determine it."""
        residuals = np.empty(self.Y.shape)
        for rows in self._slices:
            np.subtract(self.Y[rows], _product(self._design(rows), self.coef), out=residuals[rows])
        residuals /= np.where(self.leverages < _UNVALIDATED_LEVERAGE, 1 - self.leverages, np.nan)[:, None]
        return residuals

    @cached_property
    def residual_variance(self) -> Array:
        """(q,): the variance of what the terms leave unexplained; NaN if no row is spare."""
        spare = self.leverages < _UNVALIDATED_LEVERAGE
        if not spare.any():
            return np.full(self.Y.shape[1], np.nan)
        weights = np.ones(self.rows) if self.weights is None else self.weights
        residuals = self.loo_residuals if spare.all() else self.loo_residuals[spare]
        shares = (weights * (1 - self.leverages))[spare] / weights[spare].sum()
        return np.einsum("i,ij,ij->j", shares, residuals, residuals)


def _product(first: Array, second: Array, transpose: bool = False) -> Array:
    """A matrix product in SciPy's BLAS, whose threads would otherwise spin against NumPy's."""
    if second.shape[1] == 1:
        return blas.dgemv(1.0, first, second[:, 0], trans=transpose)[:, None]
    if second.flags.f_contiguous:
        return blas.dgemm(1.0, first, second, trans_a=transpose)
    return blas.dgemm(1.0, first, second.T, trans_a=transpose, trans_b=1)
