"""The marginal likelihood of a kernel's parameters, and the search for the best."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

import numpy as np
from scipy import linalg

from polyfid.arrays import Array
from polyfid.models.gp.stationary_prior import gentle
from polyfid.models.gp.structure import Structure
from polyfid.models.gp.training import TrainingData
from polyfid.models.predictors.functions import Kernel
from polyfid.models.predictors.process import Term
from polyfid.regression.likelihood import Likelihood, minimise

_LEAST_LOG_NUGGET = -32.0
# What a factor of e costs in log probability: in the noise's variance, and in a share away from its usual one.
_NOISE_SLOPE, _SHARE_SLOPE = 0.08, 0.2
_RUNS_FOR_THE_SLOPE = 20  # fewer can do little against it, so they get less of it
_TOLERANCE = 0.1


class KernelPrior(Protocol):
    """A family of kernels of about unit size. Noise and overall scale are not its concern."""

    bounds: Array
    """(parameters, 2)."""
    strides: Array
    """The units in which a search is about equally steep in every parameter."""

    def prepare(self, X: Array) -> None:
        """Make these the training points."""

    def gram(self, parameters: Array) -> tuple[Array, Callable[[Array], Array]]:
        """The kernel between the training points, and the map from ``Likelihood.sensitivity()`` to the gradient.

        Only the matrix's lower triangle need be right, and the caller may overwrite it.
        """

    def changes(self, parameters: Array, weights: Array) -> Array:
        """(n, k): how the kernel times ``weights`` changes with one prior deviation of each parameter."""

    def penalty(self, parameters: Array) -> tuple[float, Array]:
        """Minus the log density of the parameters, and its gradient."""

    def kernel(self, parameters: Array) -> Kernel: ...


def jitter(size: int) -> float:
    """The share of the prior variance that keeps a covariance of this size positive definite in rounding."""
    return 6e-16 * np.sqrt(size + 10)


def noise_evidence(data: TrainingData, structure: Structure) -> tuple[Array, float]:
    """The (q,) variance that repeats show in a standardised row of unit weight, and its degrees of freedom."""
    runs = data.distinct
    if structure.noise is not None:
        return (structure.noise / data.scale) ** 2 * runs.run_weight, 1e4 * bool(structure.noise)
    return runs.scatter / data.scale**2 / max(runs.degrees_of_freedom, 1), runs.degrees_of_freedom


class Evidence:
    """The cost of the logs of the nugget and of the share of the terms ``beside``, then of the prior's parameters."""

    def __init__(
        self, prior: KernelPrior, beside: Sequence[Term], usual_share: float, data: TrainingData, structure: Structure
    ) -> None:
        self.prior, self.data, self._usual_share, self._effort = prior, data, usual_share, structure.effort
        self._trend = data.trend[:, : 1 + (np.ptp(data.trend[:, -1]) > 1e-9)]
        self._beside = (
            sum(term.matrix(data.points, data.points, data.X.shape[1]) for term in beside) if beside else None
        )
        self._scatter, self._repeats = noise_evidence(data, structure)
        # Simulations are usually deterministic, so noise has to earn its place.
        self._noise_slope = 0.0 if self._repeats else _NOISE_SLOPE * min(1, len(data) / _RUNS_FOR_THE_SLOPE)
        self._strides = np.r_[6.0, 3.0, prior.strides]
        most_noise = _LEAST_LOG_NUGGET if structure.noise == 0 else 6.0
        self._bounds = np.vstack([[_LEAST_LOG_NUGGET, most_noise], [-30.0, 30.0], prior.bounds])

    def _solve(self, parameters: Array, more: Array | None = None) -> tuple[Likelihood, Callable[[Array], Array]]:
        (K, pull_back), (nugget, share) = self.prior.gram(parameters[2:]), np.exp(parameters[:2])
        if self._beside is not None:
            K += share * self._beside
        K.flat[:: len(K) + 1] += nugget / self.data.weights + jitter(len(K)) * K.diagonal() * (1 if more is None else 2)
        fit = Likelihood(K if more is None else K + more, self._trend, self.data.Y)
        if self._repeats:
            # Repeats that disagree have their say in the scale.
            own, both = fit.degrees_of_freedom, fit.degrees_of_freedom + self._repeats
            scale = (own * fit.scale + self._repeats * self._scatter / nugget) / both
            change = both * np.log(scale) - own * np.log(fit.scale) + self._repeats * parameters[0]
            fit.cost, fit.scale = fit.cost + change.sum() / 2, scale
        return fit, pull_back

    def likelihood(self, parameters: Array, more: Array | None = None) -> Likelihood:
        """``more`` is added to the covariance."""
        return self._solve(parameters, more)[0]

    def penalty(self, parameters: Array) -> tuple[float, Array]:
        own, slopes = self.prior.penalty(parameters[2:])
        share, slope = gentle(parameters[1:2] - self._usual_share, _SHARE_SLOPE)
        return own + share, np.concatenate([[self._noise_slope], slope, slopes])

    def __call__(self, parameters: Array) -> tuple[float, Array]:
        (fit, pull_back), (penalty, gradient) = self._solve(parameters), self.penalty(parameters)
        # Outputs that share a prior are far from independent, so together they count as one.
        (nugget, share), lower, outputs = np.exp(parameters[:2]), fit.sensitivity(), len(fit.scale)
        by_repeats = self._repeats * (1 - self._scatter / nugget / fit.scale).sum() / 2
        gradient[0] += (nugget * (lower.diagonal() / self.data.weights).sum() + by_repeats) / outputs
        if self._beside is not None:
            gradient[1] += share * np.vdot(lower, self._beside) / outputs
        gradient[2:] += pull_back(lower) / outputs
        return fit.cost / outputs + penalty + self._noise_slope * parameters[0], gradient

    def best_of(self, starts: Sequence[Array]) -> Array:
        trials, costs = np.array(starts), np.full(len(starts), np.inf)
        if self._repeats:
            trials[:, 0] = np.log(self._scatter[0] + 1e-300)
        for place, start in enumerate(trials := trials.clip(*self._bounds.T)):
            with suppress(linalg.LinAlgError):
                costs[place] = self.likelihood(start).cost + self.penalty(start)[0] if len(trials) > 1 else 0.0
        return trials[np.argmin(costs)]

    def improve(self, start: Array, iterations: int) -> Array:
        """Better parameters, at which the covariance can be factorised."""

        def in_strides(steps: Array) -> tuple[float, Array]:
            cost, gradient = self(steps * self._strides)
            return cost, gradient * self._strides

        tolerance, bounds = _TOLERANCE * np.clip(len(self.data) / 50, 1, 4) / self._effort, self._bounds.copy()
        for raised in np.arange(start[0], 9.0, 3.0):
            start, bounds[0, 1] = np.r_[raised, start[1:]], max(bounds[0, 1], raised)
            limits = bounds / self._strides[:, None]
            best, cost = minimise(in_strides, start / self._strides, limits, iterations=iterations, tolerance=tolerance)
            if np.isfinite(cost):
                break
        return best * self._strides
