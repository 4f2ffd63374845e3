"""``MultiFidelity``."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from polyfid.archive.codec import storable
from polyfid.errors import PolyfidError
from polyfid.inputs.inputs import Inputs
from polyfid.models.base import require_choice
from polyfid.models.chaos.estimator import PolynomialChaos
from polyfid.models.kriging.estimators import AcrossLevels, CoKriging, Kriging, against_kriging_alone
from polyfid.models.kriging.setting import Space
from polyfid.models.multifidelity.comprehensive import scaled
from polyfid.models.multifidelity.multiplicative import multiplied
from polyfid.models.multifidelity.parts import fit_part
from polyfid.models.multifidelity.step import Below, Step
from polyfid.models.outcome import Outcome
from polyfid.models.outputs import each_output
from polyfid.models.reduction import is_field
from polyfid.models.runs import Runs, Task


@storable("MultiFidelity")
class MultiFidelity(AcrossLevels):
    """The classic corrections of a cheap level L, applied from each level to the next.

    ``low`` lists the cheap levels, cheapest first. ``correction`` is "comprehensive" (ρL + δ), "additive" (L + δ) or
    "multiplicative" (μL). ``scale`` chooses the comprehensive ρ: "least_squares", "likelihood", "bumpiness", or a
    number. ``discrepancy`` is any regressor, for δ or μ, and ``cheap`` any regressor for the cheapest runs; left out,
    they are chosen by validation. A field has one ρ for all its values. With the default correction, scale and
    discrepancy, kriging of the expensive runs alone is kept, with a ρ of 0, if it validates clearly better.
    """

    def __init__(
        self,
        inputs: Inputs | None = None,
        *,
        low: Sequence[Any],
        correction: str = "comprehensive",
        scale: str | float = "least_squares",
        discrepancy: Any = None,
        cheap: Any = None,
        inner_product: Any = None,
    ) -> None:
        self.inputs = inputs
        self.low = low
        self.correction = correction
        self.scale = scale
        self.discrepancy = discrepancy
        self.cheap = cheap
        self.inner_product = inner_product

    def fit_task(self, task: Task) -> Outcome:
        require_choice("correction", self.correction, ("comprehensive", "additive", "multiplicative"))
        if not (isinstance(self.scale, Real) and math.isfinite(self.scale)):
            require_choice("scale", self.scale, ("least_squares", "likelihood", "bumpiness"), "or a number")
        if self.correction != "comprehensive" and self.scale != "least_squares":
            raise PolyfidError(f'The {self.correction} correction has no ρ. Leave out scale=, or use "comprehensive".')
        self._require_cheap_levels(task)
        if is_field(task):
            return self._fit_levels(task)
        if (self.correction, self.scale) != ("comprehensive", "least_squares") or self.discrepancy is not None:
            return each_output(task, self._fit_levels)
        return each_output(task, lambda part: against_kriging_alone(part, self._fit_levels(part)))

    def _fit_levels(self, task: Task) -> Outcome:
        if self.scale == "likelihood" and self.discrepancy is None and self.cheap is None and not is_field(task):
            return CoKriging(low=(), link="constant").fit_task(task)
        space, first = Space.of(task), task.cheap[0]
        if isinstance(first, Runs):
            outcome = self._fit_cheapest(replace(task, runs=first, cheap=()))
            below = Below(outcome.predictor, first, outcome)
        else:
            below = Below(first)
        for runs in (*task.cheap[1:], task.runs):
            assert isinstance(runs, Runs)
            step = Step(replace(task, runs=runs, cheap=()), below, space, self.discrepancy)
            if self.correction == "multiplicative":
                outcome = multiplied(step)
            else:
                scale = self.scale if isinstance(self.scale, str) else float(self.scale)
                outcome = scaled(step, 1.0 if self.correction == "additive" else scale)
            below = Below(outcome.predictor, runs, outcome)
        return outcome

    def _fit_cheapest(self, task: Task) -> Outcome:
        if self.cheap is not None:
            return fit_part(self.cheap, task, "cheap")
        polynomial = PolynomialChaos().fit_task(task)
        if task.runs.Y.shape[1] > 1:
            return polynomial
        # Kriging is the safer of the two away from the runs, so the polynomial has to win clearly.
        kriging = Kriging().fit_task(task)
        return polynomial if 2 * np.sum(polynomial.held_out.value**2) < np.sum(kriging.held_out.value**2) else kriging
