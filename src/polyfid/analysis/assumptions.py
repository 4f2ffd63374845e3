"""The law that is assumed where the user gave none, and the reasons to doubt it."""

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri

from polyfid.arrays import Array
from polyfid.inputs.inputs import Inputs
from polyfid.inputs.laws import TabulatedLaw
from polyfid.inputs.marginals import Continuous
from polyfid.models.outcome import Fit

_MOST_INSPECTED_RUNS = 1024
_LEAST_INSPECTED_RUNS = 8
_STRONG_CORRELATION = 0.5
_KNOTS = 17
_MOST_STEPS = 12


class Design:
    """Where the runs lie: those of the fullest level that varies every input, in the inputs that are numbers."""

    def __init__(self, fit: Fit) -> None:
        self._inputs, varying = fit.inputs, fit.runs.varying
        levels = [fit.runs, *(level for level in fit.cheap if level is not None and level.varying[varying].all())]
        points, generator = max(levels, key=len).X, np.random.default_rng(0)
        points = generator.permutation(
            np.unique(points[generator.permutation(len(points))[:_MOST_INSPECTED_RUNS]], axis=0)
        )
        self._columns = np.flatnonzero((np.ptp(points, axis=0) > 0) & fit.inputs.numeric)
        self._points = points[:, self._columns]
        self._scores = ndtri((stats.rankdata(self._points, axis=0) - 0.5) / len(points))

    def _correlation(self) -> Array:
        standard = (self._scores - self._scores.mean(axis=0)) / self._scores.std(axis=0)
        return standard.T @ standard / len(standard)

    def as_law(self) -> Inputs:
        """The runs' own smoothed distributions, joined by a Gaussian copula."""
        inputs, count = self._inputs, len(self._points)
        marginals = dict(zip(inputs.names, inputs.marginals, strict=True))
        knots = ndtri(1 - 0.5 / max(count, 2)) * np.linspace(-1, 1, _KNOTS)
        for j, values in zip(self._columns, self._points.T, strict=True):
            if isinstance(inputs.marginals[j], Continuous):
                quantiles = np.quantile(values, ndtr(knots), method="hazen")
                description = f"as in the runs: mean {values.mean():.5g}, sd {values.std():.3g}"
                marginals[inputs.names[j]] = Continuous(TabulatedLaw(knots, quantiles, description))
        # A little of the identity keeps the matrix regular where inputs repeat one another, or outnumber the runs.
        correlation = np.eye(len(inputs))
        correlation[np.ix_(self._columns, self._columns)] = self._correlation() * count / (count + 1)
        np.fill_diagonal(correlation, 1)
        return Inputs(marginals, correlation=correlation, units=inputs.units, assumed=True)

    def dependence(self) -> str:
        """The strongest correlation in words, if it is too strong to ignore and too strong for chance."""
        count, inputs = self._points.shape
        if inputs < 2 or count < _LEAST_INSPECTED_RUNS:
            return ""
        strengths = np.triu(self._correlation(), 1)
        pair = np.unravel_index(np.abs(strengths).argmax(), strengths.shape)
        by_chance = np.tanh(stats.norm.isf(0.001 / inputs**2) / np.sqrt(count - 3))
        if abs(strengths[pair]) < max(_STRONG_CORRELATION, by_chance):
            return ""
        first, second = (self._inputs.names[self._columns[place]] for place in pair)
        return f'"{first}" and "{second}" have correlation {strengths[pair]:.2f} in the runs'

    def clustering(self, sample: Array) -> str:
        """Compares how far a uniform ``sample`` lies from the runs with how far it lies from as many random points."""
        if not len(self._columns) or len(self._points) < _LEAST_INSPECTED_RUNS:
            return ""
        sample = sample[:, self._columns]
        low, span = sample.min(axis=0), np.ptp(sample, axis=0)
        span[span == 0] = 1
        runs, sample = (self._points[:512] - low) / span, (sample[:256] - low) / span
        spread_out = np.random.default_rng(0).random((4, *runs.shape))
        usual = np.mean([cdist(sample, design).min(axis=1).mean() for design in spread_out])
        is_clustered = cdist(sample, runs).min(axis=1).mean() > usual * (1 + 1.2 / np.sqrt(runs.shape[1]))
        return "the runs are clustered" if is_clustered else ""

    def steps(self) -> str:
        """An input that the runs hold at a few whole numbers, as they would a count."""
        for j, column in zip(self._columns, self._points.T, strict=True):
            values = np.unique(column)
            is_count = len(values) <= min(len(column) / 3, _MOST_STEPS) and (np.diff(values) == 1).all()
            if is_count and values[0] % 1 == 0 and isinstance(self._inputs.marginals[j], Continuous):
                return f'"{self._inputs.names[j]}" has only the whole numbers {values[0]:.0f} to {values[-1]:.0f}'
        return ""

    def unevenness(self) -> str:
        """The input whose many values are farthest from uniform, if they are far from it."""
        count = len(self._points)
        if not len(self._columns) or count < _LEAST_INSPECTED_RUNS:
            return ""
        shares = (self._points - self._points.min(axis=0)) / np.ptp(self._points, axis=0)
        distinct = np.array([len(np.unique(values)) for values in self._points.T])
        gaps = np.abs(shares - ndtr(self._scores)).max(axis=0) * (distinct >= _LEAST_INSPECTED_RUNS)
        if gaps.max() < max(0.15, np.sqrt(np.log(200 * len(gaps)) / (2 * count))):
            return ""
        return f'the runs are not spread evenly in "{self._inputs.names[self._columns[gaps.argmax()]]}"'
