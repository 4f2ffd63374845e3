"""Whether any input explains the measurements."""

import numpy as np
from scipy import stats

from polyfid.arrays import Array
from polyfid.calibration.experiments import Experiments
from polyfid.calibration.likelihood import Likelihood
from polyfid.calibration.measurements import Measurements
from polyfid.calibration.mixture import Mixture
from polyfid.errors import PolyfidError

SIGNIFICANCE = 4e-3
_DRAWS = 256
_LOUD = 0.2  # of the output's spread
_FEWEST_FOR_A_TREND = 5
_WRONG_UNIT = 100  # times too large or too small
_OTHER_SIZE = 3
_UNIT_FACTORS = (10, 100, 1e3, 60, 180 / np.pi, 2 * np.pi, 25.4, 1e6)


def require_same_units(experiments: Experiments) -> None:
    """Refuse values of quite another size than any prediction, unless their noise could make them so."""
    measurements = experiments.measurements
    for number, group in enumerate(measurements.groups):
        own = measurements.group == number
        values, (low, high) = measurements.values[own], experiments.reach[:, own]
        slack = 5 * np.nan_to_num(measurements.noise[own])
        least, most = np.maximum(low, -high).clip(0), np.maximum(high, -low)
        is_large = (np.abs(values) - slack).max() > _WRONG_UNIT * (most.max() + experiments.spreads[number])
        # A curve may pass through zero, and a gauge may read it.
        is_small = values.any() and _WRONG_UNIT * np.abs(values).max() < least.max() > slack.max()
        if is_large or is_small:
            worst = np.abs(values).argmax()
            raise PolyfidError(
                f'No input explains the measurements: "{group.name}" is {values[worst]:.6g} in row '
                f"{measurements.rows[own][worst] + 1}, but the model gives about {low[worst]:.3g} to "
                f"{high[worst]:.3g}. Check its unit, and leave a value that was not measured empty."
            )


def misfit_probability(likelihood: Likelihood, prior: Mixture, scores: Array) -> float:
    """The probability of a misfit as large, from the prior and the measurements together.

    In a linear Gaussian problem the least sum of squares is chi-squared, and its posterior mean is more by one for each
    unknown. The leading components are tested alone too, so that many repeats do not hide their misfit.
    """
    scores = scores[:: 1 + len(scores) // _DRAWS]
    leading, rest, counts = prior.distances(scores).min(axis=0).mean() - scores.shape[1], 0.0, np.zeros(2)
    for block, squares, _ in likelihood.misfits(scores):
        leading, rest = leading + squares[:, :-1].sum(axis=1).mean(), rest + squares[:, -1].mean()
        counts += len(block.counts) - 1, block.counts.sum()
    return float(min(1.0, 2 * stats.chi2.sf([leading, leading + rest], counts).min()))


def fits_poorly(likelihood: Likelihood, prior: Mixture, scores: Array) -> bool:
    """Whether these draws may have missed a better mode: they misfit, or put much down to noise."""
    unknowns = likelihood.unknowns
    if any(np.median(unknowns.noise(scores, group)) > _LOUD for group in unknowns.estimated):
        return True
    return misfit_probability(likelihood, prior, scores) < SIGNIFICANCE


def trend_probability(experiments: Experiments, number: int, residuals: Array) -> float:
    """That of residuals so smooth along a setting or a curve, were they noise: von Neumann's ratio."""
    measurements = experiments.measurements
    own = np.flatnonzero(measurements.group == number)
    residuals, count = residuals[own], len(own)
    if count < _FEWEST_FOR_A_TREND or not residuals.any():
        return 1.0
    settings, place = measurements.settings[measurements.experiment[own]], measurements.place[own]
    orders = [np.lexsort((place, measurements.rows[own], column)) for column in settings.T]
    orders = orders or [np.lexsort((place, measurements.rows[own]))]
    ratio = min(np.square(np.diff(residuals[order])).sum() for order in orders) / (residuals @ residuals)
    # A beta distribution on 0 to 4, with the ratio's mean and variance.
    mean, variance = (count - 1) / (2 * count), (count**2 - 2) / (4 * count**2 * (count + 2))
    size = mean * (1 - mean) / variance - 1
    return float(min(1.0, len(orders) * stats.beta.cdf(ratio / 4, mean * size, (1 - mean) * size)))


def unit_hint(experiments: Experiments, number: int) -> str:
    """A sentence if a usual factor would bring values that the model cannot reach within its reach."""
    measurements = experiments.measurements
    own = measurements.group == number
    values, (low, high) = measurements.values[own], experiments.reach[:, own]

    def is_within(factor: float) -> bool:
        return bool(np.mean((low <= factor * values) & (factor * values <= high)) > 0.8)

    factors = [-1.0, *(factor**power for factor in _UNIT_FACTORS for power in (1, -1))]
    ratio = np.abs(values).sum() / (np.abs(values.clip(low, high)).sum() + 1e-300)
    is_mirrored = (values * low < 0).all() and (low * high > 0).all()
    if (1 / _OTHER_SIZE < ratio < _OTHER_SIZE and not is_mirrored) or not (fitting := [*filter(is_within, factors)]):
        return ""
    return f" Multiplied by {fitting[0]:.4g}, the values would lie in the model's range."


def label(measurements: Measurements, value: int) -> str:
    """The name of the output that a value measures."""
    group = measurements.groups[measurements.group[value]]
    return group.name if group.grid is None else f"{group.name}[{measurements.place[value]:g}]"
