"""Each level as a combination of those below it, plus a difference of its own."""

from dataclasses import dataclass

import numpy as np

from polyfid.archive.codec import storable
from polyfid.arrays import Array
from polyfid.models.auto.mixture import Mixture
from polyfid.models.level_fit import Lookup
from polyfid.models.predictor import Predictor
from polyfid.models.runs import Runs
from polyfid.polynomials.basis import Expansion


@storable("telescoped", parts="*k d=d q=q", shares="k", doubts="k")
@dataclass(frozen=True, eq=False)
class Telescoped(Predictor):
    """``sum(shares * parts)``, for parts whose errors are independent."""

    parts: tuple[Predictor, ...]
    shares: Array
    doubts: Array
    """What each part's variance is multiplied by: about its share squared, or 0 to take it as exact."""

    def _sum(self, factors: Array, shape: tuple[int, ...], method: str, *arguments: object) -> Array:
        terms = (factors[k] * getattr(self.parts[k], method)(*arguments) for k in np.flatnonzero(factors))
        return sum(terms, start=np.zeros(shape))

    def mean(self, X: Array) -> Array:
        return self._sum(self.shares, (), "mean", X)

    def gradient(self, X: Array) -> Array:
        return self._sum(self.shares, (), "gradient", X)

    def variance(self, X: Array) -> Array:
        return self._sum(self.doubts, (len(X), 1), "variance", X)

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        return self._sum(self.doubts, (len(A), len(B)), "covariance", A, B, output)

    def interval(self, X: Array, level: float) -> tuple[Array, Array]:
        """Each side's reach adds in squares, so a part from few runs keeps its wide quantiles."""
        squares = np.zeros(())
        for part, share, doubt in zip(self.parts, self.shares, self.doubts, strict=True):
            sides = (np.array(part.interval(X, level)) - part.mean(X)) ** 2
            squares = squares + doubt * (sides if share > 0 else sides[::-1])
        mean, (below, above) = self.mean(X), np.sqrt(squares)
        return mean - below, mean + above

    def as_expansion(self) -> Expansion | None:
        return Mixture(self.parts, self.shares).as_expansion()


class Ladder:
    """Built from the cheapest level up. ``shares[k]`` says how much of each level's own part is in level k."""

    def __init__(self) -> None:
        self.tables: list[Runs] = []
        self.parts: list[Predictor] = []
        self.shares = np.zeros((0, 0))
        self._inflations: list[float] = []

    def add(self, runs: Runs, rho: Array, part: Predictor, inflation: float = 1.0) -> None:
        """The next level is ``rho`` times the levels so far, plus ``part``, whose variance needs ``inflation``."""
        self.shares = np.block([[self.shares, np.zeros((len(rho), 1))], [rho @ self.shares, np.ones(1)]])
        self.tables.append(runs)
        self.parts.append(part)
        self._inflations.append(inflation)

    @property
    def doubts(self) -> Array:
        """How much of each part's variance reaches the last level."""
        return self.shares[-1] ** 2 * self._inflations

    def predictor(self, level: int = -1) -> Telescoped:
        used = np.flatnonzero(self.shares[level])
        shares = self.shares[level, used]
        return Telescoped(tuple(self.parts[k] for k in used), shares, shares**2 * np.take(self._inflations, used))

    def values(self, runs: Runs) -> Array:
        """(levels, n, q): each level's result at the points of ``runs``, or its prediction where it was not run."""
        values = np.empty((len(self.tables), *runs.Y.shape))
        for level, table in enumerate(self.tables):
            rows = Lookup(table.X)(runs.X)
            values[level] = table.Y[rows]
            if (rows < 0).any():
                values[level, rows < 0] = self.predictor(level).mean(runs.X[rows < 0])
        return values
