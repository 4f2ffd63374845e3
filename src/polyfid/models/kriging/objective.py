"""A form of Gaussian process, and the penalised marginal likelihood of its parameters."""

import itertools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from polyfid.arrays import Array
from polyfid.models.kriging.process import SCALED, Covariance, Term, Trend
from polyfid.models.kriging.setting import Setting
from polyfid.models.kriging.stationary import StationaryPrior, gentle
from polyfid.models.priors import Prior
from polyfid.polynomials.basis import Basis
from polyfid.regression.likelihood import Likelihood

_LEAST_LOG_VARIANCE = -36.0
_CONSTANT_VARIANCE = 9.0
# What a factor of e costs in log probability: in a variance away from its usual one, and in the noise's.
_VARIANCE_SLOPE, _NOISE_SLOPE = 0.2, 0.15
NO_NOISE = 1e-8
"""As a share of the output's variance."""
# How far each kind of parameter moves for the same change in likelihood as a log length, roughly.
_VARIANCE_STRIDE, _NOISE_STRIDE = 3.0, 8.0
# Starts to choose from: a change in the log lengths, and the log of the noise's share.
_STARTS = ((-1.0, -7.0), (0.0, -7.0), (1.5, -12.0))


@dataclass(frozen=True)
class Part:
    role: str
    prior: Callable[[Setting], Prior]
    variance: float = 1.0
    """The usual one, as a share of the output's."""


@dataclass(frozen=True)
class Form:
    """A family of Gaussian processes."""

    name: str
    parts: tuple[Part, ...]
    degree: int = 1
    """Of the trend. Each degree's coefficients have a fitted variance, so a trend that is not there fades."""
    slope_degree: int = 0
    """Of ρ, as a polynomial in the inputs."""
    noise: float | None = None
    """Its standard deviation, if known."""
    trend_variance: float = 0.1
    tolerance: float = 0.05
    handicap: float = 0.0
    """In log likelihood, against other forms."""
    quick: bool = False
    """Whether parameters that already predict well from a hundred runs need only a polish on more."""


@dataclass(frozen=True, eq=False)
class Trained:
    prior: Covariance
    trend_means: Array
    trend_variances: Array
    noise: float
    penalty: float
    freedom_used: float
    """About how many of the parameters the runs decided."""


def jitter(size: int) -> float:
    """The share of the prior variance that keeps a covariance of this size positive definite in rounding."""
    return 2e-16 * (size + 20)


def likelihood_of(K: Array, setting: Setting, trend: Array, means: Array, variances: Array, noise: float) -> Likelihood:
    """K is the (n + p, n + p) matrix with the kernel in its corner. The trend's prior enters as p more observations."""
    n = len(setting)
    diagonal = np.einsum("ii->i", K)
    diagonal[:n] += noise / setting.counts
    diagonal[n:] = variances
    if setting.inherited is not None:
        target = K[:n, :n] if setting.carry else diagonal[:n]
        target += setting.slope_guess**2 * setting.inherited
    return Likelihood(K, trend, np.concatenate([setting.y, means])[:, None], unit_scale=True)


