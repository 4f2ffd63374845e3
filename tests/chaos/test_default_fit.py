"""The default fit on ordinary and hard cases."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polyfid as pf
from polyfid import problems
from polyfid.models.chaos import search


def uniform(d):
    return pf.Inputs({f"x{j}": stats.uniform(-1, 2) for j in range(d)})


def smooth(X):
    return np.exp(0.7 * X[:, 0]) / (2 + X[:, 1]) + 0.3 * np.sin(2 * X[:, 2])


def error(model, function, inputs):
    X = inputs.sample(1500, method="random", seed=999)
    truth = function(X)
    return np.sqrt(np.mean((model.predict(X) - truth) ** 2, axis=0)) / truth.std(axis=0)


def fitted(function, inputs, n, seed=0, method="random"):
    X = inputs.sample(n, method=method, seed=seed)
    return pf.PolynomialChaos(inputs).fit(X, function(X))


def test_it_beats_the_best_total_degree_several_times():
    problem = problems.borehole()
    X = problem.inputs.sample(100, method="lhs")
    plain = [pf.PolynomialChaos(problem.inputs, index_set=pf.total_degree(8, w)).fit(X, problem(X)) for w in (1, 2)]
    found = pf.PolynomialChaos(problem.inputs).fit(X, problem(X))
    assert 10 * error(found, problem, problem.inputs) < min(error(model, problem, problem.inputs) for model in plain)


def test_ishigami_coefficients_give_its_moments_and_indices():
    problem = problems.ishigami()
    model = fitted(problem, problem.inputs, 200)
    squares, present = model.coef_[1:] ** 2, np.asarray(model.index_set_)[1:] > 0
    assert (model.coef_[0], squares.sum()) == pytest.approx((3.5, 13.844588), abs=1e-5)
    alone = present & (present.sum(axis=1, keepdims=True) == 1)
    assert squares @ alone / squares.sum() == pytest.approx([0.313905, 0.442411, 0], abs=1e-5)
    assert squares @ present / squares.sum() == pytest.approx([0.557589, 0.442411, 0.243684], abs=1e-5)


@pytest.mark.parametrize(
    ("function", "d", "n"),
    [
        (lambda X: 3 + X @ np.arange(1.0, 9), 8, 11),
        (lambda X: (1 + X @ [1, 2, -1, 0.5]) ** 3, 4, 40),
        (lambda X: X[:, 0] ** 7 * X[:, 1] + X[:, 2] ** 2, 6, 60),
        (lambda X: (X[:, 1:] * X[:, :-1]).sum(axis=1), 20, 120),
        (lambda X: X[:, 0] ** 2 * X[:, 1] ** 2 + X[:, 2] ** 4, 3, 30),
        (lambda X: X[:, 0] * X[:, 1] * X[:, 2], 8, 60),
        (lambda X: X[:, 0] * X[:, 1] ** 2, 4, 2500),
    ],
    ids=["linear", "dense cubic", "high degree", "chain", "even", "odd", "many rows"],
)
def test_a_polynomial_is_recovered_to_rounding(function, d, n):
    assert error(fitted(function, uniform(d), n), function, uniform(d)) < 1e-12


def test_a_noisy_chain_of_pairs_is_found_by_the_sparse_search():
    inputs, chain = uniform(20), lambda X: (X[:, 1:] * X[:, :-1]).sum(axis=1)
    X = inputs.sample(120, method="random")
    model = pf.PolynomialChaos(inputs).fit(X, chain(X) + np.random.default_rng(1).normal(0, 0.03, 120))
    assert error(model, chain, inputs) < 0.02
    assert model.noise_ == pytest.approx(0.03, rel=0.3)


@pytest.mark.parametrize("n", [1, 2, 3, 5, 9])
def test_very_few_rows_give_a_wide_band(n):
    inputs = uniform(3)
    X, covered = inputs.sample(300, seed=5), []
    for seed in range(30):
        model = fitted(smooth, inputs, n, seed)
        lower, upper = model.predict_interval(X)
        assert np.isfinite([lower, upper]).all()
        assert np.isnan(model.loo_error_) == (n == 1)
        covered.append((lower <= smooth(X)) & (smooth(X) <= upper))
    assert np.mean(covered) > 0.85 and (n == 1 or np.mean(covered) < 0.995)


def test_units_row_order_and_column_order_change_nothing():
    inputs, scales, offsets = uniform(3), np.array([1e10, 1e-10, 1.0]), np.array([2e11, 1e-9, 0.0])
    X, new = inputs.sample(25, method="random"), inputs.sample(100, seed=3) * 0.8
    mean, std = pf.PolynomialChaos().fit(X, smooth(X)).predict(new, return_std=True)
    rows, columns = np.random.default_rng(0).permutation(25), [2, 0, 1]
    other = pf.PolynomialChaos().fit((offsets + scales * X)[rows][:, columns], 1e9 + 1000 * smooth(X)[rows])
    other_mean, other_std = other.predict((offsets + scales * new)[:, columns], return_std=True)
    assert np.abs((other_mean - 1e9) / 1000 - mean).max() < 0.2 * std.mean()
    assert other_std / 1000 == pytest.approx(std, rel=0.1)


def test_repeats_that_agree_count_once():
    x = np.array([0, 0.25, 0.5, 0.5, 0.5 + 1e-12, 0.75, 1])[:, None]
    mean, std = pf.PolynomialChaos().fit(x, x[:, 0] ** 2).predict([[0.5], [0.5 + 1e-9], [0.6]], return_std=True)
    assert mean == pytest.approx([0.25, 0.25, 0.36], abs=1e-8)
    assert ((std >= 0) & (std < 1e-8)).all()


def test_repeats_that_disagree_are_noise_and_are_left_out_together():
    inputs = uniform(3)
    X = np.repeat(inputs.sample(15), 4, axis=0)
    model = pf.PolynomialChaos(inputs).fit(X, smooth(X) + np.random.default_rng(0).normal(0, 1e-3, 60))
    assert model.fit_.outcome.noise.value == pytest.approx(1e-3, rel=0.3)
    assert model.loo_error_ > error(model, smooth, inputs) / 2 > 0.01


def test_noise_is_measured_and_averaged_away():
    inputs, generator = uniform(3), np.random.default_rng(0)
    X, new = inputs.sample(200), inputs.sample(1000, seed=1)
    model = pf.PolynomialChaos(inputs).fit(X, smooth(X) + generator.normal(0, 0.05, 200))
    assert model.noise_ == pytest.approx(0.05, rel=0.2)
    assert error(model, smooth, inputs) * smooth(new).std() < 0.025
    (lower, upper), results = model.predict_interval(new), smooth(new) + generator.normal(0, 0.05, 1000)
    assert 0.92 < np.mean((lower <= results) & (results <= upper)) < 0.99


@pytest.mark.filterwarnings("ignore:.*extrapolation")
def test_degenerate_columns():
    shares = np.random.default_rng(0).dirichlet(np.ones(3), 140)
    X = np.column_stack([shares, np.full(140, 7.0), shares[:, 0]])
    for y, tolerance in [(smooth(X), 1e-4), (X[:, 0] * X[:, 1], 1e-12), (np.full(140, 4.2), 1e-14)]:
        model = pf.PolynomialChaos().fit(X[:60], y[:60])
        assert np.median(np.abs(model.predict(X[60:]) - y[60:])) < tolerance
        assert model.index_set_.max_degrees[3] == 0
    assert (len(model.coef_), model.loo_error_) == (1, 0)


def test_no_input_varies():
    model = pf.PolynomialChaos().fit(np.ones((20, 2)), np.arange(20.0))
    assert model.predict(np.ones((1, 2))) == pytest.approx(9.5)


def test_a_discrete_input_stops_at_its_last_degree():
    inputs = pf.Inputs({"n": stats.randint(1, 4), "u": stats.uniform()})
    model = fitted(lambda X: X.sum(axis=1), inputs, 20)
    assert (model.coef_[0], (model.coef_[1:] ** 2).sum()) == pytest.approx((2.5, 0.75))
    curved = fitted(lambda X: np.exp(X[:, 0] * X[:, 1]), inputs, 40)
    assert curved.index_set_.max_degrees[0] == 2
    assert error(curved, lambda X: np.exp(X[:, 0] * X[:, 1]), inputs) < 1e-4


def test_two_levels_of_an_input_give_a_line_between_them():
    X = np.column_stack([np.tile([0.0, 1.0], 15), np.random.default_rng(0).random(30)])
    model = pf.PolynomialChaos().fit(X, X[:, 0] + np.exp(X[:, 1]))
    assert model.predict([[0.25, 0.5]]) == pytest.approx(0.25 + np.exp(0.5), abs=1e-5)


@pytest.mark.parametrize("n", [100, 2500])
@pytest.mark.parametrize(
    "distribution", [stats.t(3), stats.lognorm(1.5), stats.norm()], ids=["student", "lognormal", "normal"]
)
def test_tails_that_no_run_reaches_do_not_spoil_the_moments(distribution, n):
    inputs = pf.Inputs({"tailed": distribution, "u": stats.uniform()})
    model, mean = fitted(lambda X: np.arcsinh(X[:, 0]) + X[:, 1], inputs, n), distribution.expect(np.arcsinh)
    variance = distribution.expect(lambda x: (np.arcsinh(x) - mean) ** 2) + 1 / 12
    assert model.coef_[0] == pytest.approx(mean + 0.5, abs=0.005)
    assert (model.coef_[1:] ** 2).sum() == pytest.approx(variance, rel=0.03)


@pytest.mark.parametrize("d", [100, 300])
def test_three_of_many_inputs_matter(d):
    inputs, function = uniform(d), lambda X: smooth(X[:, [7, 42, 99]])
    model = fitted(function, inputs, 150)
    assert error(model, function, inputs) < 1e-3


def test_the_worst_of_a_hundred_seeds_is_good():
    inputs = uniform(3)
    models = [fitted(smooth, inputs, 40, seed, "lhs") for seed in range(100)]
    errors = np.array([error(model, smooth, inputs) for model in models])
    assert errors.max() < 0.02
    ratios = np.array([model.error_ for model in models]) / errors
    assert 0.75 < np.median(ratios) < 1.5


def test_the_reported_error_and_the_bands_are_honest():
    ratios, covered = [], []
    for problem in (problems.borehole(), problems.park(), problems.otl_circuit(), problems.sobol_g()):
        X = problem.inputs.sample(300, seed=9)
        for seed in range(8):
            model = fitted(problem, problem.inputs, 60, seed, "lhs")
            lower, upper = model.predict_interval(X)
            ratios.append(model.error_ / error(model, problem, problem.inputs))
            covered.append((lower <= problem(X)) & (problem(X) <= upper))
    assert np.mean(np.abs(np.log(ratios)) < np.log(2)) >= 0.9
    assert 0.92 < np.mean(covered) < 0.99


@pytest.mark.parametrize("copies", [1, 10])
def test_each_of_several_outputs_is_fitted_as_if_alone(copies):
    inputs = uniform(3)
    X, new = inputs.sample(40 if copies == 1 else 24), inputs.sample(20, seed=1)
    slopes = np.random.default_rng(0).normal(size=(3, 2 * copies))
    Y = np.abs(X @ slopes) ** 3 * np.tile([1e9, 1e-9], copies)
    together = pf.PolynomialChaos(inputs).fit(X, Y)
    for output in (0, 1):
        alone = pf.PolynomialChaos(inputs).fit(X, Y[:, output])
        assert together.predict(new)[:, output] == pytest.approx(alone.predict(new), rel=1e-9, abs=0)
    assert together.expansion_(new) == pytest.approx(together.predict(new), rel=1e-9, abs=0)


def test_renaming_categories_changes_nothing():
    generator = np.random.default_rng(0)
    codes, x = generator.integers(4, size=160), generator.random(160)
    y = np.array([0.0, 3, -1, 1])[codes] * np.exp(x) + x
    predictions = []
    for labels in (["a", "b", "c", "d"], ["z", "k", "y", "a"]):
        frame = pd.DataFrame({"material": np.array(labels)[codes], "x": x})
        predictions.append(pf.PolynomialChaos().fit(frame[:60], y[:60]).predict(frame[60:]))
    assert predictions[0] == pytest.approx(predictions[1], abs=1e-9)
    assert predictions[0] == pytest.approx(y[60:], abs=1e-3)


def test_importance_weights_of_an_optimal_design():
    inputs, function = (
        pf.Inputs({"a": stats.norm(), "b": stats.norm()}),
        lambda X: np.sin(X[:, 0]) * np.exp(X[:, 1] / 3),
    )
    design = pf.optimal_design(inputs, pf.total_degree(2, 7), 72)
    model = pf.PolynomialChaos(inputs).fit(design.points, function(design.points), design.weights)
    assert error(model, function, inputs) < 2 * model.loo_error_ < 1e-4


def test_the_error_keeps_falling_across_the_changes_of_method(monkeypatch):
    monkeypatch.setattr(search, "MANY_ROWS", 700)
    problem = problems.piston()
    models = [fitted(problem, problem.inputs, n) for n in (200, 450, 2000)]
    errors = np.array([error(model, problem, problem.inputs) for model in models])
    assert "ridge" in models[-1].summary()
    assert (errors[1:] < errors[:-1] / 2).all()
    assert np.abs(np.log([model.loo_error_ for model in models] / errors)).max() < np.log(2)


def test_many_noisy_rows_reveal_a_term_that_a_few_hundred_hide():
    inputs, function = uniform(6), lambda X: X[:, 0] + 0.15 * X[:, 3] * X[:, 4] + 0.2 * X[:, 5] ** 4
    X = inputs.sample(20_000, method="random")
    model = pf.PolynomialChaos(inputs).fit(X, function(X) + np.random.default_rng(1).normal(0, 0.5, len(X)))
    assert error(model, function, inputs) < 0.035
    assert model.noise_ == pytest.approx(0.5, rel=0.02)


@pytest.mark.parametrize("function", [smooth, lambda X: X[:, 0] * X[:, 1]], ids=["prior", "exact"])
def test_gradient_covariance_and_saving(function, tmp_path):
    inputs = uniform(3)
    model, X = fitted(function, inputs, 30), inputs.sample(6, seed=4) * 0.9
    differences = [(model.predict(X + step) - model.predict(X - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert model.gradient(X) == pytest.approx(np.transpose(differences), abs=1e-7)
    predictor = model.fit_.predictor
    covariance, variance = predictor.covariance(X, X, 0), predictor.variance(X)[:, 0]
    assert np.linalg.eigvalsh(covariance)[0] > -1e-9 * variance.max()
    assert (covariance.diagonal() <= variance).all()
    model.save(tmp_path / "model.polyfid")
    loaded = pf.load(tmp_path / "model.polyfid")
    assert np.array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert loaded.loo_error_ == model.loo_error_


@pytest.mark.parametrize(
    ("columns", "y"),
    [
        ({"material": list("ab")}, [1, 2]),
        ({"material": list("abc")}, [1, 2, 3]),
        ({"x": [0, 0.3, 0.5, 1]}, [1, 2, 0, 5]),
        ({"material": list("abc") * 3, "x": np.repeat([0, 1.0, 2], 3)}, np.outer([1, 2, 7], [1, 2, 5]).ravel()),
    ],
)
def test_a_small_table_of_confirmed_values_is_reproduced(columns, y):
    table = pd.DataFrame(columns)
    model = pf.PolynomialChaos().fit(pd.concat([table] * 3), np.tile(y, 3))
    assert model.predict(table) == pytest.approx(y, abs=1e-7)


def test_copies_of_noisy_rows_are_still_smoothed():
    inputs = uniform(3)
    X = inputs.sample(100)
    y = smooth(X) + np.random.default_rng(0).normal(0, 0.05, 100)
    model = pf.PolynomialChaos(inputs).fit(np.tile(X, (2, 1)), np.tile(y, 2))
    assert error(model, smooth, inputs) * y.std() < 0.04


def test_a_pure_interaction_of_three_inputs():
    def odd(X):
        return np.sin(2 * X).prod(axis=1)

    assert error(fitted(odd, uniform(3), 100), odd, uniform(3)) < 1e-4


def test_bands_hold_where_the_error_nears_rounding():
    problem = problems.ishigami()
    X = problem.inputs.sample(1000, seed=5)
    lower, upper = fitted(problem, problem.inputs, 200).predict_interval(X)
    assert np.mean((lower <= problem(X)) & (problem(X) <= upper)) > 0.9
