"""Outputs that sit on a bound."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polyfid as pf
from polyfid.models.bounds.detection import bounds_by_level
from polyfid.models.bounds.propagation import sites_for
from polyfid.models.runs import Runs, Task

INPUTS = pf.Inputs({"a": stats.uniform(0, 1), "b": stats.uniform(0, 1)})
X, NEW, MANY = INPUTS.sample(40), INPUTS.sample(500, seed=1), INPUTS.sample(1 << 16, seed=2)
GRID = np.array(list(product(np.linspace(0, 1, 6), repeat=2)))


def latent(X):
    return np.exp(X[:, 0]) + np.sin(2 * X[:, 1]) - 2.55


def damage(X):
    return np.maximum(latent(X), 0)


def error(model, function):
    return np.sqrt(np.mean((model.predict(NEW) - function(NEW)) ** 2)) / function(NEW).std()


def covered(model, function):
    lower, upper = model.predict_interval(NEW)
    return np.mean((lower <= function(NEW)) & (function(NEW) <= upper))


def found(X, y):
    return bounds_by_level(Task(INPUTS, Runs(X, y[:, None])))[0][:, 0].tolist()


@pytest.fixture(scope="module")
def model():
    return pf.AutoSurrogate(INPUTS).fit(X, damage(X))


@pytest.mark.parametrize(
    ("X", "function", "bounds"),
    [
        (X, damage, [0, np.inf]),
        (GRID, damage, [0, np.inf]),
        (X, lambda X: damage(X).round(3), [0, np.inf]),
        (X, lambda X: latent(X).clip(-0.5, 0.25), [-0.5, 0.25]),
        (X, lambda X: np.minimum(latent(X), 1e-12 * X[:, 0]), [-np.inf, pytest.approx(0, abs=1e-12)]),
    ],
    ids=["scattered", "grid", "rounded", "both", "solver's tolerance"],
)
def test_ties_show_a_bound(X, function, bounds):
    assert found(X, function(X)) == bounds


@pytest.mark.parametrize(
    ("X", "function"),
    [
        (GRID, lambda X: X[:, 0] * np.sqrt(X[:, 1])),
        (GRID, lambda X: np.square(X - 0.5).sum(axis=1)),
        (GRID, lambda X: np.exp(X[:, 0])),
        (GRID, lambda X: X.max(axis=1)),
        (np.tile(X[:8], (4, 1)), latent),
        (NEW, lambda X: np.sin(5 * X[:, 0]).round(2)),
        (NEW, lambda X: np.floor(4 * X[:, 0] + X[:, 1])),
        (NEW, lambda X: (latent(X) > 0) * 1.0),
    ],
    ids=["zero load", "symmetry", "idle input", "maximum", "repeats", "rounded peak", "counts", "yes or no"],
)
def test_other_ties_do_not(X, function):
    assert found(X, function(X)) == [-np.inf, np.inf]


def test_expectation_propagation_matches_rejection_sampling():
    mean, covariance = np.array([0.5, -0.3, 1.0]), np.array([[1, 0.6, 0.2], [0.6, 2, -0.5], [0.2, -0.5, 1.5]])
    draws = np.random.default_rng(0).multivariate_normal(mean, covariance, 400_000)
    kept, sites = draws[(draws > 0).all(axis=1)], sites_for(mean, covariance)
    np.testing.assert_allclose(sites.means, kept.mean(axis=0), atol=0.01)
    np.testing.assert_allclose(sites.deviations, kept.std(axis=0), atol=0.02)


def test_predictions_keep_to_the_bound(model):
    assert error(model, damage) < 0.01
    assert covered(model, damage) > 0.9
    assert np.mean((model.predict(NEW) == 0) == (damage(NEW) == 0)) > 0.99
    assert model.predict_interval(NEW, 0.999)[0].min() == model.sample_y(NEW, 20).min() == 0
    assert model.summary().outputs[0].bounds == (0, None)
    assert "lower bound of 0" in model.summary()


def test_the_gradient_is_that_of_the_prediction():
    model = pf.Kriging(INPUTS).fit(X, damage(X) ** 2)
    differences = [(model.predict(NEW + step) - model.predict(NEW - step)) / 2e-5 for step in 1e-5 * np.eye(2)]
    np.testing.assert_allclose(model.gradient(NEW), np.transpose(differences), atol=1e-3)


def test_statistics_keep_to_the_bound(model):
    truth, off = damage(MANY), pf.exceedance(model, 0)
    assert off.interval[0] - 2e-4 < np.mean(truth > 0) < off.interval[1] + 2e-4 < off.interval[0] + 0.03
    assert pf.exceedance(model, 0, below=True).interval == (0, 0)
    assert pf.exceedance(model, -1).probability == 1
    moments, quantiles, density = pf.moments(model), pf.quantiles(model, [0.05, 0.9]), pf.density(model)
    assert moments.mean_interval[0] < truth.mean() < moments.mean_interval[1]
    assert moments.std_interval[0] < truth.std() < moments.std_interval[1]
    assert quantiles.values[0] == quantiles.interval[0][0] == quantiles.interval[1][0] == 0
    assert quantiles.interval[0][1] < np.quantile(truth, 0.9) < quantiles.interval[1][1]
    assert density.grid[0] == 0
    assert density.on_bounds[0] == pytest.approx(np.mean(truth == 0), abs=0.01)
    assert np.trapezoid(density.values, density.grid) == pytest.approx(np.mean(truth > 0), abs=0.01)
    grid = (np.arange(400) + 0.5) / 400
    table = damage(np.array(list(product(grid, grid)))).reshape(400, 400)
    first, (lower, upper) = (
        np.array([table.mean(axis=1).var(), table.mean(axis=0).var()]),
        pf.sobol(model).first_interval,
    )
    assert (lower < first / table.var()).all() and (first / table.var() < upper).all()


@pytest.mark.parametrize(
    ("function", "most"),
    [
        (lambda X: np.minimum(350, 400 + 100 * latent(X)), 0.02),
        (lambda X: latent(X).clip(-0.6, 0.4), 0.01),
        (lambda X: damage(X) ** 2, 0.01),
        (lambda X: np.where(latent(X) > 0, latent(X) + 1, 0), 0.3),
    ],
    ids=["capped", "both", "square", "jump"],
)
def test_other_shapes(function, most):
    model = pf.AutoSurrogate(INPUTS).fit(X, function(X))
    assert error(model, function) < most
    assert covered(model, function) > 0.85


def test_the_place_of_a_jump_stays_uncertain():
    model = pf.AutoSurrogate(INPUTS).fit(X, (1 + X.sum(axis=1)) * (X.sum(axis=1) > 1), failure_codes=[])
    lower, upper = pf.exceedance(model, 0).interval
    assert 0.35 < lower < 0.5 < upper < 0.65


@pytest.mark.parametrize("kind", [pf.AutoSurrogate, pf.CoKriging, pf.MultiFidelity])
def test_levels_share_a_bound(kind):
    low = [(X, np.maximum(0.9 * latent(X) + 0.1 * X[:, 0], 0))]
    model = kind(INPUTS, low=low).fit(X[:12], damage(X[:12]))
    assert error(model, damage) < 0.15
    assert model.predict(NEW).min() == 0


def test_expensive_runs_that_are_all_on_the_bound_lean_on_the_cheap_ones():
    few = X[damage(X) == 0][:5]
    model = pf.AutoSurrogate(INPUTS, low=[(X, damage(X))]).fit(few, damage(few))
    assert covered(model, damage) > 0.9


def test_declared_bounds_hold_where_no_run_reaches_them():
    inner = X[np.abs(latent(X)) < 0.5]
    model = pf.Kriging(INPUTS).fit(inner, latent(inner), bounds=(-0.6, 0.6))
    assert error(model, lambda X: latent(X).clip(-0.6, 0.6)) < 0.05
    assert np.abs(model.predict_interval(NEW)).max() == np.abs(model.sample_y(NEW, 5)).max() == 0.6
    assert pf.exceedance(model, 0.6).probability == 0


def test_only_the_bounded_output_is_held_and_all_is_saved(tmp_path):
    model = pf.AutoSurrogate().fit(X, pd.DataFrame({"margin": latent(X), "damage": damage(X)}))
    model.save(tmp_path / "m.polyfid")
    again = pf.load(tmp_path / "m.polyfid")
    np.testing.assert_allclose(again.predict(X), np.column_stack([latent(X), damage(X)]), atol=2e-3)
    assert [output.bounds for output in again.summary().outputs] == [(None, None), (0, None)]
    assert pf.exceedance(again, 0, output="damage").probability == pytest.approx(np.mean(damage(MANY) > 0), abs=0.03)


def test_a_curve_with_a_moving_kink():
    def curve(X):
        return np.maximum(np.outer(1 + X[:, 0], np.linspace(0, 1, 30)) - 0.2 - 0.7 * X[:, 1:], 0)

    model = pf.AutoSurrogate(INPUTS).fit(X, curve(X))
    assert error(model, curve) < 0.01
    assert model.predict_interval(NEW)[0].min() == 0


def test_a_bound_and_a_series_of_meshes():
    def solve(X, h):
        return np.maximum(latent(X) + 0.4 + 8 * (1 + X[:, 0]) * h**2, 0)

    low = [(X, solve(X, 0.2)), (X[:30], solve(X[:30], 0.1))]
    model = pf.AutoSurrogate(INPUTS, low=low, mesh_sizes=[0.2, 0.1, 0.05]).fit(X[:20], solve(X[:20], 0.05))
    assert np.abs(model.predict(NEW) - solve(NEW, 0)).mean() < np.abs(solve(NEW, 0.05) - solve(NEW, 0)).mean() / 4
    assert covered(model, lambda X: solve(X, 0)) > 0.9
