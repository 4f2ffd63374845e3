"""Draws of a covariance's parameters from their posterior, for runs too few to pin them down."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import linalg

from polyfid.arrays import Array

_LEAPS = 5
_FIRST_STEP, _LONGEST_STEP = 0.3, 0.6


def wander(
    objective: Callable[[Array], tuple[float, Array]], start: Array, bounds: Array, count: int
) -> Iterator[Array]:
    """A short Hamiltonian Monte Carlo chain on ``exp(-cost)``, the same every time. It yields after each trajectory.

    The step adapts throughout, so the chain is only roughly stationary: its job is to show what else is plausible.
    """
    generator, low, high = np.random.default_rng(0), bounds[:, 0], bounds[:, 1]
    position, step = start, _FIRST_STEP
    cost, gradient = objective(start)
    for _ in range(count):
        momentum = generator.normal(size=len(start)) * (low < high)
        allowance = cost + momentum @ momentum / 2 + generator.exponential()
        trial, trial_cost, trial_gradient = position, cost, gradient
        try:
            for _ in range(_LEAPS):
                momentum = momentum - step / 2 * trial_gradient * (low < high)
                free = trial + step * momentum
                trial = free.clip(low, high)
                trial_cost, trial_gradient = objective(trial)
                momentum = np.where(trial == free, momentum, -momentum) - step / 2 * trial_gradient * (low < high)
                if not trial_cost + momentum @ momentum / 2 < allowance + 30:
                    break
        except linalg.LinAlgError:
            trial_cost = np.inf
        if trial_cost + momentum @ momentum / 2 < allowance:
            position, cost, gradient, step = trial, trial_cost, trial_gradient, min(1.15 * step, _LONGEST_STEP)
        else:
            step *= 0.65
        yield position
