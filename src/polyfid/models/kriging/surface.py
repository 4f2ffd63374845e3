"""The mean of a level, as a function that is quick to evaluate."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from polyfid.archive.codec import storable
from polyfid.arrays import Array
from polyfid.models.kriging.clipped import ClippedFunction
from polyfid.models.kriging.process import LINKED, PLAIN, SCALED
from polyfid.models.predictor import Predictor
from polyfid.models.priors import Function
from polyfid.polynomials.basis import Expansion, on_common_basis

_NOTHING = np.zeros(())


@storable("lower_level", predictor="d=d q=1")
@dataclass(frozen=True, eq=False)
class Lower:
    """The level below, standardised: z is ``(mean - centre) / spread``."""

    predictor: Predictor
    centre: float
    spread: float
    noise: float = 0.0
    """The variance of its own noise, which the level above does not share."""

    def variance(self, X: Array) -> Array:
        """(n,): of the error of z."""
        return np.maximum(self.predictor.variance(X)[:, 0] - self.noise, 0) / self.spread**2

    def points(self, X: Array) -> Array:
        """X with z as one more column."""
        return np.hstack([X, (self.predictor.mean(X) - self.centre) / self.spread])


@storable("surface", plain="*_ d=d q=1", scaled="*_ d=d q=1", linked="*_ d=d+1 q=1", lower="d=d ?", sizes="q=1")
@dataclass(frozen=True, eq=False)
class Surface:
    """``sum(plain(x)) + z * sum(scaled(x)) + sum(linked([x, z]))``, with one output."""

    plain: tuple[Function, ...]
    scaled: tuple[Function, ...]
    linked: tuple[Function, ...]
    lower: Lower | None

    @classmethod
    def of(cls, functions: Iterable[tuple[str, Function]], lower: Lower | None) -> Self:
        """From functions with their roles. The polynomials of a role become one."""
        by_role: dict[str, list[Function]] = {PLAIN: [], SCALED: [], LINKED: []}
        for role, function in functions:
            by_role[role].append(function)
        return cls(_merged(by_role[PLAIN]), _merged(by_role[SCALED]), _merged_links(by_role[LINKED]), lower)

    def __call__(self, X: Array) -> Array:
        total = _sum(function(X) for function in self.plain)
        if self.lower is None:
            return total
        return total + self._through_lower(self.lower.points(X))

    def _through_lower(self, points: Array) -> Array:
        X = np.ascontiguousarray(points[:, :-1])
        scaled = points[:, -1:] * _sum(function(X) for function in self.scaled)
        return scaled + _sum(function(points) for function in self.linked)

    def slope(self, points: Array) -> Array:
        """(n, 1): the derivative in z."""
        linked = _sum(function.gradient(points)[:, :, -1] for function in self.linked)
        return linked + _sum(function(points[:, :-1]) for function in self.scaled)

    def gradient(self, X: Array) -> Array:
        total = _sum(function.gradient(X) for function in self.plain)
        if self.lower is None:
            return total
        points = self.lower.points(X)
        total = total + points[:, -1:, None] * _sum(function.gradient(X) for function in self.scaled)
        total = total + _sum(function.gradient(points)[:, :, :-1] for function in self.linked)
        return total + self.slope(points)[:, :, None] * self.lower.predictor.gradient(X) / self.lower.spread


def _sum(parts: Iterable[Array]) -> Array:
    remaining = iter(parts)
    return sum(remaining, start=next(remaining, _NOTHING))


def _merged(functions: list[Function]) -> tuple[Function, ...]:
    polynomials = [function for function in functions if isinstance(function, Expansion)]
    if len(polynomials) < 2:
        return tuple(functions)
    basis, coefficients = on_common_basis(polynomials)
    others = (function for function in functions if not isinstance(function, Expansion))
    return Expansion(basis, _sum(coefficients)), *others


def _merged_links(functions: list[Function]) -> tuple[Function, ...]:
    """A level's clipped functions all come from one form, and share its box."""
    clipped = [function for function in functions if isinstance(function, ClippedFunction)]
    others = (function for function in functions if not isinstance(function, ClippedFunction))
    return *(ClippedFunction(one, clipped[0].box) for one in _merged([each.source for each in clipped])), *others
