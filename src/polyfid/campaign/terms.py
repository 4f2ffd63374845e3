"""The terms of a campaign: what it is for, and what it may spend. It loads neither NumPy nor pandas."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Any

from polyfid.errors import PolyfidError
from polyfid.names import quoted, suggestion
from polyfid.runner.settings import to_seconds

_GOALS = ("accuracy", "limit", "minimum", "maximum")
_METHODS = ("auto", "sequential", "multilevel")


@dataclass(frozen=True)
class Budget:
    """Whichever is reached first ends the campaign."""

    cost: float = math.inf
    seconds: float = math.inf
    error: float = 0.0

    @classmethod
    def of(cls, cost: Any = None, time: Any = None, error: Any = None) -> "Budget":
        if cost is not None and (isinstance(cost, bool) or not isinstance(cost, Real) or not float(cost) > 0):
            raise PolyfidError(f'The budget {cost!r} is not a positive cost, or a time such as "2 h".')
        if error is not None and not (isinstance(error, Real) and 0 < float(error) < 1):
            raise PolyfidError(
                f"The target error {error!r} must lie between 0 and 1. For 1% of the standard deviation, give 0.01."
            )
        seconds = time.total_seconds() if isinstance(time, timedelta) else to_seconds(time)
        if seconds is not None and seconds <= 0:
            raise PolyfidError(f"The budget {time!r} leaves no time. Give a longer one.")
        budget = cls(float(cost or math.inf), seconds or math.inf, float(error or 0))
        if budget == cls():
            raise PolyfidError("The budget sets no end. Give a cost, a time or a target error.")
        return budget


@dataclass(frozen=True)
class Goal:
    """What the runs are for. ``output`` is a name or a position; without it, accuracy is that of all outputs."""

    kind: str = "accuracy"
    limit: float | None = None
    output: str | int | None = None

    def __post_init__(self) -> None:
        if self.kind not in _GOALS:
            raise PolyfidError(f"goal={self.kind!r} is unknown. {suggestion(str(self.kind), _GOALS)}")
        if (self.kind == "limit") != (self.limit is not None):
            raise PolyfidError('The goal "limit" needs a limit, and no other goal takes one.')
        if self.limit is not None and not (isinstance(self.limit, Real) and math.isfinite(self.limit)):
            raise PolyfidError(f"limit={self.limit!r} must be one finite number, in the output's unit.")

    @property
    def sign(self) -> int:
        """What makes an optimum a minimum; 0 for the other goals."""
        return {"minimum": 1, "maximum": -1}.get(self.kind, 0)

    def require_fit_with(self, budget: Budget, method: str) -> None:
        if method not in _METHODS:
            raise PolyfidError(f"method={method!r} is unknown. {suggestion(str(method), _METHODS)}")
        if self.kind != "accuracy" and method == "multilevel":
            raise PolyfidError(f'The method "multilevel" aims only at accuracy. For the {self.kind}, leave it out.')
        if self.kind != "accuracy" and budget.error:
            raise PolyfidError(f"A target error aims only at accuracy. For the {self.kind}, give a cost or a time.")

    def columns(self, names: Sequence[str]) -> list[int]:
        """The positions of the outputs that it is about."""
        if self.output is None:
            if self.kind != "accuracy" and len(names) > 1:
                raise PolyfidError(f'The goal "{self.kind}" is about one output. Set output to one of {quoted(names)}.')
            return list(range(len(names)))
        if self.output in names:
            return [names.index(self.output)]
        if self.output not in range(len(names)):
            raise PolyfidError(f"output={self.output!r} is not an output. {suggestion(str(self.output), names)}")
        return [int(self.output)]
