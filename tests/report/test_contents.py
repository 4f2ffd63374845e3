import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polyfid as pf
from polyfid.report.subjects import subjects_in

INPUTS = pf.Inputs({"a": stats.norm(), "b": stats.norm()})


def linear(inputs, outputs, runs=20):
    X = INPUTS.sample(runs)
    return pf.PolynomialChaos(inputs, index_set=pf.total_degree(2, 1)).fit(X, outputs(X))


def test_the_figures_are_those_of_the_statistics():
    model = linear(INPUTS, lambda X: X @ [1, 3] + 5)
    (found,) = pf.make_report(model, limit=8).to_dict()["outputs"]
    assert (found["mean"], found["std"]) == pytest.approx((5, 10**0.5))
    assert found["sensitivity"]["total"]["values"] == pytest.approx([0.1, 0.9])
    assert found["exceedance"]["probability"] == pytest.approx(stats.norm.sf(3 / 10**0.5), abs=1e-3)
    assert list(found["verdict"]) == ["Accuracy", "What matters", "Spread", "Limit", "Next"]
    assert "b matters most: it accounts for 90%" in found["verdict"]["What matters"]


def test_correlated_inputs_get_shapley_effects():
    distribution = pf.Inputs({"b": stats.norm(), "a": stats.norm()}, correlation={("a", "b"): 0.5})
    report = pf.make_report(linear(INPUTS, lambda X: X.sum(axis=1)), inputs=distribution)
    assert report.to_dict()["outputs"][0]["sensitivity"]["shapley"]["values"] == pytest.approx([0.5, 0.5], abs=2e-3)
    assert "Shapley effect" in report.to_html()


def test_correlated_runs_get_shapley_effects_without_given_distributions():
    X = INPUTS.sample(200) @ [[1, 0.8], [0, 0.6]]
    report = pf.make_report(pf.PolynomialChaos(index_set=pf.total_degree(2, 1)).fit(X, X[:, 0])).to_dict()
    assert report["outputs"][0]["sensitivity"]["shapley"]["values"] == pytest.approx([0.68, 0.32], abs=0.02)
    assert report["correlation"][0][1] == pytest.approx(0.8, abs=0.02)


def test_the_verdict_names_interactions():
    X = INPUTS.sample(20)
    model = pf.PolynomialChaos(INPUTS, index_set=pf.total_degree(2, 2)).fit(X, X[:, 0] * (1 + X[:, 1]))
    assert "50% comes from inputs acting together" in " ".join(str(pf.make_report(model)).split())


def test_the_verdict_says_whether_the_cheap_runs_helped(two_levels):
    assert "It helped" in str(pf.make_report(two_levels))
    X, noise = INPUTS.sample(60), np.random.default_rng(0).normal(size=60)
    useless = pf.AutoSurrogate(INPUTS, low=[(X, noise)]).fit(X[:25], np.sin(X[:25, 0]) + X[:25, 1])
    assert "It helped" not in str(pf.make_report(useless))


def test_a_poor_fit_on_assumed_ranges_says_both():
    text = " ".join(str(pf.make_report(linear(None, lambda X: np.cos(3 * X[:, 0])))).split())
    assert "The surrogate is poor" in text
    assert "Add runs before you rely on it" in text
    assert "assumed independent, and uniform" in text


def test_a_model_with_no_spare_run_still_has_a_page_and_strict_json():
    report = pf.make_report(linear(INPUTS, lambda X: np.exp(X[:, 0]), runs=3))
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["outputs"][0]["error"] > 0.3
    assert "No run is spare to check that" in report.to_html()


def test_a_limit_on_a_curve_is_passed_anywhere(awkward):
    report = pf.make_report(awkward, output="stress", limit=6.5)
    anywhere = np.mean(awkward.predict(awkward.inputs_.sample(2**14))[:, 1:5].max(axis=1) > 6.5)
    assert report.answers[0].exceedance.probability == pytest.approx(anywhere, abs=3e-3)
    with pytest.raises(pf.PolyfidError, match="which output the limit is for"):
        pf.make_report(awkward, limit=1.0)


def test_many_outputs_make_a_small_page():
    places = np.linspace(0, 1, 20_000)
    field = pf.make_report(linear(INPUTS, lambda X: np.outer(X[:, 0], places) + X[:, 1:]))
    assert len(field.answers) == 1
    assert len(field.to_html()) < 400_000
    names = [f"{first}{second}" for first in "abcdefghij" for second in "klmnopqrst"]
    many = pf.make_report(linear(INPUTS, lambda X: pd.DataFrame(np.outer(X[:, 0], np.arange(1, 101)), columns=names)))
    others = many.to_dict()["other_outputs"]
    assert (len(many.answers), len(others)) == (6, 94)
    assert [each["std"] for each in others] == pytest.approx(range(7, 101))


def test_outputs_group_into_curves():
    subjects = subjects_in(
        ["u[1e-1]", "mass", "u[-2]", "v[3]", "mode1", "mode2", "w[a]", *(f"y{j}" for j in range(13))]
    )
    assert [subject.name for subject in subjects] == ["u", "mass", "v[3]", "mode1", "mode2", "w[a]", "y"]
    assert (list(subjects[0].grid), list(subjects[0].columns)) == ([-2, 0.1], [2, 0])


def test_a_model_that_holds_code_has_a_page_without_sliders():
    problem = pf.problems.forrester()
    X = problem.inputs.sample(6)
    model = pf.MultiFidelity(problem.inputs, low=[problem.levels[0].function]).fit(X, problem(X))
    assert "There are no sliders: part of this model is Python code" in pf.make_report(model).to_html()
