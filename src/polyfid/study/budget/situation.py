"""What a planner is told, and what it answers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real

import numpy as np
from scipy.special import ndtr
from sklearn.ensemble import ExtraTreesRegressor

from polyfid.arrays import Array
from polyfid.errors import PolyfidError
from polyfid.inputs.inputs import Inputs
from polyfid.inputs.names import locate_names, nearest_hint, quoted
from polyfid.models.base import require_choice
from polyfid.models.runs import Runs, Task
from polyfid.regression.inner_product import InnerProduct

GOALS = ("accuracy", "limit", "minimum", "maximum")
# No input without a bound is run beyond this many standard normal deviations.
FARTHEST_SCORE = 4.4
MOST_RUNS_A_LEVEL = 10_000
TOO_RISKY = 0.3


@dataclass(frozen=True)
class Goal:
    """What the runs are for. ``output`` is a name or a position; without it, accuracy is that of all outputs."""

    kind: str = "accuracy"
    limit: float | None = None
    output: str | int | None = None

    def __post_init__(self) -> None:
        require_choice("goal", self.kind, GOALS)
        if (self.kind == "limit") != (self.limit is not None):
            raise PolyfidError('The goal "limit" needs a limit, and no other goal takes one.')
        if self.limit is not None and not (isinstance(self.limit, Real) and math.isfinite(self.limit)):
            raise PolyfidError(f"limit={self.limit!r} must be one finite number, in the output's unit.")

    @property
    def sign(self) -> int:
        """What makes an optimum a minimum; 0 for the other goals."""
        return {"minimum": 1, "maximum": -1}.get(self.kind, 0)

    def columns(self, names: Sequence[str]) -> Array:
        """The positions of the outputs that it is about."""
        if self.output is None:
            if self.kind != "accuracy" and len(names) > 1:
                raise PolyfidError(f'The goal "{self.kind}" is about one output. Set output to one of {quoted(names)}.')
            return np.arange(len(names))
        found = self.output if isinstance(self.output, int) else locate_names([str(self.output)], names)[0]
        if found is None or not 0 <= found < len(names):
            raise PolyfidError(
                f"output={self.output!r} is not an output.{nearest_hint(self.output, names)} They are {quoted(names)}."
            )
        return np.array([found])


@dataclass(frozen=True)
class Allowance:
    """A batch ends once it costs ``wanted``. It never costs more than ``most``, or has more than ``runs`` runs."""

    wanted: float
    most: float
    runs: float = math.inf


@dataclass(frozen=True, eq=False)
class Plan:
    points: list[Array]
    """Coded, for each level."""
    error: float | None
    """Validated on the runs so far, over the output's standard deviation."""
    planner: str
    unused: tuple[int, ...] = ()
    """The cheap levels that, as far as the runs tell, say nothing of the top one."""


@dataclass(frozen=True, eq=False)
class Situation:
    """The levels in use, cheapest first. ``tables`` hold the goal's outputs, with NaN for failed runs."""

    inputs: Inputs
    tables: list[Runs]
    costs: Array
    goal: Goal
    generator: np.random.Generator
    inner_product: InnerProduct | None = None

    @cached_property
    def task(self) -> Task:
        *cheap, top = (replace(table.complete(), weights=None) for table in self.tables)
        return Task(self.inputs, top, tuple(cheap), self.inner_product)

    def within_reach(self, X: Array) -> Array:
        """(n,): whether no input lies far out in a tail that has no end."""
        unbounded = [np.isinf(marginal.support).any() for marginal in self.inputs.marginals]
        return (np.abs(self.inputs.to_scores(X)[:, unbounded]) <= FARTHEST_SCORE).all(axis=1)

    def risk(self, X: Array, level: int) -> Array:
        """(n,): the chance that a run fails. The levels share what they know, until their failures differ."""
        if self._failure_model is None:
            return np.zeros(len(X))
        return self._failure_model.predict(self._features(X, level))

    def _features(self, X: Array, level: int) -> Array:
        return np.column_stack([ndtr(self.inputs.to_scores(X)), np.full(len(X), level)])

    @cached_property
    def _failure_model(self) -> ExtraTreesRegressor | None:
        failed = np.concatenate([np.isnan(table.Y).any(axis=1) for table in self.tables])
        if not failed.any():
            return None
        features = np.vstack([self._features(table.X, level) for level, table in enumerate(self.tables)])
        return ExtraTreesRegressor(40, random_state=0).fit(features, failed)
