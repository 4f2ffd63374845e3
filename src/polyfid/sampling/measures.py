"""An orthonormal basis φ of a polynomial space, and draws from the densities φₚ² ρ. Points are coded.

Their even mixture is the optimal measure: weighted by its inverse, the stability constant is the number of terms.
"""

from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, special

from polyfid.arrays import Array, row_blocks
from polyfid.errors import PolyfidError
from polyfid.inputs.inputs import Inputs, unit_sample
from polyfid.inputs.marginals import Discrete, Marginal
from polyfid.polynomials.basis import Basis, Families
from polyfid.polynomials.index_sets import IndexSet

MAX_DENSE_TERMS = 5000
_PROPOSAL_BATCH = 8192
_RADIAL_MULTIPLES = np.array([0, 1, 2])


def basis_for(inputs: Inputs, index_set: Any) -> Basis:
    """The basis of a user's index set, which may be a (terms, d) array."""
    if not isinstance(inputs, Inputs):
        raise PolyfidError(f"inputs must be an Inputs, not {type(inputs).__name__}. Use Inputs({{name: law, ...}}).")
    basis = Basis.of(inputs, index_set if isinstance(index_set, IndexSet) else IndexSet(index_set))
    if not len(basis):
        raise PolyfidError("The index set has no term that exists for these inputs. Include the constant term.")
    return basis


def require_room_for_gram(terms: int) -> None:
    if terms > MAX_DENSE_TERMS:
        raise PolyfidError(
            f"This space has {terms:,} terms, so each copy of its Gram matrix takes {8e-9 * terms**2:,.1f} GB of "
            f"memory. The limit is {MAX_DENSE_TERMS:,} terms. Lower the degree, or use a hyperbolic cross."
        )


def squared_polynomials(marginal: Marginal, degree: int, values: Array) -> Array:
    """(degree + 1, n): the squares of one input's orthonormal polynomials."""
    return Families.of(Inputs({"x": marginal}), [degree]).table(values[:, None]) ** 2


class _Tabulated(NamedTuple):
    """Distribution functions of ψₖ² ρ, one row for each degree, at the edges of cells."""

    edges: Array
    cumulative: Array


@lru_cache(maxsize=512)
def _tabulate(marginal: Marginal, degree: int) -> _Tabulated:
    if isinstance(marginal, Discrete):
        edges = np.arange(len(marginal.values) + 1.0)
        masses = squared_polynomials(marginal, degree, marginal.values) * marginal.probabilities
    else:
        # Cells of the normal score: far enough out for an exponential tail, and several to each oscillation.
        reach = min(5.5 + 3 * np.sqrt(degree), 26)
        edges = np.linspace(-reach, reach, 2 * int(reach * min(24 + 4 * degree, 256)))
        scores = (edges[1:] + edges[:-1]) / 2
        with np.errstate(all="ignore"):
            masses = squared_polynomials(marginal, degree, marginal.from_normal(scores)) * np.exp(-(scores**2) / 2)
        # SciPy cannot reach the far tails of some laws. A draw must not land between such a cell and the next.
        reached = np.isfinite(masses).all(axis=0)
        masses[:, ~(reached & np.roll(reached, 1) & np.roll(reached, -1))] = 0
    cumulative = np.pad(masses.cumsum(axis=1), ((0, 0), (1, 0)))
    return _Tabulated(edges, cumulative / cumulative[:, -1:])


def _quantiles(marginal: Marginal, degrees: Array, U: Array, highest: int) -> Array:
    """The quantile of ψₖ² ρ at each of ``U``, for k in ``degrees``."""
    edges, cumulative = _tabulate(marginal, highest)
    places = np.empty(len(U))
    for degree in np.unique(degrees):
        rows = degrees == degree
        places[rows] = np.interp(U[rows], cumulative[degree], edges)
    if isinstance(marginal, Discrete):
        return marginal.values[places.astype(int).clip(max=marginal.max_degree)]
    return marginal.from_normal(places)


class ProductMeasure:
    """For independent inputs: the basis is orthonormal as it stands, and each φₚ² ρ is a product of one-input laws."""

    def __init__(self, inputs: Inputs, basis: Basis) -> None:
        self.inputs, self.basis = inputs, basis

    def values(self, X: Array) -> Array:
        """(n, terms): the orthonormal basis at the points."""
        return self.basis(X)

    def density(self, X: Array, shares: Array) -> Array:
        """Σ ``shares``ₚ φₚ²: the density of a mixture, relative to the input law."""
        density = np.empty(len(X))
        for rows in row_blocks(len(X), len(shares)):
            density[rows] = self.values(X[rows]) ** 2 @ shares
        return density

    def draw(self, counts: Array, generator: np.random.Generator) -> Array:
        """``counts``ₚ independent points from each φₚ² ρ, shuffled."""
        terms = generator.permutation(np.repeat(np.arange(len(counts)), counts))
        return self._from_unit(terms, generator.random((len(terms), len(self.inputs))), np.arange(len(self.inputs)))

    def _from_unit(self, terms: Array, U: Array, positions: Array) -> Array:
        index_set = self.basis.index_set
        inputs, degrees = index_set.factor_inputs[terms], index_set.factor_degrees[terms]
        X = np.zeros((len(terms), len(self.inputs)))
        for j in positions:
            own = (degrees * (inputs == j)).sum(axis=1)
            X[:, j] = _quantiles(self.inputs.marginals[j], own, U[:, j], int(index_set.max_degrees[j]))
        return X


