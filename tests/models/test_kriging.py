import numpy as np
import pytest
from scipy import optimize, stats
from scipy.spatial.distance import cdist

import polyfid as pf
from polyfid.models.gp.features import Features
from polyfid.models.gp.stationary_kernel import Stationary
from polyfid.regression.likelihood import Likelihood

SQUARE = pf.Inputs({"a": stats.uniform(), "b": stats.uniform()})
NEW = SQUARE.sample(300, seed=9)


def smooth(X):
    return np.sin(4 * X[:, 0]) * np.exp(X[:, 1])


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


def test_compiled_kernels_match_their_formulas():
    A, B = np.random.default_rng(0).random((2, 37, 2))
    features = Features.spanning(SQUARE, np.eye(2)).scaled(np.zeros(2), np.array([3.0, 20.0]))
    r = cdist(A * [3, 20], B * [3, 20])
    s = np.sqrt(5) * r
    formulas = [np.exp(-(r**2) / 2), (1 + s + s**2 / 3) * np.exp(-s), (1 + s) * np.exp(-s)]
    for blend, expected in zip(np.eye(3), formulas, strict=True):
        np.testing.assert_allclose(Stationary(features, blend).matrix(A, B), expected, rtol=1e-12, atol=1e-99)


def test_likelihood_matches_dense_algebra():
    generator = np.random.default_rng(0)
    root, F, y = generator.normal(size=(12, 12)), generator.normal(size=(12, 2)), generator.normal(size=(12, 1))
    K = root @ root.T + np.eye(12)
    inverse, fit = np.linalg.inv(K), Likelihood(K.copy(), F, y)
    P = inverse - inverse @ F @ np.linalg.solve(F.T @ inverse @ F, F.T @ inverse)
    determinants = np.linalg.slogdet(K)[1] + np.linalg.slogdet(F.T @ inverse @ F)[1]
    assert fit.cost == pytest.approx((determinants + 10 * np.log((y.T @ P @ y).item() / 10)) / 2)
    others = Likelihood(K[1:, 1:].copy(), F[1:], y[1:])
    assert fit.leave_one_out()[0][0] == pytest.approx(y[0] - F[0] @ others.beta - K[0, 1:] @ others.weights)


@pytest.mark.parametrize("kernel", ["auto", "squared_exponential", "matern52", "matern32"])
def test_error_falls_with_more_runs(kernel):
    fits = [pf.Kriging(kernel=kernel, noise=0).fit(X, smooth(X)) for X in (SQUARE.sample(32), SQUARE.sample(128))]
    few, many = (rmse(model.predict(NEW) - smooth(NEW)) for model in fits)
    assert many < few / 3 and few < 0.05


@pytest.mark.filterwarnings("ignore::polyfid.PolyfidWarning")
def test_a_quadratic_trend_is_exact_far_from_the_runs():
    X = SQUARE.sample(15)
    model = pf.Kriging(SQUARE, trend="quadratic").fit(X, X[:, 0] ** 2 + X[:, 1])
    assert model.predict([[4.0, 0.5]]) == pytest.approx(16.5, abs=1e-3)


def test_noise_is_estimated_and_smoothed():
    X = SQUARE.sample(200)
    model = pf.Kriging().fit(X, smooth(X) + 0.1 * np.random.default_rng(0).normal(size=200))
    assert model.noise_ == pytest.approx(0.1, rel=0.15) and rmse(model.predict(X) - smooth(X)) < 0.05


def test_posterior_samples_pass_through_the_runs_and_spread_between():
    X = SQUARE.sample(12)
    model = pf.Kriging(noise=0).fit(X, smooth(X))
    draws = model.sample_y(np.vstack([X, NEW[:5]]), 4000)
    np.testing.assert_allclose(draws[:12], np.tile(smooth(X)[:, None], 4000), atol=1e-3)
    np.testing.assert_allclose(draws[12:].std(axis=1), model.predict(NEW[:5], return_std=True)[1], rtol=0.1)


