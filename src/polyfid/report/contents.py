"""A report's figures, and their forms: text, plain data and a page."""

import os
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polyfid.analysis.law import AskedLaw
from polyfid.analysis.question import Question, fit_of, require_effort
from polyfid.analysis.spread import moments_of
from polyfid.archive.atomic import atomic_write
from polyfid.errors import PolyfidError, quietly
from polyfid.inputs.inputs import Inputs
from polyfid.models.outcome import Fit
from polyfid.models.summary import counted
from polyfid.names import quoted
from polyfid.report.answers import Answers, error_of, plain_data
from polyfid.report.subjects import Subject, subject_named, subjects_in
from polyfid.report.verdict import verdict_on

_MOST_UNASKED_SUBJECTS = 6
_MOST_LISTED_OUTPUTS = 500
_SHARE_OF_EFFORT = 0.125  # a report prints three digits


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """Print it for the brief, or use ``to_dict()`` or ``save(path)``."""

    title: str
    model: Any
    answers: tuple[Answers, ...]
    others: tuple[Subject, ...]
    """Outputs that the report only lists."""
    _options: Mapping[str, Any]

    @property
    def inputs(self) -> Inputs:
        """The law that the statistics are taken under."""
        return self.answers[0].question.law

    @property
    def fit(self) -> Fit:
        return self.model.fit_

    @property
    def origin(self) -> str:
        fit = self.fit
        cheap = ["a cheap model" if level is None else counted(len(level), "cheap run") for level in fit.cheap]
        if len(cheap) > 1:
            counts = ("a model" if level is None else counted(len(level), "run") for level in fit.cheap)
            cheap = [f"{len(cheap)} cheap levels ({', '.join(counts)})"]
        sources = " and ".join([counted(len(fit.runs), "expensive run" if cheap else "run"), *cheap])
        return f"A surrogate of {counted(len(fit.inputs), 'input')}, from {sources}"

    @property
    def notes(self) -> list[str]:
        notes = [*self.fit.notes, *(note for answers in self.answers for note in answers.notes)]
        if self.others:
            names = quoted((subject.name for subject in self.others), most=4)
            notes.append(f"Not shown in detail: {names}. Ask for an output by name to see it.")
        return list(dict.fromkeys(notes))

    @cached_property
    def listed_others(self) -> list[dict[str, Any]]:
        """Each one's error and, for single numbers, its moments."""
        listed = [{"name": subject.name, "error": error_of(self.fit, subject)} for subject in self.others]
        single = [place for place, subject in enumerate(self.others) if subject.grid is None][:_MOST_LISTED_OUTPUTS]
        if single:
            columns = [int(self.others[place].columns[0]) for place in single]
            with quietly():
                found = moments_of(Question(self.model, output=columns, **self._options))
            figures = {
                key: np.transpose(getattr(found, key)) for key in ("mean", "mean_interval", "std", "std_interval")
            }
            for row, place in enumerate(single):
                listed[place] |= {key: values[row] for key, values in figures.items()}
        return listed

    def listed_inputs(self) -> list[dict[str, Any]]:
        fit, (low, high) = self.fit, self.fit.fitted_range
        return [
            {
                "name": name,
                "unit": fit.inputs.units.get(name) or self.inputs.units.get(self.inputs.names[j]),
                "distribution": str(marginal),
                "fitted_range": None if marginal.labels is not None else [low[j], high[j]],
            }
            for j, (name, marginal) in enumerate(zip(fit.inputs.names, self.inputs.marginals, strict=True))
        ]

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for JSON."""
        fit = self.fit
        data = {
            "title": self.title,
            "model": type(self.model).__name__,
            "runs": len(fit.runs),
            "cheap_runs": [None if level is None else len(level) for level in fit.cheap],
            "failed_runs": sum(map(len, fit.failed)),
            "inputs": self.listed_inputs(),
            "correlation": self.inputs.correlation,
            "assumed": self.inputs.assumed,
            "outputs": [answers.to_dict() | {"verdict": dict(verdict_on(answers))} for answers in self.answers],
            "other_outputs": self.listed_others,
            "campaign": asdict(fit.extras["campaign"]) if "campaign" in fit.extras else None,
            "notes": self.notes,
        }
        return plain_data(data)

    def to_html(self) -> str:
        """One page that needs no other file."""
        from polyfid.report.page import render

        return render(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, atomically."""
        page = self.to_html()
        with atomic_write(path) as stream:
            stream.write(page.encode())

    def __repr__(self) -> str:
        def wrapped(label: str, text: str) -> str:
            return textwrap.fill(text, 100, initial_indent=f"  {label:<14}", subsequent_indent=" " * 16)

        lines = [self.origin]
        for answers in self.answers:
            lines += ["", answers.name, *(wrapped(*sentence) for sentence in verdict_on(answers))]
        return "\n".join([*lines, *[""] * bool(self.notes), *(wrapped("Note", note) for note in self.notes)])


def make_report(
    model: Any,
    *,
    inputs: AskedLaw = None,
    output: str | int | Sequence[str | int] | None = None,
    limit: float | Mapping[str, float] | None = None,
    below: bool = False,
    title: str | None = None,
    effort: float = 1.0,
    seed: int = 0,
) -> Report:
    """How accurate a fitted model is, and what it says.

    ``output`` names the outputs or curves to cover; the default is the first few. ``limit`` asks for the probability of
    exceeding it, or with ``below`` of falling under it; for several outputs, it maps their names to limits.
    ``inputs`` and ``effort`` are as for ``moments``.
    """
    fit = fit_of(model)
    subjects = subjects_in(fit.output_names)

    def named(wanted: str | int) -> Subject:
        return subject_named(wanted, subjects, fit.output_names)

    asked = [output] if isinstance(output, str | int) else list(output or ())
    chosen = {each.name: each for each in (map(named, asked) if asked else subjects[:_MOST_UNASKED_SUBJECTS])}
    if limit is not None and not isinstance(limit, Mapping):
        if len(chosen) > 1:
            raise PolyfidError(f"Say which output the limit is for, by its name. They are {quoted(chosen)}.")
        limit = dict.fromkeys(chosen, limit)
    limits = {chosen.setdefault(named(name).name, named(name)).name: value for name, value in (limit or {}).items()}
    options = {"inputs": inputs, "effort": require_effort(effort) * _SHARE_OF_EFFORT / len(chosen), "seed": seed}
    with quietly():  # they become the report's notes
        answers = tuple(Answers.of(model, each, limits.get(name), below, options) for name, each in chosen.items())
    others = () if asked else tuple(subject for subject in subjects if subject.name not in chosen)
    return Report(title or ", ".join(list(chosen)[:3]), model, answers, others, options)
