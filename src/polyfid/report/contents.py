"""A report's figures, as text and as plain data."""

import textwrap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polyfid.analysis.quantity_of_interest import QuantityOfInterest
from polyfid.analysis.statistical_moments import moments_of
from polyfid.analysis.validation import Validation, validate
from polyfid.calibration.posterior import Posterior
from polyfid.errors import PolyfidError, quietly
from polyfid.inputs.inputs import Inputs
from polyfid.models.campaign import units_of
from polyfid.models.outcome import Fit
from polyfid.models.runs import named_levels
from polyfid.models.selection.blind_spots import blind_spot
from polyfid.models.selection.folds import folds
from polyfid.models.summary import counted, sources
from polyfid.names import quoted
from polyfid.report.answers import Answers, plain_data
from polyfid.report.calibration_verdict import calibration_sentences
from polyfid.report.question import Asked, campaign_data
from polyfid.report.subjects import Subject
from polyfid.report.verdict import Sentence, verdict_on

_MOST_LISTED_OUTPUTS = 500
_MOST_REFITTED_VALUES, _FOLDS = 300, 4


@dataclass(frozen=True, eq=False, repr=False)
class Contents:
    title: str
    model: Any
    answers: tuple[Answers, ...]
    others: tuple[Subject, ...]
    """Outputs that the report only lists."""
    asked: Asked
    _options: Mapping[str, Any]

    @property
    def inputs(self) -> Inputs:
        """The distribution that the statistics are taken under."""
        return self.answers[0].qoi.distribution

    @property
    def fit(self) -> Fit:
        return self.model.fit_

    @property
    def origin(self) -> str:
        fit = self.fit
        *first, last = sources(
            len(fit.runs), [None if level is None else len(level) for level in fit.cheap], fit.level_names
        )
        return (
            f"A surrogate of {counted(len(fit.inputs), 'input')}, from {', '.join(first)}{' and ' * bool(first)}{last}"
        )

    @property
    def posterior(self) -> Posterior | None:
        given = self._options["inputs"]
        return given if isinstance(given, Posterior) else None

    def label(self, name: str) -> str:
        """An input's or output's name, with its unit."""
        unit = (self.inputs.units | self.fit.inputs.units | units_of(self.fit)).get(name)
        return f"{name} ({unit})" if unit else name

    @cached_property
    def _aimed_limit(self) -> Answers | None:
        """The output whose limit the budget was aimed at."""
        campaign = self.fit.extras.get("campaign")
        if campaign is None or campaign.goal != "limit":
            return None
        aimed = [each for each in self.answers if each.exceedance and each.exceedance.limit == campaign.limit]
        return aimed[0] if aimed else None

    @property
    def lead(self) -> list[Sentence]:
        """The answer to the question that was asked; empty if there was none."""
        limit = verdict_on(self._aimed_limit, self.blind_spot) if self._aimed_limit else []
        calibration = calibration_sentences(self.posterior) if self.posterior else []
        return [*calibration, *(each for each in limit if each.topic == "Limit"), *self.asked.sentences]

    @property
    def grade(self) -> str:
        """That of the lead."""
        return "poor" if self.posterior and self.posterior.warnings else self.asked.grade

    def verdict(self, answers: Answers) -> list[Sentence]:
        """Without what the lead has said, or advice on an accuracy that the budget was not aimed at."""
        said = {"Limit"} if answers is self._aimed_limit else {"Next"} if self.asked.campaign else set()
        return [each for each in verdict_on(answers, self.blind_spot) if each.topic not in said]

    @cached_property
    def blind_spot(self) -> str | None:
        return blind_spot(self.fit)

    @cached_property
    def left_out(self) -> str:
        """The groups of runs that a fair check leaves out whole; empty if the design has none."""
        return folds(self.fit.runs, inputs=self.fit.inputs).left_out

    @cached_property
    def validation(self) -> Validation | None:
        """With whole groups left out, if the design has them and fitting again is quick."""
        fit = self.fit
        rows = sum(len(level) for level in (fit.runs, *fit.cheap) if level is not None)
        if not self.left_out or rows * len(fit.output_names) > _MOST_REFITTED_VALUES:
            return None
        with suppress(PolyfidError), quietly():
            found = validate(self.model, folds=_FOLDS)
            return found if self.left_out in found.method else None
        return None

    @property
    def notes(self) -> list[str]:
        notes = [
            *filter(None, [self.blind_spot]),
            *self.asked.notes,
            *self.fit.notes,
            *(note for answers in self.answers for note in answers.notes),
        ]
        if self.others:
            names = quoted((subject.name for subject in self.others), most=4)
            notes.append(f"Not shown in detail: {names}. Ask for an output by name to see it.")
        return list(dict.fromkeys(notes))

    @cached_property
    def listed_others(self) -> list[dict[str, Any]]:
        """Each one's error and, for single numbers, its moments."""
        listed = [{"name": subject.name, "error": subject.error(self.fit)} for subject in self.others]
        single = [place for place, subject in enumerate(self.others) if subject.grid is None][:_MOST_LISTED_OUTPUTS]
        if single:
            columns = [int(self.others[place].columns[0]) for place in single]
            with quietly():
                found = moments_of(QuantityOfInterest(self.model, output=columns, **self._options))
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
            "levels": named_levels(fit.level_names, len(fit.cheap)),
            "blind_spot": self.blind_spot,
            "failed_runs": sum(map(len, fit.failed)),
            "inputs": self.listed_inputs(),
            "correlation": self.inputs.correlation,
            "assumed": self.inputs.assumed,
            "outputs": [
                answers.to_dict() | {"verdict": dict(verdict_on(answers, self.blind_spot))} for answers in self.answers
            ],
            "other_outputs": self.listed_others,
            "campaign": campaign_data(fit.extras["campaign"]) if "campaign" in fit.extras else None,
            "optimum": self.asked.optimum and self.asked.optimum.to_dict(),
            "reliability": self.asked.reliability and self.asked.reliability.to_dict(),
            "calibration": self.posterior and self.posterior.to_dict(),
            "notes": self.notes,
        }
        return plain_data(data)

    def __repr__(self) -> str:
        def wrapped(label: str, text: str) -> str:
            return textwrap.fill(text, 100, initial_indent=f"  {label:<14}", subsequent_indent=" " * 16)

        lines = [self.origin, *[""] * bool(self.lead), *(wrapped(*sentence) for sentence in self.lead)]
        for answers in self.answers:
            lines += ["", self.label(answers.name), *(wrapped(*sentence) for sentence in self.verdict(answers))]
        return "\n".join([*lines, *[""] * bool(self.notes), *(wrapped("Note", note) for note in self.notes)])
