import numpy as np
import pytest
from scipy import stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import polyfid as pf
from polyfid.models.multifidelity.bumpiness import Bumpiness

LINE = pf.Inputs({"x": stats.uniform()})
GRID = np.linspace(0, 1, 100)[:, None]
THREE = np.array([[0.2], [0.6], [1.0]])


def high(X):
    return np.sin(20 * X[:, 0]) + X[:, 0]


def low(X):
    return 0.8 * np.sin(20 * X[:, 0]) + 0.5 * X[:, 0] + 0.5


def polynomial(degree, inputs=1):
    return pf.PolynomialChaos(index_set=pf.total_degree(inputs, degree))


def rmse(model, truth=high):
    return np.sqrt(np.mean((model.predict(GRID) - truth(GRID)) ** 2))


def monomials(values, degree):
    return np.polynomial.polynomial.polyfit(GRID[:, 0], values, degree)


def test_worked_example_expensive_runs_alone():
    model = polynomial(2).fit(THREE, high(THREE))
    assert monomials(model.predict(GRID), 2) == pytest.approx([-0.405934, -1.522648, 3.841527], abs=5e-7)
    assert rmse(model) == pytest.approx(0.956072, abs=5e-7)


def test_worked_example_additive():
    model = pf.MultiFidelity(LINE, low=[low], correction="additive", discrepancy=polynomial(2)).fit(THREE, high(THREE))
    assert monomials(model.predict(GRID) - low(GRID), 2) == pytest.approx([-0.581187, -0.004530, 0.768305], abs=5e-7)
    assert rmse(model) == pytest.approx(0.191214, abs=5e-7)


@pytest.mark.parametrize(("scale", "degree"), [("least_squares", 1), ("bumpiness", 2), ("bumpiness", 1), (1.25, 1)])
def test_worked_example_comprehensive(scale, degree):
    model = pf.MultiFidelity(LINE, low=[low], scale=scale, discrepancy=polynomial(degree)).fit(THREE, high(THREE))
    assert model.rho_ == pytest.approx(1.25, abs=1e-7)
    assert monomials(model.predict(GRID) - 1.25 * low(GRID), 1) == pytest.approx([-0.625, 0.375], abs=1e-7)
    assert rmse(model) < (1e-7 if degree == 2 else 1e-13)
    assert ("does not depend on ρ" in model.summary()) == (scale == "bumpiness" and degree == 1)


def test_worked_example_exact_additive():
    def better(X):
        return np.sin(20 * X[:, 0]) + 0.5 * X[:, 0] + 0.5

    model = pf.MultiFidelity(LINE, low=[better], correction="additive").fit(THREE, high(THREE))
    assert monomials(model.predict(GRID) - better(GRID), 1) == pytest.approx([-0.5, 0.5], abs=1e-12)


def test_bumpiness_matches_closed_forms():
    assert Bumpiness(GRID, np.array([True]))(lambda X: X**3) == pytest.approx(12, rel=1e-6)
    square = Bumpiness(np.eye(2), np.array([True, True]))
    assert square(lambda X: X[:, :1] - 3 * X[:, 1:]) < 1e-15
    # A bowl bends by 2 along every line, and the lines are between half a side and a diagonal long on average.
    assert 2 < square(lambda X: (X**2).sum(axis=1, keepdims=True)) < 4 * 2**0.5


@pytest.mark.parametrize("scale", ["least_squares", "bumpiness", "likelihood"])
def test_every_scale_finds_rho_in_two_inputs(scale):
    def cheap(X):
        return np.sin(5 * X[:, 0]) * np.cos(4 * X[:, 1])

    X = np.random.default_rng(0).random((16, 2))
    model = pf.MultiFidelity(low=[cheap], scale=scale).fit(X, 1.7 * cheap(X) + X @ [1, -2])
    assert model.rho_ == pytest.approx(1.7, abs=2e-3)


