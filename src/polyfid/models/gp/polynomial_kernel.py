"""The covariance of a polynomial whose coefficients are independent Gaussians, summed over all terms at once.

With kⱼ = Σₖ λⱼₖ ψⱼₖ ψⱼₖ for input j, the interactions are the sums of products of two, and of three or more, kⱼ.
"""

from dataclasses import dataclass

import numpy as np

from polyfid.archive.codec import storable
from polyfid.arrays import Array, row_blocks
from polyfid.compiled import kernel, over_rows
from polyfid.errors import PolyfidError
from polyfid.polynomials.basis import Basis, Expansion, Families
from polyfid.polynomials.index_sets import DEGREE_BITS, IndexSet

_NEGLIGIBLE_VARIANCE = 1e-18


@kernel
def _one_input(left: Array, i: int, right: Array, m: int, low: int, high: int, joint: Array, out: Array) -> None:
    """kⱼ between point i of ``left`` and the first m of ``right``, four table rows at a time."""
    for point in range(m):
        out[point] = 0.0
    for row in range(low, high - 3, 4):
        a, b = joint[row] * left[row, i], joint[row + 1] * left[row + 1, i]
        c, d = joint[row + 2] * left[row + 2, i], joint[row + 3] * left[row + 3, i]
        first, second, third, fourth = right[row], right[row + 1], right[row + 2], right[row + 3]
        for point in range(m):
            out[point] += a * first[point] + b * second[point] + c * third[point] + d * fourth[point]
    for row in range(high - (high - low) % 4, high):
        a, first = joint[row] * left[row, i], right[row]
        for point in range(m):
            out[point] += a * first[point]


@kernel
def add_interactions(
    start: int,
    stop: int,
    left: Array,
    right: Array,
    offsets: Array,
    joint: Array,
    orders: Array,
    lower: bool,
    out: Array,
) -> None:
    """Add the interactions between the points of two tables to ``out``, or only to its lower triangle."""
    size = right.shape[1]
    k, ones, twos, more = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for i in range(start, stop):
        m = i + 1 if lower else size
        ones[:m], twos[:m], more[:m] = 0.0, 0.0, 0.0
        for j in range(len(offsets) - 1):
            _one_input(left, i, right, m, offsets[j], offsets[j + 1], joint, k)
            for point in range(m):
                more[point] += k[point] * (twos[point] + more[point])
                twos[point] += k[point] * ones[point]
                ones[point] += k[point]
        for point in range(m):
            out[i, point] += orders[0] * twos[point] + orders[1] * more[point]


@kernel
def interaction_slopes(
    table: Array, offsets: Array, joint: Array, orders: Array, factors: Array, lower: bool
) -> tuple[Array, Array]:
    """The derivatives of each row's sum of ``factors * interactions`` by ``joint`` and by ``orders``."""
    size, inputs = table.shape[1], len(offsets) - 1
    ks, ones_before, higher_before = np.empty((inputs, size)), np.empty((inputs, size)), np.empty((inputs, size))
    ones, twos, more, by_k = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    by_joint, by_orders = np.zeros((size, len(joint))), np.zeros((size, 2))
    for i in range(size):
        m = i + 1 if lower else size
        ones[:m], twos[:m], more[:m] = 0.0, 0.0, 0.0
        for j in range(inputs):
            k, single, higher = ks[j], ones_before[j], higher_before[j]
            _one_input(table, i, table, m, offsets[j], offsets[j + 1], joint, k)
            for point in range(m):
                higher[point] = twos[point] + more[point]
                more[point] += k[point] * higher[point]
            for point in range(m):
                single[point] = ones[point]
                twos[point] += k[point] * ones[point]
                ones[point] += k[point]
        # From here on the three sums hold their own adjoints.
        for point in range(m):
            by_orders[i, 0] += factors[i, point] * twos[point]
            by_orders[i, 1] += factors[i, point] * more[point]
            ones[point], twos[point], more[point] = 0.0, orders[0] * factors[i, point], orders[1] * factors[i, point]
        for j in range(inputs - 1, -1, -1):
            k, single, higher = ks[j], ones_before[j], higher_before[j]
            for point in range(m):
                by_k[point] = ones[point] + twos[point] * single[point] + more[point] * higher[point]
            for point in range(m):
                ones[point] += twos[point] * k[point]
                twos[point] += more[point] * k[point]
                more[point] += more[point] * k[point]
            for row in range(offsets[j], offsets[j + 1]):
                total, values = 0.0, table[row]
                for point in range(m):
                    total += by_k[point] * values[point]
                by_joint[i, row] += total * values[i]
    return by_joint, by_orders


