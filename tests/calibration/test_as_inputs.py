"""A posterior, or a table of samples, wherever a distribution goes."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polyfid as pf
from polyfid import calibrate


@pytest.fixture(scope="module")
def ridge(product):
    return calibrate(product, {"stiffness": 4.0, "F": 2}, noise=0.01)


def test_statistics_keep_a_curved_dependence(product, ridge):
    samples, asked = ridge.samples, {"output": "stiffness", "effort": 0.1}
    values = samples.E * samples.I
    for inputs in (ridge, samples):
        found = pf.moments(product, inputs=inputs, **asked)
        assert (found.mean, found.std) == pytest.approx((values.mean(), values.std()), rel=0.01)
    assert pf.quantiles(product, 0.9, inputs=ridge, **asked).values == pytest.approx(values.quantile(0.9), abs=3e-4)
    probability = pf.exceedance(product, 4.023, inputs=ridge, **asked).probability
    assert probability == pytest.approx((values > 4.023).mean(), rel=0.1)
    failing = pf.reliability(product, ["stiffness <= 4.023"], inputs=ridge, effort=0.1)
    assert failing.probability == pytest.approx((values > 4.023).mean(), rel=0.1)


def test_settings_keep_their_distributions_unless_given(product, ridge):
    own = (ridge.samples.E + ridge.samples.I).var()
    found = pf.moments(product, inputs=ridge, output="sum", effort=0.1)
    assert found.variance == pytest.approx(own + 16 / 12, rel=0.01) and '"F" is uniform' in found.notes[0]
    assert pf.moments(product, inputs=ridge.as_inputs({"F": 3}), output="sum").variance == pytest.approx(own, rel=0.01)


def test_a_posterior_serves_another_model(exact, ridge):
    other = exact({"span": stats.norm(3, 0.1), "E": stats.uniform(1, 2)}, lambda X: {"y": X.span + X.E}, 1)
    assert pf.moments(other, inputs=ridge).variance == pytest.approx(ridge.samples.E.var() + 0.01, rel=0.005)


def test_an_event_that_no_sample_shows_is_not_ruled_out(product, ridge):
    found = pf.exceedance(product, 4.5, inputs=ridge.as_inputs({"F": 3}), output="stiffness", effort=0.1)
    assert found.probability == 0 and found.interval[1] == pytest.approx(3e-4) and "not resolved" in str(found)


def test_indices_of_correlated_samples(exact):
    model = exact({"a": stats.norm(), "b": stats.norm()}, lambda X: {"y": X.a + X.b}, 1)
    table = pd.DataFrame(stats.multivariate_normal(cov=[[1, 0.5], [0.5, 1]]).rvs(8000, 0), columns=["b", "a"])
    found = pf.sobol(model, inputs=table, effort=0.1)
    np.testing.assert_allclose([found.first[0], found.total[0]], [[0.75] * 2, [0.25] * 2], atol=0.02)
    assert "correlated" in found.notes[0]


def test_indices_under_a_dependence_with_no_correlation(exact):
    model = exact({"a": stats.norm(), "b": stats.norm(1, 2)}, lambda X: {"y": X.b}, 1)
    a, scatter = np.random.default_rng(0).standard_normal((2, 8000))
    table = {"a": a, "b": a**2 + scatter}
    found = pf.sobol(model, inputs=table, effort=0.1)
    np.testing.assert_allclose([found.first[0], found.total[0]], [[2 / 3, 1], [0, 1 / 3]], atol=0.05)
    np.testing.assert_allclose(pf.shapley(model, inputs=table, effort=0.1).effects[0], [1 / 3, 2 / 3], atol=0.04)


def test_many_irregular_inputs_are_only_varied_together(exact):
    model = exact(dict.fromkeys("abcdefg", stats.norm()), lambda X: {"y": X.a + X.g}, 1)
    table = pd.DataFrame(np.random.default_rng(0).standard_normal((2000, 6)), columns=list("abcdef"))
    table["b"] = table.a**2
    with pytest.raises(pf.PolyfidError, match="groups="):
        pf.sobol(model, inputs=table)
    found = pf.make_report(model, inputs=table).answers[0].sensitivity
    assert found.names == ("the sampled inputs", "g") and found.first == pytest.approx([0.5, 0.5], abs=0.03)


def test_categories_in_a_table():
    inputs = pf.Inputs({"alloy": ["a", "b", "c"], "x": stats.uniform()})
    X = pd.DataFrame(inputs.sample(30), columns=inputs.names).infer_objects()
    model = pf.PolynomialChaos(inputs).fit(X, X.x * X.alloy.map({"a": 1, "b": 2, "c": 5}))
    table = pd.DataFrame({"x": np.linspace(0, 1, 300), "alloy": ["c"] * 100 + ["b"] * 200})
    assert pf.moments(model, inputs=table, effort=0.1).mean == pytest.approx(model.predict(table).mean(), rel=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.rename(columns={"idle": "idel"}), 'Did you mean "idle"'),
        (lambda table: table.assign(weight=1.0), "seems to weigh them"),
        (lambda table: table[:3], "at least 10"),
        (lambda table: table.assign(E=np.nan), "row 1: the value is empty"),
        (lambda table: table.to_numpy(), "3 columns of samples, but there are 4"),
    ],
)
def test_bad_tables(product, ridge, change, message):
    with pytest.raises(pf.PolyfidError, match=message):
        pf.moments(product, inputs=change(ridge.samples))


def test_a_posterior_is_the_next_prior(line):
    first = calibrate(line, {"load": 0.5, "tip": 1.4}, noise=0.05)
    second = calibrate(line, {"load": 1.5, "tip": 1.9}, noise=0.05, inputs=first)
    both = calibrate(line, {"load": [0.5, 1.5], "tip": [1.4, 1.9]}, noise=0.05)
    assert second.mean == pytest.approx(both.mean, abs=0.01) and second.std == pytest.approx(both.std, rel=0.08)
