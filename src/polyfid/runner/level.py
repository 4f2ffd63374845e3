"""A simulator at one fidelity."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from polyfid.arrays import Array
from polyfid.errors import PolyfidError


@dataclass(frozen=True)
class Level:
    """A function from an (n, d) array of inputs to (n,) or (n, q) outputs, with the cost of one run.

    Without a ``cost``, it is measured by timing the runs.
    """

    function: Callable[[Array], Any]
    _: KW_ONLY
    cost: float | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise PolyfidError(f"Level needs a function of an (n, d) array, not {type(self.function).__name__}.")
        if self.cost is not None and not 0 < self.cost < math.inf:
            raise PolyfidError(f"cost={self.cost!r} is not a positive number. Give the cost of one run, in any unit.")

    def __call__(self, X: Array) -> Any:
        return self.function(X)
