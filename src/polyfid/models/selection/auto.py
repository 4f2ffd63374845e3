"""``AutoSurrogate``."""

from functools import partial
from typing import Any

from polyfid.archive.codec import storable
from polyfid.inputs.inputs import Inputs
from polyfid.models.base import Levels
from polyfid.models.gp.structure import Structure
from polyfid.models.meshes.estimator import MeshSurrogate
from polyfid.models.multifidelity.autoregressive import fit_output
from polyfid.models.outcome import Outcome
from polyfid.models.outputs import each_output_or_mode
from polyfid.models.runs import Task


@storable("AutoSurrogate")
class AutoSurrogate(MeshSurrogate):
    """A Gaussian process on the scale and the cheap level that suit the data. ``summary()`` says which those are.

    ``low`` lists the cheap levels, cheapest first: each ``(X, y)``, a function, or a fitted model. ``inner_product`` is
    the matrix that measures a field. With ``mesh_sizes``, one for each level and the expensive one last, it predicts
    the limit of zero size. It has no use for ``sample_weight``.
    """

    def __init__(
        self, inputs: Inputs | None = None, *, low: Levels = (), mesh_sizes: Any = None, inner_product: Any = None
    ) -> None:
        self.inputs = inputs
        self.low = low
        self.mesh_sizes = mesh_sizes
        self.inner_product = inner_product

    def fit_task(self, task: Task) -> Outcome:
        return self._fit_with(self._fit_levels, task)

    def _fit_levels(self, task: Task) -> Outcome:
        return each_output_or_mode(task, partial(fit_output, structure=Structure(), automatic=True))
