import pickle

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr, ndtri

import polyfid as pf
from polyfid.archive.codec import Encoder, decode
from polyfid.optimization.problem import DesignProblem
from polyfid.optimization.statement import pose

INPUTS = pf.Inputs({"w": stats.uniform(1, 3), "n": stats.randint(1, 5), "load": stats.norm(10, 2)})


def problem(**arguments):
    return DesignProblem(pose(**arguments), INPUTS, ["mass", "margin"])


def outputs(X):
    return np.stack([X[..., 0] * X[..., 1], 4 * X[..., 0] - X[..., 2]], axis=-1)


def test_runs_and_draws_are_judged_alike():
    posed = problem(goal=["minimum", "maximum"], output=[0, "margin"], constraints=["0 <= margin <= 3", "w + n < 6"])
    X = INPUTS.sample(32)
    Y = outputs(X)
    Y[0] = np.nan
    found = posed.scaled_to(X, Y).evaluate(X, np.stack([Y, Y + 1]))
    np.testing.assert_array_equal(found.objectives[0], Y * [1, -1])
    assert np.array_equal(found.feasible[1], (Y[:, 1] >= -1) & (Y[:, 1] <= 2) & (X[:, 0] + X[:, 1] < 6))
    assert np.array_equal(posed.input_margins(X)[:, 0] >= 0, X[:, 0] + X[:, 1] < 6)
    assert [each.text for each in posed.constraints] == ["0 <= margin", "margin <= 3", "w + n < 6"]


def test_statistics_match_closed_forms():
    posed = problem(
        output=["mass + 2 * std(mass)", "quantile(margin, 0.9)", "P(margin < 0)", "w * var(load)"],
        constraints=["P(margin >= 0) >= 99%"],
        design={"w": stats.norm(0, 0.5), "n": None},
    )
    space, nominal = posed.space, np.array([[3.0, 2, 10]])
    X = space.made(nominal, space.departures(ndtri(stats.qmc.Sobol(2, rng=0).random(1 << 14))))
    found = posed.evaluate(X, outputs(X), nominal=nominal)
    std = np.hypot(2, 2)
    np.testing.assert_allclose(found.objectives, [[8, 2 + ndtri(0.9) * std, ndtr(-2 / std), 12]], rtol=3e-3)
    np.testing.assert_allclose(found.margins, [[2 + ndtri(0.01) * std]], rtol=1e-2)


def test_ranges_follow_the_distributions_unless_they_are_given():
    space = problem(output="mass", design={"n": (2, 3.5), "load": None}).space
    X = space.from_unit(np.array([[0.0, 0], [1, 1]]))
    np.testing.assert_allclose(X, [[2.5, 2, 4], [2.5, 3, 16]])
    np.testing.assert_allclose(space.from_unit(space.to_unit(X)), X)
    assert space.named(X[1]) == {"n": 3, "load": 16.0}


def test_a_question_is_stored_whole():
    design = {"w": {"range": (1, 2), "scatter": stats.norm(0, 0.1), "relative": True}, "n": None}
    question, encoder = pose(output="mass", design=design, specifications="margin >= 0"), Encoder()
    for copy in (
        decode(encoder.encode(question), encoder.objects, encoder.arrays),
        pickle.loads(pickle.dumps(question)),
    ):
        assert repr(copy) == repr(question)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "minimum of what"),
        ({"goal": "least", "output": 0}, "goal='least'"),
        ({"output": "std(mass)"}, "no input is random"),
        ({"output": 0, "constraints": [len]}, "no text"),
        ({"output": 0, "design": ["lod"]}, 'Did you mean "load"'),
        ({"output": 0, "design": {"w": 0.05}}, "norm\\(0, 0.05\\)"),
        ({"output": 0, "design": {"w": (3, 1)}}, "lower first"),
        ({"output": 0, "design": ["w"], "constraints": "P(margin < 0) <= 5"}, "between 0 and 1"),
        ({"goal": None, "specifications": "mean(margin) > 0"}, "about one part"),
    ],
)
def test_bad_questions_are_refused(arguments, words):
    with pytest.raises(pf.PolyfidError, match=words):
        problem(**arguments)
