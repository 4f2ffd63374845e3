"""``Kriging`` and ``CoKriging``."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from polyfid.archive.codec import storable
from polyfid.errors import PolyfidError
from polyfid.inputs.inputs import Inputs
from polyfid.models.base import Surrogate, require_choice
from polyfid.models.gain import compare, gain_note
from polyfid.models.kriging.forms import LINKS, TRENDS, WARPED, kriging_form
from polyfid.models.kriging.levels import draws_for, fit_level, with_honest_error
from polyfid.models.kriging.objective import Form
from polyfid.models.kriging.setting import Space
from polyfid.models.kriging.stationary import KERNELS
from polyfid.models.level_fit import LevelFit
from polyfid.models.outcome import Outcome
from polyfid.models.outputs import each_output, each_output_or_mode
from polyfid.models.reduction import is_field
from polyfid.models.runs import Runs, Task

_FEWEST_RUNS_TO_COMPARE = 8


@storable("Kriging")
class Kriging(Surrogate):
    """A Gaussian process with a length scale for each input. It has no use for ``sample_weight``.

    ``kernel`` is "squared_exponential", "matern52", "matern32", or "auto" for a fitted blend of them. ``trend`` is
    "constant", "linear" or "quadratic". ``noise`` is the noise's standard deviation, 0 to interpolate, or "auto" to
    estimate it. With ``warp``, a length scale may grow or shrink along its input.
    """

    def __init__(
        self,
        inputs: Inputs | None = None,
        *,
        kernel: str = "auto",
        trend: str = "linear",
        noise: float | str = "auto",
        warp: bool = True,
        inner_product: Any = None,
    ) -> None:
        self.inputs = inputs
        self.kernel = kernel
        self.trend = trend
        self.noise = noise
        self.warp = warp
        self.inner_product = inner_product

    def fit_task(self, task: Task) -> Outcome:
        require_choice("kernel", self.kernel, ("auto", *KERNELS))
        require_choice("trend", self.trend, TRENDS)
        if self.noise != "auto" and (isinstance(self.noise, str) or not 0 <= self.noise < np.inf):
            raise PolyfidError(f'noise={self.noise!r} must be "auto", or a standard deviation from 0 up.')
        form = kriging_form(self.kernel, self.trend, self.warp)
        form = replace(form, noise=None if isinstance(self.noise, str) else float(self.noise))
        return each_output_or_mode(task, partial(self._fit_output, form))

    def _fit_output(self, form: Form, task: Task) -> Outcome:
        space = Space.of(task)
        return with_honest_error(fit_level(space, task.runs, [form], draws=draws_for(task.runs)), space).outcome()


class AcrossLevels(Surrogate):
    """A model with a scale from each level to the next."""

    @property
    def rho_(self) -> Any:
        """ρ from the last cheap level to the expensive one, for each output; NaN where the runs do not determine it."""
        return self._per_output(self._scales()[:, -1])

    @property
    def rhos_(self) -> Any:
        """ρ for every step up, cheapest first: (levels,) or (q, levels)."""
        return self._scales()[0] if self._fitted.flat else self._scales()

    def _scales(self) -> Any:
        fit = self._fitted
        return np.array([fit.outcome.finding(output).rho for output in range(len(fit.output_names))], dtype=float)

    def _require_cheap_levels(self, task: Task) -> None:
        if not task.cheap:
            raise PolyfidError(f"{type(self).__name__} needs a cheap level in low=. Without one, use AutoSurrogate.")
        if any(not isinstance(level, Runs) for level in task.cheap[1:]):
            raise PolyfidError(
                "A function or a fitted model can only be the first level in low=, as it has no runs to correct the "
                "levels below it. Leave those out, or give its runs as (X, y)."
            )


def against_kriging_alone(task: Task, outcome: Outcome) -> Outcome:
    """One output's outcome, with what the cheap levels bought. Where they clearly do harm, they are left out."""
    found, runs = outcome.finding(0), task.runs
    if (
        runs.repeats.max() + 1 < _FEWEST_RUNS_TO_COMPARE
        or np.isnan([*outcome.held_out.value[:, 0], found.rho[-1]]).any()
    ):
        return outcome
    alone = Kriging().fit_task(replace(task, cheap=()))
    before, after = (LevelFit.from_outcome(fit, runs) for fit in (alone, outcome))
    helped, gain = compare(before, after)
    if compare(after, before)[0] == "yes":
        outcome, found, gain = alone, replace(alone.finding(0), rho=(*found.rho[:-1], 0.0)), 1.0
    found = replace(found, notes=(gain_note(helped, gain), *found.notes), helped=helped, gain=gain)
    return replace(outcome, findings=(found,))


@storable("CoKriging")
class CoKriging(AcrossLevels):
    """Gaussian processes across levels, nested or not. It has no use for ``sample_weight``.

    ``low`` lists the cheap levels, cheapest first. ``link`` says how a level follows from the one below: "constant"
    for one ρ, "varying" for a ρ that changes with the inputs, "nonlinear" for any smooth function of the inputs and
    the cheap prediction, or "auto" to weigh all three. ``rho_`` is the mean slope of the link. With "auto", the
    fit is compared with kriging of the expensive runs alone, which is kept, with a ρ of 0, if it is clearly better.
    """

    def __init__(
        self, inputs: Inputs | None = None, *, low: Sequence[Any], link: str = "auto", inner_product: Any = None
    ) -> None:
        self.inputs = inputs
        self.low = low
        self.link = link
        self.inner_product = inner_product

    def fit_task(self, task: Task) -> Outcome:
        require_choice("link", self.link, tuple(LINKS))
        self._require_cheap_levels(task)
        if self.link != "auto" or is_field(task):
            return each_output_or_mode(task, self._fit_output)
        return each_output(task, lambda part: against_kriging_alone(part, self._fit_output(part)))

    def _fit_output(self, task: Task) -> Outcome:
        space, first = Space.of(task), task.cheap[0]
        if isinstance(first, Runs):
            level = fit_level(space, first, [WARPED], draws=draws_for(first))
        else:
            level = LevelFit(first, "given")
        for runs in (*task.cheap[1:], task.runs):
            assert isinstance(runs, Runs)
            level = fit_level(space, runs, LINKS[self.link], level, draws=draws_for(runs) if runs is task.runs else 0)
        return with_honest_error(level, space).outcome()
