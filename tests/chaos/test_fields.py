"""Many outputs, through their modes."""

import numpy as np
import pytest
from scipy import stats

import polyfid as pf
from polyfid.models.pod import Pod
from polyfid.models.runs import Runs, Task
from polyfid.regression.inner_product import InnerProduct

INPUTS = pf.Inputs({name: stats.uniform(-1, 2) for name in "abc"})
X, NEW = INPUTS.sample(50), INPUTS.sample(100, method="random", seed=1)


def field(X, size=400):
    """Zero at the first point, like a fixed boundary."""
    s = np.linspace(0, 1, size)
    return s * np.exp(X[:, :1] * s) / (2 + X[:, 1:2] * s**2) + 0.2 * X[:, 2:] * np.sin(3 * s)


def relative(residuals, values, mass=1.0):
    return np.sqrt((residuals**2 * mass).sum() / ((values - values.mean(axis=0)) ** 2 * mass).sum())


def test_a_large_field_is_one_expansion_with_honest_errors(tmp_path):
    mass, truth = np.linspace(0.1, 2, 20_000), field(NEW, 20_000)
    model = pf.PolynomialChaos(INPUTS, inner_product=mass).fit(X, field(X, 20_000))
    error = relative(model.predict(NEW) - truth, truth, mass)
    assert error < 2e-3
    # Where the error falls this fast, one run fewer costs much, and leaving one out overstates it.
    assert 0.5 < model.loo_error_ / error < 5
    assert np.allclose(model.expansion_(NEW), model.predict(NEW), rtol=0, atol=1e-12)
    assert len(model.index_set_) < 400
    lower, upper = model.predict_interval(NEW)
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.9
    model.save(tmp_path / "field.polyfid")
    assert np.array_equal(pf.load(tmp_path / "field.polyfid").predict(NEW), model.predict(NEW))


def test_a_field_is_about_as_accurate_as_each_value_alone():
    model, truth = pf.PolynomialChaos(INPUTS).fit(X, field(X)), field(NEW)
    columns = [20, 200, 399]
    alone = pf.PolynomialChaos(INPUTS).fit(X, field(X)[:, columns])
    errors = [
        np.std(values - truth[:, columns], axis=0) for values in (model.predict(NEW)[:, columns], alone.predict(NEW))
    ]
    assert np.linalg.norm(errors[0]) < 3 * np.linalg.norm(errors[1])
    assert (model.predict(NEW)[:, 0] == 0).all()
    step = np.array([1e-6, 0, 0])
    slope = (model.predict(NEW[:2] + step) - model.predict(NEW[:2] - step)) / 2e-6
    assert model.gradient(NEW[:2])[:, :, 0] == pytest.approx(slope, abs=1e-7)


def test_the_inner_product_decides_what_is_fitted_well():
    def outputs(X):
        return np.hstack([1e3 * np.sin(9 * X @ np.arange(90).reshape(3, 30)), field(X, 30)])

    mass = np.r_[np.full(30, 1e-16), np.ones(30)]
    model = pf.PolynomialChaos(INPUTS, inner_product=mass).fit(X, outputs(X))
    assert relative(model.predict(NEW) - outputs(NEW), outputs(NEW), mass) < 2e-3


@pytest.mark.parametrize("slope", [0.0, 1.0])
def test_a_polynomial_field_is_exact(slope):
    def outputs(X):
        return (1 + slope * (X[:, :1] * np.linspace(0, 1, 200) + X[:, 1:2])) ** 2

    assert pf.PolynomialChaos(INPUTS).fit(X, outputs(X)).predict(NEW) == pytest.approx(outputs(NEW), abs=1e-11)


@pytest.mark.parametrize("n", [1, 2, 3])
def test_a_field_from_very_few_runs(n):
    lower, upper = pf.PolynomialChaos(INPUTS).fit(X[:n], field(X[:n])).predict_interval(NEW)
    assert np.mean((lower <= field(NEW)) & (field(NEW) <= upper)) > 0.7


def test_cheap_runs_lend_their_modes():
    product = InnerProduct(np.linspace(1, 2, 400))
    pod = Pod.of(Task(INPUTS, Runs(X[:3], field(X[:3])), (Runs(X, 0.9 * field(X) + 1),), product))
    assert pod.duals @ pod.modes.T == pytest.approx(np.eye(len(pod.modes)), abs=1e-8)
    assert pod.centre + pod.scores(field(NEW)) @ pod.modes == pytest.approx(field(NEW), abs=1e-5)
