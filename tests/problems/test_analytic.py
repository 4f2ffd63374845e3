"""The analytic problems against their known values."""

import pickle

import numpy as np
import pytest

from polyfid import problems

NAMES = """borehole branin currin forrester hartmann3 hartmann6 ishigami nonlinear_sine otl_circuit park piston
sixteen_variables sobol_g wing_weight worked_example"""


@pytest.mark.parametrize("name", NAMES.split())
def test_every_level_is_finite_and_pickles(name):
    problem = getattr(problems, name)()
    X = problem.inputs.sample(64)
    for level in pickle.loads(pickle.dumps(problem.levels)):
        assert level(X).shape == (64,) and np.isfinite(level(X)).all()
    np.testing.assert_array_equal(level(X), problem(X))
    assert name in repr(problem)


@pytest.mark.parametrize(
    ("name", "point", "value"),
    [
        ("forrester", [0.757249], -6.02074),
        ("branin", [np.pi, 2.275], 0.397887),
        ("hartmann3", [0.114614, 0.555649, 0.852547], -3.86278),
        ("hartmann6", [0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573], -3.32237),
        ("currin", [0.0, 0.0], 3.0),
        ("park", [1.0, 0.0, 0.0, 0.0], np.e),
        ("sixteen_variables", [1.0] * 16, 2.0),
    ],
)
def test_known_values(name, point, value):
    assert getattr(problems, name)()(np.array([point]))[0] == pytest.approx(value, rel=1e-5)


@pytest.mark.parametrize(
    ("problem", "mean", "variance"),
    [(problems.ishigami(), 3.5, 13.844588), (problems.sobol_g([0, 1]), 1.0, (1 + 1 / 3) * (1 + 1 / 12) - 1)],
)
def test_known_moments(problem, mean, variance):
    y = problem(problem.inputs.sample(2**14))
    assert (y.mean(), y.var()) == pytest.approx((mean, variance), rel=2e-3)
