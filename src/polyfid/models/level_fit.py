"""One output at one level, as the next level up and the choice among models see it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from polyfid.archive.codec import Deferred, storable
from polyfid.arrays import Array
from polyfid.models.outcome import Finding, Outcome
from polyfid.models.predictor import Predictor
from polyfid.models.runs import Runs, point_keys
from polyfid.polynomials.basis import Expansion

UNDETERMINED_NOTE = "ρ is undetermined: at these runs the discrepancy alone can imitate the cheap level."


@dataclass(frozen=True, eq=False)
class LevelFit:
    predictor: Predictor
    method: str
    runs: Runs | None = None
    """None for a level that was given as a function or a fitted model, which has none of what follows."""
    residuals: Array | None = None
    """(n,): each run's error when it is left out, at this level and all below."""
    variances: Array | None = None
    """(n,): the squares that the model expected of those errors."""
    noise: float = 0.0
    rho: tuple[float, ...] = ()
    evidence: float = 0.0
    """The log probability of this level's runs."""
    notes: tuple[str, ...] = ()
    terms: Expansion | None = None
    """A polynomial fit of this level, as a hint for the next."""

    @classmethod
    def from_outcome(cls, outcome: Outcome, runs: Runs) -> Self:
        found, residuals = outcome.finding(0), outcome.held_out.value[:, 0]
        noise = 0.0 if outcome.noise is None else float(outcome.noise.value[0])
        variances = np.full(len(runs), np.mean(residuals**2))
        return cls(outcome.predictor, found.method, runs, residuals, variances, noise, found.rho, notes=found.notes)

    @property
    def mean_square(self) -> float:
        return 0.0 if self.residuals is None else float(np.mean(self.residuals**2))

    def outcome(self, finding: Finding | None = None) -> Outcome:
        assert self.residuals is not None
        finding = finding or Finding(self.method, self.notes, rho=self.rho)
        held_out = Deferred[Array](value=self.residuals[:, None] * (1.0 if len(self.residuals) > 2 else np.nan))
        return Outcome(self.predictor, (finding,), held_out, Deferred(value=np.array([self.noise])))

    def left_out_at(self, X: Array) -> tuple[Array, Array]:
        """The prediction at each point when the run there is left out, and its variance; NaN where there is no run."""
        if self.runs is None or self.residuals is None or self.variances is None:
            return np.full(len(X), np.nan), np.full(len(X), np.nan)
        rows = Lookup(self.runs.X)(X)
        known = np.where(rows >= 0, 1.0, np.nan)
        return (self.runs.Y[rows, 0] - self.residuals[rows]) * known, self.variances[rows] * known


class Lookup:
    """Finds the row of ``known`` at which each point stands, or -1."""

    def __init__(self, known: Array) -> None:
        self._box = np.stack([known.min(axis=0), known.max(axis=0)])
        self._keys, self._rows = np.unique(point_keys(known, self._box), return_index=True)

    def __call__(self, X: Array) -> Array:
        keys = point_keys(X, self._box)
        places = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.where(self._keys[places] == keys, self._rows[places], -1)


@storable("observed", source="d=d q=q", runs="d=d q=q")
@dataclass(frozen=True, eq=False)
class Observed(Predictor):
    """A cheap level's own value at the points where it was run, and its surrogate elsewhere."""

    source: Predictor
    runs: Runs

    @classmethod
    def of(cls, level: LevelFit) -> Predictor:
        return level.predictor if level.runs is None else cls(level.predictor, level.runs)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.runs.X)

    def mean(self, X: Array) -> Array:
        rows = self._lookup(X)
        return np.where(rows[:, None] >= 0, self.runs.Y[rows], self.source.mean(X))

    def variance(self, X: Array) -> Array:
        return self.source.variance(X) * (self._lookup(X) < 0)[:, None]

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        return self.source.covariance(A, B, output) * np.outer(self._lookup(A) < 0, self._lookup(B) < 0)

    def gradient(self, X: Array) -> Array:
        return self.source.gradient(X)

    def as_expansion(self) -> Expansion | None:
        return self.source.as_expansion()
