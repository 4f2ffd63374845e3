"""Mixtures of Student's t distributions, fitted to points: the sampler's proposals, and priors from samples."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import gammaln

from polyfid.arrays import Array

_DEEPEST = 6
_SPLITS_WITHOUT_GAIN = 1
# In nats a point. A cut through a smooth density costs that much more than the overlapping components that follow.
_COST_OF_A_CUT = 0.08
_REFINEMENTS = 3


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: Array
    centres: Array
    """(k, d)."""
    roots: Array
    """(k, d, d): the Cholesky factors of the scale matrices."""
    degrees_of_freedom: float = 1e6

    @classmethod
    def fitted(cls, points: Array, counts: Array | None = None) -> Self:
        """Nearly Gaussian components, as many as distinct ``points`` support."""
        counts = np.ones(len(points)) if counts is None else counts
        clusters = _split(points, np.arange(len(points)), 0, _SPLITS_WITHOUT_GAIN)[1]
        shares = np.zeros((len(clusters), len(points)))
        for share, rows in zip(shares, clusters, strict=True):
            share[rows] = 1
        mixture = cls._from_shares(points, shares, counts)
        for _ in range(_REFINEMENTS * (len(clusters) > 1)):
            shares = mixture.shares(points)
            mixture = cls._from_shares(points, shares[shares.sum(axis=1) > points.shape[1] + 2], counts)
        return mixture

    @classmethod
    def _from_shares(cls, points: Array, shares: Array, counts: Array) -> Self:
        masses = shares * counts
        totals = masses.sum(axis=1)
        centres = masses @ points / totals[:, None]
        departures = points - centres[:, None]
        covariances = (departures * (masses / totals[:, None])[:, :, None]).transpose(0, 2, 1) @ departures
        return cls(totals / totals.sum(), centres, _roots(covariances, centres))

    @cached_property
    def _whitening(self) -> tuple[Array, Array]:
        inverses = np.linalg.inv(self.roots)
        return inverses.reshape(-1, inverses.shape[2]), (inverses @ self.centres[:, :, None]).reshape(-1, 1)

    @cached_property
    def log_peaks(self) -> Array:
        """(k,): of each component's density, times its weight."""
        nu, dimension = self.degrees_of_freedom, self.centres.shape[1]
        constant = gammaln((nu + dimension) / 2) - gammaln(nu / 2) - dimension / 2 * np.log(nu * np.pi)
        return np.log(self.weights) - np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(axis=1) + constant

    def distances(self, points: Array) -> Array:
        """(k, n): the squared Mahalanobis distance from each component."""
        matrix, offsets = self._whitening
        white = (matrix @ points.T - offsets).reshape(*self.centres.shape, -1)
        return np.einsum("kdn,kdn->kn", white, white)

    def shares_and_log_density(self, distances: Array) -> tuple[Array, Array]:
        nu, dimension = self.degrees_of_freedom, self.centres.shape[1]
        logs = self.log_peaks[:, None] - (nu + dimension) / 2 * np.log1p(distances / nu)
        peak = logs.max(axis=0)
        shares = np.exp((logs - peak).clip(-60))
        total = shares.sum(axis=0)
        return shares / total, peak + np.log(total)

    def shares(self, points: Array) -> Array:
        """(k, n): the probability that each point came from each component."""
        return self.shares_and_log_density(self.distances(points))[0]

    def log_density(self, points: Array) -> Array:
        return self.shares_and_log_density(self.distances(points))[1]

    def scatter(self, components: Array, generator: np.random.Generator) -> Array:
        """(n, d): Gaussian departures, each with the scale matrix of its component."""
        normals = generator.standard_normal((len(components), self.centres.shape[1]))
        for component, root in enumerate(self.roots):
            rows = np.flatnonzero(components == component)
            normals[rows] = normals[rows] @ root.T
        return normals

    def sample(self, count: int, generator: np.random.Generator) -> Array:
        components = generator.choice(len(self.weights), count, p=self.weights)
        stretch = np.sqrt(self.degrees_of_freedom / generator.chisquare(self.degrees_of_freedom, (count, 1)))
        return self.centres[components] + stretch * self.scatter(components, generator)


def _roots(covariances: Array, centres: Array) -> Array:
    floor = 1e-12 * np.diagonal(covariances, axis1=-2, axis2=-1) + (1e-14 * centres) ** 2 + 1e-60
    return np.linalg.cholesky(covariances + floor[..., None] * np.eye(centres.shape[-1]))


def _optimism(sizes: Array, dimension: int) -> Array:
    """How much better a Gaussian fits its own points than new ones, in nats; twice that, as the cuts are chosen too."""
    return (dimension + 1) * (dimension + 2) * sizes / (sizes - dimension - 2)


def _split(points: Array, rows: Array, depth: int, patience: int) -> tuple[float, list[Array]]:
    """The gain in log likelihood from cutting these rows into clusters, and the clusters."""
    gain, upper = _best_cut(points[rows]) if depth < _DEEPEST else (0.0, None)
    if upper is None or (gain <= 0 and not patience):
        return 0.0, [rows]
    patience = _SPLITS_WITHOUT_GAIN if gain > 0 else patience - 1
    (first, these), (second, those) = (_split(points, rows[side], depth + 1, patience) for side in (upper, ~upper))
    return (gain + first + second, these + those) if gain + first + second > 0 else (0.0, [rows])


def _best_cut(points: Array) -> tuple[float, Array | None]:
    """Across an input or the longest axis, at its mean or at its widest gap."""
    count, dimension = points.shape
    fewest = 2 * dimension + 6
    if count < 2 * fewest:
        return 0.0, None
    centred = points - points.mean(axis=0)
    centred /= centred.std(axis=0) + 1e-300
    variances, axes = np.linalg.eigh(centred.T @ centred / count)
    white = centred @ (axes / np.sqrt(variances.clip(1e-14)))
    along = np.vstack([centred.T, white[:, -1]])
    ordered = np.sort(along, axis=1)[:, fewest - 1 : count - fewest + 1]
    gaps = ordered[np.arange(len(along)), np.diff(ordered, axis=1).argmax(axis=1)]
    cuts = np.vstack([along > 0, along > gaps[:, None]])
    sizes = cuts.sum(axis=1)
    if not (allowed := (sizes >= fewest) & (sizes <= count - fewest)).any():
        return 0.0, None
    cuts, sizes = cuts[allowed], np.array([sizes[allowed], count - sizes[allowed]])
    firsts = cuts @ white
    seconds = np.array([(part := white[cut]).T @ part for cut in cuts])
    means = np.array([firsts, -firsts]) / sizes[..., None]
    covariances = np.array([seconds, white.T @ white - seconds]) / sizes[..., None, None]
    volumes = np.linalg.slogdet(covariances - means[..., None] * means[..., None, :] + 1e-12 * np.eye(dimension))[1]
    gains = (sizes * (np.log(sizes / count) - volumes / 2) - _optimism(sizes, dimension)).sum(axis=0)
    whole = -count * np.linalg.slogdet(white.T @ white / count + 1e-12 * np.eye(dimension))[1] / 2
    best = int(gains.argmax())
    return float(gains[best] - whole + _optimism(np.array(count), dimension) + _COST_OF_A_CUT * count), cuts[best]
