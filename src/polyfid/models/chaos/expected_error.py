"""The error that a fit expects of itself over the inputs' distribution, far tails included.

Runs say nothing of the tails beyond them, which is where a polynomial of high degree goes wrong.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logsumexp, ndtri

from polyfid.arrays import Array
from polyfid.inputs.inputs import Inputs, unit_sample

_SPOTS = 1024
_WIDENING = 3.0
_USUAL_SCORE, _FARTHEST_SCORE = 3.0, 8.0
_TAIL_SHARE = 0.1


def long_tailed(inputs: Inputs) -> Array:
    """(d,): whether each input's distribution reaches well beyond the runs, be it unbounded or only thin at an end."""
    low, high = inputs.from_scores(np.outer([-_USUAL_SCORE, _USUAL_SCORE], np.ones(len(inputs))))
    least, most = np.array([marginal.support for marginal in inputs.marginals]).T
    return inputs.numeric & (np.maximum(low - least, most - high) > _TAIL_SHARE * (high - low))


@dataclass(frozen=True, eq=False)
class Spots:
    """Coded points with weights that sum to one. In half of them, one long-tailed input is drawn far too wide."""

    points: Array
    weights: Array
    has_tails: bool
    incomplete: bool
    """Whether the coefficients' variances should be summed too. They reach farther, but need independent inputs."""

    @classmethod
    def of(cls, inputs: Inputs) -> Self:
        scores, weights = ndtri(unit_sample(_SPOTS, len(inputs))), np.ones(_SPOTS)
        tailed = np.flatnonzero(long_tailed(inputs))
        if len(tailed):
            for rows, position in zip(np.array_split(np.arange(_SPOTS // 2), len(tailed)), tailed, strict=True):
                scores[rows, position] *= _WIDENING
            log_ratios = scores[:, tailed] ** 2 * (1 - _WIDENING**-2) / 2 - np.log(_WIDENING * len(tailed))
            weights = np.exp(-np.logaddexp(0, logsumexp(log_ratios, axis=1)))
        has_tails = bool(len(tailed))
        points = inputs.from_normal(scores.clip(-_FARTHEST_SCORE, _FARTHEST_SCORE))
        return cls(points, weights / weights.sum(), has_tails, has_tails and inputs.correlation is None)
