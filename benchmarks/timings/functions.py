"""Cheap problems for timings, in any number of inputs and outputs."""

import numpy as np
from scipy import stats

import polyfid as pf


def uniform_inputs(count):
    return pf.Inputs({f"x{j}": stats.uniform(-1, 2) for j in range(count)})


def uniform_points(rows, inputs, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (rows, inputs))


def smooth(X, outputs=1):
    """(n, outputs) values. Later inputs matter less."""
    orders = np.arange(1, X.shape[1] + 1)[:, None]
    values = X @ (0.5 * np.cos(orders * np.linspace(0, 1, outputs)) / orders)
    return np.exp(values, out=values)


def dependent_inputs():
    distributions = {
        "E": stats.lognorm(0.15),
        "load": stats.gumbel_r(1, 0.2),
        "h": stats.norm(1, 0.05),
        "wear": stats.gamma(3, scale=0.1),
        "fit": stats.beta(2, 5),
    }
    return pf.Inputs(distributions, correlation={("E", "load"): 0.5})


def dependent_output(X):
    E, load, h, wear, fit = X.T
    return load / E / h**3 + wear * fit
