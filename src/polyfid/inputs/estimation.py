"""The distribution that one column of runs is a sample of.

Each family is uniform or normal after a Box-Cox transformation. Under the prior dμ dσ/σ, its evidence and its posterior
have closed forms, and a ratio of evidences is a likelihood ratio that no unit or offset changes.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, boxcox, gammaln, inv_boxcox, logsumexp, ndtr, ndtri, softmax, stdtrit

from polyfid.arrays import Array
from polyfid.inputs.distributions import Distribution, NamedDistribution, TabulatedDistribution

_SCORES = np.linspace(-8, 8, 65)
_KNOTS = 17
# How far a skewed family starts beyond the outermost run, in standard deviations.
_SHIFTS = (0.25, 1.0, 3.0)
_LEAST_LOGARITHMIC_RATIO = 5
_WIDE = 1.4  # the deviation of a logarithm
_RARE = 1e-5


@dataclass(frozen=True, eq=False)
class Family:
    """``boxcox(sign * (x - origin), power)`` is uniform if ``flat``, and otherwise normal."""

    values: Array
    prior: float
    flat: bool = False
    power: float = 1.0
    origin: float = 0.0
    sign: float = 1.0

    def _forward(self, values: Array) -> Array:
        return values if self.power == 1 else boxcox(self.sign * (values - self.origin), self.power)

    def _back(self, values: Array) -> Array:
        if self.power == 1:
            return values
        return self.origin + self.sign * np.nan_to_num(inv_boxcox(values, self.power))

    @cached_property
    def _transformed(self) -> Array:
        return self._forward(self.values)

    @cached_property
    def estimate(self) -> tuple[float, float]:
        """The location and the scale."""
        t = self._transformed
        return (float(t.min()), float(np.ptp(t))) if self.flat else (float(t.mean()), float(t.std(ddof=1)))

    @cached_property
    def log_evidence(self) -> float:
        n, scale = len(self.values), self.estimate[1]
        stretch = 0 if self.power == 1 else (self.power - 1) * np.log(self.sign * (self.values - self.origin)).mean()
        if self.flat:
            constant = -math.log(n * (n - 1))
        else:
            constant = gammaln((n - 1) / 2) - math.log(2 * math.sqrt(n)) - (n - 1) / 2 * math.log(math.pi * (n - 1))
        return float(constant + (n - 1) * (stretch - math.log(scale))) if scale > 0 else -math.inf

    def cdf_values(self) -> Array:
        """The fitted distribution function at the values."""
        scaled = (self._transformed - self.estimate[0]) / self.estimate[1]
        return np.sort(scaled if self.flat else ndtr(scaled))

    def draw(self, generator: np.random.Generator) -> tuple[float, float]:
        """A location and a scale from their posterior."""
        n, (location, scale) = len(self.values), self.estimate
        if self.flat:
            below, above = scale * generator.exponential(size=2) / generator.gamma(n - 1)
            return location - below, scale + below + above
        scale *= math.sqrt((n - 1) / generator.chisquare(n - 1))
        return location + scale * generator.normal() / math.sqrt(n), scale

    def distribution(self, location: float, scale: float) -> Distribution:
        if self.power == 1:
            return NamedDistribution("uniform" if self.flat else "norm", (), location, scale)
        if self.flat:
            return NamedDistribution("loguniform", (math.exp(location), math.exp(location + scale)))
        if self.power == 0 and self.sign > 0:
            return NamedDistribution("lognorm", (scale,), self.origin, math.exp(location))
        return TabulatedDistribution(
            _SCORES, np.sort(self._back(location + scale * _SCORES)), _described("skewed", self.values)
        )

    def reach(self) -> Array:
        """(2,): bounds that a new value hardly ever passes."""
        n, (location, scale) = len(self.values), self.estimate
        if self.flat:
            ends = location + scale * (0.5 + np.array([-1, 1]) * min(0.5 + 10 / n, 1.5))
        else:
            ends = location + scale * np.array([-1, 1]) * min(-stdtrit(n - 1, _RARE), 6) * math.sqrt(1 + 1 / n)
        return np.sort(self._back(ends))


class Sample:
    """Three or more values, not all equal, with the families that they may come from."""

    def __init__(self, values: Array) -> None:
        self.values, low, high = values, values.min(), values.max()
        self.uniform = Family(values, 1.0, flat=True)
        self.others = [Family(values, 0.4)]
        """With prior probabilities that favour the families that engineers use."""
        if low > 0 or high < 0:
            sign = float(np.sign(low))
            self.others += [Family(values, 0.25, power=0, sign=sign), Family(values, 0.08, power=1 / 3, sign=sign)]
        if high > _LEAST_LOGARITHMIC_RATIO * low > 0:
            self.others.append(Family(values, 0.15, flat=True, power=0))
        for shift in np.array(_SHIFTS) * values.std():
            for origin, sign in ((low - shift, 1.0), (high + shift, -1.0)):
                self.others.append(Family(values, 0.015, power=0, origin=float(origin), sign=sign))

    @cached_property
    def _log_posterior(self) -> Array:
        priors = np.array([family.prior for family in self.others])
        # Runs over many decades are far more often log-uniform than lognormal, whose tail would decide every moment.
        widths = np.array([each.estimate[1] if each.power == 0 and not each.flat else 0 for each in self.others])
        return np.log(priors / priors.sum()) - (widths / _WIDE) ** 3 + [each.log_evidence for each in self.others]

    @cached_property
    def evidence(self) -> float:
        """The logarithm of the Bayes factor against the uniform distribution."""
        return float(logsumexp(self._log_posterior)) - self.uniform.log_evidence

    @property
    def best(self) -> Family:
        """Of those that are not uniform."""
        return self.others[int(self._log_posterior.argmax())]

    def any_other(self, generator: np.random.Generator) -> Family:
        return self.others[generator.choice(len(self.others), p=softmax(self._log_posterior))]


def distance(cdf_values: Array) -> float:
    """Kolmogorov's, of sorted values of a distribution function from even ones. Ties count at their middle."""
    middles = (np.searchsorted(cdf_values, cdf_values) + np.searchsorted(cdf_values, cdf_values, side="right")) / (
        2 * len(cdf_values)
    )
    return float(np.abs(cdf_values - middles).max())


