"""The few plain sentences that a report opens with."""

import math
from typing import NamedTuple

from polyfid.analysis.wording import rounded, with_interval
from polyfid.models.summary import counted, percent
from polyfid.report.answers import Answers

_GRADES = ((0.02, "very accurate"), (0.1, "accurate"), (0.3, "rough"), (math.inf, "poor"))


class Sentence(NamedTuple):
    topic: str
    text: str


def grade_of(answers: Answers) -> str:
    return next((grade for bound, grade in _GRADES if answers.error <= bound), "not validated")


def verdict_on(answers: Answers, blind_spot: str | None) -> list[Sentence]:
    if len(answers.fit.runs) == 1 and answers.is_constant:
        texts = {"Accuracy": _accuracy(answers), "Next": "Add runs: one alone cannot show what the inputs do."}
    elif answers.is_constant:
        value = "the same in every run" if answers.is_curve else f"constant at {answers.moments.mean:.6g}"
        texts = {"Spread": f"{answers.name} is {value}, so no input matters.", "Limit": _limit(answers)}
        texts["Next"] = "Check that the simulator reads its inputs, and that this is the right output."
    else:
        texts = {
            "Accuracy": _accuracy(answers),
            "Mesh": answers.finding.convergence.note if answers.finding.convergence else "",
            "Cheap model": _cheap_model(answers),
            "What matters": _what_matters(answers),
            "Spread": _spread(answers),
            "Limit": _limit(answers),
            "Next": _next_step(answers, blind_spot),
        }
    return [Sentence(topic, text) for topic, text in texts.items() if text]


def _accuracy(answers: Answers) -> str:
    if math.isnan(answers.error):
        return "The error is unknown."
    share = percent(answers.error) if answers.error >= 1e-5 else "under 0.001%"
    return (
        f"The surrogate is {grade_of(answers)}. At new points, expect it to miss {answers.name} by about "
        f"{rounded(answers.rmse)}{answers.unit}, which is {share} of its standard deviation."
        + " No run is spare to check that against."
        * (not answers.is_validated)
    )


def _cheap_model(answers: Answers) -> str:
    helped, gain = answers.finding.helped, answers.finding.gain
    if not answers.fit.cheap:
        return ""
    if helped == "yes":
        if gain is None or not 1 < gain < 1000:
            return "It helped."
        return f"It helped: without it, the error would be {rounded(gain)} times as large."
    if helped == "no":
        return "It did not help: the expensive runs alone do as well."
    if helped == "unclear":
        return "The runs are too few, or the difference too small, to tell whether it helped."
    return "It is part of the surrogate, which was not compared with the expensive runs alone."


def _what_matters(answers: Answers) -> str:
    names, ranking = answers.sensitivity.names, answers.ranking
    if len(ranking) < 2:
        return ""
    (top, share), others = ranking[0], [f"{names[j]} ({share:.0%})" for j, share in ranking[1:3] if share >= 0.03]
    intertwined = answers.interactions >= 0.05
    part = "has a part in" if intertwined else "accounts for"
    text = f"{names[top]} matters most: it {part} {share:.0%} of the variance"
    text += f", followed by {' and '.join(others)}." if others else "."
    if intertwined:
        text += f" The shares overlap, as {answers.interactions:.0%} comes from inputs acting together."
    if idle := [names[j] for j, share in ranking if share < 0.005 and answers.error <= 0.3]:
        listed = " and ".join([", ".join(idle[:-1]), idle[-1]] if len(idle) > 1 else idle)
        subject = listed if len(idle) <= 3 else f"{len(idle):,} of the {len(names):,} inputs"
        text += f" {subject} hardly {'matters' if len(idle) == 1 else 'matter'}."
    return text


def _spread(answers: Answers) -> str:
    found = answers.moments
    if answers.is_curve:
        widest = int(found.std.argmax())
        there = _mean_and_std(found.mean[widest], found.std[widest])
        return f"{answers.name} varies most at {found.names[widest]}, with {there}."
    low, _, high = answers.quantiles.values
    low, high = (rounded(end, (high - low) / 30) for end in (low, high))
    return (
        f"{answers.name} has {_mean_and_std(found.mean, found.std)}. "
        f"Nine outcomes in ten lie between {low} and {high}{answers.unit}."
    )


def _mean_and_std(mean: float, std: float) -> str:
    if math.isnan(mean):
        return "no finite mean or standard deviation"
    deviation = "no finite standard deviation" if math.isinf(std) else f"standard deviation {rounded(std, std / 20)}"
    return f"mean {'near 0' if abs(mean) < std / 200 < math.inf else rounded(mean, std / 20)} and {deviation}"


def _event(answers: Answers) -> str:
    exceeding = answers.exceedance
    assert exceeding is not None
    where = " anywhere" if answers.is_curve else ""
    return (
        f"{answers.name} {'falls below' if exceeding.below else 'exceeds'} {exceeding.limit:.12g}{answers.unit}{where}"
    )


def _limit(answers: Answers) -> str:
    exceeding = answers.exceedance
    if exceeding is None:
        return ""
    text = f"The probability that {_event(answers)} is {with_interval(exceeding.probability, *exceeding.interval)}."
    return " ".join([text, *exceeding.diagnostics])


def _next_step(answers: Answers, blind_spot: str | None) -> str:
    runs, exceeding, steps = len(answers.fit.runs), answers.exceedance, []
    if not answers.error <= 0.1:
        repeats = answers.fit.runs.scatter_of_repeats()[1]
        if (meshes := answers.finding.convergence) and meshes.deviation > 0.7 * answers.rmse:
            steps.append("Most of the error is the mesh's: add a finer one, as more runs will not reduce it.")
        elif repeats >= 3 and answers.noise > 0.8 * answers.rmse:
            steps.append("Most of the error is noise between repeated runs: reduce it in the simulator if you can.")
        else:
            purpose = "to sharpen it" if answers.error <= 0.3 else "before you rely on it"
            kind = "expensive run" if answers.fit.cheap else "run"
            steps.append(f"Add runs {purpose}: try another {counted(max(runs, 5), kind)}.")
    if exceeding and (not exceeding.runs_near_limit or exceeding.interval[1] > 2 * exceeding.interval[0]):
        steps.append("Add runs near the limit, which do most to narrow its probability.")
    if answers.fit.cheap and answers.finding.helped == "no":
        steps.append("Spend no more on this cheap model.")
    if blind_spot:
        steps.insert(0, "The design has a blind spot: make the runs that the first note names.")
    assumed = answers.qoi.distribution.assumed
    if not steps:
        steps.append("The surrogate can stand in for the simulator within the range of the runs.")
        if len(answers.ranking) > 1 and not assumed:
            steps.append(f"To narrow the spread, pin down {answers.sensitivity.names[answers.ranking[0][0]]} first.")
    if assumed:
        steps.append("Give the inputs' real distributions, which had to be assumed.")
    return " ".join(steps)
