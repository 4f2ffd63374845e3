"""The face of a model that takes ``mesh_sizes``."""

import copy
from dataclasses import replace
from typing import Any, Self

from polyfid.models.bounds.censored import within_bounds
from polyfid.models.bounds.estimator import BoundedSurrogate
from polyfid.models.meshes.limit import at_zero_size
from polyfid.models.outcome import Outcome
from polyfid.models.outputs import Fitter
from polyfid.models.predictors.mesh_limit import on_finest_mesh
from polyfid.models.runs import Task


class MeshSurrogate(BoundedSurrogate):
    mesh_sizes: Any

    def _fit_with(self, fit: Fitter, task: Task) -> Outcome:
        return within_bounds(task, fit, at_zero_size(task, fit, self.mesh_sizes))

    @property
    def finest_mesh_(self) -> Self:
        """The model of the expensive runs' own mesh, to compare with runs of it. Without sizes, this very model."""
        fit = self._fitted
        if self.mesh_sizes is None:
            return self
        findings = tuple(
            replace(found, notes=tuple(note for note in found.notes if note != study.note), convergence=None)
            for found in fit.outcome.findings
            if (study := found.convergence)
        )
        outcome = replace(fit.outcome, predictor=on_finest_mesh(fit.predictor), findings=findings)
        return copy.copy(self).set_params(mesh_sizes=None).adopt(replace(fit, outcome=outcome))
