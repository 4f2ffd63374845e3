import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polyfid as pf
from polyfid import problems
from polyfid.models.predictors.columns import SideBySide


def polynomial(inputs, function, degree, runs=60):
    X = inputs.sample(runs)
    return pf.PolynomialChaos(inputs, index_set=pf.total_degree(len(inputs), degree)).fit(X, function(X))


def holds(interval, truth):
    return np.all((interval[0] <= truth) & (truth <= interval[1]))


@pytest.mark.parametrize("kind", [pf.PolynomialChaos, pf.AutoSurrogate])
def test_ishigami_from_200_runs(kind):
    problem = problems.ishigami()
    X = problem.inputs.sample(200)
    model = kind(problem.inputs).fit(X, problem(X))
    found, indices = pf.moments(model), pf.sobol(model)
    assert (found.mean, found.variance) == pytest.approx((3.5, 13.844588), abs=1e-3)
    assert indices.first == pytest.approx([0.313905, 0.442411, 0], abs=1e-3)
    assert indices.total == pytest.approx([0.557589, 0.442411, 0.243684], abs=1e-3)


def test_discrete_input():
    inputs = pf.Inputs({"n": stats.randint(1, 4), "u": stats.uniform()})
    X = inputs.sample(30)
    model = pf.PolynomialChaos(inputs).fit(X, X.sum(axis=1))
    for found in (pf.moments(model), pf.moments(model, function=np.sum)):
        assert (found.mean, found.variance) == pytest.approx((2.5, 0.75), abs=2e-4)


def test_dependent_inputs():
    inputs = pf.Inputs({"a": stats.norm(), "b": stats.norm()}, correlation={("a", "b"): 0.5})
    found = pf.moments(polynomial(inputs, lambda X: X.sum(axis=1), 1))
    assert not found.exact
    assert found.variance == pytest.approx(3, abs=1e-3)
    assert holds(found.variance_interval, 3)


def test_another_independent_distribution_is_exact_in_any_order():
    fitted = pf.Inputs({"a": stats.uniform(0, 4), "b": stats.uniform(-2, 4), "c": stats.uniform(0, 3)})
    model = polynomial(fitted, lambda X: X[:, 0] ** 2 * X[:, 1] + X[:, 2], 3)
    a, b = stats.gamma(9, scale=0.2), stats.norm(0.5, 0.3)
    found = pf.moments(model, inputs=pf.Inputs({"c": stats.randint(0, 3), "B": b, "a": a}))
    mean = a.moment(2) * 0.5
    assert found.exact
    assert (found.mean, found.variance) == pytest.approx((mean + 1, a.moment(4) * b.moment(2) - mean**2 + 2 / 3), 1e-9)


def test_a_distribution_that_reaches_beyond_the_runs_gets_the_statistics_of_predict():
    X = np.linspace(-1, 1, 60)[:, None]
    model = pf.PolynomialChaos().fit(X, np.sin(4 * X[:, 0]))
    wide, narrow = (pf.Inputs({"x0": stats.uniform(-reach, 2 * reach)}) for reach in (3, 0.5))
    with pytest.warns(pf.PolyfidWarning, match="extrapolation"):
        predicted = model.predict(wide.sample(2**12))
    assert pf.moments(model, inputs=wide).std == pytest.approx(predicted.std(), rel=1e-3)
    assert pf.moments(model, inputs=narrow).exact


def test_another_distribution_may_reorder_and_drop_categories():
    effects = {"steel": 1.0, "wood": 5.0, "glass": -3.0}
    inputs = pf.Inputs({"material": list(effects), "u": stats.uniform()})
    model = polynomial(inputs, lambda X: np.array([effects[label] + u for label, u in X]), 2)
    other = pf.Inputs({"u": stats.uniform(), "material": pf.categories(["glass", "wood"], [0.25, 0.75])})
    for found in (pf.moments(model, inputs=other), pf.moments(model, inputs=other, function=np.sum)):
        assert (found.mean, found.variance) == pytest.approx((3.5, 12 + 1 / 12), abs=2e-3)


@pytest.mark.parametrize(
    ("distributions", "message"),
    [
        ({"E": stats.uniform(1, 1)}, 'lacks "load"'),
        ({"E": stats.uniform(1, 1), "load": 1, "extra": 1}, '"extra" too'),
        ({"E": stats.norm(1, 1), "load": 1}, "only exists above 0"),
        ({"E": ["a", "b"], "load": 1}, "is a number in the model"),
    ],
)
def test_a_distribution_that_does_not_fit_the_model_is_refused(distributions, message):
    model = polynomial(pf.Inputs({"E": pf.lognormal(mean=2, sd=1), "load": stats.norm()}), lambda X: X[:, 1], 1)
    with pytest.raises(pf.PolyfidError, match=message):
        pf.moments(model, inputs=distributions)


