"""The terms of a campaign: what it may spend, and when it has done enough. It loads neither NumPy nor pandas."""

import math
import re
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Any

from polyfid.errors import PolyfidError

_SECONDS = {
    "s": 1,
    "sec": 1,
    "second": 1,
    "m": 60,
    "min": 60,
    "minute": 60,
    "h": 3600,
    "hour": 3600,
    "d": 86400,
    "day": 86400,
}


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
        budget = cls(float(cost or math.inf), math.inf if time is None else seconds_in(time), float(error or 0))
        if budget == cls():
            raise PolyfidError("The budget sets no end. Give a cost, a time or a target error.")
        return budget


def seconds_in(time: Any) -> float:
    """From a ``timedelta``, or from text such as "90 s", "2 h" or "1h 30min"."""
    if isinstance(time, timedelta):
        seconds = time.total_seconds()
    else:
        part = rf"\s*(\d+\.?\d*|\.\d+)\s*({'|'.join(sorted(_SECONDS, key=len, reverse=True))})s?\s*"
        text = str(time).lower()
        parts = re.findall(part, text) if not re.sub(part, "", text) and not re.search(r"\d\s*ms", text) else []
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    if not seconds > 0:
        raise PolyfidError(f'{time!r} is not a length of time. Give a number and its unit, as in "90 s" or "1h 30min".')
    return seconds
