"""Where a campaign may run: within the design's ranges and the constraints on inputs."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import stats
from scipy.special import ndtri

from polyfid.arrays import Array
from polyfid.campaign.goal import Goal
from polyfid.errors import PolyfidError
from polyfid.inputs.inputs import Inputs, unit_sample
from polyfid.inputs.marginals import as_marginal
from polyfid.models.question import Question
from polyfid.names import quoted
from polyfid.optimization.binding import conjuncts
from polyfid.optimization.problem import DesignProblem
from polyfid.optimization.syntax import Node, Source, parse

# In units of a margin's spread: how closely runs meet an equality, and how far inside a boundary they are put.
_EXACT = 1e-10
_STEP, _PROJECTIONS = 1e-6, 25
_TRIED, _NEAR = 1 << 13, 1 / 32


class Region:
    """``as_run`` turns coded points into those that the simulator would get, as when a deck rounds them."""

    def __init__(self, inputs: Inputs, goal: Goal, as_run: Callable[[Array], Array]) -> None:
        self.as_run = as_run
        question, self._inputs, self._is_design = goal.question or Question(), inputs, goal.seeks_design

        def posed(*constraints: str) -> DesignProblem:
            return DesignProblem(Question(("minimum",), (0,), constraints, question.design), inputs, ["\0"])

        def is_on_inputs(text: str) -> bool:
            try:
                return all(each.on_inputs for each in posed(text).constraints)
            except PolyfidError:  # It names an output, or has a mistake that shows once the outputs are known.
                return False

        sources = [Source("constraints", text) for text in question.constraints]
        parts = [source.text[part.start : part.stop] for source in sources for part in conjuncts(parse(source))]
        self._texts = list(filter(is_on_inputs, parts))
        problem = posed(*self._texts)
        self.space = problem.space
        self._problem = two_sided(problem.scaled_to(self.space.centre[None], np.zeros((1, 1))), _EXACT)

    @cached_property
    def inputs(self) -> Inputs:
        """To plan with: a design input that has a range of its own is spread over that."""
        marginals, space = list(self._inputs.marginals), self.space
        for each in self._problem.question.design or ():
            j = self._inputs.position(each.name)
            if each.range and j not in space.choices and space.low[j] < space.high[j]:
                marginals[j] = as_marginal(stats.uniform(space.low[j], space.high[j] - space.low[j]))
        return self._inputs.with_marginals(marginals)

    @cached_property
    def continuous(self) -> Array:
        """(k,): whether each design input takes any value in its range."""
        return np.array([j not in self.space.choices for j in self.space.design])

    @cached_property
    def typical(self) -> Array:
        """Allowed points from all over, the same in every batch."""
        return self.sequence(256, 0)[:256]

    def allows(self, X: Array) -> Array:
        """(n,), for coded points."""
        return self._problem.input_margins(self.as_run(X) if self._texts and len(X) else X).min(axis=-1, initial=0) >= 0

    def within_ranges(self, X: Array) -> Array:
        """(n,): whether coded points are designs. Runs that were made for another goal need not be."""
        space, slack = self.space, 1e-6 * (self.space.high - self.space.low)
        return ((space.low - slack <= X) & (space.high + slack >= X))[:, space.design].all(axis=1)

    def clipped(self, X: Array) -> Array:
        """Scatter can carry a design beyond the inputs' bounds, where the simulator need not work."""
        low, high = np.transpose([marginal.support for marginal in self._inputs.marginals])
        return X.clip(np.minimum(low, self.space.low), np.maximum(high, self.space.high))

    def sequence(self, count: int, seed: int) -> Array:
        """The allowed points of a Sobol sequence: at least ``count`` if possible. A longer one starts with them."""
        U = unit_sample(
            max(count * (1 + 15 * bool(self._texts)), _TRIED * bool(self._texts)), len(self._inputs), seed=seed
        )
        X = self._points(U)
        if self._is_design and self.allows(X[:_TRIED]).mean() < _NEAR / 2:
            # Those that miss least are moved least, and so stay evenly spread.
            misses = np.nan_to_num(np.maximum(-self._problem.input_margins(X), 0).sum(axis=1), nan=np.inf)
            U = U[misses <= np.quantile(misses[:_TRIED], _NEAR, method="lower")]
            U[:, self.space.design] = self.projected(U[:, self.space.design])
            X = self._points(U)
        if not (allowed := self.allows(X)).any():
            raise PolyfidError(
                f"No point within the inputs' ranges was found that meets {quoted(self._texts)}, so the problem is "
                "infeasible and nothing was run. Loosen a constraint, or widen a range."
            )
        return X[allowed]

    def _points(self, U: Array) -> Array:
        if not self._is_design:
            return self._inputs.from_unit(U)
        space = self.space
        drawn = space.departures(ndtri(U[:, space.random]))
        # Only the random inputs vary, as a design input's one column cannot serve both its value and its scatter.
        return np.where(space.is_design, space.from_unit(U[:, space.design]), drawn)

    def projected(self, U: Array) -> Array:
        """Designs in the unit cube, moved onto the constraints that they break, by Newton's steps of least norm."""
        # A hair's breadth from a bound, an output that should be zero would seem to span many decades.
        U, moves = (
            np.where(np.minimum(U, 1 - U) < 100 * _EXACT, U.round(), U),
            _STEP * np.eye(U.shape[1])[self.continuous],
        )
        for _ in range(_PROJECTIONS * bool(self._texts and len(moves))):
            margins = self._margins(U)
            if not len(rows := np.flatnonzero((margins < 0).any(axis=1) & np.isfinite(margins).all(axis=1))):
                break
            free, margins = U[rows][:, self.continuous], margins[rows]
            inward = np.where(free < 0.5, 1.0, -1.0)[:, :, None]
            slopes = np.nan_to_num((self._margins(U[rows, None] + inward * moves) - margins[:, None]) * inward / _STEP)
            slopes *= margins[:, None] < 100 * _EXACT
            wanted = np.where(margins < 0, _EXACT - margins, 0)[:, None]
            step = (wanted @ np.linalg.pinv(slopes, 1e-5))[:, 0] * inward[..., 0]
            slopes[(free % 1 == 0) & (step < 100 * _EXACT) & (free % 1 > 0).any(axis=1, keepdims=True)] = 0
            U[np.ix_(rows, self.continuous)] = (free + (wanted @ np.linalg.pinv(slopes, 1e-5))[:, 0]).clip(0, 1)
        return U

    def _margins(self, U: Array) -> Array:
        margins = self._problem.input_margins(self.space.from_unit(U.reshape(-1, U.shape[-1])))
        return margins.reshape(*U.shape[:-1], -1)


def two_sided(problem: DesignProblem, tolerance: float, on_inputs: float = _EXACT) -> DesignProblem:
    """A scaled problem with each equality as two smooth inequalities, ``tolerance`` of its scale to each side."""
    split, constraints = copy.copy(problem), []
    for each in problem.constraints:
        if not each.is_equality:
            constraints.append(each)
            continue
        slack = Node("number", -(on_inputs if each.on_inputs else tolerance) * each.node.value)
        gaps = (Node("chain", ("-",), sides) for sides in (each.node.parts, each.node.parts[::-1]))
        constraints += [replace(each, node=Node(">=", each.node.value, (gap, slack))) for gap in gaps]
    split.constraints = tuple(constraints)
    return split
