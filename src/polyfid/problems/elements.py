"""Bilinear finite elements on a rectangle, assembled once for a coefficient that changes from run to run."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from polyfid.arrays import Array
from polyfid.errors import PolyfidError


@dataclass(frozen=True)
class Grid:
    """Square cells on [0, ``length``] × [0, 1], ``cells`` of them to a unit of length.

    Nodes are numbered up the short side first, which keeps the matrices' band narrow.
    """

    length: int
    cells: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.length * self.cells + 1, self.cells + 1

    @cached_property
    def basis(self) -> Any:
        import skfem

        mesh = skfem.MeshQuad.init_tensor(np.linspace(0, self.length, self.shape[0]), np.linspace(0, 1, self.shape[1]))
        return skfem.Basis(mesh, skfem.ElementQuad1(), intorder=3)

    @property
    def points(self) -> Array:
        return self.basis.mesh.p.T

    @property
    def centres(self) -> Array:
        return self.points[self.basis.mesh.t].mean(axis=0)

    @cached_property
    def mass(self) -> Any:
        from skfem.models.poisson import mass

        return sparse.csr_array(mass.assemble(self.basis))

    @cached_property
    def areas(self) -> Array:
        """The integral of each node's shape function."""
        return self.mass.sum(axis=1)

    def interpolation_to(self, finer: "Grid") -> Any:
        """The sparse matrix that gives this grid's functions at the nodes of a finer one."""
        hats = (
            np.maximum(0, 1 - np.abs(np.linspace(0, coarse - 1, fine)[:, None] - np.arange(coarse)))
            for coarse, fine in zip(self.shape, finer.shape, strict=True)
        )
        return sparse.kron(*map(sparse.csr_array, hats), format="csr")


class BandedSystem:
    """Solves (Σₑ aₑ Kₑ) u = f with u = 0 on the ``fixed`` unknowns, for any positive coefficient aₑ of each element.

    One sparse matrix takes the coefficients straight to the entries of LAPACK's band storage.
    """

    def __init__(self, form: Any, basis: Any, fixed: Array) -> None:
        self._size = basis.N
        self._free = basis.complement_dofs(fixed)
        number = np.full(basis.N, -1)
        number[self._free] = np.arange(len(self._free))
        local = form.elemental(basis).tolocal()
        unknowns = number[basis.element_dofs.T]
        element, row, column = np.broadcast_arrays(
            np.arange(len(local))[:, None, None], unknowns[:, :, None], unknowns[:, None, :]
        )
        lower = (row >= column) & (column >= 0)
        element, row, column = element[lower], row[lower], column[lower]
        self._band = int((row - column).max()) + 1
        self._places, entry = np.unique(column * self._band + row - column, return_inverse=True)
        self._entries = sparse.csr_array((local[lower], (entry, element)), shape=(len(self._places), len(local)))

    def solve(self, coefficient: Array, load: Array) -> Array:
        if not 0 < coefficient.min() <= coefficient.max() < np.inf:
            raise PolyfidError(
                "These inputs make the material coefficient negative, zero or infinite. Keep to the problem's inputs."
            )
        band = np.zeros((len(self._free), self._band))
        band.ravel()[self._places] = self._entries @ coefficient
        _, values, info = lapack.dpbsv(band.T, load[self._free], lower=1, overwrite_ab=1)
        solution = np.zeros(self._size)
        solution[self._free] = np.nan if info else values
        return solution