def test_a_distribution_in_other_units_is_pointed_out():
    model = polynomial(pf.Inputs({"E": stats.uniform(200e3, 20e3)}), lambda X: X[:, 0], 1)
    assert '"E" lies well outside the fitted range' in str(pf.moments(model, inputs={"E": stats.uniform(200, 20)}))


def heavy_tailed(degrees_of_freedom, function, runs=100):
    inputs = pf.Inputs({"x": stats.t(degrees_of_freedom), "u": stats.uniform()})
    X = inputs.sample(runs)
    return pf.PolynomialChaos(inputs).fit(X, function(X[:, 0]) + X[:, 1])


def test_no_finite_variance_is_claimed_where_there_is_none():
    model = heavy_tailed(3, np.square)
    with pytest.warns(pf.PolyfidWarning, match="no finite variance"):
        found, indices = pf.moments(model), pf.sobol(model)
    assert found.std == np.inf
    assert holds(found.mean_interval, 3.5)
    assert np.isnan(indices.first).all()
    assert "infinite" in str(found)


def test_no_mean_is_claimed_where_there_is_none():
    with pytest.warns(pf.PolyfidWarning, match="no finite mean"):
        assert np.isnan(pf.moments(heavy_tailed(1, np.positive)).mean)


@pytest.mark.parametrize("function", [np.positive, np.tanh])
def test_a_variance_that_exists_under_a_heavy_tail_is_found(function):
    truth = stats.t(3).expect(lambda x: function(x) ** 2) + 1 / 12
    found = pf.moments(heavy_tailed(3, function))
    assert found.variance == pytest.approx(truth, rel=0.15)
    assert holds(found.variance_interval, truth)
    assert np.ptp(found.variance_interval) < truth


@pytest.mark.parametrize("seed", range(3))
def test_a_bend_near_the_middle_is_no_proof_of_an_infinite_variance(seed):
    inputs = pf.Inputs({"x": stats.t(3), "u": stats.uniform()})
    X = inputs.sample(16, method="lhs", seed=seed)
    found = pf.moments(pf.Kriging(inputs).fit(X, np.hypot(2, X[:, 0]) + X[:, 1]), effort=0.05)
    truth = 7 - stats.t(3).expect(lambda x: np.hypot(2, x)) ** 2 + 1 / 12
    assert np.isfinite(found.variance) and holds(found.variance_interval, truth)


def test_a_surrogate_that_levels_off_in_a_wide_lognormal_tail_is_doubted():
    inputs = pf.Inputs({"x": stats.lognorm(1), "u": stats.uniform()})
    X = inputs.sample(60, seed=1)
    found = pf.moments(pf.Kriging(inputs).fit(X, X.sum(axis=1)), effort=0.2)
    assert holds(found.mean_interval, np.e**0.5 + 0.5)
    assert holds(found.variance_interval, np.e**2 - np.e + 1 / 12)


def test_correlated_runs_are_followed_where_no_distributions_are_given():
    X = pf.Inputs({"a": stats.norm(), "b": stats.norm()}, correlation={("a", "b"): -0.8}).sample(400)
    model = pf.PolynomialChaos(index_set=pf.total_degree(2, 1)).fit(X, X.sum(axis=1))
    found, uniform = pf.moments(model), pf.moments(model, inputs=model.inputs_)
    assert found.variance == pytest.approx(0.4, rel=0.05)
    assert '"x0" and "x1" have correlation -0.8' in found.notes[0]
    assert uniform.variance == pytest.approx(np.sum(np.ptp(X, axis=0) ** 2) / 12)
    assert "doubtful" in uniform.notes[1]


def test_cheap_runs_that_fill_the_space_outweigh_expensive_ones_on_a_line():
    X = pf.Inputs({"a": stats.uniform(), "b": stats.uniform()}).sample(32)
    line = np.linspace(0, 1, 12)[:, None] ** [1, 1.1]
    model = pf.MultiFidelity(low=[(X, X.sum(axis=1))], correction="additive").fit(line, line.sum(axis=1))
    assert "assumed independent" in pf.moments(model, effort=0.01).notes[0]


def test_the_runs_can_be_the_distribution_whatever_their_columns():
    a = stats.lognorm(0.5).ppf(pf.Inputs({"u": stats.uniform()}).sample(512)[:, 0])
    X = pd.DataFrame({"a": a, "twice": 2 * a, "fixed": 1.0, "kind": np.resize(["p", "q", "q"], 512)})
    model = pf.Kriging().fit(X[:40], a[:40])
    assert pf.moments(model, inputs="runs", effort=0.1).mean == pytest.approx(a[:40].mean(), rel=0.03)
    with pytest.raises(pf.PolyfidError, match='"runs" or None'):
        pf.moments(model, inputs="data")


