"""A study with a budget."""

import pytest

from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.models import load
from polyfid.study.study import Study

CURVED = 'y=$(awk "BEGIN { printf \\"%.17g\\", sin(5 * $a) + $gain * $b }")'


def budgeted(bench, budget="8", before="", costs=("cost = 0.1", "cost = 1")):
    bench.write(2, coarse=1, before=f"{CURVED}\n{before}")
    bench.edit("study.toml", "runs = 1", costs[0])
    bench.edit("study.toml", "runs = 2", costs[1])
    bench.edit("study.toml", "[inputs]", f"budget = {budget}\n[inputs]")
    return bench.path


def spent(bench):
    return sum(1 if call.endswith(" 1") else 0.1 for call in bench.calls)


def test_it_is_spent_once_and_can_be_raised(bench):
    model = Study(budgeted(bench)).run(jobs=2)
    status = Study(bench.path).status()
    assert 7 < spent(bench) <= 8 and status.budget.spent == pytest.approx(spent(bench)) and status.budget.finished
    assert (status.done, status.pending) == (len(bench.calls), 0)
    assert model.predict([[0.2, 2.0]]) == pytest.approx(2.84147, abs=1e-2)
    assert load(bench.folder / "study.polyfid").campaign_ == model.campaign_
    Study(bench.path).simulate()
    assert len(bench.calls) == status.done
    Study(budgeted(bench, "10")).simulate()
    assert 9 < spent(bench) <= 10 and len(set(bench.calls)) == len(bench.calls)


def test_a_killed_campaign_ends_as_an_unbroken_one(bench, other_bench):
    stall = 'if [ "$(wc -l < "$study/calls")" -eq 20 ]; then touch "$study/stalled"; sleep 60; fi'
    budgeted(bench, before=stall)
    runner = bench.start("study.simulate()")
    bench.wait_for((bench.folder / "stalled").exists)
    runner.kill()
    runner.join()
    status = Study(bench.path).status()
    assert status.pending > 0 and not status.budget.finished
    resumed, unbroken = Study(bench.path), Study(budgeted(other_bench))
    resumed.simulate()
    unbroken.simulate()
    assert bench.results(resumed).equals(bench.results(unbroken)) and len(bench.calls) <= len(other_bench.calls) + 2


def test_failed_runs_are_charged_and_avoided(bench):
    with pytest.warns(PolyfidWarning, match="fill a region"):
        campaign = Study(budgeted(bench, "14", before='[ "$large" = 0 ] || exit 1')).run().campaign_
    assert spent(bench) <= 14 and 0 < sum(campaign.failed) < 0.15 * sum(campaign.runs)


def test_a_goal_with_measured_costs(bench):
    path = budgeted(bench, '{ cost = 25, goal = "maximum" }', costs=("", ""))
    campaign = Study(path).run().campaign_
    assert campaign.costs[-1] == 1 and campaign.best_value > 3


@pytest.mark.parametrize(
    ("budget", "costs", "message"),
    [
        ('"20"', ("", ""), "has no unit"),
        ("-3", ("", ""), "budget"),
        ("{ error = 5 }", ("", ""), "between 0 and 1"),
        ('{ cost = 9, goal = "minimum", output = "z" }', ("", ""), "not an output"),
        ("9", ("runs = 5", ""), "Remove runs, or the budget"),
        ("9", ("cost = 2", "cost = 1"), "cheapest to the best"),
        ("2", ("cost = 0.1", "cost = 1"), "too small"),
    ],
)
def test_bad_budgets_are_refused_before_any_run(bench, budget, costs, message):
    with pytest.raises(PolyfidError, match=message):
        Study(budgeted(bench, budget, costs=costs)).run()
    assert not bench.calls