@pytest.mark.parametrize("discrepancy", [None, polynomial(2), pf.Kriging()], ids=["default", "quadratic", "kriging"])
def test_multiplicative_is_sensible_where_the_cheap_level_crosses_zero(discrepancy):
    problem = pf.problems.forrester()
    X = np.array([0, 0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.877, 0.94, 1])[:, None]
    model = pf.MultiFidelity(low=[problem.levels[0]], correction="multiplicative", discrepancy=discrepancy)
    near = np.linspace(0.85, 0.9, 101)[:, None]
    mean, deviation = model.fit(X, problem(X)).predict(near, return_std=True)
    assert np.abs(mean - problem(near)).max() < 4 and (np.abs(mean - problem(near)) < 3 * deviation).all()


def test_multiplicative_recovers_a_polynomial_factor():
    X = LINE.sample(9)
    model = pf.MultiFidelity(low=[high], correction="multiplicative").fit(X, (2 + X[:, 0] ** 2) * high(X))
    assert rmse(model, lambda X: (2 + X[:, 0] ** 2) * high(X)) < 1e-10


@pytest.mark.parametrize("discrepancy", [None, polynomial(1)], ids=["default", "linear"])
@pytest.mark.parametrize(
    "cheap", [lambda X: 3 * X[:, 0] + 1, (GRID[::9], 3 * GRID[::9, 0] + 1)], ids=["function", "runs"]
)
def test_unidentifiable_rho_is_reported(cheap, discrepancy):
    X = LINE.sample(6)
    model = pf.MultiFidelity(LINE, low=[cheap], discrepancy=discrepancy).fit(X, 5 * X[:, 0] - 2)
    assert rmse(model, lambda X: 5 * X[:, 0] - 2) < 1e-6
    assert np.isnan(model.rho_) and "undetermined" in model.summary()


def test_support_vector_regression_as_both_parts():
    X = LINE.sample(10)
    model = pf.MultiFidelity(
        low=[(GRID, low(GRID))],
        cheap=make_pipeline(StandardScaler(), SVR(C=100, gamma=8, epsilon=1e-3)),
        discrepancy=SVR(kernel="linear", C=100, epsilon=1e-3),
    ).fit(X, high(X))
    assert model.rho_ == pytest.approx(1.25, abs=0.01) and rmse(model) < 0.01 and model.loo_error_ < 0.02


def test_leave_one_out_refits_rho():
    X = LINE.sample(9)
    y = high(X) + np.exp(2 * X[:, 0])

    def fitted(rows):
        return pf.MultiFidelity(LINE, low=[low], discrepancy=polynomial(1)).fit(X[rows], y[rows])

    errors = [y[i] - fitted(np.arange(9) != i).predict(X[[i]])[0] for i in range(9)]
    assert fitted(slice(None)).loo_error_ == pytest.approx(np.sqrt(np.mean(np.square(errors))) / y.std(), rel=1e-9)


@pytest.mark.parametrize("estimator", [pf.MultiFidelity, pf.CoKriging, pf.AutoSurrogate])
def test_fields(estimator):
    inputs, nodes = pf.Inputs({"a": stats.uniform(), "b": stats.uniform()}), np.linspace(0, 1, 150)

    def coarse(X):
        return np.exp(X[:, :1] * nodes) + np.sin(3 * X[:, 1:] + nodes)

    def fine(X):
        return 1.3 * coarse(X) + 0.01 * X[:, :1] * nodes**2

    X_cheap, X, X_new = inputs.sample(40), inputs.sample(8), inputs.sample(50, seed=1)
    model = estimator(inputs, low=[(X_cheap, coarse(X_cheap))], inner_product=1 + nodes).fit(X, fine(X))
    assert np.abs(model.predict(X_new) - fine(X_new)).max() < 0.03
    assert np.ndim(model.loo_error_) == 0 and model.loo_error_ < 0.03
