"""What a campaign may spend. It loads neither NumPy nor pandas."""

import math
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Any

from polyfid.errors import PolyfidError
from polyfid.runner.settings import to_seconds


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