def test_a_polynomial_output_is_exact_beside_one_that_is_not():
    inputs = pf.Inputs({"a": stats.uniform(), "b": stats.uniform()})
    X = inputs.sample(20)
    Y = np.column_stack([np.abs(X[:, 0] - 0.4), X[:, 0] + X[:, 1], X[:, 1]])
    rough, plane = pf.Kriging(inputs).fit(X, Y[:, 0]), polynomial(inputs, lambda X: X @ [[1, 0], [1, 1]], 1)
    fit = pf.PolynomialChaos(inputs, index_set=pf.total_degree(2, 1)).fit(X, Y).fit_
    both = SideBySide((plane.fit_.predictor, rough.fit_.predictor), (np.array([1, 2]), np.array([0])))
    model = pf.AutoSurrogate(inputs).adopt(replace(fit, outcome=replace(fit.outcome, predictor=both)))
    assert pf.moments(model, output=[2, 1]).exact
    assert pf.moments(model, output=[2, 0, 1, 2]).mean == pytest.approx([0.5, 0.26, 1, 0.5], abs=0.01)


def test_units_only_rescale_the_answers():
    problem = problems.currin()
    X = problem.inputs.sample(40)
    models = [pf.PolynomialChaos(problem.inputs, index_set=pf.total_degree(2, 3)) for _ in range(2)]
    plain, moved = models[0].fit(X, problem(X)), models[1].fit(X, 1000 * problem(X) + 1e9)
    for options in ({}, {"function": np.sum}):
        first, second = pf.moments(plain, **options), pf.moments(moved, **options)
        assert second.std_interval == pytest.approx(1000 * np.array(first.std_interval), rel=0.02)
        assert second.mean - 1e9 == pytest.approx(1000 * first.mean)
        assert pf.sobol(moved, **options).total == pytest.approx(pf.sobol(plain, **options).total, abs=1e-6)


@pytest.fixture(scope="module")
def field():
    """u(s) = a s + b², so its mean is 1 and its covariance s t + 2."""
    inputs, places = pf.Inputs({"a": stats.norm(), "b": stats.norm()}), np.linspace(0, 1, 20_001)
    return polynomial(inputs, lambda X: np.outer(X[:, 0], places) + X[:, 1:] ** 2, 2, runs=20), places


def test_field_statistics_never_form_the_whole_covariance(field):
    model, places = field
    tracemalloc.start()
    found = pf.moments(model)
    row, block = found.covariance(10_000), found.covariance(["y0", "y20000"], slice(0, None, 10_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    np.testing.assert_allclose([found.mean, found.variance, row], [places**0, places**2 + 2, places / 2 + 2])
    np.testing.assert_allclose(block, [[2, 2, 2], [2, 2.5, 3]])
    with pytest.raises(pf.PolyfidError, match="Ask for some rows"):
        found.covariance()


@pytest.mark.parametrize("function", [np.max, lambda Y: Y.max(axis=1), lambda y: max(y[0], y[-1])])
def test_a_function_of_a_field_takes_a_vector_or_a_block(field, function):
    found = pf.moments(field[0], output=slice(0, None, 1000), function=function, effort=0.2)
    assert found.mean == pytest.approx(1 + stats.norm.pdf(0), abs=1e-3)
    assert holds(found.mean_interval, 1 + stats.norm.pdf(0))


def test_a_function_that_reduces_over_everything_is_applied_to_each_vector(field):
    found = pf.moments(field[0], output=[0, 1], function=lambda y: (y @ [1, 0]) / np.size(y), effort=0.1)
    assert found.mean == pytest.approx(0.5, abs=1e-3)


def test_a_function_must_give_one_finite_number(field):
    with pytest.raises(pf.PolyfidError, match="one number"):
        pf.moments(field[0], function=np.sin)
    with pytest.raises(pf.PolyfidError, match="not finite"):
        pf.moments(field[0], output=[0, 1], function=lambda y: np.inf * y[0])


def test_outputs_are_chosen_by_name_and_covary():
    inputs = pf.Inputs({"a": stats.uniform(), "b": stats.uniform()})
    X = inputs.sample(30)
    model = pf.Kriging(inputs).fit(X, pd.DataFrame({"lift": X[:, 0] + X[:, 1], "drag": 1e6 * np.exp(X[:, 0])}))
    found, truth = pf.moments(model), 1e6 * (3 - np.e) / 2
    assert pf.moments(model, output="Drag").mean == pytest.approx(1e6 * (np.e - 1), rel=1e-3)
    assert found.covariance("lift", "drag") == pytest.approx(truth, rel=2e-3)
    assert holds(found.covariance_interval("lift", "drag"), truth)
    with pytest.raises(pf.PolyfidError, match='Did you mean "drag"'):
        pf.moments(model, output="darg")


def test_an_unfitted_model_is_refused():
    with pytest.raises(pf.PolyfidError, match="not a fitted"):
        pf.moments(pf.Kriging())
