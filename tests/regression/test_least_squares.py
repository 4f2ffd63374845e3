import numpy as np
import pytest
from scipy import stats

import polyfid as pf
from polyfid.regression import least_squares
from polyfid.regression.least_squares import LeastSquares

LINE = pf.Inputs({"x": stats.uniform(-1, 2)})


@pytest.mark.parametrize("condition", [10, 1e6])
@pytest.mark.parametrize("block", [100, 1 << 24])
def test_both_routes_match_the_reference_in_any_blocks(condition, block, monkeypatch):
    monkeypatch.setattr(least_squares, "_BLOCK_VALUES", block)
    generator = np.random.default_rng(0)
    left, _, right = np.linalg.svd(generator.normal(size=(60, 8)), full_matrices=False)
    D, Y, weights = (
        left * np.geomspace(1, 1 / condition, 8) @ right,
        generator.normal(size=(60, 3)),
        generator.random(60),
    )
    fit, roots = LeastSquares(D, Y, weights), np.sqrt(weights)[:, None]
    np.testing.assert_allclose(fit.coef, np.linalg.lstsq(D * roots, Y * roots)[0], rtol=1e-8)
    np.testing.assert_allclose(fit.gram_spectrum, np.linalg.svd(D * roots)[1][::-1] ** 2 / weights.sum(), rtol=1e-8)


def test_weighted_leave_one_out_equals_explicit_refits():
    X, weights = LINE.sample(20, method="random"), np.geomspace(0.1, 10, 20)
    y = np.exp(X[:, 0])

    def fitted(rows, scale=1.0):
        return pf.PolynomialChaos(LINE, index_set=pf.total_degree(1, 3)).fit(X[rows], y[rows], scale * weights[rows])

    errors = np.array([y[i] - fitted(np.arange(20) != i).predict(X[[i]])[0] for i in range(20)])
    spread = np.sqrt(np.cov(y, aweights=weights, ddof=0))
    model = fitted(slice(None))
    assert model.loo_error_ == pytest.approx(np.sqrt(np.average(errors**2, weights=weights)) / spread, rel=1e-10)
    np.testing.assert_allclose(fitted(slice(None), 1e6).predict_interval(X), model.predict_interval(X), rtol=1e-10)


def test_too_few_rows_are_refused_with_both_counts():
    X = np.random.default_rng(0).random((30, 3))
    with pytest.raises(pf.PolyfidError, match=r"30 rows.*56 terms.*smaller index set"):
        pf.PolynomialChaos(index_set=pf.total_degree(3, 5)).fit(X, X.sum(axis=1))


def test_inputs_that_sum_to_one_still_fit():
    X = np.random.default_rng(0).dirichlet(np.ones(3), 60)
    y = X[:, 0] * X[:, 1] + X[:, 2]
    with pytest.warns(pf.PolyfidWarning, match="only 6 of the 10 terms"):
        model = pf.PolynomialChaos(index_set=pf.total_degree(3, 2)).fit(X[:40], y[:40])
    np.testing.assert_allclose(model.predict(X[40:]), y[40:], atol=1e-10)


def test_noise_is_estimated_and_intervals_hold_new_runs():
    generator, X = np.random.default_rng(0), LINE.sample(4000, method="random")
    y = X[:, 0] ** 2 + 0.1 * generator.normal(size=4000)
    model = pf.PolynomialChaos(LINE, index_set=pf.total_degree(1, 2)).fit(X[:1000], y[:1000])
    lower, upper = model.predict_interval(X[1000:], level=0.9)
    assert model.noise_ == pytest.approx(0.1, rel=0.07)
    assert np.mean((lower < y[1000:]) & (y[1000:] < upper)) == pytest.approx(0.9, abs=0.03)


def test_repeats_tell_noise_from_terms_left_out():
    X = np.repeat(LINE.sample(30), 5, axis=0)
    y = np.sin(9 * X[:, 0]) + 0.05 * np.random.default_rng(0).normal(size=150)
    assert pf.PolynomialChaos(LINE, index_set=pf.total_degree(1, 1)).fit(X, y).noise_ == pytest.approx(0.05, rel=0.2)


def test_a_field_is_measured_and_truncated_in_its_own_norm():
    X, mass = LINE.sample(40), np.array([[2.0, 1.0], [1.0, 3.0]])
    Y = np.column_stack([np.exp(X), np.sin(3 * X)])
    plain = pf.PolynomialChaos(LINE, index_set=pf.total_degree(1, 3), inner_product=mass).fit(X, Y)

    def norms(fields):
        return np.sqrt(np.einsum("ij,jk,ik->i", fields, mass, fields))

    expected = np.linalg.norm(norms(plain.fit_.outcome.held_out.value)) / np.linalg.norm(norms(Y - Y.mean(axis=0)))
    assert plain.loo_error_ == pytest.approx(expected)
    values = plain.predict(X)
    truncated = plain.set_params(truncation=2.0).fit(X, Y)
    np.testing.assert_allclose(truncated.predict(X), values * np.minimum(1, 2 / norms(values))[:, None])
    differences = (truncated.predict(X + 1e-6) - truncated.predict(X - 1e-6)) / 2e-6
    np.testing.assert_allclose(truncated.gradient(X)[:, :, 0], differences, atol=1e-6)


def test_the_gram_spectrum_is_that_of_the_design():
    X = LINE.sample(50, method="random")
    model = pf.PolynomialChaos(LINE, index_set=pf.total_degree(1, 6)).fit(X, X[:, 0])
    D = np.polynomial.legendre.legvander(X[:, 0], 6) * np.sqrt(2 * np.arange(7) + 1)
    np.testing.assert_allclose(model.gram_spectrum_, np.linalg.eigvalsh(D.T @ D / 50))
    assert model.condition_number_ == pytest.approx(np.linalg.cond(D) ** 2)


@pytest.mark.parametrize(("condition", "unit"), [(3, 1), (30, 1), (1e3, 1), (1e6, 1), (3, 1e30), (3, 1e-30)])
@pytest.mark.parametrize("block", [100, 1 << 24])
def test_a_start_in_single_precision_loses_no_digits(condition, unit, block, monkeypatch):
    monkeypatch.setattr(least_squares, "_BLOCK_VALUES", block)
    monkeypatch.setattr(least_squares, "_SINGLE_TERMS_PER_OUTPUT", 1)
    generator = np.random.default_rng(0)
    left, _, right = np.linalg.svd(generator.normal(size=(200, 30)), full_matrices=False)
    D = unit * left * np.geomspace(1, 1 / condition, 30) @ right
    coef = generator.normal(size=(30, 3)) * [1e-60, 1e60, 0]
    fit = LeastSquares(D, D @ coef)
    assert (np.abs(fit.coef - coef) <= 1e-14 * condition * np.abs(coef).max(axis=0)).all()
    np.testing.assert_allclose(fit.leverages, np.square(left).sum(axis=1), rtol=1e-8)


def test_single_precision_does_not_hide_a_dependent_column():
    D = np.random.default_rng(0).normal(size=(700, 320))
    D[:, -1] = D[:, 0] + D[:, 1]
    assert LeastSquares(D, D[:, :1]).rank == 319
