"""One level's runs on the latent scale. A censored run enters as a Gaussian observation, where the fit needs one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from polyfid.arrays import Array
from polyfid.models.bounds.propagation import Sites, sites_for, without_sites
from polyfid.models.outcome import Outcome
from polyfid.models.predictors.base import Predictor
from polyfid.models.predictors.bounded import Link
from polyfid.models.runs import Runs

_ROUNDS, _MOST_CONSTRAINTS = 3, 200
# In deviations: a change too small for another fit, and how far off its bound a censored run shows the fit too sure.
_SETTLED, _SURPRISING = 0.4, 2.0
# An observation is idle if it has less than this share in what is known at its own point.
_SLIGHT = 0.02
# One that stays all the same has the fit's own value, within so many deviations and this share of its depth.
_LOOSE, _SHARE_OF_DEPTH = 2.0, 0.3
# Were nearly all runs to have a noise, it would be taken for the simulator's. So this share of them has none.
_LEAST_EXACT = 0.125
# Censored runs have no scale, so the fits could drift to any. A deviation is at most so many ranges of the free runs.
_DEEPEST = 2.0
# With so few free runs, the first fit takes the level below to hold here too, within a share of its spread.
_FEW_FREE, _LEVELS_DIFFER, _COMPARABLE = 6, 0.3, 5.0


@dataclass(frozen=True, eq=False)
class LatentRuns:
    """Of one output."""

    whole: Runs
    """A censored run has the latent value of its bound."""
    sides: Array
    """1 for a run on the lower bound, -1 on the upper one, and 0 for a free run."""
    values: Array
    variances: Array
    """Of each censored run's observation; infinite if it has none, and 0 for a free run."""

    @classmethod
    def of(cls, runs: Runs, sides: Array, link: Link) -> Self:
        latent = link.inverse(runs.Y)
        whole = runs.transformed(latent, 1 / np.where(sides[:, None], np.nan, link.slope(latent) + 1e-300))
        return cls(whole, sides, latent[:, 0], np.where(sides, np.inf, 0.0))

    @property
    def used(self) -> Array:
        return np.isfinite(self.variances)

    @property
    def runs(self) -> Runs:
        given = np.full(len(self.sides), np.nan) if self.whole.noise is None else self.whole.noise[:, 0]
        noise = np.where(self.variances > 0, np.sqrt(self.variances), np.where(self.sides, np.nan, given))
        return replace(self.whole, Y=self.values[:, None], noise=noise[:, None])[self.used]

    def completed(self, predictor: Predictor) -> Runs:
        """With the fit's value and deviation at each censored run, for a model that needs them all."""
        X, edges, sides = self.whole.X, self.whole.Y, self.sides[:, None]
        given = np.nan if self.whole.noise is None else self.whole.noise
        noise = np.where(sides, np.sqrt(predictor.variance(X)), given)
        return replace(self.whole, Y=edges - sides * (sides * (edges - predictor.mean(X))).clip(0), noise=noise)

    def settled(self, fit: Callable[[Runs], Outcome], below: Predictor | None) -> tuple["LatentRuns", Outcome]:
        """Fits and finds the observations in turn. ``below`` is the latent level before, if there is one."""
        level = self if below is None else self._started_from(below)
        if not level.used.any():
            level = replace(self, variances=np.zeros(len(self.sides)))
        outcome = fit(level.runs)
        for _ in range(_ROUNDS if self.sides.any() and not self.sides.all() else 0):
            if (informed := level._informed(outcome.predictor, keep_all=below is not None)) is None:
                break
            level, outcome = informed, fit(informed.runs)
        return level, outcome

    def _started_from(self, below: Predictor) -> "LatentRuns":
        free, edges = self.sides == 0, self.whole.Y[:, 0]
        if free.sum() >= _FEW_FREE or free.all():
            return self
        means = below.mean(self.whole.X)[:, 0]
        spread = np.std(np.r_[means, edges[~free][0]])
        if not spread or (free.any() and not np.abs(edges - means)[free].mean() < _COMPARABLE * spread):
            return self
        deviation = _LEVELS_DIFFER * spread
        beyond = (self.sides * (edges - means)).clip(deviation)
        return replace(self, values=edges - self.sides * beyond, variances=~free * deviation**2)

    def _informed(self, predictor: Predictor, *, keep_all: bool) -> "LatentRuns | None":
        """New observations from a fit to the present ones; None if they would hardly move it.

        Above the cheapest level runs are scarce, and the choice of a model needs them all.
        """
        rows = np.flatnonzero(self.sides)
        X = self.whole.X[rows]
        beyond, variances = self._depths(predictor.mean(X), rows), predictor.variance(X)[:, 0] + self._rounding
        chosen = np.argsort(np.where(self.used[rows], -np.inf, beyond / np.sqrt(variances)))[:_MOST_CONSTRAINTS]
        rows, beyond, variances = rows[chosen], beyond[chosen], variances[chosen]
        sites = self._sites(predictor, rows, beyond, variances)

        kept = np.flatnonzero(sites.deviations**2 > _SLIGHT * sites.variances)
        is_contradicted = ((beyond < 0) & ~self.used[rows])[kept].any()
        moved = np.abs(sites.means - beyond) / np.maximum(sites.deviations, np.sqrt(variances))
        if moved.max() < _SETTLED and not is_contradicted:
            return None
        depths, noises = np.zeros(len(self.sides)), np.where(self.sides, np.inf, 0.0)
        depths[rows[kept]], noises[rows[kept]] = sites.values[kept], sites.variances[kept]
        # The next fit may choose another model, which must not forget the runs that this one has no trouble with.
        idle = np.setdiff1d(np.flatnonzero(self.used[rows] | keep_all), kept)
        loose = np.hypot(_LOOSE * sites.deviations, _SHARE_OF_DEPTH * sites.means)
        depths[rows[idle]], noises[rows[idle]] = sites.means[idle], loose[idle] ** 2
        lacking = max(int(_LEAST_EXACT * (len(kept) + len(idle))) + 1 - int(np.sum(self.sides == 0)), 0)
        surest = kept[np.argsort(sites.deviations[kept])[:lacking]]
        depths[rows[surest]], noises[rows[surest]] = sites.means[surest], 0.0
        return replace(self, values=self.whole.Y[:, 0] - self.sides * depths, variances=noises)

    def _depths(self, latent: Array, rows: Array) -> Array:
        """How far values at these rows lie beyond their bounds."""
        return self.sides[rows] * (self.whole.Y[rows, 0] - latent.ravel())

    def _sites(self, predictor: Predictor, rows: Array, beyond: Array, variances: Array) -> Sites:
        """For the depths at these rows, from the fit's means and variances of them."""
        X, sides, own = self.whole.X[rows], self.sides[rows], self.variances[rows]
        sizes, axes = np.linalg.eigh(predictor.covariance(X, X, 0) * np.outer(sides, sides))
        covariance = (axes * sizes.clip(0)) @ axes.T
        covariance += np.diag((variances - covariance.diagonal()).clip(0) * np.isinf(own) + self._rounding)
        observed = self._depths(self.values[rows], rows)
        mean, covariance = without_sites(beyond, covariance, observed, np.where(own > 0, own, np.inf))
        deviations = np.sqrt(covariance.diagonal())
        stretch = max(1, np.max(-mean / deviations) / _SURPRISING)
        shrink = min(1, _DEEPEST * np.ptp(self.whole.Y) / (stretch * np.median(deviations)))
        return sites_for(shrink * mean, (shrink * stretch) ** 2 * covariance)

    @property
    def _rounding(self) -> float:
        """As a variance."""
        return float((1e-9 * np.ptp(self.whole.Y)) ** 2 + np.spacing(np.abs(self.whole.Y).max()) ** 2 + 1e-200)