@storable("polynomial_kernel", families="d=d rows=rows", alone="rows", joint="rows", orders="2")
@dataclass(frozen=True, eq=False)
class PolynomialKernel:
    """The variances of all terms but the constant. ``alone`` and ``joint`` follow the rows of the families' table."""

    families: Families
    alone: Array
    """The variance of each term in one input."""
    joint: Array
    """An interaction's variance is the product of these over its factors, times one of ``orders``."""
    orders: Array
    """(2,): for two factors, and for more."""

    def __post_init__(self) -> None:
        # The kernels do not check their indices.
        if not self.alone.shape == self.joint.shape == (len(self.families.steps),) or self.orders.shape != (2,):
            raise PolyfidError("The prior's variances do not fit its polynomials.")

    def matrix(self, A: Array, B: Array) -> Array:
        return self.between(self.families.table(A), self.families.table(B))

    def between(self, left: Array, right: Array, lower: bool = False) -> Array:
        """``matrix`` from the points' tables."""
        out = (left.T * self.alone) @ right
        arguments = (left, right, self.families.offsets, self.joint, self.orders, lower, out)
        if self.orders.any():
            over_rows(add_interactions, len(out), 0 if lower else right.size, *arguments)
        return out

    def diagonal(self, A: Array) -> Array:
        squares, offsets = self.families.table(A) ** 2, self.families.offsets
        ones, twos, more = np.zeros((3, len(A)))
        for j in np.flatnonzero(self.families.degrees * self.orders.any()):
            k = self.joint[offsets[j] : offsets[j + 1]] @ squares[offsets[j] : offsets[j + 1]]
            ones, twos, more = ones + k, twos + k * ones, more + k * (twos + more)
        return self.alone @ squares + self.orders[0] * twos + self.orders[1] * more

    def trimmed(self, negligible: float) -> "PolynomialKernel":
        """Without each input's highest degrees, as far as their terms have no more than this variance."""
        offsets, degrees = self.families.offsets, np.zeros(len(self.families.degrees), dtype=np.int64)
        sizes = (
            self.alone
            + self.joint * (self.orders.max() * np.prod(1 + np.add.reduceat(np.r_[self.joint, 0], offsets[:-1])))
            > negligible
        )
        for j in np.flatnonzero(self.families.degrees):
            degrees[j] = np.flatnonzero(sizes[offsets[j] : offsets[j + 1]]).max(initial=-1) + 1
        families, rows = self.families.up_to(degrees)
        return PolynomialKernel(families, self.alone[rows], self.joint[rows], self.orders)

    def leading_terms(self, count: int) -> tuple[Basis, Array]:
        """About the ``count`` terms of greatest variance, after the constant, and their variances (0 for it)."""
        offsets = self.families.offsets
        inputs = np.flatnonzero(self.families.degrees * self.orders.any())
        owners = np.repeat(np.arange(len(offsets) - 1), self.families.degrees)
        codes = np.concatenate([[0], owners << DEGREE_BITS | np.arange(1, offsets[-1]) - offsets[owners] + 1])
        rows, products, lengths = np.zeros((1, 1), dtype=np.int64), np.ones(1), np.zeros(1, dtype=np.int64)
        strongest = np.array([self.joint[offsets[j] : offsets[j + 1]].max() for j in inputs])
        ranking = np.argsort(-strongest, kind="stable")
        # A product is worth its largest descendant, which the factors above one that are still to come may enlarge.
        gains = np.log(np.maximum(strongest[ranking], 1))
        for j, to_come in zip(inputs[ranking], np.exp(np.minimum(gains.sum() - np.cumsum(gains), 300)), strict=True):
            grown = np.outer(products, self.joint[offsets[j] : offsets[j + 1]])
            by_order = np.r_[np.inf, to_come * np.array([max(self.orders), max(self.orders), self.orders[1]])]
            worth = grown * by_order[np.minimum(lengths + 1, 3), None]
            floor = (products * by_order[np.minimum(lengths, 3)]).min() if len(rows) >= count else 0.0
            parents, steps = np.nonzero(worth > max(floor, _NEGLIGIBLE_VARIANCE))
            if lengths[parents].max(initial=0) == rows.shape[1]:
                rows = np.pad(rows, ((0, 0), (0, 1)))
            children = rows[parents]
            children[np.arange(len(parents)), lengths[parents]] = offsets[j] + steps
            rows, products = np.vstack([rows, children]), np.concatenate([products, grown[parents, steps]])
            lengths = np.concatenate([lengths, lengths[parents] + 1])
            if len(rows) > count:
                worth = products * by_order[np.minimum(lengths, 3)]
                kept = np.argpartition(-worth, count)[:count]
                rows, products, lengths = rows[kept], products[kept], lengths[kept]
        singles = np.flatnonzero(self.alone > _NEGLIGIBLE_VARIANCE)
        rows = np.vstack([np.pad(np.r_[0, singles][:, None], ((0, 0), (0, rows.shape[1] - 1))), rows[lengths > 1]])
        joint = (products * self.orders[(lengths > 2).astype(int)])[lengths > 1]
        variances = np.concatenate([[0.0], self.alone[singles], joint])
        order = np.r_[0, 1 + np.argsort(-variances[1:], kind="stable")[:count]]
        rising = np.sort(np.where(rows > 0, rows, len(codes))[order], axis=1) % len(codes)
        return Basis(self.families, IndexSet.from_state(len(offsets) - 1, codes[rising])), variances[order]

    def combination(self, centres: Array, weights: Array) -> Expansion:
        """The coefficients of ``matrix(X, centres) @ weights`` on the leading terms, the constant first."""
        basis, variances = self.leading_terms(int(np.clip(24 * len(centres), 1000, 8000)) + len(self.alone))
        coef = np.zeros((len(basis), weights.shape[1]))
        for rows in row_blocks(len(centres), len(basis)):
            coef += basis(centres[rows]).T @ weights[rows]
        return Expansion(basis, coef * variances[:, None])


@storable("span_kernel", functions="d=d")
@dataclass(frozen=True, eq=False)
class SpanKernel:
    """A combination of a few polynomials, with independent standard normal weights."""

    functions: Expansion

    def matrix(self, A: Array, B: Array) -> Array:
        return self.functions(A) @ self.functions(B).T

    def diagonal(self, A: Array) -> Array:
        return np.square(self.functions(A)).sum(axis=1)

    def combination(self, centres: Array, weights: Array) -> Expansion:
        return Expansion(self.functions.basis, self.functions.coef @ (self.functions(centres).T @ weights))


def pruned(expansion: Expansion, allowance: Array) -> Expansion:
    """Without the smallest terms, whose squares sum to at most ``allowance`` for each output. The constant stays."""
    shares = (expansion.coef**2 / np.maximum(allowance, 1e-280)).max(axis=1)
    index_set, order = expansion.basis.index_set, np.argsort(shares)
    kept = index_set.degrees == 0
    kept[order[np.cumsum(shares[order]) > 1]] = True
    graded = index_set[kept].graded()
    trimmed = expansion.basis.families.up_to(graded.max_degrees)[0]
    return Expansion(Basis(trimmed, graded), expansion.coef[index_set.positions(graded)])
