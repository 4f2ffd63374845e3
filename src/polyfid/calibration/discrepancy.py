"""Kennedy and O'Hagan's discrepancy: what the simulator lacks, as a Gaussian process in settings and places."""

import numpy as np
from scipy.special import ndtr

from polyfid.arrays import Array
from polyfid.calibration.experiments import matern
from polyfid.models.selection.output_groups import OutputGroup

LENGTHS = np.geomspace(0.15, 2.4, 5)
"""In units of the settings' ranges and of the curve's length. The prior is log-uniform between the ends."""
_MOST_KNOTS = 17


def knot_weights(group: OutputGroup, places: Array) -> Array:
    """(n, knots): the discrepancy of a curve is linear between evenly spaced knots."""
    if group.grid is None:
        return np.ones((len(places), 1))
    count = min(len(group.grid), _MOST_KNOTS)
    between = (places - group.grid[0]) / (np.ptp(group.grid) or 1.0) * (count - 1)
    return (1 - np.abs(between[:, None] - np.arange(count))).clip(0)


def correlations(distances: Array, knots: int) -> list[Array]:
    """For each of the lengths, between the knots of settings that lie so far apart."""
    along = np.abs(np.subtract.outer(*[np.linspace(0, 1, knots)] * 2))
    return [np.kron(matern(distances / length), matern(along / length)) for length in LENGTHS]


def length_weights(scores: Array) -> Array:
    """(p, lengths): a length between two of the listed ones is a mixture of both."""
    between = ndtr(scores)[:, None] * (len(LENGTHS) - 1)
    return (1 - np.abs(between - np.arange(len(LENGTHS)))).clip(0)
