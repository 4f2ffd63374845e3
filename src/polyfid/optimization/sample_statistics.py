"""Statistics of a weighted sample, with their derivatives. The sample is the last axis of the values."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from polyfid.arrays import Array
from polyfid.optimization.evaluation import Dual, values_of
from polyfid.optimization.syntax import Node


@dataclass(frozen=True)
class Statistic:
    """A "mean", "std", "var" or "quantile" of an expression over the random inputs, or "P" of a condition."""

    kind: str
    body: Node
    level: float = 0.0
    """Of a quantile."""

    def over(self, body: Dual, weights: Array) -> Dual:
        """From the values of ``body`` in a sample, whose (m,) weights sum to about one."""
        values, slopes = body
        if self.kind == "quantile":
            return tail_quantile(body, weights, self.level)
        if self.kind == "P":
            return Dual(np.where(np.isnan(values).any(axis=-1), np.nan, np.minimum((values >= 0) @ weights, 1)))
        weights = weights / weights.sum()
        mean = values @ weights
        if self.kind == "mean":
            return Dual(mean, None if slopes is None else weights @ slopes)
        deviations = values - mean[..., None]
        variance = deviations**2 @ weights
        slope = None if slopes is None else 2 * np.einsum("...m,...mg->...g", deviations * weights, slopes)
        if self.kind == "var":
            return Dual(variance, slope)
        std = np.sqrt(variance)
        return Dual(std, None if slope is None else slope / (2 * std[..., None] + 1e-300))

    def stand_in(self, X: Array, Y: Array) -> Array:
        """(n,): values of about the size that the statistic can have, from single runs."""
        values = values_of(self.body, X, Y)
        if self.kind in ("mean", "quantile"):
            return values
        if self.kind == "P":
            return (values >= 0).astype(float)
        known = values[np.isfinite(values)]
        return np.abs(values - (known.mean() if len(known) else 0)) ** (2 if self.kind == "var" else 1)


def tail_quantile(body: Dual, weights: Array, level: float) -> Dual:
    """Counted from the nearer end, which is the one that importance weights resolve."""
    sign = 1.0 if level <= 0.5 else -1.0
    order = np.argsort(sign * body.value, axis=-1)
    place = (np.cumsum(weights[order], axis=-1) <= min(level, 1 - level)).sum(axis=-1, keepdims=True)
    chosen = np.take_along_axis(order, place.clip(max=len(weights) - 1), axis=-1)
    value = np.take_along_axis(body.value, chosen, axis=-1)[..., 0]
    return Dual(np.where(np.isnan(body.value).any(axis=-1), np.nan, value))


def smooth_quantile(values: Array, weights: Array, score: float, reach: float) -> Array:
    """Weights on the values that average their quantiles within ``reach`` of a normal score.

    Unlike one order statistic, this average moves continuously with the values, and has no bias for normal ones.
    """
    order = np.argsort(values, axis=-1)
    scores = ndtri(np.cumsum(weights[order], axis=-1).clip(1e-300, 1 - 1e-16))
    place = ((scores - score) / (2 * reach) + 0.5).clip(0, 1)
    place[..., -1] = 1
    shares = np.empty(values.shape)
    np.put_along_axis(shares, order, np.diff(place**2 * (3 - 2 * place), prepend=0), axis=-1)
    return shares
