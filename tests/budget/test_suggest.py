"""suggest, in Python and on the command line."""

import io

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import polyfid as pf
from polyfid.cli.app import app


def fitted(pair, cheap, X):
    return pf.AutoSurrogate(pair.inputs, low=[(cheap, pair.coarse(cheap))]).fit(X, pair.fine(X))


def test_the_suggested_runs_cut_the_error(pair):
    cheap, X = pair.inputs.sample(10), pair.inputs.sample(6)
    before = fitted(pair, cheap, X)
    table = pf.suggest(before, 20, costs=[1, 10])
    assert list(table) == ["level", "a", "b"] and len(table) == 20 and not table.duplicated().any()
    more_cheap, more = (table[table.level == name][["a", "b"]].to_numpy() for name in ("cheap", "expensive"))
    assert pair.error(fitted(pair, np.vstack([cheap, more_cheap]), np.vstack([X, more]))) < pair.error(before) / 5


def test_they_fill_a_gap_and_shun_failures(pair):
    X = pair.inputs.sample(64)
    X = X[(X[:, 0] < 0.6) | (X[:, 1] < 0.5)]
    with pytest.warns(pf.PolyfidWarning, match="fill a region"):
        model = pf.Kriging(pair.inputs).fit(X, np.where(X[:, 0] < 0.25, np.nan, np.abs(np.sin(4 * X.sum(axis=1)))))
    table = pf.suggest(model, 6)
    assert (table.a > 0.2).all() and ((table.a > 0.6) & (table.b > 0.5)).sum() >= 3


def test_a_goal_and_unknown_costs(pair):
    problem = pf.problems.forrester()
    cheap, X = problem.inputs.sample(16), problem.inputs.sample(6)
    model = pf.AutoSurrogate(problem.inputs, low=[(cheap, problem.levels[0](cheap))]).fit(X, problem(X))
    with pytest.warns(pf.PolyfidWarning, match="ten times"):
        table = pf.suggest(model, 3, goal="minimum")
    assert np.abs(table.iloc[:, 1] - 0.7572).min() < 0.02
    with pytest.raises(pf.PolyfidError, match="one positive cost for each level"):
        pf.suggest(model, costs=[1])


def test_the_command_writes_csv_and_keeps_results(built, tmp_path):
    built[0].save(path := tmp_path / "built.polyfid")

    def polyfid(*arguments):
        return CliRunner().invoke(app, ["suggest", str(path), *arguments], catch_exceptions=False).stdout

    table = pd.read_csv(io.StringIO(polyfid("-n", "10")))
    assert len(table) == 10 and set(table.level) <= {1, 2}
    (tmp_path / "next.csv").write_text("results")
    with pytest.raises(pf.PolyfidError, match="--force"):
        polyfid("-o", str(tmp_path / "next.csv"))


def suggested(X, n=6, **options):
    y = np.sin((X / X.std()).to_numpy(dtype=float) @ np.linspace(0.3, 0.8, X.shape[1]))
    return pf.suggest(pf.Kriging().fit(X, y), n, **options).drop(columns="level")


@pytest.mark.parametrize("options", [{}, {"goal": "maximum"}, {"limit": 0.5}, {"n": 210}])
def test_sums_switches_and_whole_numbers_are_kept(options):
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.multinomial(100, generator.dirichlet([2, 2, 2], 24)), columns=["fe", "cr", "ni"]).assign(
        on=np.arange(24) % 2 == 0,
        turns=generator.integers(100, 900, 24),
        gap=generator.choice([0.1, 0.2, 0.3], 24),
    )
    table = suggested(X, **options)
    assert (
        len(table) == options.get("n", 6) and (table.fe + table.cr + table.ni == 100).all() and table.min().min() >= 0
    )
    assert set(table.on) <= {0, 1} and table.turns.dtype.kind == "i" and table.turns.between(100, 900).all()
    assert table.gap.between(0.1, 0.3).all() and ("goal" in options or not set(table.gap) <= {0.1, 0.2, 0.3})


def test_they_follow_the_runs_and_keep_to_their_range():
    generator = np.random.default_rng(0)
    base = generator.normal(size=50)
    X = pd.DataFrame({"a": base, "b": base + 0.1 * generator.normal(size=50), "k": 10 ** generator.uniform(-6, 0, 50)})
    table = suggested(X, 12)
    assert (table.a - table.b).abs().max() < 1 and table.k.min() < 1e-2
    assert ((table >= X.min()) & (table <= X.max() + 1e-12)).all().all()
