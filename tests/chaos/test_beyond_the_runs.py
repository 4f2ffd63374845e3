"""Tails, gaps and points outside the range: where no run holds a polynomial down."""

import numpy as np
import pytest
from scipy import stats

import polyfid as pf

pytestmark = pytest.mark.filterwarnings("ignore:.*extrapolation")


def saturating(X):
    return np.tanh(X[:, 0]) + X[:, 1]


def fit_and_error(function, inputs, n, given=True, seed=0):
    X, new = inputs.sample(n, method="random", seed=seed), inputs.sample(8192, seed=99)
    model, truth = pf.PolynomialChaos(inputs if given else None).fit(X, function(X)), function(new)
    return model, np.sqrt(np.mean((model.predict(new) - truth) ** 2)) / truth.std()


def beside_uniform(distribution):
    return pf.Inputs({"tailed": distribution, "u": stats.uniform()})


@pytest.mark.parametrize("n", [200, 2500])
@pytest.mark.parametrize(
    "distribution",
    [stats.t(3), stats.gumbel_r(), stats.beta(8, 12, -4, 10), stats.geom(0.3)],
    ids=lambda distribution: distribution.dist.name,
)
def test_a_bounded_output_stays_bounded_in_a_long_tail(distribution, n):
    model, error = fit_and_error(saturating, beside_uniform(distribution), n)
    assert error < 0.15
    variance = saturating(beside_uniform(distribution).sample(8192)).var()
    assert (model.coef_[1:] ** 2).sum() == pytest.approx(variance, rel=0.05)


@pytest.mark.parametrize("n", [200, 2500])
def test_true_growth_in_a_tail_is_kept(n):
    model, error = fit_and_error(lambda X: np.exp(0.9 * X[:, 0]) + X[:, 1], beside_uniform(stats.norm()), n)
    assert error < 1e-3
    assert (model.coef_[1:] ** 2).sum() == pytest.approx(stats.lognorm(0.9).var() + 1 / 12, rel=1e-3)


@pytest.mark.parametrize("n", [60, 150, 2200])
def test_heavy_tailed_rows_without_a_distribution_cause_no_explosion(n):
    assert fit_and_error(saturating, beside_uniform(stats.t(3)), n, given=False)[1] < 0.6


def test_correlated_tails_cause_no_explosion():
    inputs = pf.Inputs({"a": stats.norm(), "b": stats.norm()}, correlation={("a", "b"): 0.9})
    assert fit_and_error(lambda X: np.tanh(X[:, 0]) + np.arctan(X[:, 1]), inputs, 200)[1] < 0.1


def test_a_sure_fit_is_followed_beyond_the_range():
    x = np.linspace(0, 1, 30)[:, None]
    assert pf.PolynomialChaos().fit(x, x[:, 0] ** 2).predict([[3.0]]) == pytest.approx(9)
    assert pf.PolynomialChaos().fit(x, np.exp(x[:, 0])).predict([[1.2]]) == pytest.approx(np.exp(1.2), rel=1e-3)


@pytest.mark.parametrize("given", [True, False])
def test_bands_gradients_and_saving_beyond_the_runs(given, tmp_path):
    model = fit_and_error(saturating, beside_uniform(stats.t(3)), 200, given)[0]
    X = np.array([[-60, 0.5], [0.3, 0.2], [60, 0.9]])
    lower, upper = model.predict_interval(X)
    assert ((lower < saturating(X)) & (saturating(X) < upper)).all()
    differences = [(model.predict(X + step) - model.predict(X - step)) / 2e-5 for step in 1e-5 * np.eye(2)]
    assert model.gradient(X) == pytest.approx(np.transpose(differences), abs=1e-5)
    model.save(tmp_path / "model.polyfid")
    assert np.array_equal(pf.load(tmp_path / "model.polyfid").predict_interval(X), (lower, upper))
