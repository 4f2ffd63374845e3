"""Ordinary situations in which a surrogate must not crash or be quietly wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polyfid as pf

ACROSS = [pf.MultiFidelity, pf.CoKriging, pf.AutoSurrogate]
ALONE = [pf.Kriging, pf.AutoSurrogate]
CUBE = pf.Inputs(dict.fromkeys("abc", stats.uniform()))
NEW = CUBE.sample(300, seed=7)


def smooth(X):
    return np.exp(X[:, 0]) * np.sin(2 * X[:, 1]) + X[:, 2]


def error(model, points=NEW, truth=None):
    truth = smooth(NEW) if truth is None else truth
    return np.sqrt(np.mean((model.predict(points) - truth) ** 2)) / truth.std()


@pytest.mark.parametrize("estimator", ACROSS)
def test_two_expensive_runs_give_a_wide_band_that_says_why(estimator):
    problem, grid, X = pf.problems.forrester(), np.linspace(0, 1, 50)[:, None], np.array([[0.2], [0.8]])
    model = estimator(low=[(grid, problem.levels[0](grid))]).fit(X, problem(X))
    lower, upper = model.predict_interval(grid)
    assert np.mean((lower <= problem(grid)) & (problem(grid) <= upper)) > 0.9
    assert "too few" in model.summary() and np.isnan(model.loo_error_)


@pytest.mark.parametrize("estimator", ACROSS)
def test_three_expensive_runs_in_a_corner_are_too_few(estimator):
    problem, grid, X = pf.problems.forrester(), np.linspace(0, 1, 50)[:, None], np.array([[0.1], [0.2], [0.3]])
    model = estimator(low=[(grid, problem.levels[0](grid))]).fit(X, problem(X))
    lower, upper = model.predict_interval(grid)
    assert np.mean((lower <= problem(grid)) & (problem(grid) <= upper)) > 0.85 and "too few" in model.summary()


@pytest.mark.parametrize("estimator", ALONE)
@pytest.mark.parametrize("rows", [1, 2, 3])
def test_a_handful_of_runs_is_never_sure(estimator, rows):
    X = CUBE.sample(rows)
    model = estimator(CUBE).fit(X, smooth(X))
    lower, upper = model.predict_interval(NEW)
    assert np.median(upper - lower) > smooth(NEW).std() and "too few" in model.summary()


@pytest.mark.parametrize(
    ("estimator", "alone"),
    [(pf.MultiFidelity, pf.Kriging), (pf.CoKriging, pf.Kriging), (pf.AutoSurrogate, pf.AutoSurrogate)],
)
def test_a_useless_cheap_level_costs_nothing_and_the_summary_says_so(estimator, alone):
    ratios = []
    for seed in range(3):
        X, cheap = CUBE.sample(20, seed=seed), CUBE.sample(80, seed=seed + 10)
        model = estimator(low=[(cheap, np.cos(9 * cheap[:, 0] * cheap[:, 2] + 5 * cheap[:, 1]))]).fit(X, smooth(X))
        ratios.append(error(model) / error(alone().fit(X, smooth(X))))
        assert "did not help" in model.summary()
    assert np.median(ratios) < 1.2


def test_the_summary_says_what_each_level_bought():
    X, noise, good = CUBE.sample(10), CUBE.sample(50, seed=1), CUBE.sample(60, seed=2)
    low = [(noise, np.sin(40 * noise.sum(axis=1))), (good, 0.9 * smooth(good) + 0.1 * good[:, 0])]
    (output,) = pf.AutoSurrogate(low=low).fit(X, smooth(X)).summary().outputs
    assert output.helped == "yes" and output.gain > 3
    assert "cut the error" not in output.notes[1] and "cut the error" in output.notes[2]


@pytest.mark.parametrize("estimator", ACROSS)
def test_a_cheap_table_may_lack_an_input(estimator):
    cheap, X = CUBE.sample(60, seed=1), CUBE.sample(12)
    low = [(pd.DataFrame(cheap[:, 1::-1], columns=["B", "a"]), smooth(cheap * [1, 1, 0]))]
    model = estimator(low=low).fit(pd.DataFrame(X, columns=list("abc")), smooth(X))
    assert error(model) < 0.01
    with pytest.raises(pf.PolyfidError, match="data frames"):
        estimator(low=[(cheap[:, :2], cheap[:, 0])]).fit(X, smooth(X))


@pytest.mark.parametrize("estimator", ACROSS)
def test_each_of_several_levels_reproduces_its_own_runs(estimator):
    designs = [CUBE.sample(n, method="random", seed=n) for n in (30, 20, 14, 9)]
    levels = [(X, (1 + 0.1 * k) * np.sin(6 * smooth(X)) + 0.3 * k * np.cos(3 * X[:, 0])) for k, X in enumerate(designs)]
    for top in (1, 2, 3):
        X, y = levels[top]
        np.testing.assert_allclose(estimator(low=levels[:top]).fit(X, y).predict(X), y, atol=1e-3 * y.std())


@pytest.mark.parametrize("estimator", ALONE)
def test_a_huge_offset_changes_nothing(estimator):
    X = CUBE.sample(20)
    plain, moved = (estimator().fit(X, smooth(X) - 2 + offset) for offset in (0, 1e9))
    mean, deviation = plain.predict(NEW, return_std=True)
    moved_mean, moved_deviation = moved.predict(NEW, return_std=True)
    assert np.abs(moved_mean - 1e9 - mean).mean() < 0.3 * deviation.mean()
    assert moved_deviation.mean() == pytest.approx(deviation.mean(), rel=0.3)


@pytest.mark.parametrize("estimator", ALONE)
def test_repeated_rows(estimator):
    x = np.array([0, 0.25, 0.5, 0.5, 0.5 + 1e-12, 0.75, 1])
    assert estimator().fit(x[:, None], x**2).predict([[0.5]]) == pytest.approx(0.25, abs=1e-6)
    noisy = estimator().fit(x[:, None], x**2 + [0, 0, 0.05, -0.05, 0, 0, 0])
    assert noisy.predict([[0.5]]) == pytest.approx(0.25, abs=0.03) and 0.02 < noisy.noise_ < 0.1


@pytest.mark.parametrize("estimator", ALONE)
def test_inputs_that_sum_to_one(estimator):
    X = np.random.default_rng(0).dirichlet(np.ones(3), 140)
    assert error(estimator().fit(X[:40], smooth(X[:40])), X[40:], smooth(X[40:])) < 0.02


def test_failed_runs_that_fill_a_region_are_a_warning(recwarn):
    X, model = CUBE.sample(100), pf.PolynomialChaos(index_set=pf.total_degree(3, 2))
    model.set_params(inputs=CUBE).fit(X, np.where(np.arange(100) % 21 == 0, np.nan, smooth(X)))
    assert model.n_failed_ == 5 and not recwarn
    with pytest.warns(pf.PolyfidWarning, match='fill a region.*"b" from 0.9'):
        model.fit(X, np.where(X[:, 1] > 0.95, np.nan, smooth(X)))


@pytest.mark.parametrize("estimator", ALONE)
def test_three_inputs_of_a_hundred(estimator):
    X = np.random.default_rng(0).random((450, 100))
    y = smooth(X[:, [7, 40, 93]])
    assert error(estimator().fit(X[:150], y[:150]), X[150:], y[150:]) < 0.02


def test_no_seed_is_unlucky():
    designs = (CUBE.sample(30, method="lhs", seed=seed) for seed in range(100))
    assert max(error(pf.Kriging(CUBE).fit(X, smooth(X))) for X in designs) < 0.05


@pytest.mark.parametrize("estimator", ALONE)
def test_categories(estimator):
    frame = pd.DataFrame({"x": NEW[:, 0], "alloy": np.array(["steel", "brass", "iron"])[(3 * NEW[:, 1]).astype(int)]})
    y = (np.sin(3 * frame.x) * frame.alloy.map({"steel": 1.0, "brass": 1.5, "iron": -0.5})).to_numpy()
    model = estimator().fit(frame[:40], y[:40])
    assert error(model, frame, y) < 0.02
    renamed = frame.replace({"steel": "A", "brass": "z", "iron": "m"})
    np.testing.assert_array_equal(estimator().fit(renamed[:40], y[:40]).predict(renamed), model.predict(frame))
    with pytest.raises(pf.PolyfidError, match=r'"alloy": "tin"'):
        model.predict(pd.DataFrame({"x": [0.5], "alloy": ["tin"]}))


def test_no_wild_values_anywhere_in_the_ranges():
    cheap, X = CUBE.sample(200), CUBE.sample(25, seed=3)

    def dipped(X):
        return 1 - 0.6 * np.exp(-30 * (X[:, 0] ** 2 + X[:, 1] ** 2)) + 0.05 * np.abs(np.sin(9 * X[:, 2]))

    y = dipped(X) ** 2 + 0.01 * np.random.default_rng(0).normal(size=25)
    predictions = pf.AutoSurrogate(low=[(cheap, dipped(cheap))]).fit(X, y).predict(CUBE.sample(4096, seed=4))
    assert predictions.min() > -0.5 and predictions.max() < 2


def test_runs_outside_their_declared_distribution_are_a_warning():
    X = CUBE.sample(20) * [1, 1000, 1]
    with pytest.warns(pf.PolyfidWarning, match='"b".*declared uniform'):
        pf.PolynomialChaos(CUBE, index_set=pf.total_degree(3, 1)).fit(X, X[:, 0])


@pytest.mark.filterwarnings("ignore::polyfid.PolyfidWarning")
def test_new_rows_of_a_skewed_table_stay_bounded():
    generator = np.random.default_rng(0)
    X = generator.lognormal(size=(600, 4)) * (generator.random((600, 4)) < [1, 1, 0.3, 0.1])
    y = np.log1p(X[:, 0]) * np.sqrt(X[:, 1]) + np.tanh(X[:, 2] - X[:, 3]) + 0.05 * generator.normal(size=600)
    model = pf.AutoSurrogate(low=[(X[:80], 0.8 * y[:80] + 0.1 * X[:80, 0])]).fit(X[:16], y[:16])
    assert np.abs(model.predict(X)).max() < 3 * y.max() and error(model, X[80:], y[80:]) < 1
    far = X.max(axis=0, keepdims=True) * 2
    steps = np.diag(np.full(4, 1e-4))
    slopes = (model.predict(far + steps) - model.predict(far - steps)) / 2e-4
    np.testing.assert_allclose(model.gradient(far)[0], slopes, atol=1e-6)
    assert model.predict(far, return_std=True)[1] > y.std()


@pytest.mark.parametrize("size", [1e-200, 1e300])
def test_outputs_whose_squares_are_not_floats_are_refused(size):
    with pytest.raises(pf.PolyfidError, match="Change its unit"):
        pf.AutoSurrogate().fit(NEW[:9], size * smooth(NEW[:9]))


def test_levels_that_look_swapped_are_pointed_out():
    model = pf.MultiFidelity(low=[(NEW[:6], smooth(NEW[:6]))], discrepancy=pf.PolynomialChaos())
    assert "swapped" in model.fit(NEW[:20], 2 * smooth(NEW[:20])).summary()
    assert "swapped" not in model.fit(NEW[:5], 2 * smooth(NEW[:5])).summary()


def test_a_count_that_was_not_declared_stays_whole():
    X = np.column_stack([1 + np.arange(30) % 3, NEW[:30, 0]])
    model = pf.PolynomialChaos(index_set=pf.total_degree(2, 1))
    assert "one of 1, 2, 3" in str(pf.moments(model.fit(X, X.sum(axis=1))))
    assert "one of" not in str(pf.moments(model.fit(X * 0.7, X.sum(axis=1))))


def test_masked_values_are_missing():
    X, model = CUBE.sample(12), pf.PolynomialChaos(CUBE, index_set=pf.total_degree(3, 1))
    model.fit(X, np.ma.masked_equal([7.0, *X[1:, 0]], 7.0))
    assert model.n_failed_ == 1 and error(model, truth=NEW[:, 0]) < 1e-12
    for call in model.predict, lambda points: model.fit(points, X[:, 0]):
        with pytest.raises(pf.PolyfidError, match="empty or NaN"):
            call(np.ma.masked_greater(X, 0.8))


def test_no_cheap_level_may_be_none():
    assert pf.AutoSurrogate(low=None).fit(NEW[:4], smooth(NEW[:4])).summary().cheap_runs == ()


@pytest.mark.parametrize(("declared", "runs"), [(True, 12), (False, 200)])
def test_a_unit_too_large_is_noticed_below_a_wide_range(declared, runs, recwarn):
    inputs = pf.Inputs({"modulus": stats.uniform(10e3, 200e3)})
    X = pd.DataFrame(inputs.sample(runs), columns=["modulus"])
    model = pf.PolynomialChaos(inputs if declared else None, index_set=pf.total_degree(1, 1)).fit(X, X.modulus)
    model.predict([[10e3], [210e3]])
    assert not recwarn
    with pytest.warns(pf.PolyfidWarning, match='"modulus" is 200 .*fitted range'):
        model.predict([[200.0]])
