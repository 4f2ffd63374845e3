"""build with a store."""

from dataclasses import replace

import numpy as np
import pytest

import polyfid as pf


@pytest.mark.parametrize("stop_at", [2, 15])
def test_an_interrupted_campaign_ends_as_an_unbroken_one(pair, built, tmp_path, stop_at):
    levels = pair.levels()
    levels[0].function.stop_at = stop_at
    with pytest.raises(KeyboardInterrupt):
        pf.build(levels, pair.inputs, budget=12, store=tmp_path / "runs")
    model = pf.build(levels, pair.inputs, budget=12, store=tmp_path / "runs")
    for resumed, unbroken in zip(levels, built[1], strict=True):
        assert np.array_equal(resumed.function.points, unbroken.function.points)
    assert model.campaign_ == built[0].campaign_


def test_a_larger_budget_keeps_the_runs_and_another_name_does_not(pair, tmp_path):
    (level,) = levels = pair.levels(fine=lambda X: np.where(X[:, :1] < 0.13, np.nan, X**2))[1:]
    for budget in (8, 8, 11):
        model = pf.build(levels, pair.inputs, budget=budget, store=tmp_path)
        assert pair.spent(levels) == budget == model.campaign_.spent
    assert model.n_failed_ > 0 and model.predict(pair.X).shape == (256, 2)
    pf.build([replace(level, name="mended")], pair.inputs, budget=5, store=tmp_path)
    assert pair.spent(levels) == 16