class Objective:
    """Parameters: the log variances of the parts, of the trend's blocks and of the noise; then each part's own."""

    def __init__(self, form: Form, setting: Setting) -> None:
        self._form, self._setting = form, setting
        self._priors = [part.prior(setting) for part in form.parts]
        scaled = None if setting.lower is None else setting.basis(form.slope_degree)
        self._trend = Trend(setting.basis(form.degree), scaled)
        columns = self._trend(setting.points)
        self._columns = np.vstack([columns, np.eye(columns.shape[1])])
        orders = [np.minimum(_orders(basis, setting), 9) for basis in (self._trend.plain, scaled) if basis is not None]
        labels = np.concatenate([order + 10 * place for place, order in enumerate(orders)])
        self._free = labels % 10 > 0
        _, self._blocks, sizes = np.unique(labels[self._free], return_inverse=True, return_counts=True)
        self._block_sizes = sizes[self._blocks]
        self._fixed_variances = np.where(labels == 0, _CONSTANT_VARIANCE, 1.0)
        self._means = np.where(labels == 10, setting.usual_slope, 0.0)

        self._usual = np.log([part.variance for part in form.parts] + [form.trend_variance] * len(sizes))
        scatter, repeats = setting.scatter
        known = None if form.noise is None else np.log(max((form.noise / setting.scale) ** 2, 1e-300))
        noise_start = np.log(scatter) if repeats else np.log(1e-3 * form.parts[0].variance)
        self._head = len(self._usual) + 1
        ends = self._head + np.cumsum([0] + [len(prior.start) for prior in self._priors])
        self._slots = [slice(start, stop) for start, stop in itertools.pairwise(ends)]
        self.start = np.concatenate([self._usual, [noise_start], *(prior.start for prior in self._priors)])
        limits = [(_LEAST_LOG_VARIANCE, 18.0)] * len(self._usual)
        limits.append((_LEAST_LOG_VARIANCE, 2.0) if known is None else (known, known))
        self.bounds = np.vstack([limits, *(prior.bounds for prior in self._priors)])

    @property
    def strides(self) -> Array:
        """The units in which the search is about equally steep in every parameter."""
        own = (
            prior.strides if isinstance(prior, StationaryPrior) else np.ones(len(prior.start)) for prior in self._priors
        )
        return np.concatenate([np.full(self._head - 1, _VARIANCE_STRIDE), [_NOISE_STRIDE], *own])

    def best_start(self) -> Array:
        """From too long lengths or too small a variance, the first step would explain everything as noise."""
        lengthen, options = np.zeros(len(self.start)), [(np.inf, self.start)]
        for prior, slot in zip(self._priors, self._slots, strict=True):
            lengthen[slot] = prior.lengthening if isinstance(prior, StationaryPrior) else 0.0
        n, noise, parts = len(self._setting), self._head - 1, len(self._priors)
        noise_is_free = self._form.noise is None and not self._setting.scatter[1]
        for change, share in _STARTS if lengthen.any() else ():
            start = self.start + change * lengthen
            start[noise] = start[0] + share if noise_is_free else start[noise]
            with suppress(linalg.LinAlgError):
                likelihood = self._likelihood(start.clip(*self.bounds.T))[0]
                factor = max(float(likelihood.weights[:n, 0] @ self._setting.y) / n, 1e-6)
                start[:parts] += np.log(factor)
                start[noise] += np.log(factor) * noise_is_free
                options.append((likelihood.cost + n / 2 * (1 + np.log(factor) - factor), start))
        return min(options, key=lambda option: option[0])[1]

    def _trend_variances(self, variances: Array) -> Array:
        own = self._fixed_variances.copy()
        own[self._free] = variances[len(self._priors) + self._blocks] / self._block_sizes
        return own

    def _likelihood(self, parameters: Array) -> tuple[Likelihood, list[tuple[Array, Callable[[Array], Array], Any]]]:
        """With each part's scaled matrix, its map to the gradient, and its scale."""
        setting, variances = self._setting, np.exp(parameters[: self._head])
        n, size = len(setting), len(self._columns)
        K, grams = np.zeros((size, size)), []
        for part, prior, slot, variance in zip(self._form.parts, self._priors, self._slots, variances, strict=False):
            gram, pull_back = prior.gram(parameters[slot])
            np.einsum("ii->i", gram)[:] *= 1 + jitter(n)
            factor = (
                variance * np.outer(setting.points[:, -1], setting.points[:, -1]) if part.role == SCALED else variance
            )
            gram *= factor
            K[:n, :n] += gram
            grams.append((gram, pull_back, factor))
        trend_variances = self._trend_variances(variances)
        return likelihood_of(K, setting, self._columns, self._means, trend_variances, variances[-1]), grams

    def without_noise(self, parameters: Array) -> Array | None:
        """A second start for a search that ended in noise, if noise is in doubt: from there it cannot get back."""
        noise = self._head - 1
        if self._form.noise is not None or self._setting.scatter[1] or parameters[noise] < np.log(NO_NOISE):
            return None
        start = (parameters if parameters[noise] < np.log(1e-2) else self.start).copy()
        start[noise] = _LEAST_LOG_VARIANCE
        return start

    def unexplained(self, parameters: Array) -> float:
        """The mean squared leave-one-out error."""
        return float(np.mean(self._likelihood(parameters)[0].leave_one_out()[0][: len(self._setting)] ** 2))

    def __call__(self, parameters: Array) -> tuple[float, Array]:
        setting, n, variances = self._setting, len(self._setting), np.exp(parameters[: self._head])
        (likelihood, grams), trend_variances = self._likelihood(parameters), self._trend_variances(variances)
        sensitivity = likelihood.sensitivity()
        corner, diagonal = sensitivity[:n, :n], sensitivity.diagonal()

        cost, gradient = self.penalty(parameters)
        for place, (slot, (gram, pull_back, factor)) in enumerate(zip(self._slots, grams, strict=True)):
            gradient[place] += np.einsum("ij,ij->", corner, gram)
            gradient[slot] += pull_back(corner * factor)
        gradient[len(grams) : self._head - 1] += np.bincount(self._blocks, (diagonal[n:] * trend_variances)[self._free])
        gradient[self._head - 1] += variances[-1] * (diagonal[:n] / setting.counts).sum()
        return cost + likelihood.cost, gradient

    def penalty(self, parameters: Array) -> tuple[float, Array]:
        gradient, noise = np.zeros(len(parameters)), self._head - 1
        cost, gradient[:noise] = gentle(parameters[:noise] - self._usual, _VARIANCE_SLOPE)
        scatter, repeats = self._setting.scatter
        if self._form.noise is None and repeats:
            surprise = scatter * np.exp(-parameters[noise])
            cost += repeats / 2 * (surprise - np.log(surprise) - 1)
            gradient[noise] = repeats / 2 * (1 - surprise)
        elif self._form.noise is None:
            # Simulations are usually deterministic, so noise has to earn its place.
            cost += _NOISE_SLOPE * (parameters[noise] - _LEAST_LOG_VARIANCE)
            gradient[noise] = _NOISE_SLOPE
        for prior, slot in zip(self._priors, self._slots, strict=True):
            own, gradient[slot] = prior.penalty(parameters[slot])
            cost += own
        return cost, gradient

    def trained(self, parameters: Array) -> Trained:
        variances = np.exp(parameters[: self._head])
        terms = tuple(
            Term(part.role, float(variance), prior.kernel(parameters[slot]))
            for part, prior, slot, variance in zip(self._form.parts, self._priors, self._slots, variances, strict=False)
        )
        moves = (parameters - self.start)[self._head :] ** 2
        return Trained(
            Covariance(terms, self._trend),
            self._means,
            self._trend_variances(variances),
            float(variances[-1]),
            self.penalty(parameters)[0],
            1 + float((moves / (moves + 1)).sum()),
        )


def _orders(basis: Basis, setting: Setting) -> Array:
    """Each term's degree, with a category's contrasts as 1."""
    labelled = ~setting.space.inputs.numeric
    degrees = basis.index_set.factor_degrees
    return np.where(labelled[basis.index_set.factor_inputs], np.minimum(degrees, 1), degrees).sum(axis=1)
