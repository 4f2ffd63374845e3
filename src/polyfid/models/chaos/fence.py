"""Where ranges come from the runs, new points often fall beyond them, and there a high degree soon explodes.

So each input is held at the last value to which the fit can still be followed. The same goes for the tails of
correlated inputs, under which no projection can tame them.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polyfid.archive.codec import storable
from polyfid.arrays import Array, row_blocks
from polyfid.inputs.inputs import Inputs
from polyfid.models.chaos.expected_error import long_tailed
from polyfid.models.chaos.polynomial import BoxedPolynomial
from polyfid.models.outcome import Outcome
from polyfid.models.runs import Runs

# Beyond each end of an input's range, in lengths of that range.
_DISTANCES = np.r_[0, np.geomspace(0.005, 20, 13)]
_PROBES = 3
# How much doubt may be added on the way to the fence, in standard deviations of the output.
_TOLERATED_DOUBT = 0.25


@storable("fenced_polynomial")
@dataclass(frozen=True, eq=False)
class FencedPolynomial(BoxedPolynomial):
    """The expansion at the nearest point of the box. The box holds all of a law that has no long tail."""

    slopes: Array
    """(d, q): how fast the error's standard deviation is taken to grow beyond the box."""

    def mean(self, X: Array) -> Array:
        values = np.empty((len(X), self.slopes.shape[1]))
        for rows in row_blocks(*X.shape):
            values[rows] = self.expansion(self.nearest(X[rows]))
        return values

    def gradient(self, X: Array) -> Array:
        nearest = self.nearest(X)
        return self.expansion.gradient(nearest) * (nearest == X)[:, None, :]

    def variance(self, X: Array) -> Array:
        nearest = self.nearest(X)
        return self.source.variance(nearest) + (X - nearest) ** 2 @ self.slopes**2


def fenced(inputs: Inputs, runs: Runs, outcome: Outcome) -> Outcome:
    """The same fit of a ``Polynomial``, held constant in each input beyond where its own doubt becomes large."""
    first: Any = outcome.predictor
    numeric = np.array([marginal.labels is None for marginal in inputs.marginals])
    curved = np.flatnonzero(numeric & (first.expansion.basis.index_set.max_degrees > 1))
    box, slopes = np.tile([[-np.inf], [np.inf]], len(inputs)), np.zeros((len(inputs), runs.Y.shape[1]))
    tailed = long_tailed(inputs)
    for position in curved:
        order = np.argsort(runs.X[:, position], kind="stable")
        low, high = runs.X[order[[0, -1]], position] if tailed[position] else inputs.marginals[position].support
        values = np.array([low - (high - low) * _DISTANCES, high + (high - low) * _DISTANCES])
        probes = np.repeat(runs.X[[order[:_PROBES], order[-_PROBES:]]][:, None], len(_DISTANCES), axis=1)
        probes[..., position] = values[:, :, None]
        with np.errstate(all="ignore"):
            doubt = first.variance(probes.reshape(-1, len(inputs))).sum(axis=1).reshape(probes.shape[:3]).mean(axis=2)
        lost = ~(doubt - doubt[:, :1] <= _TOLERATED_DOUBT**2 * np.square(runs.spread).sum())
        for end in np.flatnonzero(lost.any(axis=1)):
            box[end, position] = values[end, np.argmax(lost[end]) - 1]
        # As if this input alone gave the output its spread, along a line.
        slopes[position] = runs.spread * np.sqrt(12) / (high - low)
    if np.isinf(box).all():
        return outcome
    return replace(outcome, predictor=FencedPolynomial(first.expansion, first, box, slopes))
