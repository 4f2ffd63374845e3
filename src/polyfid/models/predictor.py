"""What fitting produces: a frozen function of coded points that knows its own uncertainty."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from polyfid.archive.codec import storable
from polyfid.arrays import Array
from polyfid.polynomials.basis import Expansion, on_common_basis


class Predictor(ABC):
    """Points are coded (n, d) float arrays that have already been checked. Results always have an axis of outputs."""

    @abstractmethod
    def mean(self, X: Array) -> Array:
        """(n, q) predictions."""

    @abstractmethod
    def variance(self, X: Array) -> Array:
        """(n, q) expected squared error against a new run, noise included."""

    @abstractmethod
    def gradient(self, X: Array) -> Array:
        """(n, q, d) derivatives of the mean; zero for categories."""

    @abstractmethod
    def covariance(self, A: Array, B: Array, output: int) -> Array:
        """(len(A), len(B)) covariance of one output's error.

        What ``variance`` holds beyond this diagonal is noise, or too rough to be correlated between points.
        """

    def interval(self, X: Array, level: float) -> tuple[Array, Array]:
        """(n, q) bounds that hold a new run's result with this probability."""
        mean, reach = self.mean(X), self.reach(level) * np.sqrt(self.variance(X))
        return mean - reach, mean + reach

    def reach(self, level: float) -> float | Array:
        """How many deviations an interval spans on each side."""
        return float(ndtri(0.5 + level / 2))

    def as_expansion(self) -> Expansion | None:
        """The mean as one polynomial, if it is one."""
        return None


@storable("columns", source="d=d q=outputs", columns="q <outputs")
@dataclass(frozen=True, eq=False)
class Columns(Predictor):
    """Some outputs of another predictor."""

    source: Predictor
    columns: Array

    def mean(self, X: Array) -> Array:
        return self.source.mean(X)[:, self.columns]

    def variance(self, X: Array) -> Array:
        return self.source.variance(X)[:, self.columns]

    def gradient(self, X: Array) -> Array:
        return self.source.gradient(X)[:, self.columns]

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        return self.source.covariance(A, B, int(self.columns[output]))

    def as_expansion(self) -> Expansion | None:
        whole = self.source.as_expansion()
        return None if whole is None else Expansion(whole.basis, whole.coef[:, self.columns])


@storable(
    "side_by_side",
    sizes=lambda fields: f"q={sum(map(len, fields['columns']))}",
    columns="*_ _ <q",
    parts=lambda fields: tuple(f"d=d q={len(columns)}" for columns in fields["columns"]),
)
@dataclass(frozen=True, eq=False)
class SideBySide(Predictor):
    """Outputs that were fitted apart. ``columns`` lists, for each part, the outputs that it gives."""

    parts: tuple[Predictor, ...]
    columns: tuple[Array, ...]

    def check_loaded(self) -> None:
        if len(np.unique(np.concatenate(self.columns))) < len(self._order):
            raise ValueError("two parts give the same output")

    @cached_property
    def _order(self) -> Array:
        return np.argsort(np.concatenate(self.columns))

    def _joined(self, results: list[Array]) -> Array:
        return np.concatenate(results, axis=1).take(self._order, axis=1)

    def mean(self, X: Array) -> Array:
        return self._joined([part.mean(X) for part in self.parts])

    def variance(self, X: Array) -> Array:
        return self._joined([part.variance(X) for part in self.parts])

    def gradient(self, X: Array) -> Array:
        return self._joined([part.gradient(X) for part in self.parts])

    def interval(self, X: Array, level: float) -> tuple[Array, Array]:
        bounds = [part.interval(X, level) for part in self.parts]
        return self._joined([lower for lower, _ in bounds]), self._joined([upper for _, upper in bounds])

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        part, columns = next(pair for pair in zip(self.parts, self.columns, strict=True) if output in pair[1])
        return part.covariance(A, B, int(np.argmax(columns == output)))

    def as_expansion(self) -> Expansion | None:
        expansions = [expansion for part in self.parts if (expansion := part.as_expansion()) is not None]
        if len(expansions) < len(self.parts):
            return None
        basis, coefficients = on_common_basis(expansions)
        return Expansion(basis, self._joined(coefficients))
