"""Three-term recurrences of orthonormal polynomials: b[k] p[k+1] = (t - a[k]) p[k] - b[k-1] p[k-1], with p[0] = 1."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from polyfid.arrays import Array
from polyfid.inputs.marginals import Continuous, Discrete, Marginal

_FARTHEST_SCORE = 26
_PANEL_NODES, _PANEL_WEIGHTS = np.polynomial.legendre.leggauss(20)


class Recurrence(NamedTuple):
    a: Array
    b: Array


def jacobi(degree: int, alpha: float, beta: float) -> Recurrence:
    """For the density proportional to (1 - t)^alpha (1 + t)^beta on [-1, 1]."""
    k = np.arange(1.0, degree + 1)
    total = alpha + beta
    s = 2 * k + total
    a = np.concatenate([[(beta - alpha) / (total + 2)], (beta**2 - alpha**2) / (s * (s + 2))])
    # At k = 1 this ratio cancels, and would be 0/0 for Chebyshev.
    ratio = np.divide(k + total, s - 1, out=np.ones(degree), where=k > 1)
    return Recurrence(a[:degree], np.sqrt(4 * k * (k + alpha) * (k + beta) * ratio / (s**2 * (s + 1))))


def legendre(degree: int) -> Recurrence:
    return jacobi(degree, 0.0, 0.0)


def chebyshev(degree: int) -> Recurrence:
    return jacobi(degree, -0.5, -0.5)


def hermite(degree: int) -> Recurrence:
    """For the standard normal density."""
    return Recurrence(np.zeros(degree), np.sqrt(np.arange(1.0, degree + 1)))


def laguerre(degree: int, alpha: float = 0.0) -> Recurrence:
    """For the density proportional to t^alpha exp(-t)."""
    k = np.arange(1.0, degree + 1)
    return Recurrence(2 * k - 1 + alpha, np.sqrt(k * (k + alpha)))


def computed(degree: int, nodes: Array, masses: Array) -> Recurrence:
    """For a discrete measure, by Lanczos iteration with full reorthogonalisation."""
    a, b = np.empty(degree), np.empty(degree)
    vectors = np.empty((degree + 1, len(nodes)))
    vectors[0] = np.sqrt(masses / masses.sum())
    for k in range(degree):
        vector = nodes * vectors[k]
        a[k] = vector @ vectors[k]
        for _ in range(2):
            vector -= (vectors[: k + 1] @ vector) @ vectors[: k + 1]
        b[k] = np.linalg.norm(vector)
        vectors[k + 1] = vector / b[k]
    return Recurrence(a, b)


def contrasts(degree: int, probabilities: Array) -> Recurrence:
    """Orthonormal contrasts of a category: number k + 1 is a[k] on the codes up to k, b[k] on k + 1, and 0 beyond."""
    before, own = np.cumsum(probabilities)[:degree], probabilities[1 : degree + 1]
    return Recurrence(-np.sqrt(own / (before * (before + own))), np.sqrt(before / (own * (before + own))))


def recurrence_for(marginal: Marginal, degree: int) -> Recurrence:
    """The polynomials, in the marginal's reference variable, that are orthonormal under its distribution."""
    if isinstance(marginal, Discrete):
        if marginal.labels is not None:
            return contrasts(degree, marginal.probabilities)
        return computed(degree, *reference_quadrature(marginal))
    match marginal.distribution.family, marginal.distribution.shapes:
        case "uniform" | "loguniform" | "reciprocal", _:
            return legendre(degree)
        case "norm" | "lognorm", _:
            return hermite(degree)
        case "arcsine", _:
            return chebyshev(degree)
        case "beta", (first, second):
            return jacobi(degree, second - 1, first - 1)
        case "expon", _:
            return laguerre(degree)
        case "gamma", (shape,):
            return laguerre(degree, shape - 1)
    return computed(degree, *reference_quadrature(marginal))


@lru_cache(maxsize=256)
def reference_quadrature(marginal: Marginal) -> tuple[Array, Array]:
    """Nodes in the reference variable, and their masses, that integrate high-degree polynomials under the marginal.

    Gauss panels over the normal score reach far into both tails, and are halved where the quantiles have a kink.
    """
    if isinstance(marginal, Discrete):
        return marginal.variable_map(marginal.values), marginal.probabilities
    starts, width = np.arange(-_FARTHEST_SCORE, _FARTHEST_SCORE, 1.0), 1.0
    nodes, masses = _panels(marginal, starts, width)
    settled = []
    for _ in range(24):
        width /= 2
        starts = np.stack([starts, starts + width], axis=1)
        finer_nodes, finer_masses = _panels(marginal, starts, width)
        change = np.abs((nodes * masses).sum(axis=1) - (finer_nodes * finer_masses).sum(axis=(1, 2)))
        # The cap keeps a noisy, numerically inverted quantile function from being refined everywhere.
        rough = change > max(1e-15, np.sort(change)[::-1][64] if len(change) > 64 else 0)
        settled.append((finer_nodes[~rough].ravel(), finer_masses[~rough].ravel()))
        starts = starts[rough].ravel()
        nodes, masses = (values[rough].reshape(-1, len(_PANEL_NODES)) for values in (finer_nodes, finer_masses))
        if not rough.any():
            break
    all_nodes, all_masses = (
        np.concatenate(parts) for parts in zip(*settled, (nodes.ravel(), masses.ravel()), strict=True)
    )
    return all_nodes[all_masses > 0], all_masses[all_masses > 0] / all_masses.sum()


def _panels(marginal: Continuous, starts: Array, width: float) -> tuple[Array, Array]:
    scores = starts[..., None] + width * (_PANEL_NODES + 1) / 2
    with np.errstate(all="ignore"):
        nodes = marginal.standard_map(marginal.distribution.standard_from_normal(scores))
    reached = np.isfinite(nodes)
    return np.where(reached, nodes, 0.0), reached * width * _PANEL_WEIGHTS * np.exp(-(scores**2) / 2) / 5
