"""A design problem on a fitted model: the outputs that it names, and how far the model can be trusted about them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from polyfid.analysis.input_distribution import InputDistribution, distribution_for
from polyfid.analysis.quantity_of_interest import QuantityOfInterest, fit_of
from polyfid.arrays import Array, row_blocks
from polyfid.errors import PolyfidError
from polyfid.inputs.inputs import Inputs, unit_sample
from polyfid.inputs.marginals import Discrete
from polyfid.inputs.samples import completed
from polyfid.models.outcome import Fit
from polyfid.models.question import Question
from polyfid.optimization.design_space import DesignSpace
from polyfid.optimization.failed_region import FailedRegion
from polyfid.optimization.latent import on_latent
from polyfid.optimization.problem import DesignProblem
from polyfid.optimization.syntax import Node, as_name

_SCALING_POINTS = 256
_MOST_RANDOM_OUTPUTS = 5000
_USUAL_ERRORS = 2.0
_NEGLIGIBLE_ERROR = 0.01  # of the output's standard deviation


class Response:
    """``problem`` is scaled, and reads only the columns that ``__call__`` gives.

    For an output with bounds, those and ``qoi`` are its latent values. ``actual`` holds the outputs themselves.
    """

    def __init__(
        self, model: Any, question: Question, inputs: InputDistribution, level: float, effort: float, seed: int
    ) -> None:
        self.fit, self.question = fit_of(model), question
        self.inputs = inputs = _completed(inputs, self.fit)
        distribution, assumption = distribution_for(inputs, self.fit)
        if assumption is not None and question.objectives:
            distribution, question = _within_the_runs(distribution, question, self.fit)
        problem = DesignProblem(question, distribution, self.fit.output_names)
        self.named_outputs: tuple[int, ...] = tuple(problem.outputs.tolist())
        outputs = problem.outputs if len(problem.outputs) else np.zeros(1, dtype=int)
        if problem.space.is_random and len(outputs) > _MOST_RANDOM_OUTPUTS:
            raise PolyfidError(
                f"The expressions read {len(outputs):,} outputs, and with random inputs the limit is "
                f"{_MOST_RANDOM_OUTPUTS:,}. Fit a model of the field's peak, or of fewer of its places."
            )
        self.actual = QuantityOfInterest(model, inputs, outputs, None, level, effort, seed)
        self.qoi, problem = self.actual.latent, problem.on_outputs(outputs)
        self.space = space = problem.space
        designs = space.from_unit(unit_sample(_SCALING_POINTS, max(len(space.design), 1))[:, : len(space.design)])
        departures = space.departures(self.normals(_SCALING_POINTS, stream=7))
        X = space.made(designs, departures[:, None])[:, 0]
        self.problem = problem.rewritten(self.on_latent).scaled_to(X, self(X))

    def on_latent(self, node: Node) -> Node:
        return node if self.actual.link is None else on_latent(node, self.actual.link)

    @property
    def observed(self) -> Array:
        """(runs, q): the results of the expensive runs, as ``__call__`` would give them."""
        return self.actual.observed if self.actual.link is None else self.actual.link.inverse(self.actual.observed)

    def normals(self, count: int, stream: int, extra: int = 0) -> Array:
        """Low-discrepancy normal points, with a column for each random input and ``extra`` more."""
        width = len(self.space.random) + extra
        return self.qoi.normals(count, max(width, 1), stream)[:, :width]

    def _rows(self, X: Array) -> Array:
        return self.qoi.clipped(np.array(X, order="C").reshape(-1, X.shape[-1]))

    def __call__(self, X: Array) -> Array:
        """(..., q) predictions at coded points (..., d)."""
        return self.qoi(self._rows(X)).reshape(*X.shape[:-1], len(self.qoi))

    def gradient(self, X: Array) -> Array:
        """(n, q, d)."""
        return self.qoi.predictor.gradient(self._rows(X))

    def deviation(self, X: Array, *, actual: bool = False) -> Array:
        """(n, q): that of the surrogate's error."""
        rows, predictor = self._rows(X), (self.actual if actual else self.qoi).predictor
        return np.sqrt(np.vstack([predictor.variance(rows[b]) for b in row_blocks(len(rows), self.qoi.width)]))

    @cached_property
    def _usual_error(self) -> tuple[Array, Array]:
        """(q,) each: the error up to which the model counts as informed, and the output's scale."""
        fit, outputs = self.fit, self.qoi.outputs
        spread = np.where(fit.runs.spread > 0, fit.runs.spread, 1.0)[outputs]
        among_the_runs = np.fmin(fit.rmse[outputs], fit.loo_errors[outputs] * spread)
        return np.maximum(_USUAL_ERRORS * among_the_runs, _NEGLIGIBLE_ERROR * spread), spread

    def ignorance(self, X: Array, share: Array | float = 0.0) -> Array:
        """(n, q): by how much the error is larger here than among the runs, over the output's standard deviation.

        It is zero where the model is informed, and rises smoothly from there. A ``share`` of the whole error is added.
        """
        usual, spread = self._usual_error
        deviation = self.deviation(X, actual=True)
        excess = np.maximum(deviation - usual, 0)
        return (excess**2 / (excess + usual / 2) + share * deviation) / spread

    @cached_property
    def failed_region(self) -> FailedRegion | None:
        return FailedRegion.of(self.fit)


def _completed(given: InputDistribution, fit: Fit) -> InputDistribution:
    """A mapping may name only the inputs whose distribution changes."""
    if not isinstance(given, Mapping) or not 0 < len(given) < len(fit.inputs):
        return given
    return completed(given, distribution_for(None, fit)[0], fit.output_names)


def _within_the_runs(assumed: Inputs, question: Question, fit: Fit) -> tuple[Inputs, Question]:
    """With no distributions given, designs keep to the ranges, counts and sums of the runs."""
    chosen = DesignSpace(fit.inputs, question.design).is_design
    pairs = zip(assumed.marginals, fit.inputs.marginals, chosen, strict=True)
    marginals = [own if is_chosen and not isinstance(found, Discrete) else found for found, own, is_chosen in pairs]
    sums = [
        " + ".join(as_name(assumed.names[j]) for j in each.columns)
        + f" {'<=' if each.remainder else '=='} {each.total:.12g}"
        for each in assumed.sums
        if chosen[each.columns].all()
    ]
    return assumed.with_marginals(marginals), replace(question, constraints=(*question.constraints, *sums))
