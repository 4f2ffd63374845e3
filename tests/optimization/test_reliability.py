import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import ndtr

import polyfid as pf

NORMALS = {"a": stats.norm(), "b": stats.norm()}


@pytest.fixture(scope="module")
def linear(exact):
    return exact(
        {"r": stats.norm(10, 0.6), "s": stats.norm(5, 0.8)}, lambda r, s: {"margin": r - s, "load": 1e9 * s}, 1
    )


def test_a_linear_limit_has_its_closed_forms(linear):
    failing = pickle.loads(pickle.dumps(pf.reliability(linear, "margin >= 0.25", effort=0.25)))
    assert failing.interval[0] <= ndtr(-4.75) <= failing.interval[1] < 1.05 * failing.interval[0]
    assert failing.index == pytest.approx(4.75, abs=0.005) and failing.yield_ == 1 - float(failing)
    assert failing.design_point == pytest.approx({"r": 10 - 0.36 * 4.75, "s": 5 + 0.64 * 4.75}, abs=1e-4)
    assert failing.importance == pytest.approx({"r": 0.36, "s": 0.64}, abs=1e-4)
    assert "Yield 99.9999" in str(failing) and "extrapolation" in failing.notes[0]


def test_the_four_branches_of_a_series_system(exact):
    def branches(a, b):
        bowl, along, gap = 3 + 0.1 * (a - b) ** 2, (a + b) / np.sqrt(2), 6 / np.sqrt(2)
        return {"g1": bowl - along, "g2": 1e6 * (bowl + along), "g3": a - b + gap, "g4": 1e-6 * (b - a + gap)}

    failing = pf.reliability(exact(NORMALS, branches), [f"g{j} > 0" for j in range(1, 5)], effort=0.25)
    assert failing.probability == pytest.approx(4.457e-3, rel=0.01)
    assert [mode.probability for mode in failing.modes[2:]] == pytest.approx([ndtr(-3)] * 2, rel=0.03)


def test_two_sides_a_held_input_and_its_scatter(linear):
    failing = pf.reliability(linear, "2 <= margin <= 9", at={"r": 11}, design={"r": stats.norm(0, 0.6)}, effort=0.25)
    assert [mode.probability for mode in failing.modes] == pytest.approx([ndtr(-4), ndtr(-3)], rel=0.03)
    assert pf.reliability(linear, "margin > 4", at={"r": 11}, effort=0.1).index == pytest.approx(2.5, abs=0.01)


def test_where_nearly_all_or_no_parts_fail(linear, exact):
    assert pf.reliability(linear, "margin > 9", effort=0.1).index == pytest.approx(-4, abs=0.01)
    never = pf.reliability(exact({"a": stats.uniform()}, lambda a: {"y": a}, 1), "y < 2", effort=0.1)
    assert pf.reliability(linear, "sqrt(margin - 3) >= 0", effort=0.1).index == pytest.approx(2, abs=0.01)
    assert (never.probability, never.index, never.design_point) == (0, np.inf, None) and "Yield 100%" in str(never)


def test_the_order_of_correlated_inputs_plays_no_part(exact):
    model = exact(NORMALS, lambda a, b: {"y": a + 2 * b}, 1, {("a", "b"): 0.5})
    failing = pf.reliability(model, "y < 8", effort=0.1)
    assert failing.index == pytest.approx(8 / np.sqrt(7), abs=0.01)
    assert failing.importance == pytest.approx({"a": 0.2, "b": 0.8}, abs=1e-4)


def test_an_assumed_distribution_widens_the_interval():
    X = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 2)), columns=["a", "b"])
    model = pf.PolynomialChaos().fit(X, X.a + X.b)
    assumed, given = (pf.reliability(model, "y < 2", inputs=inputs, effort=0.1) for inputs in (None, NORMALS))
    assert assumed.interval[0] < ndtr(-np.sqrt(2)) < assumed.interval[1] and "assumed" in " ".join(assumed.notes)
    assert np.ptp(assumed.interval) > 10 * np.ptp(given.interval)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "specifications is empty"),
        ({"specifications": "margin > 0", "at": {"r": 1, "s": 1}}, "No input is random"),
        ({"specifications": "margin > 0", "at": {"q": 1}}, 'at: "q" is not an input'),
        ({"specifications": "margin > 0", "design": {"r": stats.norm()}}, "no nominal value"),
    ],
)
def test_bad_arguments_are_refused(linear, options, words):
    with pytest.raises(pf.PolyfidError, match=words):
        pf.reliability(linear, **options)


def test_failure_probability_points_here(linear):
    with pytest.raises(pf.PolyfidError, match=r"pf\.reliability"):
        pf.failure_probability(linear, limit=0)