class JointMeasure(ProductMeasure):
    """For correlated inputs: the basis is orthonormalised in its order, and drawn from, by importance sampling.

    A proposal picks a term. The independent inputs follow its factors exactly. The correlated ones come from the
    normal vector z behind the copula, tilted by |z|^2k, where k is 0, 1 or 2 times the term's degree in them: these
    suit bounded, normal and exponential tails.
    """

    def __init__(self, inputs: Inputs, basis: Basis) -> None:
        require_room_for_gram(len(basis))
        super().__init__(inputs, basis)
        linked = np.count_nonzero(np.asarray(inputs.correlation), axis=0) > 1
        self._linked, self._free = np.flatnonzero(linked), np.flatnonzero(~linked)
        in_link = linked[basis.index_set.factor_inputs]
        self._free_rows = np.where(in_link, 0, basis.table_rows)
        self._powers = np.outer((basis.index_set.factor_degrees * in_link).sum(axis=1), _RADIAL_MULTIPLES)

    def _propose(self, U: Array) -> tuple[Array, Array]:
        """Points from d + 2 uniform variables, with the input law's density over the proposal's."""
        U = U.clip(1e-12, 1 - 1e-12)
        choices = (U[:, 0] * self._powers.size).astype(int)
        X = self._from_unit(choices // len(_RADIAL_MULTIPLES), U[:, 2:], self._free)
        half = len(self._linked) / 2
        energy = special.gammaincinv(half + self._powers.ravel()[choices], U[:, 1])  # |z|² / 2
        directions = special.ndtri(U[:, 2 + self._linked])
        Z = np.zeros(X.shape)
        Z[:, self._linked] = directions * np.sqrt(2 * energy / (directions**2).sum(axis=1))[:, None]
        X[:, self._linked] = self.inputs.from_normal(Z)[:, self._linked]
        k = np.arange(self._powers.max() + 1)[:, None]
        tilts = np.exp(k * np.log(energy) + special.gammaln(half) - special.gammaln(half + k))
        densities = self.basis.families.products(X, self._free_rows) ** 2 * tilts[self._powers].mean(axis=1)
        reached = np.isfinite(X).all(axis=1)
        return X[reached], 1 / densities.mean(axis=0)[reached]

    def _proposals(self, U: Array) -> list[tuple[Array, Array]]:
        return [
            self._propose(U[rows]) for rows in row_blocks(len(U), len(self.basis), max(len(self.basis) ** 2, 1 << 20))
        ]

    @cached_property
    def _orthonormaliser(self) -> Array:
        terms = len(self.basis)
        count = 1 << max(15, (64 * terms).bit_length())
        # QR keeps the digits that the Gram matrix of strongly correlated inputs would lose.
        triangle = np.empty((0, terms))
        for X, weights in self._proposals(unit_sample(count, len(self.inputs) + 2)):
            triangle = np.linalg.qr(np.vstack([triangle, self.basis(X) * np.sqrt(weights / count)[:, None]]), mode="r")
        if linalg.lapack.dtrcon(triangle)[0] < 1e-14:
            raise PolyfidError(
                "The inputs are so strongly correlated that these terms cannot be told apart. Lower the degree."
            )
        return linalg.solve_triangular(triangle, np.eye(terms))

    def values(self, X: Array) -> Array:
        return self.basis(X) @ self._orthonormaliser

    def draw(self, counts: Array, generator: np.random.Generator) -> Array:
        n, accepted, ceiling = int(counts.sum()), np.empty((0, len(self.inputs))), 0.0
        while len(accepted) < n:
            U = generator.random((_PROPOSAL_BATCH, len(self.inputs) + 2))
            X, weights = map(np.concatenate, zip(*self._proposals(U), strict=True))
            chances = weights * self.density(X, counts)
            # Rejection under a ceiling that cuts off a sliver of the mass: the very highest would accept too few.
            ceiling = ceiling or np.quantile(chances, 0.99, weights=chances, method="inverted_cdf")
            accepted = np.vstack([accepted, X[ceiling * generator.random(len(X)) < chances]])
        return accepted[:n]


def measure_for(inputs: Inputs, basis: Basis) -> ProductMeasure:
    return (ProductMeasure if inputs.correlation is None else JointMeasure)(inputs, basis)
