"""Outputs that sit on a bound, as censored runs and as plain ones."""

import numpy as np
from scipy import stats

import polyfid as pf
from benchmarks.markdown import heading, row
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
_TEST_POINTS = 4096
TUNED_ON = {"branin": 30, "borehole": 60, "hartmann3": 50}
HELD_OUT = {"currin": 25, "park": 40, "otl_circuit": 50, "piston": 80, "wing_weight": 80, "ishigami": 100}


class Plain(pf.AutoSurrogate):
    """The same model, blind to bounds."""

    def fit_task(self, task):
        return fit_output(task, Structure(), automatic=True)


def case(name, shape, runs, seed, cheap=False):
    """Its inputs, cheap levels, runs, and test points."""
    dimension, function = _problem(name)
    new = stats.qmc.Sobol(dimension, rng=100).random(1 << 16)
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


def _statistics_hold(model, truth):
    """Whether the intervals hold the probability of leaving the bound, the mean, the deviation and a quantile."""
    on_lower = np.mean(truth == truth.min()) > 0.01
    bound, moments = truth.min() if on_lower else truth.max(), pf.moments(model, effort=0.1)
    off = pf.exceedance(model, float(bound), below=not on_lower, effort=0.1)
    share = np.mean(truth != bound)
    level = 1 - share / 2 if on_lower else share / 2
    intervals = off.interval, moments.mean_interval, moments.std_interval
    intervals += (pf.quantiles(model, float(level), effort=0.1).interval,)
    values = share, truth.mean(), truth.std(), np.quantile(truth, level)
    held = [lower <= value <= upper for (lower, upper), value in zip(intervals, values, strict=True)]
    return abs(off.probability - share), np.mean(held)


def bounds():
    columns = "Shape", "Gain in accuracy", "Coverage", "True over stated error", "Error in P(off the bound)"
    heading(
        "Medians and ranges over the held-out problems; after the slash, for the plain fit.",
        *columns,
        "Statistics held",
    )
    for shape in SHAPES:
        ours, plain = np.empty((2, len(HELD_OUT), 5))
        for place, (name, runs) in enumerate(HELD_OUT.items()):
            inputs, low, top, (new, truth) = case(name, shape, runs, seed=1)
            for table, kind in ((ours, pf.AutoSurrogate), (plain, Plain)):
                model = kind(inputs, low=low).fit(*top, failure_codes=[])
                table[place] = *scores(model, new[:_TEST_POINTS], truth[:_TEST_POINTS]), *_statistics_hold(model, truth)
        gains, both = plain[:, 0] / ours[:, 0], np.array([ours, plain])
        row(
            shape,
            f"{np.median(gains):.1f} ({gains.min():.1f} to {gains.max():.0f})",
            "{:.0%} / {:.0%}".format(*both[..., 1].mean(axis=1)),
            f"{np.median(ours[:, 2]):.1f} ({ours[:, 2].min():.1f} to {ours[:, 2].max():.1f})",
            "{:.3f} / {:.3f}".format(*np.median(both[..., 3], axis=1)),
            "{:.0%} / {:.0%}".format(*both[..., 4].mean(axis=1)),
        )
