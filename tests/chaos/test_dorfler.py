"""Dörfler marking, the growing factorisation, and the pursuit against a plain reference."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from sklearn.utils.estimator_checks import check_estimator

import polyfid as pf
from polyfid import problems
from polyfid.models.chaos import DorflerChaos, adaptive_chaos
from polyfid.models.chaos.growing import GrowingFit
from polyfid.models.chaos.marking import dorfler, neighbours, with_ancestors
from polyfid.models.runs import Runs

INPUTS = pf.Inputs({name: stats.uniform(-1, 2) for name in "abc"})
NEW = INPUTS.sample(2000, method="random", seed=99)


def smooth(X):
    return 1 / (1 - X @ [0.4, 0.2, 0.05])


def error(model, function, points=NEW):
    truth = function(points)
    return np.sqrt(np.mean((model.predict(points) - truth) ** 2) / np.var(truth, axis=0).mean())


@pytest.mark.parametrize("theta", [0.1, 0.5, 0.9, 1.0])
def test_marking_takes_a_smallest_sufficient_set(theta):
    squares = np.random.default_rng(0).integers(1, 100, 8).astype(float)
    marked, needed = dorfler(squares, theta), theta * squares.sum()
    assert squares[marked].sum() >= needed
    assert max(map(sum, combinations(squares, len(marked) - 1))) < needed


def test_neighbours_and_ancestors():
    start = pf.IndexSet([[0, 0], [1, 0]])
    assert set(neighbours(start, np.array([2, 9]))) == {(2, 0), (0, 1), (0, 2), (1, 1), (1, 2)}
    assert list(with_ancestors(pf.IndexSet([[1, 2]]), start)) == [(0, 1), (1, 1), (0, 2), (1, 2)]


@pytest.mark.parametrize("reweighted", [False, True])
def test_the_updated_factor_is_that_of_a_fresh_fit(reweighted):
    X, weights = NEW[:60], np.random.default_rng(0).uniform(0.1, 1, 60)
    runs = Runs(X, np.column_stack([smooth(X), np.sin(X[:, 0])]), weights)
    fit = GrowingFit.start(INPUTS, Runs(X[:30], runs.Y[:30], weights[:30] + reweighted))
    fit = fit.with_terms(pf.total_degree(3, 2)).keeping(np.arange(10) % 4 != 2).with_runs(runs)
    fit = fit.with_terms(pf.IndexSet([[3, 0, 0], [1, 1, 1]]))
    design = fit.basis(X) * np.sqrt(weights)[:, None]
    assert len(fit.basis) == 10
    assert fit.upper.T @ fit.upper == pytest.approx(design.T @ design)
    assert fit.expansion().coef == pytest.approx(np.linalg.lstsq(design, runs.Y * np.sqrt(weights)[:, None])[0])


def test_terms_that_the_runs_cannot_tell_apart_are_refused():
    X = NEW[:60, [0, 0, 1]]
    assert len(GrowingFit.start(INPUTS, Runs(X, X)).with_terms(pf.total_degree(3, 2)).basis) == 6
    assert error(DorflerChaos(INPUTS).fit(X, smooth(X)), smooth, NEW[:, [0, 0, 1]]) < 0.02


@pytest.mark.parametrize("theta", [(0.5, 0.2), (0.9, 0.7)])
def test_the_steps_are_those_of_the_plain_algorithm(theta):
    X, y = NEW[:600], smooth(NEW[:600])
    model = DorflerChaos(INPUTS, theta=theta, max_terms=30, look_ahead=False).fit(X, y)
    terms, residual = pf.IndexSet([[0, 0, 0]]), y - y.mean()
    for step in model.history_[1:-1]:
        margin = terms.reduced_margin()
        first = margin[dorfler((residual @ pf.Basis.of(INPUTS, margin)(X)) ** 2, theta[0])]
        design = pf.Basis.of(INPUTS, terms | first)(X)
        coef = np.linalg.lstsq(design, y)[0]
        kept = np.r_[np.arange(len(terms)), len(terms) + dorfler(coef[len(terms) :] ** 2, theta[1])]
        terms, residual = (terms | first)[kept], y - design[:, kept] @ coef[kept]
        assert model.index_set_[: step.terms] == terms
    assert len(model.history_) > 6
    assert len(model.index_set_) == 30


def test_looking_ahead_passes_zero_coefficients():
    def even(X):
        return np.cos(2 * X[:, 0]) + X[:, 1] ** 2 * X[:, 2] ** 2

    half = NEW[:100]
    X = np.vstack([half * signs for signs in 1 - 2 * np.array(list(np.ndindex(2, 2, 2)))])
    model = DorflerChaos(INPUTS, max_terms=20).fit(X, even(X))
    assert error(model, even) < 1e-5
    assert model.index_set_.is_downward_closed()
    ishigami = problems.ishigami()
    models = [adaptive_chaos(ishigami, ishigami.inputs, budget=240, look_ahead=ahead) for ahead in (True, False)]
    ahead, plain = (error(model, ishigami, np.pi * NEW) for model in models)
    assert ahead < min(1e-4, plain / 10)


@pytest.mark.parametrize("sampling", ["optimal", "random"])
@pytest.mark.parametrize(
    ("rule", "runs_for"), [("linear", lambda k: 3 * k), ("quadratic", lambda k: max(k * k, k + 2))]
)
def test_a_sampled_function_is_run_once_at_each_point(sampling, rule, runs_for):
    batches = []
    model = adaptive_chaos(lambda X: batches.append(X) or smooth(X), INPUTS, budget=400, rule=rule, sampling=sampling)
    assert np.array_equal(np.vstack(batches), model.fit_.runs.X)
    assert all(step.runs == runs_for(step.terms) for step in model.history_)
    assert model.history_[-1].runs <= 400 < runs_for(len(model.coef_) + 1)
    assert model.index_set_.is_downward_closed()
    assert error(model, smooth) < (1e-3 if rule == "linear" else 0.02)


@pytest.mark.parametrize("seed", range(5))
def test_a_tolerance_is_met_without_waste(seed):
    model = adaptive_chaos(smooth, INPUTS, tolerance=1e-4, seed=seed)
    assert 1e-5 < error(model, smooth) < 2e-4
    assert 0.5 < model.loo_error_ / error(model, smooth) < 2


def test_a_field_is_marked_in_its_own_norm(tmp_path):
    def field(X):
        return np.column_stack([np.exp(X[:, 0]), 100 * np.exp(X[:, 1])])

    model = adaptive_chaos(field, INPUTS, tolerance=1e-6, inner_product=np.array([1.0, 0.0]))
    assert error(model, lambda X: model.predict(X) * [0, 1] + field(X) * [1, 0]) < 1e-5
    assert model.index_set_.max_degrees[0] >= 7 > model.index_set_.max_degrees[1]
    model.save(tmp_path / "field.polyfid")
    assert pf.load(tmp_path / "field.polyfid").history_ == model.history_


def test_failed_runs_constants_and_finite_spaces():
    def failing(X):
        return np.where(X[:, 2] * 1e6 % 1 < 0.1, np.nan, smooth(X))

    model = adaptive_chaos(failing, INPUTS, budget=300)
    assert 10 < model.n_failed_ == 300 - len(model.fit_.runs)
    assert error(model, smooth) < 2e-3
    constant = adaptive_chaos(lambda X: np.full(len(X), 0.1), INPUTS, tolerance=1e-3)
    assert len(constant.fit_.runs) < 40
    assert constant.predict(NEW) == pytest.approx(0.1)
    dice = pf.Inputs({"n": stats.randint(0, 3), "kind": ["a", "b"]})
    table = adaptive_chaos(lambda X: np.exp(X[:, 0].astype(float)) * (X[:, 1] == "a"), dice, budget=500)
    assert table.predict([[2, "a"], [1, "b"]]) == pytest.approx([np.exp(2), 0])
    assert len(table.fit_.runs) < 100


def test_the_error_on_given_runs_allows_for_the_selection():
    X, noise = NEW[:90], np.random.default_rng(0).normal(size=90)
    model = DorflerChaos(INPUTS).fit(X, noise)
    flattered = pf.PolynomialChaos(INPUTS, index_set=model.index_set_).fit(X, noise)
    assert model.loo_error_ > max(1, flattered.loo_error_)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "when to stop"),
        ({"budget": 2}, "at least 3 runs"),
        ({"budget": 50, "theta": (0.5, 0)}, "theta"),
        ({"budget": 50, "rule": "cubic"}, "quadratic"),
        ({"budget": 50, "c": 1}, "above 1"),
        ({"tolerance": -1}, "tolerance"),
    ],
)
def test_bad_options_are_refused_before_any_run(options, words):
    with pytest.raises(pf.PolyfidError, match=words):
        adaptive_chaos(None, INPUTS, **options)


def test_a_bad_function_is_named():
    with pytest.raises(pf.PolyfidError, match="returned shape"):
        adaptive_chaos(lambda X: 1.0, INPUTS, budget=50)
    with pytest.raises(pf.PolyfidError, match="failed"):
        adaptive_chaos(lambda X: X[:, 0] * np.nan, INPUTS, budget=50)


@pytest.mark.filterwarnings("ignore")
def test_it_is_a_scikit_learn_estimator():
    reason = "importance weights are not counts"
    check_estimator(
        DorflerChaos(max_terms=12), expected_failed_checks={"check_sample_weight_equivalence_on_dense_data": reason}
    )
