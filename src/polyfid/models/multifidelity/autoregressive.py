"""Each level as a Gaussian process of the inputs and of a level below (Kennedy and O'Hagan, and nonlinear links)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from polyfid.archive.codec import Deferred
from polyfid.arrays import Array
from polyfid.inputs.marginals import LOGARITHMIC
from polyfid.models.chaos.search import rival_polynomial
from polyfid.models.extrapolation import extrapolated
from polyfid.models.gp.inference import fit_process
from polyfid.models.gp.learning import learn
from polyfid.models.gp.structure import POLYNOMIAL, STATIONARY, Structure
from polyfid.models.gp.training import MOST_OBSERVATIONS, TrainingData
from polyfid.models.multifidelity.difference import difference, scale_of
from polyfid.models.multifidelity.recursion import UNDETERMINED_NOTE, Level, few_runs_notes, fit_levels
from polyfid.models.multifidelity.scales import richardson
from polyfid.models.multifidelity.space_mapping import shifted_to_fit
from polyfid.models.outcome import Finding, Outcome
from polyfid.models.predictors.base import Predictor
from polyfid.models.predictors.process import Term
from polyfid.models.predictors.sums import WeightedSum
from polyfid.models.predictors.surface import Lower
from polyfid.models.predictors.transform import OutputScale
from polyfid.models.runs import Runs, Task, spread_rows
from polyfid.models.selection.averaging import Candidate, average, weights_of, with_verdict
from polyfid.models.selection.transforms import errors_back, log_slope, on_scale, outcome_back, scales_worth_trying
from polyfid.models.space import Space

_MOST_RUNS_FOR_VARIANTS, _FEWEST_RUNS_TO_SHIFT, _MOST_INPUTS_TO_SHIFT = 400, 6, 20
FEWEST_RUNS_TO_COMPARE, _RUNS_TO_CHOOSE_A_SCALE = 8, 250
# A scale is dropped if a first fit makes the runs less probable on it by this logarithm. A share of that figure comes
# from the errors in the output's own unit, as the likelihood cares too much for values near zero.
_HOPELESS, _BY_ERRORS = 15.0, 0.3


class _Option(NamedTuple):
    candidate: Candidate
    scale: OutputScale | None
    learned: tuple[Term, ...]
    source: int


@dataclass(frozen=True, eq=False)
class Autoregression:
    space: Space
    structure: Structure
    scales: Sequence[OutputScale | None] = (None,)
    automatic: bool = False
    """Whether a level may rest on any below it or on none, and may be an explicit polynomial."""
    checked: bool = False
    """Whether the top level is also fitted alone, even if it is not ``automatic``."""
    averaging: bool = True
    """Whether the top level is an average of the best options, and is told what the cheap levels bought."""
    fewest_to_compare: int = FEWEST_RUNS_TO_COMPARE

    def __call__(self, task: Task, below: Sequence[Level], top: bool) -> Level:
        runs, alone = replace(task.runs, weights=None), list[_Option]()
        options = self._upon(runs, below, top) if below else self._alone(runs, self.scales, top)
        can_compare = runs.repeats.max() + 1 >= self.fewest_to_compare
        if below and (self.automatic or (self.checked and top and can_compare)):
            alone = self._alone(runs, [_best(options).scale], top, rho=(*below[-1].rho, 0.0))
        # A few runs can look sure of themselves only because they miss what the levels below show.
        rivals = options + alone * bool(can_compare)
        chosen = _best(rivals)
        outcome = chosen.candidate.outcome
        if top and self.averaging:
            outcome = (averaged := average([option.candidate for option in rivals])).outcome
            if alone:
                sources = range(len(below) if self.automatic else 1)
                steps = [_best(alone + [each for each in options if each.source < most]).candidate for most in sources]
                outcome = with_verdict(averaged, steps, [level.name for level in below])
        return Level(outcome.predictor, task.level_names[0], runs, outcome, *chosen[1:])

    def _data(self, runs: Runs, scale: OutputScale | None, lower: Lower | None, top: bool) -> TrainingData:
        logarithmic = scale is not None and scale.kind == LOGARITHMIC
        return TrainingData.of(self.space, on_scale(runs, scale), lower, logarithmic=logarithmic, top=top)

    def _alone(
        self, runs: Runs, scales: Sequence[OutputScale | None], top: bool, rho: tuple[float, ...] = ()
    ) -> list[_Option]:
        few = runs
        if len(scales) > 1 and len(runs) > _RUNS_TO_CHOOSE_A_SCALE:
            few = runs[np.argsort(runs.Y[:, 0], kind="stable")[spread_rows(len(runs), _RUNS_TO_CHOOSE_A_SCALE)]]
        trials = [self._data(few, scale, None, top) for scale in scales]
        costs = self._costs(trials, few, scales) if len(scales) > 1 else np.zeros(1)
        options = []
        for place in np.flatnonzero(costs <= costs.min() + _HOPELESS * (top and few is runs)).tolist():
            scale = scales[place]
            data = trials[place] if few is runs else self._data(runs, scale, None, top)
            options.append(option := self._fit(data, runs, scale, rho, top=top))
            if self.automatic and (polynomial := rival_polynomial(data, option.candidate, scale is None)):
                found = replace(polynomial, findings=(replace(polynomial.finding(0), rho=rho),))
                found = outcome_back(found, runs, scale, self.space.everywhere)
                options.append(option._replace(candidate=Candidate(found, runs, self.space)))
        return options

    def _costs(self, trials: Sequence[TrainingData], runs: Runs, scales: Sequence[OutputScale | None]) -> Array:
        def by(kernel: str) -> Array:
            return np.array([self._cost(kernel, data, runs, scale) for data, scale in zip(trials, scales, strict=True)])

        costs, is_log = by(STATIONARY), [data.logarithmic for data in trials]
        if POLYNOMIAL in self.structure.learned and any(is_log) and not is_log[int(np.argmin(costs))]:
            # Only the polynomial kernel sees that a product is a sum in its logarithm.
            return np.minimum(costs, by(POLYNOMIAL))
        return costs

    def _cost(self, kernel: str, data: TrainingData, runs: Runs, scale: OutputScale | None) -> float:
        first = learn(kernel, data, self.structure)
        cost = first.cost + len(data) * (np.log(data.scale[0]) + log_slope(runs, scale))
        if first.residuals is None:
            return cost
        errors = errors_back((first.residuals * data.scale)[data.distinct.groups], runs, scale)
        return (1 - _BY_ERRORS) * cost + _BY_ERRORS * len(data) / 2 * np.log(np.mean(errors**2) + 1e-300)

    def _upon(self, runs: Runs, below: Sequence[Level], top: bool) -> list[_Option]:
        """Each version of each level below is tried on its own scale, and the best of them on the others."""

        def fit(source: int, level: Level, predictor: Predictor, scale: OutputScale | None) -> _Option:
            noise = 0.0
            if predictor is level.predictor and level.runs and level.outcome and level.outcome.noise:
                slopes = 1.0 if scale is None else scale.slope(scale.forward(level.runs.Y))
                noise = float(level.outcome.noise.value[0] ** 2 / np.mean(np.square(slopes)))
            data = self._data(runs, scale, Lower(predictor, 0.0, 1.0, noise, scale), top)
            return self._fit(data, runs, scale, level.rho, level, source, top)

        supports = list(self._supports(runs, below))
        options = [fit(*support, support[1].scale) for support in supports]
        support = supports[int(np.argmax(weights_of([option.candidate for option in options])))]
        options += [fit(*support, scale) for scale in self.scales if scale is not support[1].scale]
        if self.automatic and len(runs) <= _MOST_RUNS_FOR_VARIANTS:
            source, level, _ = support
            scale, suspects = _best(options).scale, np.flatnonzero(self.space.inputs.numeric & self.space.spanned)
            options += self._by_difference(runs, *support, top)
            if len(runs) >= _FEWEST_RUNS_TO_SHIFT and len(suspects) <= _MOST_INPUTS_TO_SHIFT:
                safe = extrapolated(level.predictor, self.space.runs, self.space.box, suspects, runs.spread)
                if mapping := shifted_to_fit(safe, runs, self.space, scale):
                    option = fit(source, replace(level, runs=None, shifted=True), mapping.shifted, scale)
                    own = option.candidate.outcome
                    widened = WeightedSum((own.predictor,), np.ones(1), np.array([mapping.optimism**2]))
                    own = replace(
                        own, predictor=widened, held_out=Deferred(value=own.held_out.value * mapping.optimism)
                    )
                    options.append(
                        option._replace(
                            candidate=replace(
                                option.candidate, outcome=own, evidence=option.candidate.evidence - mapping.complexity
                            )
                        )
                    )
        return options

    def _by_difference(self, runs: Runs, source: int, level: Level, lower: Predictor, top: bool) -> list[_Option]:
        differences = difference(runs, lower)
        if (scale := scale_of(differences, runs.spread[0])) is None:
            return []
        on_logs = next((each for each in self.scales if each is not None and each.kind == LOGARITHMIC), None)
        feature = Lower(lower, 0.0, 1.0, 0.0, on_logs)
        data = TrainingData.of(
            self.space, on_scale(differences, scale), feature, logarithmic=True, top=top, alike=False
        )
        option = self._fit(data, differences, scale, level.rho, level, source, top)
        own, values = option.candidate.outcome, lower.mean(runs.X)
        total = WeightedSum((lower, own.predictor), np.ones(2), np.ones(2))
        points = self.space.integration_points
        rho = np.polyfit(lower.mean(points)[:, 0], total.mean(points)[:, 0], 1)[0]
        method = f"{level.phrase}, plus a difference that is fitted on {scale.name} scale"
        found = replace(own.finding(0), method=method, rho=(*level.rho, float(rho)))
        held_out = Deferred(value=own.held_out.value + values - level.without_its_runs(runs.X, values))
        candidate = replace(option.candidate, outcome=Outcome(total, (found,), held_out, own.noise), runs=runs)
        return [_Option(candidate, level.scale, level.learned, source)]

    def _supports(self, runs: Runs, below: Sequence[Level]) -> Iterator[tuple[int, Level, Predictor]]:
        for source in range(0 if self.automatic else len(below) - 1, len(below)):
            yield from ((source, below[source], version) for version in below[source].versions(runs.X))
        if self.automatic and (level := richardson(Task(self.space.inputs, runs), below)):
            yield len(below) - 1, level, level.predictor

    def _fit(
        self,
        data: TrainingData,
        runs: Runs,
        scale: OutputScale | None,
        rho: tuple[float, ...],
        below: Level | None = None,
        source: int = -1,
        top: bool = True,
    ) -> _Option:
        structure = self.structure if len(data) <= MOST_OBSERVATIONS else replace(self.structure, learned=(STATIONARY,))
        posterior = fit_process(data, structure, below.learned if below else (), top=top)
        method, residuals, notes = posterior.method, posterior.residuals, few_runs_notes(runs)
        is_used = False
        if below is not None and (lower := data.lower) is not None:
            surface = posterior.predictor.surface
            left_out = lower.standardised(below.without_its_runs(data.X, lower.predictor.mean(data.X)))
            residuals = residuals + surface.slope(data.points) * (data.points[:, -1:] - left_out)
            slopes = surface.slope(data.integration_points)
            is_trend = data.lower_is_linear
            # A level that only repeats the trend, or that the fit hardly leans on, gets no credit for it.
            is_used = (
                len(data) <= data.active.sum() + 2 if is_trend else np.mean(slopes**2) > np.mean(residuals**2) / 100
            )
            method = f"{below.phrase}, corrected by {method}" if is_used or is_trend else method
            rho = (*rho, np.nan if is_trend else float(slopes.mean() / lower.spread))
            notes = (UNDETERMINED_NOTE,) * is_trend + notes
        held_out = data.distinct.for_each_run(residuals) * (1.0 if len(data) > 2 else np.nan)
        outcome = Outcome(
            posterior.predictor,
            (Finding(method, notes, rho=rho),),
            Deferred(value=held_out),
            Deferred(value=posterior.noise),
        )
        evidence = (posterior.evidence - log_slope(runs, scale)) * min(len(data), _RUNS_TO_CHOOSE_A_SCALE)
        candidate = Candidate(outcome_back(outcome, runs, scale, self.space.everywhere), runs, self.space, evidence)
        return _Option(candidate, scale, below.learned if below else posterior.learned, source if is_used else -1)


def _best(options: Sequence[_Option]) -> _Option:
    return options[int(np.argmax(weights_of([option.candidate for option in options])))]


def fit_output(task: Task, structure: Structure, *, automatic: bool = False, checked: bool = False) -> Outcome:
    """The whole model of one output."""
    space, tables = Space.of(task), [level.Y[:, 0] for level in (*task.cheap, task.runs) if isinstance(level, Runs)]
    # A function's values may leave the range on which a scale is defined.
    scales = [None, *(scales_worth_trying(tables) if automatic and len(tables) > len(task.cheap) else [])]
    outcome = fit_levels(task, Autoregression(space, structure, scales, automatic, checked))[-1].outcome
    assert outcome is not None
    suspects = np.flatnonzero(task.inputs.numeric & space.spanned)
    spread = np.maximum(task.runs.spread, outcome.predictor.mean(space.everywhere).std(axis=0))
    return replace(outcome, predictor=extrapolated(outcome.predictor, space.runs, space.box, suspects, spread))
