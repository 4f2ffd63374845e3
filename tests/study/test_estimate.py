"""A study whose goal is an estimate."""

import pandas as pd
import pytest
from typer.testing import CliRunner

from polyfid.cli.app import app
from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.study.study import Study


def estimating(bench, budget="cost = 16", before="", goal="estimate"):
    bench.write(2, coarse=1, before=before)
    bench.edit("study.toml", "runs = 1", "cost = 0.125")
    bench.edit("study.toml", "runs = 2", "cost = 1")
    bench.edit("study.toml", "[inputs]", f'budget = {{ {budget}, goal = "{goal}" }}\n[inputs]')
    return bench.path


def spent(bench):
    return sum(1 if call.endswith(" 1") else 0.125 for call in bench.calls)


def test_it_is_printed_and_saved_and_the_budget_can_be_raised(bench):
    Study(estimating(bench)).check()
    printed = CliRunner().invoke(app, ["run", str(bench.path)]).stdout
    saved, status = pd.read_csv(bench.folder / "study.estimate.csv").iloc[0], Study(bench.path).status()
    assert "standard deviation" in printed and "study.estimate.csv" in printed
    assert saved["output"] == "y" and saved["mean"] == pytest.approx(2.5, abs=0.03)
    assert saved["std"] == pytest.approx((1 / 12 + 1 / 4) ** 0.5, rel=0.2)
    assert 15 < spent(bench) == status.budget.spent <= 16 and status.budget.finished and not status.pending
    assert Study(bench.path).run().mean == pytest.approx(saved["mean"], rel=1e-14) and len(bench.calls) == status.done
    found = Study(estimating(bench, 'cost = 20, output = "y"')).run()
    assert 19 < spent(bench) == found.spent <= 20 and len(set(bench.calls)) == len(bench.calls)


def test_a_killed_estimate_ends_as_an_unbroken_one(bench, other_bench):
    status = bench.kill_at(30, estimating)
    assert status.pending > 0 and not status.budget.finished
    assert Study(bench.path).run().mean == Study(estimating(other_bench)).run().mean


def test_failures_are_explained(bench):
    with pytest.warns(PolyfidWarning, match="runs that succeed"):
        found = Study(estimating(bench, "cost = 24", before='[ "$large" = 0 ] || exit 1')).run()
    assert found.failure_probability == pytest.approx(0.25, abs=0.05) and found.mean == pytest.approx(2.375, abs=0.06)


@pytest.mark.parametrize(
    ("budget", "goal", "message"),
    [
        ("cost = 9, error = 0.1", "estimate", "Remove error"),
        ('cost = 9, output = "z"', "estimate", '"z" is not an output'),
        ("cost = 9", "mean", 'write goal = "estimate"'),
    ],
)
def test_mistakes_are_named_before_any_run(bench, budget, goal, message):
    with pytest.raises(PolyfidError, match=message):
        Study(estimating(bench, budget, goal=goal))
