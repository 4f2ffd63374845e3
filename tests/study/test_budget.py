"""A study with a budget."""

import pytest

from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.models import load
from polyfid.models.campaign import specifications_of, units_of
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
    status = bench.kill_at(20, budgeted)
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
        ('{ cost = 9, goal = "minimum", output = "z" }', ("", ""), "no input or output"),
        ("9", ("runs = 5", ""), "Remove runs, or the budget"),
        ("9", ("cost = 2", "cost = 1"), "cheapest to the best"),
        ("2", ("cost = 0.1", "cost = 1"), "too small"),
    ],
)
def test_bad_budgets_are_refused_before_any_run(bench, budget, costs, message):
    with pytest.raises(PolyfidError, match=message):
        Study(budgeted(bench, budget, costs=costs)).run()
    assert not bench.calls


def test_specifications_bind_an_optimum_and_reach_the_model(bench):
    path = budgeted(bench, '{ cost = 7, goal = "maximum", output = "a + b", constraints = "a <= 0.2 * b" }')
    bench.edit("study.toml", "[outputs.y]", '[outputs.y]\nunit = "kN"\nspec = "<= 2.5"')
    study = Study(path)
    study.check()
    campaign = study.run().campaign_
    assert 2.45 < campaign.best_outputs["y"] <= 2.5 and spent(bench) <= 7
    assert (study.runs().eval("a - 0.2 * b") <= 0).all()
    assert f"best feasible value {campaign.best_value:.6g}" in str(study.status())
    fit = load(study.model_path).fit_
    assert (units_of(fit), specifications_of(fit)) == ({"y": "kN"}, ("y <= 2.5",))


@pytest.mark.parametrize(
    ("spec", "condition"),
    [("[1, 2.5]", "1 <= y <= 2.5"), ("{ min = 0 }", "y >= 0"), ('"abs(y) < 3"', "abs(y) < 3")],
)
def test_a_spec_changes_no_run(bench, spec, condition):
    bench.write(4)
    Study(bench.path).simulate()
    bench.edit("study.toml", "[outputs.y]", f"[outputs.y]\nspec = {spec}")
    assert specifications_of(Study(bench.path).run().fit_) == (condition,) and len(bench.calls) == 4


@pytest.mark.parametrize(
    ("budget", "spec", "message"),
    [
        ("9", "250", "outputs.y.spec.*one side"),
        ("9", '"<= limit"', "outputs.y.spec.*no input or output"),
        ('{ cost = 9, goal = "reliability" }', None, "budget.*needs specifications"),
        ("{ cost = 9, constraints = [3] }", None, "constraints.*in quotes"),
        ('{ cost = 9, design = { a = { dist = "normal", mean = 0 } } }', None, 'scatter of "a".*"sd" must be given'),
    ],
)
def test_a_mistaken_question_is_refused_before_any_run(bench, budget, spec, message):
    budgeted(bench, budget)
    if spec:
        bench.edit("study.toml", "[outputs.y]", f"[outputs.y]\nspec = {spec}")
    with pytest.raises(PolyfidError, match=message):
        Study(bench.path)
