"""The final model of a campaign's runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from polyfid.errors import PolyfidError
from polyfid.inputs.inputs import Inputs
from polyfid.models.failure_codes import without_failure_codes
from polyfid.models.multifidelity.estimators import MultilevelSurrogate
from polyfid.models.runs import Runs
from polyfid.regression.inner_product import InnerProduct


@dataclass(frozen=True, eq=False)
class FitSettings:
    """What the user has said of the simulators, as ``MultilevelSurrogate`` and its ``fit`` take it."""

    inner_product: InnerProduct | None = None
    failure_codes: Sequence[float] | None = None
    mesh_sizes: Sequence[float | None] | None = None
    """For all levels."""
    bounds: Any = None
    noise: Any = None

    def needs(self, level: int) -> bool:
        """Whether the extrapolation to zero size rests on this level, however little it says of the top one."""
        return self.mesh_sizes is not None and self.mesh_sizes[level] is not None

    def without_codes(self, runs: Runs, outputs: Sequence[str]) -> Runs:
        """With NaN for failure codes. A value that is only doubtful is left for the final fit, which sees more runs."""
        try:
            return replace(runs, Y=without_failure_codes(runs.X, runs.Y, outputs, "", self.failure_codes)[0])
        except PolyfidError:
            return runs

    def fitted(
        self, inputs: Inputs, tables: dict[int, Runs], names: Sequence[str], outputs: Sequence[str], flat: bool
    ) -> MultilevelSurrogate:
        """``tables`` holds the levels that are kept, by their place among ``names``."""
        low = {}
        for level, runs in tables.items():
            y = pd.DataFrame(runs.Y, columns=list(outputs))
            given = {"gradients": runs.gradients, "noise": runs.noise}
            low[names[level]] = {"X": inputs.decode(runs.X), "y": y.squeeze("columns") if flat else y, **given}
        name, top = low.popitem()
        top["noise"] = top["noise"] if self.noise is None else self.noise
        has_meshes = sum(map(self.needs, tables)) > 1
        sizes = [self.mesh_sizes[level] for level in tables] if self.mesh_sizes and has_meshes else None
        model = MultilevelSurrogate(inputs, low=low, mesh_sizes=sizes, inner_product=self.inner_product)
        return model.fit(**top, bounds=self.bounds, failure_codes=self.failure_codes, level_name=name)
