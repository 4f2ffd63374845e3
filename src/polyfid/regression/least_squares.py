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
# In single precision the Gram matrix takes half as long, which pays for a few more refinements if it is large.
_SINGLE_CONDITION, _SINGLE_TERMS_PER_OUTPUT = 1e5, 300
_MOST_REFINEMENTS = 8


def require_solvable(rows: int, terms: int, derivatives: int = 0) -> None:
    if terms > MAX_COLUMNS:
        raise PolyfidError(
            f"A fit of {terms:,} terms needs {3 * 8 * terms**2 / 2**30:,.0f} GiB, and the limit is {MAX_COLUMNS:,} "
            "terms. Use a smaller index set, or leave it out and let the model find its own terms."
        )
    if derivatives and rows + derivatives < terms:
        raise PolyfidError(
            f"{rows} values and {derivatives} derivatives cannot determine {terms} terms. Give more runs; or use a "
            "smaller index set; or leave it out and let the model find its own terms."
        )
    if rows + derivatives < terms:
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
        if len(self._slices) == 1:
            self._only_block = next(self._blocks())[1]
        self.coef: Array
        self.rank = self.terms
        large = self.terms >= _SINGLE_TERMS_PER_OUTPUT * Y.shape[1]
        if not (large and self._solve_from_single_precision()) and not self._solve_by_cholesky():
            self._solve_by_qr()
        self._only_block = None

    def _blocks(self) -> Iterator[tuple[slice, Array]]:
        """Rows of D times the roots of their weights."""
        for rows in self._slices:
            yield rows, self._weighted(self._design(rows), rows) if self._only_block is None else self._only_block

    def _weighted(self, values: Array, rows: slice) -> Array:
        return values if self.weights is None else values * np.sqrt(self.weights[rows, None])

    def _factor(self, precision: type, most_condition: float) -> Array | None:
        """The Cholesky factor of the weighted ``D.T @ D``, if its condition number is estimated to be small enough."""
        gram: Array = np.zeros((self.terms, self.terms), precision, order="F")
        syrk, (potrf, pocon) = blas.get_blas_funcs("syrk", [gram]), lapack.get_lapack_funcs(("potrf", "pocon"), [gram])
        with np.errstate(over="ignore", invalid="ignore"):
            for _, block in self._blocks():
                gram = syrk(1.0, block.astype(precision, copy=False), beta=1.0, c=gram, trans=1, overwrite_c=1)
            magnitudes = np.abs(gram)
            norm = (magnitudes.sum(axis=0) + magnitudes.sum(axis=1) - magnitudes.diagonal()).max()
        if not norm < np.finfo(precision).max:
            return None
        upper, failed = potrf(gram, overwrite_a=1)
        return None if failed or pocon(upper, norm)[0] * most_condition < 1 else upper.astype(float, copy=False)

    def _correction(self, upper: Array, coef: Array | None = None) -> Array:
        """The normal equations' solution for the residuals of ``coef``, or for Y itself."""
        moments = np.zeros((self.terms, self.Y.shape[1]), order="F")
        for rows, block in self._blocks():
            for outputs in row_blocks(self.Y.shape[1], len(block)):
                residuals = self._weighted(self.Y[rows, outputs], rows)
                if coef is not None:
                    residuals = residuals - _product(block, coef[:, outputs])
                moments[:, outputs] += _product(block, residuals, transpose=True)
        return lapack.dpotrs(upper, moments, overwrite_b=1)[0]

    def _solve_from_single_precision(self) -> bool:
        """A rough factor, and refinement in double precision until the next correction would be lost in rounding."""
        upper = self._factor(np.float32, _SINGLE_CONDITION)
        if upper is None:
            return False
        self.coef = self._correction(upper)
        size = previous = np.abs(self.coef).max(axis=0) + np.finfo(float).tiny
        for _ in range(_MOST_REFINEMENTS):
            correction = self._correction(upper, self.coef)
            self.coef += correction
            step = np.abs(correction).max(axis=0) + np.finfo(float).tiny
            if (np.minimum(step / previous, 1) * step <= 4 * np.spacing(size) + np.finfo(float).tiny).all():
                return True
            previous = step
        return False

    def _solve_by_cholesky(self) -> bool:
        upper = self._factor(float, _CHOLESKY_CONDITION)
        if upper is None:
            return False
        self._upper, self.coef = upper, self._correction(upper)
        # One step of refinement wins back the digits that squaring lost.
        self.coef += self._correction(upper, self.coef)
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
            self.coef = linalg.solve_triangular(upper, projected)
            return
        left, singular, right = linalg.svd(upper)
        self.rank = int((singular > tolerance * singular[0]).sum())
        self.root = right[: self.rank].T / singular[: self.rank]
        self.coef = self.root @ (left[:, : self.rank].T @ projected)

    @cached_property
    def _upper(self) -> Array:
        """The triangular factor in double precision, where solving has not left it."""
        upper = self._factor(float, np.inf)
        assert upper is not None
        return upper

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
        normalised = (weights * (1 - self.leverages))[spare] / weights[spare].sum()
        return np.einsum("i,ij,ij->j", normalised, residuals, residuals)


def _product(first: Array, second: Array, transpose: bool = False) -> Array:
    """A matrix product in SciPy's BLAS, whose threads would otherwise spin against NumPy's."""
    if second.shape[1] == 1:
        return blas.dgemv(1.0, first, second[:, 0], trans=transpose)[:, None]
    if second.flags.f_contiguous:
        return blas.dgemm(1.0, first, second, trans_a=transpose)
    return blas.dgemm(1.0, first, second.T, trans_a=transpose, trans_b=1)
