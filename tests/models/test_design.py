import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polyfid as pf
from polyfid.models.runs import Runs
from polyfid.models.selection.folds import cross_validate, folds

RANDOM = np.random.default_rng(3)
CUBE = {name: stats.uniform() for name in "abc"}


def latin(count, inputs=3):
    return stats.qmc.LatinHypercube(inputs, rng=count).random(count)


def grid(*counts):
    return np.array(list(itertools.product(*(np.linspace(0, 1, count) for count in counts))))


def response(X):
    return np.sin(4 * X[:, 0]) + X[:, 1] * np.exp(X[:, -1])


def constant_fit(X, distributions=None):
    frame = pd.DataFrame(X, columns=list("abc"))
    return pf.PolynomialChaos(distributions, index_set=pf.total_degree(3, 0)).fit(frame, np.arange(len(X)))


LONG_TABLE = np.column_stack([np.repeat(latin(6, 2), 9, axis=0), np.tile(np.linspace(0, 1, 9), 6)])
DIFFERENCES = np.vstack([latin(9) + step for step in 1e-3 * np.eye(4, 3)])
ONE_AT_A_TIME = np.array([np.where(np.arange(3) == j, value, 0.5) for j in range(3) for value in np.linspace(0, 1, 5)])


@pytest.mark.parametrize(
    ("X", "left_out", "groups"),
    [
        (grid(3, 9, 9), 'whole values of "x0"', 3),
        (grid(3, 3, 3) + RANDOM.normal(0, 1e-3, (27, 3)), "whole values", 3),
        (ONE_AT_A_TIME, "whole values", 5),
        (LONG_TABLE, "whole runs", 6),
        (DIFFERENCES, "whole clusters", 9),
        (latin(30), "", 10),
        (RANDOM.lognormal(size=(200, 2)), "", 10),
        (np.column_stack([latin(30), np.arange(30) % 2]), "", 10),
    ],
)
def test_folds_follow_the_design_and_not_the_order_of_rows(X, left_out, groups):
    runs, order = Runs(X, response(X)[:, None]), RANDOM.permutation(len(X))
    split = folds(runs)
    assert split.left_out.startswith(left_out)
    assert (bool(split.left_out), split.count) == (bool(left_out), groups)
    assert np.array_equal(folds(runs[order]).numbers, split.numbers[order])


def test_held_out_predictions_come_back_in_the_order_of_the_rows():
    X = RANDOM.permutation(LONG_TABLE)

    def echo(kept, points):
        assert not np.isin(points[:, 0], kept.X[:, 0]).any()
        return points

    assert np.array_equal(cross_validate(echo, Runs(X, X))[0], X)


def test_near_twins_do_not_flatter_validation():
    model, new = pf.Kriging(CUBE).fit(DIFFERENCES, response(DIFFERENCES)), latin(200)
    assert 0.5 < pf.validate(model).rmse / pf.validate(model, new, response(new)).rmse < 20
    assert all(count % 4 == 0 for count in pf.learning_curve(model, steps=3).runs)


def test_a_model_that_needs_every_value_is_validated_on_single_runs():
    X = grid(2, 5, 5)

    class NeedsBoth(pf.PolynomialChaos):
        def fit_task(self, task):
            if not task.runs.varying.all():
                raise pf.PolyfidError("An input is constant.")
            return super().fit_task(task)

    model = NeedsBoth(CUBE, index_set=pf.total_degree(3, 1)).fit(X, response(X))
    with pytest.warns(pf.PolyfidWarning, match="cannot be fitted without whole values"):
        assert np.isfinite(pf.validate(model).rmse)