def test_a_varying_rho_and_a_nonlinear_link_are_found():
    def cheap(X):
        return np.sin(14 * X[:, 0])

    X, grid = pf.Inputs({"x": stats.uniform()}).sample(14), np.linspace(0.05, 0.95, 200)[:, None]
    for link, top in {
        "varying": lambda X: (1 + 2 * X[:, 0]) * cheap(X),
        "nonlinear": lambda X: np.exp(cheap(X)),
    }.items():
        errors = {
            name: rmse(pf.CoKriging(low=[cheap], link=name).fit(X, top(X)).predict(grid) - top(grid))
            for name in (link, "constant")
        }
        assert errors[link] < errors["constant"] / 5


def test_rho_by_likelihood_is_forresters():
    problem = pf.problems.forrester()
    cheap, X = np.linspace(0, 1, 25)[:, None], np.linspace(0, 1, 6)[:, None]
    model = pf.CoKriging(low=[(cheap, problem.levels[0](cheap))]).fit(X, problem(X))
    assert model.rho_ == pytest.approx(2, abs=1e-3)
    assert optimize.minimize_scalar(lambda x: model.predict([[x]])[0], bounds=(0.6, 0.9)).x == pytest.approx(
        0.7572, abs=1e-3
    )


def test_the_cheap_levels_uncertainty_reaches_the_top():
    cheap, X = SQUARE.sample(60) * [0.5, 1], SQUARE.sample(10) * [0.5, 1]
    model = pf.CoKriging(SQUARE, low=[(cheap, smooth(cheap))]).fit(X, 2 * smooth(X) + 1)
    deviation, far = model.predict(NEW, return_std=True)[1], NEW[:, 0] > 0.9
    assert np.median(deviation[far]) > 30 * np.median(deviation[NEW[:, 0] < 0.5])
    below = pf.Kriging(SQUARE).fit(cheap, smooth(cheap)).predict(NEW[far], return_std=True)[1]
    assert np.median(deviation[far] / (2 * below)) > 0.4


@pytest.mark.parametrize("estimator", [pf.CoKriging, pf.AutoSurrogate, pf.MultiFidelity])
def test_a_cheap_run_at_the_point_is_used(estimator):
    cheap = SQUARE.sample(120)
    values = smooth(cheap) + 0.3 * np.random.default_rng(0).normal(size=120)
    model = estimator(low=[(cheap, values)]).fit(cheap[:15], 2 * values[:15] + cheap[:15, 0])
    assert rmse(model.predict(cheap[15:]) - 2 * values[15:] - cheap[15:, 0]) < 0.05
    assert model.loo_error_ > 0.1, "a new point has no cheap run, and the reported error must say so"


def test_detail_is_not_mistaken_for_noise():
    problem = pf.problems.ishigami()
    X, new = problem.inputs.sample(200, method="lhs"), problem.inputs.sample(500, seed=1)
    model = pf.Kriging().fit(X, problem(X))
    assert model.noise_ < 0.01 and rmse(model.predict(new) - problem(new)) < 0.15 * problem(new).std()


def test_covariance_with_few_points_is_part_of_the_whole():
    cheap, X = SQUARE.sample(20, seed=1), SQUARE.sample(8)
    predictor = pf.CoKriging(low=[(cheap, smooth(cheap))]).fit(X, smooth(X) ** 2).fit_.predictor
    whole = predictor.covariance(NEW[:40], NEW[:40], 0)
    np.testing.assert_allclose(predictor.covariance(NEW[:40], NEW[:5], 0), whole[:, :5], atol=1e-7 * whole.max())


def test_a_linear_cheap_level_leaves_rho_undetermined():
    X = SQUARE.sample(8)
    model = pf.CoKriging(low=[lambda X: X @ [3.0, 1.0]]).fit(X, X @ [5.0, -1.0])
    np.testing.assert_allclose(model.predict(NEW), NEW @ [5.0, -1.0], atol=1e-4)
    assert np.isnan(model.rho_) and "undetermined" in model.summary()


def test_a_few_runs_more_than_inputs_never_look_certain():
    problem = pf.problems.borehole()
    new = problem.inputs.sample(200, seed=99)
    for seed in range(12):
        X = problem.inputs.sample(40, method="lhs", seed=seed)[:12]
        lower, upper = pf.Kriging().fit(X, problem(X)).predict_interval(new)
        assert np.mean((lower <= problem(new)) & (problem(new) <= upper)) > 0.6
