"""Every estimator fits a periodic input as its cosine and its sine, so that nothing marks the seam."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from polyfid.arrays import Array
from polyfid.errors import PolyfidError
from polyfid.inputs.circular import Periodic
from polyfid.inputs.distributions import NamedDistribution
from polyfid.inputs.inputs import Inputs
from polyfid.inputs.marginals import Continuous
from polyfid.models.outcome import Outcome
from polyfid.models.predictors.base import Predictor
from polyfid.models.predictors.bounded import Bounded
from polyfid.models.predictors.circles import Circles, OffCircles, OnCircles
from polyfid.models.predictors.columns import SideBySide
from polyfid.models.predictors.mesh_limit import MeshLimit
from polyfid.models.runs import Runs, Task
from polyfid.polynomials.index_sets import IndexSet

_TAIL_SCORE = 4.5
# No point of a circle may touch the ends of the range, where a model may change its formula.
_MARGIN = 1e-3


class EmbeddedInputs(Inputs):
    """``original`` with a cosine and a sine for each periodic input. Its samples lie on the circles."""

    def __init__(self, original: Inputs, circles: Circles, X: Array) -> None:
        """The ranges hold the bulk of the distributions and the runs ``X``."""
        scores = np.outer(np.linspace(-_TAIL_SCORE, _TAIL_SCORE, 2001), np.ones(len(original)))
        points = circles.embedded(np.vstack([X, original.from_scores(scores)]))
        names, marginals = list(original.names), list(original.marginals)
        names += [f"sin({names[j]})" for j in circles.columns]
        marginals += [marginals[j] for j in circles.columns]
        for j in circles.columns:
            names[j] = f"cos({names[j]})"
        for j in (*circles.columns, *range(len(original), len(names))):
            low, width = points[:, j].min(), np.ptp(points[:, j])
            spanning = NamedDistribution("arcsine", (), low - _MARGIN * width, (1 + 2 * _MARGIN) * width)
            marginals[j] = Continuous(spanning)
        # An input may already have one of the new names.
        super().__init__({str(j): marginal for j, marginal in enumerate(marginals)}, assumed=original.assumed)
        self.names, self.original, self.circles = tuple(names), original, circles
        if original.correlation is not None:
            self.correlation = np.eye(len(names))
            self.correlation[: len(original), : len(original)] = original.correlation

    def from_unit(self, U: Array) -> Array:
        return self.circles.embedded(self.original.from_unit(U[:, : len(self.original)]))


def with_harmonics(inputs: Inputs, terms: IndexSet) -> IndexSet:
    """An index set for embedded inputs. In the user's, degree k in a periodic input stands for cos kθ and sin kθ."""
    if not isinstance(inputs, EmbeddedInputs):
        return terms
    if terms.dimension == len(inputs):
        # The square of a sine is a polynomial in the cosine.
        return terms.within(np.where(np.arange(len(inputs)) < len(inputs.original), np.inf, 1))
    if terms.dimension != len(inputs.original):
        raise PolyfidError(
            f"The index set is for {terms.dimension} inputs, but there are {len(inputs.original)}. "
            f"Build it with d={len(inputs.original)}."
        )
    degrees = np.pad(np.asarray(terms), ((0, 0), (0, len(inputs.circles))))
    for sine, cosine in enumerate(inputs.circles.columns, start=terms.dimension):
        odd = degrees[degrees[:, cosine] > 0]
        odd[:, cosine] -= 1
        odd[:, sine] = 1
        degrees = np.vstack([degrees, odd])
    return IndexSet(degrees).graded()


def fit_embedded(task: Task, fit: Callable[[Task], Outcome]) -> Outcome:
    """``fit(task)``, on circles if there are periodic inputs."""
    if (circles := _circles_of(task.inputs)) is None:
        return fit(task)
    tables = [level for level in (task.runs, *task.cheap) if isinstance(level, Runs)]
    inputs = EmbeddedInputs(task.inputs, circles, np.vstack([runs.X for runs in tables]))
    cheap = tuple(
        _embedded(level, circles) if isinstance(level, Runs) else OffCircles(level, circles, len(inputs))
        for level in task.cheap
    )
    outcome = fit(replace(task, inputs=inputs, runs=_embedded(task.runs, circles), cheap=cheap))
    return replace(outcome, predictor=_beneath(outcome.predictor, partial(OnCircles, circles=circles)))


def on_embedded_points(predictor: Predictor) -> Predictor:
    """The predictor as it was fitted, of cosines and sines."""
    return _beneath(predictor, lambda part: part.source if isinstance(part, OnCircles) else part)


def embedded_points(inputs: Inputs, X: Array) -> Array:
    circles = _circles_of(inputs)
    return X if circles is None else circles.embedded(X)


def _circles_of(inputs: Inputs) -> Circles | None:
    periodic = {j: each for j, each in enumerate(inputs.marginals) if isinstance(each, Periodic)}
    if not periodic:
        return None
    starts, periods = np.array([(each.start, each.period) for each in periodic.values()]).T
    return Circles(np.array(list(periodic)), starts, 2 * np.pi / periods)


def _beneath(predictor: Predictor, change: Callable[[Predictor], Predictor]) -> Predictor:
    """Bounds and mesh limits stay outermost, where statistics look for them."""
    inner = partial(_beneath, change=change)
    if isinstance(predictor, SideBySide):
        return replace(predictor, parts=tuple(map(inner, predictor.parts)))
    if isinstance(predictor, MeshLimit):
        return replace(predictor, source=inner(predictor.source), finest=inner(predictor.finest))
    return replace(predictor, source=inner(predictor.source)) if isinstance(predictor, Bounded) else change(predictor)


def _embedded(runs: Runs, circles: Circles) -> Runs:
    points = circles.embedded(runs.X)
    # Directions that mirror each other must share their cosine or sine to the last digit.
    columns = np.r_[circles.columns, runs.X.shape[1] : points.shape[1]]
    points[:, columns] = points[:, columns].round(14) + 0.0
    gradients = None if runs.gradients is None else circles.across(points, runs.gradients)
    return replace(runs, X=points, gradients=gradients)
