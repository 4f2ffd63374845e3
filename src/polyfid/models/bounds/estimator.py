"""The face of a model whose outputs may have bounds."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from polyfid.arrays import Array
from polyfid.models.base import Surrogate
from polyfid.models.predictors.bounded import unbounded


class BoundedSurrogate(Surrogate):
    def sample_y(self, X: Any, n_samples: int = 1, *, seed: int = 0) -> Array:
        """Posterior draws, without noise, at ``X``: (n, n_samples) or (n, q, n_samples)."""
        fit = self._fitted
        latent, link = unbounded(fit.predictor)
        if link is None:
            return super().sample_y(X, n_samples, seed=seed)
        twin = copy.copy(self)
        twin.fit_ = replace(fit, flat=False, outcome=replace(fit.outcome, predictor=latent))
        return self._shaped(np.swapaxes(link(twin.sample_y(X, n_samples, seed=seed).swapaxes(1, 2)), 1, 2))
