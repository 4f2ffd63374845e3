"""Outputs that sit on a bound, as censored runs and as plain ones."""

import numpy as np
from scipy import stats

import polyfid as pf
from polyfid.models.gp.structure import Structure
from polyfid.models.multifidelity.autoregressive import fit_output


def _problem(name):
    problem = getattr(pf.problems, name)()
    return len(problem.inputs), lambda U, level=-1: problem.levels[level](problem.inputs.from_unit(U))


def _sigmoid(low, high, values):
    return np.clip((values - low) / (high - low), 0, 1)


# From a smooth output and its quantiles, to one with a bound.
SHAPES = {
    "zero in 60%": lambda y, q: np.maximum(y - q(0.6), 0),
    "zero in 85%": lambda y, q: np.maximum(y - q(0.85), 0),
    "capped in 25%": lambda y, q: np.minimum(y, q(0.75)),
    "both bounds": lambda y, q: _sigmoid(q(0.3), q(0.8), y),
    "square onset": lambda y, q: np.maximum(y - q(0.5), 0) ** 2,
    "saturating": lambda y, q: -np.expm1(-np.maximum(y - q(0.4), 0) / (q(0.8) - q(0.4))),
    "jump": lambda y, q: np.where(y > q(0.5), y - q(0.05), 0),
}
TUNED_ON = {"branin": 30, "borehole": 60, "hartmann3": 50}
HELD_OUT = {"currin": 25, "park": 40, "otl_circuit": 50, "piston": 80, "wing_weight": 80, "ishigami": 100}


class Plain(pf.AutoSurrogate):
    """The same model, blind to bounds."""

    def fit_task(self, task):
        return fit_output(task, Structure(), automatic=True)


def case(name, shape, runs, seed, cheap=False):
    """Its inputs, cheap levels, runs, and test points."""
    dimension, function = _problem(name)
    new = np.random.default_rng(100).random((4000, dimension))
    truth, U = function(new), stats.qmc.LatinHypercube(dimension, rng=seed).random(runs)

    def bounded(values):
        return SHAPES[shape](values, lambda share: np.quantile(truth, share))

    low, top = ([(U, bounded(function(U, -2)))], U[: runs // 4]) if cheap else ([], U)
    inputs = pf.Inputs({f"u{j}": stats.uniform() for j in range(dimension)})
    return inputs, low, (top, bounded(function(top))), (new, bounded(truth))


def scores(model, new, truth):
    """The error over the standard deviation, the coverage, and the true over the stated error."""
    error, (lower, upper) = np.sqrt(np.mean((model.predict(new) - truth) ** 2)), model.predict_interval(new)
    return error / truth.std(), np.mean((lower <= truth) & (truth <= upper)), error / model.summary().outputs[0].rmse
