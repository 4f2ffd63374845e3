"""Making a report, and writing it as a page."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from polyfid.analysis.distribution import quantiles
from polyfid.analysis.input_distribution import InputDistribution
from polyfid.analysis.quantity_of_interest import fit_of, require_effort
from polyfid.archive.atomic import atomic_write
from polyfid.errors import PolyfidError, quietly
from polyfid.names import quoted
from polyfid.optimization.failure import Reliability
from polyfid.optimization.optimum import Optimum
from polyfid.report.answers import Answers
from polyfid.report.contents import Contents
from polyfid.report.question import Asked
from polyfid.report.subjects import Subject, subject_named, subjects_in

_MOST_UNASKED_SUBJECTS = 6
_SHARE_OF_EFFORT = 0.125  # a report prints three digits


class Report(Contents):
    """Print it for the brief, or use ``to_dict()`` or ``save(path)``."""

    def to_html(self) -> str:
        """One page that needs no other file."""
        from polyfid.report.page import render  # it loads Matplotlib

        return render(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, atomically."""
        page = self.to_html()
        with atomic_write(path) as stream:
            stream.write(page.encode())


def make_report(
    model: Any,
    *,
    inputs: InputDistribution = None,
    output: str | int | Sequence[str | int] | None = None,
    limit: float | Mapping[str, float] | None = None,
    below: bool = False,
    optimum: Optimum | None = None,
    reliability: Reliability | None = None,
    title: str | None = None,
    effort: float = 1.0,
    seed: int = 0,
) -> Report:
    """How accurate a fitted model is, and what it says.

    ``output`` names the outputs or curves to cover; the default is the first few. ``limit`` asks for the probability of
    exceeding it, or with ``below`` of falling under it; for several outputs, it maps their names to limits.
    ``inputs`` and ``effort`` are as for ``moments``. A posterior as ``inputs`` adds the sections on its calibration.

    It leads with the results of ``optimize`` and ``reliability``, if they are given. Otherwise it answers the question
    that the model was built for, and its study's specifications.
    """
    fit = fit_of(model)
    subjects = subjects_in(fit.output_names, fit.runs.Y if fit.inner_product is None else None)

    def named(wanted: str | int) -> Subject:
        return subject_named(wanted, subjects, fit.output_names)

    options: dict[str, Any] = {"inputs": inputs, "effort": require_effort(effort), "seed": seed}
    campaign = fit.extras.get("campaign")
    with quietly():
        if limit is None and campaign is not None and campaign.goal == "limit":
            aimed = 0 if campaign.output is None else campaign.output
            if aimed == 0 or aimed in fit.output_names:
                median = quantiles(model, [0.5], output=aimed, inputs=inputs, effort=_SHARE_OF_EFFORT).values[0]
                limit, below = {named(aimed).name: campaign.limit}, below or bool(median > campaign.limit)
        question = Asked.of(model, optimum, reliability, options)
    # The outputs that the question names come first.
    subjects.sort(key=lambda each: not set(question.outputs).intersection(each.columns.tolist()))
    asked = [output] if isinstance(output, str | int) else list(output or ())
    chosen = {each.name: each for each in (map(named, asked) if asked else subjects[:_MOST_UNASKED_SUBJECTS])}
    if limit is not None and not isinstance(limit, Mapping):
        if len(chosen) > 1:
            raise PolyfidError(f"Say which output the limit is for, by its name. They are {quoted(chosen)}.")
        limit = dict.fromkeys(chosen, limit)
    limits = {chosen.setdefault(named(name).name, named(name)).name: value for name, value in (limit or {}).items()}
    options |= {"effort": effort * _SHARE_OF_EFFORT / len(chosen)}
    with quietly():  # they become the report's notes
        answers = tuple(Answers.of(model, each, limits.get(name), below, options) for name, each in chosen.items())
    others = () if asked else tuple(subject for subject in subjects if subject.name not in chosen)
    return Report(title or ", ".join(list(chosen)[:3]), model, answers, others, question, options)
