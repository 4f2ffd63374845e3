"""Inputs on a circle."""

import numpy as np
import pytest
from scipy import special, stats
from sklearn.svm import SVR

import polyfid as pf
from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.files.inputs_file import read_inputs
from polyfid.inputs import periodic

pytestmark = pytest.mark.filterwarnings("error::polyfid.errors.PolyfidWarning")

INPUTS = pf.Inputs({"wind": periodic(0, 360), "speed": stats.uniform(1, 1)})
X, NEW = INPUTS.sample(32), INPUTS.sample(100, seed=1)


def load(X, error=0.0):
    angle = X[:, 0] * np.pi / 180
    return X[:, 1] ** 2 * (2 + np.cos(angle - 1)) + (0.3 + error) * np.sin(2 * angle)


def slopes(function, X):
    return np.column_stack([function(X + 1e-20j * step).imag / 1e-20 for step in np.eye(X.shape[1])])


LOW = [(NEW, load(NEW, 0.2))]
MODELS = {
    "auto": lambda: pf.AutoSurrogate(INPUTS),
    "kriging": lambda: pf.Kriging(INPUTS),
    "chaos": lambda: pf.PolynomialChaos(INPUTS),
    "given set": lambda: pf.PolynomialChaos(INPUTS, index_set=pf.total_degree(2, 3)),
    "dorfler": lambda: pf.DorflerChaos(INPUTS, runs_per_term=2),
    "cokriging": lambda: pf.CoKriging(INPUTS, low=LOW),
    "cheap function": lambda: pf.MultiFidelity(INPUTS, low=[lambda X: load(X, 0.2)]),
    "foreign": lambda: pf.MultiFidelity(INPUTS, low=LOW, correction="additive", discrepancy=SVR(C=10, epsilon=1e-3)),
}


@pytest.mark.parametrize("kind", MODELS)
def test_every_model_is_smooth_around_the_circle(kind):
    model = MODELS[kind]().fit(X + np.outer(np.arange(32) % 3 - 1, [360, 0]), load(X))
    assert np.std(model.predict(NEW) - load(NEW)) < 0.03
    seam = np.array([[1e-9, 1.5], [360 - 1e-9, 1.5], [-720, 1.5], [3600, 1.5]])
    for values in (*model.predict(seam, return_std=True), *model.gradient(seam).T):
        np.testing.assert_allclose(values, values[0], rtol=1e-4, atol=1e-5)
    step = np.array([0.1, 0])
    differences = (model.predict(NEW + step) - model.predict(NEW - step)) / 0.2
    np.testing.assert_allclose(model.gradient(NEW)[:, 0], differences, atol=1e-5)


def test_a_degree_stands_for_a_harmonic_also_with_gradients():
    model = pf.PolynomialChaos(INPUTS, index_set=pf.total_degree(2, 3)).fit(
        X[:8], load(X[:8]), gradients=slopes(load, X[:8])
    )
    assert len(model.coef_) == 16
    np.testing.assert_allclose(model.predict(NEW), load(NEW), atol=1e-8)


def test_adaptive_sampling_ends_on_the_circle():
    model = pf.adaptive_chaos(load, INPUTS, budget=80)
    np.testing.assert_allclose(model.predict(NEW + np.array([720, 0])), load(NEW), atol=1e-6)


def test_a_mesh_limit_keeps_its_finest_mesh():
    low = [(X, load(X, h * h)) for h in (0.8, 0.4)]
    model = pf.AutoSurrogate(INPUTS, low=low, mesh_sizes=[0.8, 0.4, 0.2]).fit(X, load(X, 0.04))
    np.testing.assert_allclose(model.predict(NEW), load(NEW), atol=5e-3)
    np.testing.assert_allclose(model.finest_mesh_.predict(NEW), load(NEW, 0.04), atol=5e-3)


def test_both_ends_of_a_sweep_are_one_point():
    inputs, angles = pf.Inputs({"crank": periodic(-180, 180)}), np.linspace(-180, 180, 25)
    model = pf.AutoSurrogate(inputs).fit(angles, np.sin(np.radians(5 * angles)))
    assert model.fit_.runs.repeats.max() == 23
    np.testing.assert_allclose(model.predict(NEW[:, 0]), np.sin(np.radians(5 * NEW[:, 0])), atol=1e-4)


def test_statistics_follow_a_distribution_across_the_seam():
    inputs = pf.Inputs({"wind": periodic(0, 360, stats.vonmises(4, 350, 180 / np.pi))})
    angles = np.arange(0.0, 360, 30)
    model = pf.AutoSurrogate(inputs).fit(angles, np.cos(np.radians(angles + 10)))
    assert pf.moments(model).mean == pytest.approx(special.i1(4) / special.i0(4), rel=1e-3)
    north = pf.Inputs({"wind": periodic(0, 360, stats.norm(-10, 20))})
    found = pf.moments(model, inputs=north)
    assert found.mean == pytest.approx(np.exp(-(np.radians(20) ** 2) / 2), rel=1e-3)


def test_a_wind_rose_has_its_first_sector_around_north():
    angles = pf.Inputs({"wind": periodic(0, 360, [4, 1, 2, 1])}).sample(4096)[:, 0]
    assert 0 <= angles.min() < angles.max() <= 360
    np.testing.assert_allclose(np.bincount(((angles + 45) // 90 % 4).astype(int)) / 512, [4, 1, 2, 1], atol=0.01)


def test_a_bound_stays_in_sight_of_the_statistics():
    model = pf.AutoSurrogate(INPUTS).fit(NEW[:50], np.maximum(load(NEW[:50]) - 4, 0))
    assert pf.exceedance(model, 0).probability == pytest.approx(np.mean(load(INPUTS.sample(1 << 14)) > 4), abs=0.01)


def test_it_is_read_from_a_file_saved_and_reported(tmp_path):
    (tmp_path / "inputs.toml").write_text(
        '[inputs]\nwind = { dist = "periodic", low = 0, high = 360, directions = [45, 225], frequencies = [1, 3] }\n'
        'speed = { dist = "uniform", low = 1, high = 2 }'
    )
    model = pf.AutoSurrogate(read_inputs(tmp_path / "inputs.toml")).fit(X, load(X))
    model.save(tmp_path / "model")
    again = pf.load(tmp_path / "model")
    np.testing.assert_array_equal(again.predict(NEW - [360, 0]), model.predict(NEW - [360, 0]))
    assert "periodic from 0 to 360" in str(again.inputs_)
    pf.make_report(again).save(tmp_path / "report.html")
    assert "periodic from 0 to 360" in (tmp_path / "report.html").read_text()


def test_radians_for_degrees_are_noticed():
    with pytest.warns(PolyfidWarning, match="as if in radians"):
        pf.Kriging(INPUTS).fit(X * [np.pi / 180, 1], load(X))


@pytest.mark.parametrize("arguments", [(360, 0), (0, "360"), (0, 360, [1, -1]), (0, 360, {0: 1, 360: 1}), (0, 24, 3)])
def test_mistakes_are_refused(arguments):
    with pytest.raises(PolyfidError):
        periodic(*arguments)
