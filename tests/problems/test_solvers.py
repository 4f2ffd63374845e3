"""The finite-element solvers against manufactured and closed-form solutions."""

import pickle

import numpy as np
import pytest

from polyfid import problems
from polyfid.errors import PolyfidError
from polyfid.problems.diffusion import diffusion_system, karhunen_loeve
from polyfid.problems.elasticity import BRICKS, POISSON, WEIGHT, elastic_system
from polyfid.problems.elements import Grid

FACTORIES = [problems.inclusions, problems.lognormal_field, problems.cantilever]


def rates(errors):
    errors = np.abs(errors)
    return np.log2(errors[:-1] / errors[1:])


def norm(grid, values):
    return np.sqrt(values @ grid.mass @ values)


def test_diffusion_with_a_varying_coefficient_converges_at_second_order():
    errors = []
    for cells in (8, 16, 32, 64):
        grid = Grid(1, cells)
        x, y = np.pi * grid.points.T
        exact = np.sin(x) * np.sin(y)
        source = np.exp(grid.points[:, 0]) * (2 * np.pi**2 * exact - np.pi * np.cos(x) * np.sin(y))
        solution = diffusion_system(grid).solve(np.exp(grid.centres[:, 0]), grid.mass @ source)
        errors.append(norm(grid, solution - exact))
    assert rates(errors) == pytest.approx(2, abs=0.05)


def test_elasticity_converges_at_second_order():
    """u = (0, v), v = sin²(πx) sin²(πy), is clamped at x = 0 and free of stress on every edge."""
    shear, lame = 1 / (2 * (1 + POISSON)), POISSON / (1 - POISSON**2)
    errors = []
    for cells in (12, 24, 48):
        grid = Grid(1, cells)
        x, y = np.pi * grid.points.T
        v_xy = np.pi**2 * np.sin(2 * x) * np.sin(2 * y)
        v_xx = 2 * np.pi**2 * np.cos(2 * x) * np.sin(y) ** 2
        v_yy = 2 * np.pi**2 * np.cos(2 * y) * np.sin(x) ** 2
        force = -np.column_stack([(lame + shear) * v_xy, shear * v_xx + (lame + 2 * shear) * v_yy])
        u = elastic_system(grid).solve(np.ones(cells**2), (grid.mass @ force).ravel())
        errors.append(np.hypot(norm(grid, u[::2]), norm(grid, u[1::2] - (np.sin(x) * np.sin(y)) ** 2)))
    assert rates(errors) == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("factory", FACTORIES[:2])
def test_a_uniform_square_converges_to_its_fourier_series(factory):
    m, n = np.meshgrid(*[np.arange(1.0, 2000, 2)] * 2)
    coefficients = 16 / (np.pi**4 * m * n * (m**2 + n**2))
    centre = (coefficients * np.sin(m * np.pi / 2) * np.sin(n * np.pi / 2)).sum()
    exact = {"mean": (coefficients * 4 / (np.pi**2 * m * n)).sum(), "centre": centre, "peak": centre}
    problem = factory()
    origin = np.zeros((1, len(problem.inputs)))
    for name, levels in problem.quantities.items():
        assert rates([level(origin)[0] - exact[name] for level in levels]) == pytest.approx(2, abs=0.03)


@pytest.mark.parametrize(("factory", "slowest"), list(zip(FACTORIES, [1.5, 1.95, 1.8], strict=True)))
def test_levels_converge_at_random_inputs(factory, slowest):
    """Corners of inclusions and bricks are singular, which costs a little of the second order."""
    problem = factory()
    X = problem.inputs.sample(4)
    steps = np.diff([level(X) for level in problem.levels[-4:]], axis=0)
    observed = rates(np.linalg.norm(steps, axis=1))
    assert (slowest < observed).all() and (observed < 2.05).all()


def test_the_beam_is_timoshenkos_and_the_meshes_agree_with_it():
    problem = problems.cantilever()
    tip = WEIGHT / np.exp(7) * (12 * BRICKS**4 / 8 + BRICKS**2 * (1 + POISSON) * 6 / 5)
    assert problem.levels[0](np.zeros((1, 7)))[0] == pytest.approx(tip, rel=1e-12)
    X = problem.inputs.sample(4)
    np.testing.assert_allclose(problem.levels[0](X), problem(X), rtol=0.01)


def test_karhunen_loeve_modes_sum_to_the_covariance():
    points = np.random.default_rng(0).random((20, 2))
    modes = karhunen_loeve(points, 100)
    kernel = np.exp(-16 * ((points[:, None] - points) ** 2).sum(axis=2))
    np.testing.assert_allclose(modes @ modes.T, kernel, atol=2e-3)


@pytest.mark.parametrize("count", [2, 4, 8])
def test_every_inclusion_matters_and_conducts(count):
    mean = problems.inclusions(count).levels[0]
    assert (mean(0.5 * np.eye(count)) < 0.995 * mean(np.zeros((1, count)))).all()


@pytest.mark.parametrize("factory", FACTORIES)
def test_fields_share_a_mesh_and_match_the_scalars(factory):
    problem = factory()
    field, X = problem.field, problem.inputs.sample(1)
    assert np.ptp(field.points[:, 0].reshape(field.shape), axis=1).max() == 0
    for values, mean in zip(field.levels, problem.quantities["mean"], strict=True):
        assert (field.mass @ values(X)[0]).sum() / field.mass.sum() == pytest.approx(mean(X)[0], rel=1e-10)


@pytest.mark.parametrize("factory", FACTORIES)
def test_levels_pickle_without_their_matrices(factory):
    problem = factory()
    X = problem.inputs.sample(2)
    for level in (problem.levels[0], problem.field.levels[0]):
        expected = level(X)
        assert len(pickle.dumps(level)) < 200_000
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(level))(X), expected)
    assert sum(level.cost >= 0.01 for level in problem.levels) >= 3


def test_bad_arguments_are_refused():
    with pytest.raises(PolyfidError, match="2, 4 or 8"):
        problems.inclusions(3)
    with pytest.raises(PolyfidError, match="modes=0"):
        problems.lognormal_field(0)
    with pytest.raises(PolyfidError, match="negative"):
        problems.inclusions(2).levels[0](np.array([[-2.0, 0.0]]))
