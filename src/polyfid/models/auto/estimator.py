"""``AutoSurrogate``."""

from collections.abc import Sequence
from typing import Any

from polyfid.archive.codec import storable
from polyfid.inputs.inputs import Inputs
from polyfid.models.auto.search import fit_best
from polyfid.models.base import Surrogate
from polyfid.models.outcome import Outcome
from polyfid.models.outputs import each_output_or_mode
from polyfid.models.runs import Task


@storable("AutoSurrogate")
class AutoSurrogate(Surrogate):
    """The best model for the data, or a weighted average of the best few. ``summary()`` says what was chosen.

    ``low`` lists the cheap levels, cheapest first: each ``(X, y)``, a function, or a fitted model. Only the
    least-squares candidates have a use for ``sample_weight``. ``inner_product`` is the matrix that measures a field.
    """

    def __init__(self, inputs: Inputs | None = None, *, low: Sequence[Any] = (), inner_product: Any = None) -> None:
        self.inputs = inputs
        self.low = low
        self.inner_product = inner_product

    def fit_task(self, task: Task) -> Outcome:
        return each_output_or_mode(task, fit_best)
