"""One level's runs on the latent scale. A censored run enters as a Gaussian observation, where the fit needs one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from polyfid.arrays import Array
from polyfid.models.bounds.propagation import sites_for
from polyfid.models.outcome import Outcome
from polyfid.models.predictors.base import Predictor
from polyfid.models.predictors.bounded import Link
from polyfid.models.runs import Runs

_ROUNDS, _MOST_CONSTRAINTS = 3, 200
# In deviations: a run so far beyond its bound tells the fit nothing, and one so far within shows it too sure.
_SAFE, _SURPRISING = 2.0, 2.0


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
        noise = np.where(self.sides, np.sqrt(self.variances), given)
        return replace(self.whole, Y=self.values[:, None], noise=noise[:, None])[self.used]

    def completed(self, predictor: Predictor) -> Runs:
        """With a plain value for each censored run, for a model that cannot weigh them."""
        edges, sides = self.whole.Y, self.sides[:, None]
        return replace(self.whole, Y=edges - sides * (sides * (edges - predictor.mean(self.whole.X))).clip(0))

    def settled(self, fit: Callable[[Runs], Outcome], below: Predictor | None) -> tuple["LatentRuns", Outcome]:
        """Fits and finds the observations in turn. ``below`` is the latent level before, if there is one."""
        level = self
        if not self.used.any():
            level = (
                replace(self, variances=np.zeros(len(self.sides))) if below is None else self._informed(below, np.inf)
            )
        outcome = fit(level.runs)
        for _ in range(_ROUNDS if self.sides.any() and (below is not None or self.used.any()) else 0):
            if (informed := level._informed(outcome.predictor, _SAFE)) is level:
                break
            level, outcome = informed, fit(informed.runs)
        return level, outcome

    def _informed(self, predictor: Predictor, safe: float) -> "LatentRuns":
        rows = np.flatnonzero((self.sides != 0) & ~self.used)
        if not len(rows):
            return self
        X, sides, edges = self.whole.X[rows], self.sides[rows], self.whole.Y[rows, 0]
        beyond, variances = sides * (edges - predictor.mean(X)[:, 0]), predictor.variance(X)[:, 0] + 1e-300
        scores = beyond / np.sqrt(variances)
        if scores.min() > (0.5 if self.used[self.sides != 0].any() else safe):
            return self
        stretch = max(1, -scores.min() / _SURPRISING)
        chosen = np.argsort(scores)[: min(np.sum(scores < safe * stretch), _MOST_CONSTRAINTS)]
        covariance = predictor.covariance(X[chosen], X[chosen], 0) * np.outer(sides[chosen], sides[chosen])
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), variances[chosen]))
        sites = sites_for(beyond[chosen], stretch**2 * covariance)
        values, noises = self.values.copy(), self.variances.copy()
        values[rows[chosen]], noises[rows[chosen]] = edges[chosen] - sides[chosen] * sites.means, sites.deviations**2
        return replace(self, values=values, variances=noises)
