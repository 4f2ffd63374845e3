"""Runs that aim at an optimum or at a limit."""

import numpy as np
import pytest
from scipy import stats

import polyfid as pf


@pytest.mark.parametrize(("goal", "sign"), [("minimum", 1), ("maximum", -1)])
def test_forresters_optimum_is_found_at_the_top_level(goal, sign):
    problem = pf.problems.forrester()
    levels = [pf.Level(lambda X, level=level: sign * level(X), cost=level.cost) for level in problem.levels]
    campaign = pf.build(levels, problem.inputs, budget=12, goal=goal).campaign_
    (x,) = campaign.best_point.values()
    assert (x, sign * campaign.best_value) == pytest.approx((0.7572, -6.0207), abs=1e-2)
    assert campaign.best_value == levels[-1](np.array([[x]]))[0] and campaign.spent <= 12


def test_runs_gather_at_a_limit():
    inputs = pf.Inputs({"a": stats.norm(), "b": stats.norm()})
    radius = stats.chi(2).isf(1e-3)
    level = pf.Level(lambda X: np.tanh(np.hypot(*X.T) - radius), cost=1)
    model = pf.build([level], inputs, budget=40, goal="limit", limit=0.0)
    assert np.median(np.hypot(*model.fit_.runs.X[-20:].T)) > 3
    assert pf.exceedance(model, 0.0).probability == pytest.approx(1e-3, rel=0.3)


def test_a_goal_is_about_one_output(pair):
    levels = [pf.Level(lambda X: np.column_stack([X[:, 0], ((X - 0.3) ** 2).sum(axis=1)]), cost=1)]
    with pytest.raises(pf.PolyfidError, match="minimum of what"):
        pf.build(levels, pair.inputs, budget=14, goal="minimum")
    campaign = pf.build(levels, pair.inputs, budget=14, goal="minimum", output=1).campaign_
    assert list(campaign.best_point.values()) == pytest.approx([0.3, 0.3], abs=0.03)
