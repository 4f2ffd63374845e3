"""The integral of a function's squared second derivative: along its one input, or averaged over random lines."""

from collections.abc import Callable

import numpy as np

from polyfid.arrays import Array

_LINES = 64
_STEP = 2e-3


class Bumpiness:
    """Measures functions on the box that the coded points ``X`` span, scaled to unit sides. Categories stay fixed."""

    def __init__(self, X: Array, movable: Array, *, seed: int = 0) -> None:
        generator = np.random.default_rng(seed)
        low, span = X.min(axis=0), np.ptp(X, axis=0)
        movable = movable & (span > 0)
        lines, count = (1, 200) if movable.all() and len(span) == 1 else (_LINES, 24)
        directions = generator.normal(size=(lines, len(span))) * movable
        directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-300)
        through = generator.random(directions.shape)
        with np.errstate(divide="ignore"):
            to_walls = np.stack([-through, 1 - through]) / directions
        start = np.where(movable, to_walls.min(axis=0), -len(span)).max(axis=1, keepdims=True)
        stop = np.where(movable, to_walls.max(axis=0), len(span)).min(axis=1, keepdims=True)
        nodes, weights = np.polynomial.legendre.leggauss(count)
        along = start + (stop - start) * (nodes + 1) / 2 + _STEP * np.array([-1.0, 0.0, 1.0])[:, None, None]
        points = low + span * (through[:, None] + along[..., None] * directions[:, None])
        held = np.sort(X, axis=0)[generator.integers(len(X), size=lines)]
        self._points = np.where(movable, points, held[:, None]).reshape(-1, len(span))
        self._weights = ((stop - start) * weights / 2 / lines).ravel()

    def curvatures(self, function: Callable[[Array], Array]) -> Array:
        """Rows whose squared norms sum to the bumpiness of a function with (n, q) values."""
        before, here, after = np.split(function(self._points), 3)
        return (before - 2 * here + after) / _STEP**2 * np.sqrt(self._weights)[:, None]

    def __call__(self, function: Callable[[Array], Array]) -> float:
        return float(np.square(self.curvatures(function)).sum())
