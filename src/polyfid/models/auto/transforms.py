"""Modelling an output on another scale."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from polyfid.archive.codec import storable
from polyfid.arrays import Array
from polyfid.inputs.marginals import ARCSINH, LOGARITHMIC, VariableMap
from polyfid.models.level_fit import LevelFit
from polyfid.models.predictor import Predictor
from polyfid.models.runs import Runs

_LEAST_RATIO = 1.25
_HEAVY_KURTOSIS = 3.0
_WIDEST_MARGIN = 2.0


@storable("output_scale")
@dataclass(frozen=True)
class OutputScale:
    """t = g((y - origin) / width), for the logarithm or arcsinh.

    The way back goes on in a straight line below ``low`` and above ``high``, so that a stray t cannot explode.
    """

    kind: int
    origin: float
    width: float
    low: float = -np.inf
    high: float = np.inf

    @property
    def name(self) -> str:
        return "logarithmic" if self.kind == LOGARITHMIC else "arcsinh"

    def forward(self, values: Array) -> Array:
        return VariableMap(self.kind, self.origin, self.width)(values)

    def slope(self, t: Array) -> Array:
        return self.width * (np.exp if self.kind == LOGARITHMIC else np.cosh)(t.clip(self.low, self.high))

    def back(self, t: Array) -> Array:
        nearest = t.clip(self.low, self.high)
        curved = (np.exp if self.kind == LOGARITHMIC else np.sinh)(nearest)
        return self.origin + self.width * curved + self.slope(t) * (t - nearest)

    def variance_back(self, t: Array, variance: Array) -> Array:
        """From the points two deviations to each side."""
        centre, step = self.back(t), 2 * np.sqrt(variance)
        curved = ((self.back(t + step) - centre) ** 2 + (self.back(t - step) - centre) ** 2) / 8
        return np.maximum(curved, self.slope(t) ** 2 * variance)


def scales_worth_trying(levels: list[Runs]) -> list[OutputScale]:
    """The logarithm for an output of one sign, and arcsinh for one with a heavy tail that the logarithm leaves."""
    values = np.concatenate([level.Y[:, 0] for level in levels])
    scales, sizes = [], np.abs(values)
    if ((values > 0).all() or (values < 0).all()) and sizes.max() > _LEAST_RATIO * sizes.min():
        scales.append(OutputScale(LOGARITHMIC, 0.0, float(np.sign(values[0]) * np.exp(np.log(sizes).mean()))))
    fullest = max(levels, key=len).Y[:, 0]
    tamed = scales[0].forward(fullest) if scales else fullest
    if (width := stats.iqr(fullest)) > 0 and stats.kurtosis(tamed) > _HEAVY_KURTOSIS:
        scales.append(OutputScale(ARCSINH, float(np.median(fullest)), float(width)))
    return [_bounded(scale, values) for scale in scales]


def _bounded(scale: OutputScale, values: Array) -> OutputScale:
    t = scale.forward(values)
    margin = min(np.ptp(t), _WIDEST_MARGIN if scale.kind == LOGARITHMIC else 0.3)
    low = -np.inf if scale.kind == LOGARITHMIC else t.min() - margin
    return replace(scale, low=float(low), high=float(t.max() + margin))


@storable("rescaled", source="d=d q=q")
@dataclass(frozen=True, eq=False)
class Rescaled(Predictor):
    """A predictor of t, as one of y. It predicts the median."""

    source: Predictor
    scale: OutputScale

    def mean(self, X: Array) -> Array:
        return self.scale.back(self.source.mean(X))

    def variance(self, X: Array) -> Array:
        return self.scale.variance_back(self.source.mean(X), self.source.variance(X))

    def gradient(self, X: Array) -> Array:
        return self.scale.slope(self.source.mean(X))[:, :, None] * self.source.gradient(X)

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        left, right = (self.scale.slope(self.source.mean(X))[:, output] for X in (A, B))
        return np.outer(left, right) * self.source.covariance(A, B, output)

    def interval(self, X: Array, level: float) -> tuple[Array, Array]:
        first, second = map(self.scale.back, self.source.interval(X, level))
        return np.minimum(first, second), np.maximum(first, second)


def rescaled_fit(fit: LevelFit, scale: OutputScale, runs: Runs) -> LevelFit:
    """A fit to the rescaled ``runs``, in their own unit."""
    assert fit.residuals is not None and fit.variances is not None
    t = scale.forward(runs.Y[:, 0])
    return replace(
        fit,
        predictor=Rescaled(fit.predictor, scale),
        method=f"{fit.method}, on {'a' if scale.kind == LOGARITHMIC else 'an'} {scale.name} scale",
        runs=runs,
        residuals=runs.Y[:, 0] - scale.back(t - fit.residuals),
        variances=scale.variance_back(t - fit.residuals, fit.variances),
        evidence=fit.evidence - float(np.log(np.abs(scale.slope(t))).sum()),
        noise=float(fit.noise * np.sqrt(np.mean(scale.slope(t) ** 2))),
    )