@pytest.mark.parametrize(
    ("X", "distributions", "words"),
    [
        (grid(2, 6, 6), None, ['two values of "a"', "(a = 0.5)"]),
        (latin(20) * [1, 0, 1], None, ['"b", which never varied', '"b" other than 0']),
        (latin(20)[:, [0, 1, 0]], CUBE, ['"a" and "c", which moved together', "(a = 0.0968, c = 0.903)"]),
        (ONE_AT_A_TIME, None, ["one at a time", "(a = 1, b = 1, c = 1)"]),
        (LONG_TABLE, None, ["54 rows come from only 6"]),
        (latin(20) * [1, 1, 0.4], CUBE, ['declared range of "c"', "(c = 0.903)"]),
        (latin(20).round(0) * [0, 0, 1] + latin(20) * [1, 1, 0], CUBE | {"c": stats.randint(0, 3)}, ["(c = 2)"]),
    ],
)
def test_the_summary_names_a_blind_spot_and_the_runs_to_add(X, distributions, words):
    summary = constant_fit(X, distributions).summary()
    assert all(word in summary.blind_spot for word in words), summary.blind_spot
    assert summary.blind_spot in summary


@pytest.mark.parametrize("distribution", [stats.norm(), stats.lognorm(1), 2.0, ["steel", "brass"], stats.randint(1, 4)])
@pytest.mark.parametrize("count", [6, 40])
def test_a_space_filling_design_has_no_blind_spot(distribution, count):
    inputs = pf.Inputs(CUBE | {"c": distribution})
    assert constant_fit(inputs.sample(count, method="lhs"), inputs).summary().blind_spot is None


def test_levels_keep_their_names_and_show_where_only_cheap_runs_are(tmp_path):
    cheap, X = latin(30), latin(10) * [0.5, 1, 1]
    low = {"panel": (cheap, np.r_[np.nan, response(cheap[1:])])}
    model = pf.CoKriging(low=low).fit(X, 2 * response(X), level_name="RANS")
    model.save(tmp_path / "model.polyfid")
    loaded = pf.load(tmp_path / "model.polyfid")
    assert list(loaded.low) == ["panel"]
    for words in ("10 expensive runs (RANS) + 29 cheap runs (panel)", 'run of level "panel"', 'further out in "x0"'):
        assert words in loaded.summary()
    with pytest.raises(pf.PolyfidError, match='Level "panel": X has 2 columns'):
        pf.CoKriging(low={"panel": (cheap[:, :2], response(cheap))}).fit(X, response(X))


@pytest.mark.parametrize("pattern", ["gain[{}]", "p_{}", "T at x={}.5 m", None])
def test_a_field_does_not_spoil_the_numbers_beside_it(pattern):
    X, places = latin(30), np.linspace(1, 3, 120)
    numbers = np.column_stack([1e-3 * np.abs(X[:, 0] - 0.4), 1e5 * (1 + X[:, 1] + X[:, 2] ** 2)])
    Y = np.hstack([numbers, np.sin(places) + np.outer(X.sum(axis=1), places**2)])
    names = pattern and ["kink", "mass", *map(pattern.format, range(120))]
    model = pf.PolynomialChaos(CUBE).fit(X, pd.DataFrame(Y, columns=names) if names else Y)
    assert np.allclose(model.predict(latin(9))[:, :2], pf.PolynomialChaos(CUBE).fit(X, numbers).predict(latin(9)))
    summary = model.summary()
    assert [field.columns for field in summary.fields] == [tuple(range(2, 122))]
    assert f"The least accurate is {summary.outputs[0].name}," in summary


@pytest.mark.parametrize(("steps", "caption"), [(9, "with whole runs left out"), (60, "Leave-one-out")])
def test_the_report_says_what_its_parity_plot_leaves_out(steps, caption):
    X = np.column_stack([np.repeat(latin(6, 2), steps, axis=0), np.tile(np.linspace(0, 1, steps), 6)])
    report = pf.make_report(pf.PolynomialChaos(CUBE, index_set=pf.total_degree(3, 1)).fit(X, response(X)))
    assert caption in report.to_html()
    assert "only 6 distinct runs" in report.notes[0]
