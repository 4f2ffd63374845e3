"""Where suggested runs may lie. With no distributions given, that is where the runs so far do."""

import numpy as np
from scipy.special import ndtr, ndtri

from polyfid.arrays import Array
from polyfid.inputs.distributions import TabulatedDistribution
from polyfid.inputs.inputs import Inputs
from polyfid.inputs.marginals import Continuous, Discrete, Marginal
from polyfid.inputs.patterns import is_coded, is_whole
from polyfid.models.assumed import assumption_of
from polyfid.models.outcome import Fit

_MOST_LISTED_VALUES = 64
_SCORES = np.linspace(-5, 5, 81)


class RunSpace:
    """``inputs`` is the distribution to plan with, and ``whole`` lists the inputs that take whole numbers."""

    def __init__(self, fit: Fit, aim: Inputs | None = None) -> None:
        self.inputs: Inputs
        self._follow(fit)
        if aim is not None:
            # Runs lie far outside a posterior, so the planner's own fits keep the scales that they had.
            triples = zip(self.inputs.marginals, aim.marginals, aim.sampled, strict=True)
            self.inputs = aim.with_marginals([own if sampled else other for own, other, sampled in triples])

    def _follow(self, fit: Fit) -> None:
        self.inputs, self._range = fit.inputs, np.array(fit.fitted_range)
        self.whole = [
            j
            for j, each in enumerate(fit.inputs.marginals)
            if isinstance(each, Discrete) and each.labels is None and is_whole(each.values)
        ]
        if not fit.inputs.assumed:
            return
        assumption = assumption_of(fit)
        levels = [level for level in (fit.runs, *fit.cheap) if level is not None]
        if not is_coded(assumption.points[:, assumption.numeric]):
            self.whole += [
                int(j)
                for j in assumption.numeric
                if all(is_whole(level.X[:, j]) for level in levels if level.varying[j])
            ]
        found = assumption.distribution
        summed = [j for group in found.sums for j in group.columns]
        marginals = [
            _within(marginal, self._range[:, j], whole=j in self.whole and j not in summed)
            for j, marginal in enumerate(found.marginals)
        ]
        self.inputs = found.with_marginals(marginals)

    def snapped(self, X: Array) -> Array:
        """Planned points, on their sums and with whole numbers where the runs have them."""
        X = X.copy()
        for group in self.inputs.sums:
            bounds = self._range[:, group.columns]
            parts = group.settled(X[:, group.columns].clip(*bounds), bounds)
            if (whole := np.isin(group.columns, self.whole)).any():
                # Rounding the running sum keeps the total.
                rounded = np.diff(np.rint(np.cumsum(parts[:, whole], axis=1)), axis=1, prepend=0)
                lost = (parts[:, whole] - rounded).sum(axis=1, keepdims=True)
                parts[:, whole] = rounded
                rest = parts[:, ~whole]
                parts[:, ~whole] += lost * rest / np.maximum(rest.sum(axis=1, keepdims=True), 1e-300)
            X[:, group.columns] = parts
        X[:, self.whole] = np.rint(X[:, self.whole])
        return X


def _within(marginal: Marginal, bounds: Array, whole: bool) -> Marginal:
    """Cut to the range of the runs, as nothing says that the simulator works beyond it."""
    if isinstance(marginal, Discrete):
        return marginal
    low, high = bounds
    if whole and high - low < _MOST_LISTED_VALUES:
        values = np.arange(low, high + 1)
        masses = np.diff(ndtr(marginal.to_normal(np.linspace(low, high, len(values) + 1)))) + 1e-3 / len(values)
        return Discrete(values, masses / masses.sum())
    if marginal.distribution.family in ("uniform", "loguniform"):
        return marginal
    below, above = ndtr(marginal.to_normal(np.array([low, high])))
    below, above = (0.0 if marginal.support[0] >= low else below), (1.0 if marginal.support[1] <= high else above)
    quantiles = marginal.from_normal(ndtri(below + (above - below) * ndtr(_SCORES))).clip(low, high)
    return Continuous(TabulatedDistribution(_SCORES, quantiles, str(marginal)))