def empirical(values: Array, *, tails: bool = False) -> Distribution:
    """The values' own smoothed distribution. With ``tails``, it goes on a little beyond them."""
    scores = ndtri(1 - 0.5 / max(len(values), 2)) * np.linspace(-1, 1, _KNOTS)
    quantiles = np.quantile(values, ndtr(scores), method="hazen")
    if tails:
        scores = np.r_[1.5 * scores[0], scores, 1.5 * scores[-1]]
        quantiles = np.r_[2 * quantiles[0] - quantiles[4], quantiles, 2 * quantiles[-1] - quantiles[-5]]
    return TabulatedDistribution(scores, quantiles, _described("as in the runs", values))


def part_of_a_sum(values: Array, total: float, reach: float = 1.0) -> Distribution:
    """A beta distribution with the values' mean and variance, as the parts of a Dirichlet distribution have.

    ``reach`` scales how far it goes beyond them.
    """
    ordered, inner = np.sort(values), min(2, len(values) - 1)
    gaps = np.maximum([ordered[inner] - ordered[0], ordered[-1] - ordered[-1 - inner]], 15 * values.std() / len(values))
    low, high = ordered[0] - reach * gaps[0], ordered[-1] + reach * gaps[1]
    if ordered[0] >= 0:
        low, high = max(low, 0), min(high, max(total, ordered[-1]))
    mean, variance = (values.mean() - low) / (high - low), values.var() / (high - low) ** 2
    size = max(mean * (1 - mean) / variance - 1, 0.1)
    quantiles = low + (high - low) * betaincinv(mean * size, (1 - mean) * size, ndtr(_SCORES))
    return TabulatedDistribution(_SCORES, np.maximum.accumulate(quantiles), _described("part of a sum", values))


def _described(kind: str, values: Array) -> str:
    return f"{kind}: mean {values.mean():.5g}, sd {values.std():.3g}"
