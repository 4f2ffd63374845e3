import numpy as np
import pytest
from scipy import stats

import polyfid as pf


def normal_model(dimension, function, degree=1):
    inputs, terms = pf.Inputs({f"x{j}": stats.norm() for j in range(dimension)}), pf.total_degree(dimension, degree)
    X = inputs.sample(2 * len(terms) + 20)
    return pf.PolynomialChaos(inputs, index_set=terms).fit(X, function(X))


def agrees(found, truth, tolerance=0.03):
    return found.probability == pytest.approx(truth, rel=tolerance) and found.interval[0] <= truth <= found.interval[1]


@pytest.mark.parametrize("dimension", [1, 5, 40])
@pytest.mark.parametrize("probability", [0.7, 1e-2, 1e-6])
def test_exceedance_of_a_plane(dimension, probability):
    model = normal_model(dimension, lambda X: X.sum(axis=1) / dimension**0.5)
    assert agrees(pf.exceedance(model, stats.norm.isf(probability), effort=0.25), probability)


def test_a_second_failure_region_that_no_slope_leads_to():
    model = normal_model(2, lambda X: X)
    found = pf.exceedance(model, 4.9, function=lambda Y: np.maximum(Y[:, 0], 4.9 + 30 * (-Y[:, 1] - 4.8)))
    assert agrees(found, stats.norm.sf(4.9) + stats.norm.sf(4.8))


def test_regions_all_around_and_in_the_very_middle():
    model = normal_model(4, lambda X: (X**2).sum(axis=1), 2)
    assert agrees(pf.exceedance(model, stats.chi2.isf(1e-6, 4)), 1e-6, 0.06)
    assert agrees(pf.exceedance(model, stats.chi2.ppf(1e-6, 4), below=True), 1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_region_all_around_in_many_dimensions(seed):
    model = normal_model(12, lambda X: (X**2).sum(axis=1), 2)
    found = pf.exceedance(model, stats.chi2.isf(1e-6, 12), effort=0.25, seed=seed)
    assert found.probability == pytest.approx(1e-6, rel=0.08)


def test_discrete_and_categorical_inputs():
    distributions = {"weld": ["sound", "cracked"], "n": stats.randint(1, 4), "load": stats.norm()}
    X = pf.Inputs(distributions).sample(40)
    y = 10.0 * (X[:, 0] == "cracked") + X[:, 1:].astype(float).sum(axis=1)
    model = pf.PolynomialChaos(pf.Inputs(distributions), index_set=pf.total_degree(3, 1)).fit(X, y)
    rarely = distributions | {"weld": pf.categories(["cracked", "sound"], [1e-4, 1 - 1e-4])}
    truth = 1e-4 * stats.norm.sf([3, 2, 1]).mean()
    assert agrees(pf.exceedance(model, 14.0, inputs=rarely), truth, 0.05)


def test_correlated_inputs():
    distribution = pf.Inputs({"x0": stats.norm(), "x1": stats.norm()}, correlation={("x0", "x1"): 0.5})
    found = pf.exceedance(normal_model(2, lambda X: X.sum(axis=1)), -8.0, below=True, inputs=distribution)
    assert agrees(found, stats.norm.cdf(-8 / 3**0.5))


def test_the_result_says_when_no_run_is_near_the_limit():
    model = normal_model(1, lambda X: X[:, 0])
    assert "No run lies near the limit" in str(pf.exceedance(model, 4.0))
    assert not pf.exceedance(model, 1.0).notes


def test_a_limit_that_only_the_error_reaches_keeps_an_upper_bound():
    inputs = pf.Inputs({"u": stats.uniform()})
    X = inputs.sample(16)
    y = X[:, 0] + 0.05 * np.random.default_rng(0).normal(size=16)
    model = pf.PolynomialChaos(inputs, index_set=pf.total_degree(1, 1)).fit(X, y)
    found = pf.exceedance(model, model.predict([[1.0]])[0] + 0.01)
    assert found.probability == found.interval[0] == 0
    assert 1e-3 < found.interval[1] < 0.2
    assert pf.exceedance(model, 50.0).interval == (0, 0)
    assert pf.exceedance(model, -50.0).probability == 1


def test_exceedance_repeats_and_needs_one_output_and_a_number():
    model = normal_model(2, lambda X: X)
    assert pf.exceedance(model, 3, output=1).interval == pf.exceedance(model, 3, output="y1").interval
    with pytest.raises(pf.PolyfidError, match="Choose one with output="):
        pf.exceedance(model, 3.0)
    with pytest.raises(pf.PolyfidError, match="finite number"):
        pf.exceedance(model, np.nan, output=0)


def test_quantiles():
    model, wanted = normal_model(2, lambda X: X * [1, 5] + [0, 2]), [0.001, 0.5, 0.9]
    found, truth = pf.quantiles(model, wanted), np.array([stats.norm.ppf(wanted), stats.norm(2, 5).ppf(wanted)])
    np.testing.assert_allclose(found.values, truth, atol=0.01)
    assert ((found.interval[0] <= truth) & (truth <= found.interval[1])).all()
    assert pf.quantiles(model, 0.5, output=1).values == pytest.approx(2, abs=1e-3)
    with pytest.raises(pf.PolyfidError, match="for 95%"):
        pf.quantiles(model, 95)


def test_the_band_of_a_density_allows_for_its_smoothing():
    inputs = pf.Inputs({"u": stats.uniform()})
    X = inputs.sample(8)
    found = pf.density(pf.PolynomialChaos(inputs, index_set=pf.total_degree(1, 1)).fit(X, X[:, 0]))
    truth = stats.uniform.pdf(found.grid)
    assert np.mean((found.interval[0] - 0.01 <= truth) & (truth <= found.interval[1] + 0.01)) > 0.9


def test_density():
    found = pf.density(normal_model(3, lambda X: X.sum(axis=1)))
    np.testing.assert_allclose(found.values, stats.norm(0, 3**0.5).pdf(found.grid), atol=3e-3)
    assert np.trapezoid(found.values, found.grid) == pytest.approx(1, abs=1e-3)
    assert (found.interval[0] <= found.values).all()
    assert (found.values <= found.interval[1]).all()
    with pytest.raises(pf.PolyfidError, match="constant"):
        pf.density(normal_model(1, lambda X: np.full(len(X), 2.0)))
