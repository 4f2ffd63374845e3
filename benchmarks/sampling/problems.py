"""Levels of 50 to 500 inputs. The costs are nominal, as of solvers whose work grows faster than their grids."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri


class Case(NamedTuple):
    """Standard normal inputs, or uniform on [0, 1]. The levels go from the cheapest to the best."""

    dimension: int
    normal: bool
    functions: list[Callable]
    costs: list[float]


def _coarsened(Z, steps):
    """Fewer, longer increments of the same Brownian path."""
    return Z.reshape(len(Z), steps, -1).sum(axis=2) * np.sqrt(steps / Z.shape[1])


def _field(Z, cells, decay):
    x, k = (np.arange(cells) + 0.5) / cells, np.arange(1, Z.shape[1] + 1)[:, None]
    return x, Z @ (np.cos(np.pi * k * x) / k**decay)


def diffusion(cells, Z):
    """u(1/2) for -(a u')' = 1, with a lognormal a."""
    x, field = _field(Z, cells, 1.0)
    resistance = np.exp(-0.7 * field)
    flux = (resistance @ x / resistance.sum(axis=1))[:, None] - x
    return (flux * resistance)[:, : cells // 2].sum(axis=1) / cells


def asian_option(steps, Z):
    prices = 100 * np.exp(np.cumsum((0.05 - 0.02) / steps + 0.2 * _coarsened(Z, steps) / np.sqrt(steps), axis=1))
    return np.maximum(prices.mean(axis=1) - 100, 0)


def sobol_g(kept, U):
    a = np.arange(1, kept + 1) / 2
    return np.prod((np.abs(4 * U[:, :kept] - 2) + a) / (1 + a), axis=1)


def weakest_link(stride, Z):
    """The peak of a rough field, sought on a coarser or finer grid."""
    x, field = _field(Z, 256 // stride, 0.9)
    return (4 * x * (1 - x) * (3 + field)).max(axis=1)


def empirical(kind, U):
    """A response of 500 inputs, a formula with noise, and a formula for something else."""
    weights = 1 / np.sqrt(np.arange(1, 501))
    load, other = (U - 0.5) @ weights, (U - 0.5) @ (weights * np.cos(np.arange(500)))[::-1]
    if kind == "unrelated":
        return other
    if kind == "formula":
        return load + 0.05 * np.sin(400 * other)
    return np.exp(0.6 * load) + 0.3 * np.abs(other) * U[:, 0]


def oscillator(steps, Z):
    """The peak displacement of a Duffing oscillator under white noise."""
    forces, step = _coarsened(Z, steps).T.copy(), 10 / steps
    x, v, peak = np.zeros((3, len(Z)))
    for force in forces:
        v = v - step * (0.3 * v + x + 0.3 * np.tanh(x) * np.abs(x)) + np.sqrt(step) * force
        x = x + step * v
        peak = np.maximum(peak, np.abs(x))
    return peak


def cantilever(elements, Z):
    """The tip deflection, with a lognormal stiffness in each of 499 slices and a random load."""
    x, field = _field(Z[:, 1:], elements, 0.6)
    return (1 + 0.15 * Z[:, 0]) * (np.exp(0.25 * field) @ (1 - x) ** 2) / elements


def project(kept, U):
    """The longest path through 12 stages of 10 tasks, of which the cheap levels see the longest few."""
    durations = (1 + 3 * U.reshape(len(U), 12, 10) ** 2) * 0.93 ** np.arange(10)
    ends = np.zeros((len(U), kept))
    for stage in range(12):
        ends = np.maximum(ends, np.roll(ends, 1, axis=1)) + durations[:, stage, :kept]
    return ends.max(axis=1)


def queue(batch, U):
    """The mean wait of 150 customers, or of batches of them."""
    times = -np.log1p(-U).reshape(len(U), 2, -1, batch).sum(axis=3)
    backlog = np.cumsum(0.85 * times[:, 0] - times[:, 1], axis=1)
    return (backlog - np.minimum.accumulate(backlog.clip(max=0), axis=1)).mean(axis=1)


def exceedance(cells, Z):
    """Whether the diffusion's solution exceeds a limit, about one time in four."""
    return (diffusion(cells, Z) > 0.138).astype(float)


def losses(kept, Z):
    """A sum of lognormal losses with a common factor: a heavy tail."""
    sizes = 1 / np.arange(1, kept + 1)
    return np.exp(0.7 * Z[:, :1] + 0.7 * Z[:, 1 : kept + 1]) @ sizes


def _case(function, dimension, normal, settings, costs):
    return Case(dimension, normal, [partial(function, setting) for setting in settings], costs)


TUNED_ON = {
    "diffusion": _case(diffusion, 100, True, (8, 32, 128), [0.004, 0.06, 1]),
    "asian_option": _case(asian_option, 64, True, (4, 16, 64), [0.01, 0.1, 1]),
    "sobol_g": _case(sobol_g, 50, False, (4, 15, 50), [0.005, 0.05, 1]),
    "weakest_link": _case(weakest_link, 200, True, (16, 4, 1), [0.004, 0.06, 1]),
    "empirical": _case(empirical, 500, False, ("unrelated", "formula", "best"), [0.01, 0.02, 1]),
}
HELD_OUT = {
    "oscillator": _case(oscillator, 200, True, (20, 50, 200), [0.01, 0.06, 1]),
    "cantilever": _case(cantilever, 500, True, (8, 32, 128, 512), [0.002, 0.016, 0.125, 1]),
    "project": _case(project, 120, False, (3, 6, 10), [0.02, 0.15, 1]),
    "queue": _case(queue, 300, False, (15, 1), [0.01, 1]),
    "exceedance": _case(exceedance, 100, True, (8, 32, 128), [0.004, 0.06, 1]),
    "losses": _case(losses, 80, True, (3, 20, 79), [0.005, 0.1, 1]),
}
CASES = TUNED_ON | HELD_OUT


def _hashed(U, salt):
    """Uniform, but too rough for Sobol points or a surrogate to help."""
    return (salt * (U[:, 0] + np.sqrt(2) * U[:, 1])) % 1


def _base(U):
    return _hashed(U, 100_003)


# The two levels, on the unit square, and the mean of the better.
SKEWED = {
    "a spike in 5% of runs": ([_base, lambda U: _base(U) + 0.5 * (_hashed(U, 31_337) < 0.05)], 0.525),
    "lognormal noise": (
        [_base, lambda U: _base(U) + 0.05 * np.exp(ndtri(_hashed(U, 31_337)))],
        0.5 + 0.05 * np.exp(0.5),
    ),
}
