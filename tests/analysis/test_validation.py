import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polyfid as pf
from polyfid import problems

INPUTS = pf.Inputs({"a": stats.uniform(), "b": stats.uniform()})


def runs(count, seed):
    frame = pd.DataFrame(INPUTS.sample(count, seed=seed), columns=["a", "b"])
    return frame.assign(lift=np.exp(frame.a + frame.b), drag=np.sin(3 * frame.a))


@pytest.fixture(scope="module")
def model():
    table = runs(20, 0)
    return pf.PolynomialChaos(INPUTS, index_set=pf.total_degree(2, 2)).fit(table[["a", "b"]], table[["lift", "drag"]])


def test_held_out_runs_are_matched_by_name(model):
    table = runs(30, 1)
    misses = model.predict(table) - table[["lift", "drag"]].to_numpy()
    found = pf.validate(model, table[["drag", "b", "lift", "a"]].rename(columns=str.upper))
    np.testing.assert_allclose(found.rmse, np.sqrt(np.mean(misses**2, axis=0)))
    np.testing.assert_allclose(found.worst, np.abs(misses).max(axis=0))
    assert found.r2[0] == pytest.approx(1 - np.mean(misses[:, 0] ** 2) / table.lift.var(ddof=0))
    assert pf.validate(model, table[["a", "b"]], table.drag).rmse == pytest.approx(found.rmse[1])
    assert 'no column for them: "lift"' in str(pf.validate(model, table.drop(columns="lift")))
    with pytest.raises(pf.PolyfidError, match="no column for the output"):
        pf.validate(model, table[["a", "b"]])


def test_failed_runs_are_left_out_and_counted(model):
    table = runs(30, 1)
    table.loc[:2, ["lift", "drag"]] = np.nan
    found = pf.validate(model, table)
    np.testing.assert_allclose(found.rmse, pf.validate(model, table[3:]).rmse)
    assert "3 failed runs" in str(found)


def test_fitted_runs_do_not_pass_for_held_out_ones(model):
    with pytest.warns(pf.PolyfidWarning, match="fitted on 20 of these 25"):
        pf.validate(model, runs(25, 0))


def test_a_fold_for_each_run_is_leave_one_out(model):
    np.testing.assert_allclose(pf.validate(model, folds=100).error, model.loo_error_)


def test_repeats_of_a_point_share_a_fold():
    X = np.repeat(INPUTS.sample(8), 3, axis=0)
    y = np.repeat(np.random.default_rng(0).normal(size=8), 3)
    assert pf.validate(pf.Kriging(INPUTS).fit(X, y), folds=4).error > 0.5


def test_cross_validation_of_a_saved_model_splits_only_the_expensive_runs(tmp_path):
    problem = problems.forrester()
    X = problem.inputs.sample(32)
    pf.CoKriging(problem.inputs, low=[(X, problem.levels[0](X))]).fit(X[:8], problem(X[:8])).save(tmp_path / "m")
    found = pf.validate(pf.load(tmp_path / "m"), folds=4)
    assert found.observed.shape == (8,)
    assert found.error < 0.05


def test_the_learning_curve_falls_and_skips_sizes_too_small_to_fit():
    table = runs(64, 0)
    model = pf.PolynomialChaos(INPUTS, index_set=pf.total_degree(2, 3)).fit(table[["a", "b"]], table.lift)
    curve = pf.learning_curve(model)
    assert curve.runs[0] > 10
    assert curve.errors[-1] == pytest.approx(model.error_)
    assert curve.errors[-1] < curve.errors[0]
