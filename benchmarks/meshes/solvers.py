"""Each solver maps a number of cells and a point of the unit cube to a few outputs."""

import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import skfem
from scipy.sparse.linalg import eigsh
from skfem.helpers import dot, grad
from skfem.models.elasticity import linear_elasticity
from skfem.models.poisson import laplace, mass, unit_load

from polyfid.problems import diffusion, elasticity
from polyfid.problems.hierarchy import largest_value, mean_value

_MESHER = Path(__file__).parents[2] / "examples" / "calculix" / "mesh.py"
_DECK = """*INCLUDE, INPUT=mesh.inp
*MATERIAL, NAME=STEEL
*ELASTIC
{modulus:.8g}, 0.3
*DENSITY
7.85e-9
*SOLID SECTION, ELSET=BEAM, MATERIAL=STEEL
*BOUNDARY
ROOT, 1, 3
*STEP
*STATIC
*DLOAD
UNDERSIDE, P1, 0.15
*NODE PRINT, NSET=TIP
U
*END STEP
"""


@cache
def _assembled(make, *arguments):
    return make(*arguments)


def cantilever(cells, u):
    """That of ``problems``, with the first three bricks uncertain."""
    grid, solve = _assembled(elasticity._mesh_solver, cells)
    return [largest_value(grid, solve(np.pad(2 * u - 1, (0, elasticity.BRICKS - len(u)))))]


def inclusions(cells, u):
    """That of ``problems``, with 16 cells a side for each of ``cells``."""
    grid, solve = _assembled(diffusion._inclusion_solver, 16 * cells, len(u))
    return [mean_value(grid, solve(1.8 * u - 0.9))]


def lognormal_field(cells, u):
    grid, solve = _assembled(diffusion._lognormal_solver, cells, len(u))
    values = solve(4 * u - 2)
    return [mean_value(grid, values), values[len(values) // 2]]


def _calculix(element, along, across, u):
    with TemporaryDirectory() as folder:
        sizes = map(str, (along, across, 40 + 20 * u[0], 60 + 40 * u[1]))
        subprocess.run([sys.executable, "-S", _MESHER, element, *sizes], cwd=folder, check=True)
        Path(folder, "job.inp").write_text(_DECK.format(modulus=190e3 + 40e3 * u[2]))
        subprocess.run(["ccx", "-i", "job"], cwd=folder, check=True, capture_output=True)
        return [float(Path(folder, "job.dat").read_text().split()[-1])]


def calculix_bricks(cells, u):
    """The tip of a beam of linear bricks, which lock in shear. Quadratic ones stand for the far finer mesh."""
    return _calculix("C3D8", 8 * cells, cells, u) if cells <= 8 else _calculix("C3D20R", 40, 4, u)


def calculix_reduced(cells, u):
    """The same with one integration point, which is too soft."""
    return _calculix("C3D8R", 8 * cells, cells, u) if cells <= 8 else _calculix("C3D20R", 40, 4, u)


def _square(cells, kind=skfem.MeshQuad):
    return kind.init_tensor(*[np.linspace(0, 1, cells + 1)] * 2)


def corner(cells, u):
    """Diffusion with reaction in an L: its mean, and the steepest slope, which is singular."""
    mesh = _square(2 * cells).remove_elements(lambda x: (x[0] > 0.5) & (x[1] > 0.5)).scaled([1 + u[0], 1])
    basis = skfem.Basis(mesh, skfem.ElementQuad1(), intorder=2)
    load = unit_load.assemble(basis)
    matrix = laplace.assemble(basis) + 30 * u[1] * mass.assemble(basis)
    values = skfem.solve(*skfem.condense(matrix, load, D=basis.get_dofs()))
    near = np.hypot(*(mesh.p[:, mesh.t].mean(axis=1) / [[1 + u[0]], [1]] - 0.5)) < 0.5 / cells
    return [load @ values, np.hypot(*basis.interpolate(values).grad)[near].max()]


def upwind(cells, u):
    """Convection, diffusion and decay along a pipe, by first-order differences: the outlet's value."""
    h, spread, decay = 1 / (4 * cells), 0.02 + 0.1 * u[0], 0.5 + 2 * u[1]
    n = 4 * cells
    matrix = np.diag(np.full(n, 2 * spread / h**2 + 1 / h + decay))
    matrix -= np.eye(n, k=1) * spread / h**2 + np.eye(n, k=-1) * (spread / h**2 + 1 / h)
    matrix[-1, -2] -= spread / h**2
    return [np.linalg.solve(matrix, np.eye(n)[0] * (spread / h**2 + 1 / h))[-1]]


def membrane(cells, u):
    """The two lowest frequencies of a tapered drum, on linear triangles."""
    mesh = _square(cells, skfem.MeshTri).morphed(
        lambda x: x[0] * (1.3 + u[0]), lambda x: x[1] * (1 - 0.4 * u[1] * x[0])
    )
    basis = skfem.Basis(mesh, skfem.ElementTriP1())
    stiffness, inertia = skfem.condense(laplace.assemble(basis), mass.assemble(basis), D=basis.get_dofs(), expand=False)
    return np.sqrt(np.sort(eigsh(stiffness, 2, inertia, sigma=0, v0=np.ones(inertia.shape[0]))[0]))


def cook(cells, u):
    """The deflection of Cook's tapered panel in plane stress, under a shear at its free end."""
    rise, ratio = 24 + 30 * u[0], 0.2 + 0.25 * u[1]
    mesh = _square(cells).morphed(lambda x: 48 * x[0], lambda x: rise * x[0] + x[1] * (44 - 28 * x[0]))
    basis = skfem.Basis(mesh, skfem.ElementVector(skfem.ElementQuad1()), intorder=3)
    matrix = linear_elasticity(ratio / (1 - ratio**2), 1 / (2 * (1 + ratio))).assemble(basis)
    load = skfem.LinearForm(lambda v, _: v[1] / 16).assemble(basis.boundary(lambda x: x[0] > 47.999))
    return [load @ skfem.solve(*skfem.condense(matrix, load, D=basis.get_dofs(lambda x: x[0] == 0)))]


def fin(cells, u):
    """A cooled plate with a hot spot, on quadratic triangles: the heat that it holds, and its corner's temperature."""
    basis = skfem.Basis(_square(cells, skfem.MeshTri), skfem.ElementTriP2())
    conduction = skfem.BilinearForm(lambda a, b, w: (1 + 3 * u[0] * w.x[0]) * dot(grad(a), grad(b))).assemble(basis)
    load = skfem.LinearForm(lambda v, w: v * np.exp(-(4 + 8 * u[1]) * (w.x[0] ** 2 + w.x[1] ** 2))).assemble(basis)
    values = skfem.solve(conduction + (5 + 20 * u[2]) * mass.assemble(basis), load)
    return [load @ values, values[0]]


def pendulum(cells, u):
    """The angle of a damped pendulum after three units of time, by Heun's method. It changes sign."""
    state, step = np.array([0.5 + 1.5 * u[0], 0.0]), 0.75 / cells

    def rate(state):
        return np.array([state[1], -(1.5 + 1.5 * u[1]) * np.sin(state[0]) - 0.2 * state[1]])

    for _ in range(4 * cells):
        state = state + step / 2 * (rate(state) + rate(state + step * rate(state)))
    return state[:1]
