"""Calibration: how often its intervals hold the true inputs, and its speed beside emcee."""

import time
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import polyfid as pf
from benchmarks.markdown import duration, heading, rounded, row
from polyfid import calibrate

_TIMES = np.linspace(0, 4, 60)
_MIXING = np.random.default_rng(0).normal(size=(3, 10, 4))


def _analytic(name):
    problem = getattr(pf.problems, name)()
    return lambda U: {"y": problem.levels[-1](problem.inputs.from_unit(U))}


def _oscillator(U):
    return {f"u[{t:.3g}]": (1 + U[:, 0]) * np.exp(-(0.1 + U[:, 1]) * t) * np.cos((1 + 2 * U[:, 2]) * t) for t in _TIMES}


def _gauges(U):
    return {
        f"gauge {letter}": np.exp(2 * U[:, 0] * x) / (0.3 + U[:, 1] ** 2 + x * U[:, 0])
        for letter, x in zip("ABCDE", np.linspace(0.2, 1, 5), strict=True)
    }


def _ten(U):
    centred, setting = 2 * U[:, :10] - 1, 2 * U[:, 10:] - 1
    linear = centred @ _MIXING[0] + setting * (centred @ _MIXING[1]) + setting**2 * (centred @ _MIXING[2])
    return dict(zip("pqrs", (linear + 0.5 * centred[:, :4] * centred[:, 4:8]).T, strict=True))


class Case(NamedTuple):
    """A simulator on the unit cube. The inputs at ``settings`` are known."""

    function: object
    dimension: int
    settings: list[int]
    experiments: int
    runs: int
    noise: float = 0.01
    """Over the outputs' standard deviation."""
    estimated: bool = False

    @property
    def names(self):
        return [f"x{j}" for j in range(self.dimension)]

    def model(self, seed):
        U = stats.qmc.LatinHypercube(self.dimension, rng=seed).random(self.runs)
        inputs = pf.Inputs(dict.fromkeys(self.names, stats.uniform()))
        return pf.AutoSurrogate(inputs).fit(U, pd.DataFrame(self.function(U)))

    def experiment(self, seed):
        """The true unknowns, the measurements and their noise."""
        generator = np.random.default_rng([seed, 1])
        spread = pd.DataFrame(self.function(np.random.default_rng(0).random((500, self.dimension)))).std().mean()
        U = np.tile(generator.random(self.dimension), (self.experiments, 1))
        U[:, self.settings] = generator.random((self.experiments, len(self.settings)))
        exact, points = pd.DataFrame(self.function(U)), pd.DataFrame(U, columns=self.names)
        measured = exact + self.noise * spread * generator.standard_normal(exact.shape)
        known = points.iloc[:, self.settings]
        return points.drop(columns=known.columns).iloc[0], measured.join(known), self.noise * spread


POOR = {
    "Forrester, one measurement": Case(_analytic("forrester"), 1, [], 1, 7),
    "Branin, 6 experiments": Case(_analytic("branin"), 2, [1], 6, 12),
    "Currin, 15 experiments": Case(_analytic("currin"), 2, [0], 15, 12),
    "Hartmann, 5 experiments": Case(_analytic("hartmann3"), 3, [0], 5, 30),
    "Ishigami, 8 experiments": Case(_analytic("ishigami"), 3, [2], 8, 24),
    "Park, 10 experiments, noise estimated": Case(_analytic("park"), 4, [1, 3], 10, 12, estimated=True),
    "Five gauges": Case(_gauges, 2, [], 1, 8),
    "A curve of 60 values, 2 experiments": Case(_oscillator, 3, [0], 2, 24),
}
TIMED = {
    "Branin": Case(_analytic("branin"), 2, [1], 3, 60, 0.05),
    "Five gauges": Case(_gauges, 2, [], 1, 50, 0.05),
    "Borehole": Case(_analytic("borehole"), 8, [3, 5], 4, 80, 0.05),
    "Ten inputs": Case(_ten, 11, [10], 5, 250, 0.05),
}
_SURROGATES, _EXPERIMENTS = 10, 200


def calibrated_coverage(cases=POOR):
    heading(
        f"95% intervals in {_EXPERIMENTS} simulated experiments, on {_SURROGATES} surrogates. The noise is 1%.",
        *("Problem", "Runs", "Surrogate's error", "Intervals that hold", "Width over the prior's"),
        *("Converged", "Said to be unexplained"),
    )
    for name, case in cases.items():
        models, held, widths, checks = [case.model(seed) for seed in range(_SURROGATES)], [], [], []
        for seed in range(_EXPERIMENTS):
            truth, observed, noise = case.experiment(seed)
            found = calibrate(models[seed % _SURROGATES], observed, noise=None if case.estimated else noise, seed=seed)
            lower, upper = np.transpose(list(found.interval.values()))
            held.append((lower <= truth) & (truth <= upper))
            widths.append((upper - lower) / 0.95)
            checks.append((found.converged, not found.explained))
        error = np.median([model.fit_.field_error for model in models])
        shares = [error, np.mean(held), np.median(widths), *np.mean(checks, axis=0)]
        row(name, case.runs, *(f"{share:.0%}" for share in shares))


def _emcee_rate(model, observed, noise, posterior, walkers, moves):
    """Effective samples a second, once burnt in. Its vectorised likelihood has the surrogate's error if ours has."""
    import emcee

    names, sought = list(model.input_names_), posterior.positions
    X, Y = observed.reindex(columns=names).to_numpy(), observed[list(model.output_names_)].to_numpy()
    with_error = posterior._likelihood.is_local

    def log_density(points):
        inside, found = ((points > 0) & (points < 1)).all(axis=1), np.full(len(points), -np.inf)
        if inside.any():
            whole = np.tile(X, (inside.sum(), 1, 1))
            whole[:, :, sought] = points[inside, None]
            predicted = np.reshape(model.predict(whole.reshape(-1, len(names)), with_error), (-1, len(whole), *Y.shape))
            variances = noise**2 + np.square(predicted[1:]).sum(axis=0)
            found[inside] = -((predicted[0] - Y) ** 2 / variances + np.log(variances)).sum(axis=(1, 2)) / 2
        return found

    sampler = emcee.EnsembleSampler(walkers, len(sought), log_density, vectorize=True, moves=moves)
    steps = 600 if len(sought) < 3 else 1500
    sampler.random_state = np.random.RandomState(0).get_state()
    start = time.process_time()
    sampler.run_mcmc(posterior.samples.drop_duplicates().to_numpy()[:walkers], steps)
    seconds = time.process_time() - start
    return steps * walkers / sampler.get_autocorr_time(tol=0).max() / seconds


def calibrated_speed(cases=TIMED, repeats=16):
    import emcee

    heading(
        "Effective samples a second, for the worst input. The best emcee is of 32 or 512 walkers, and two moves.",
        *("Problem", "Unknowns", "Time", "Effective samples, stated", "From the scatter of means", "A second"),
        *("Over emcee's default", "Over its best"),
    )
    for name, case in cases.items():
        model, (_, observed, noise) = case.model(0), case.experiment(0)
        calibrate(model, observed, noise=noise)
        start = time.process_time()
        found = [calibrate(model, observed, noise=noise, seed=seed) for seed in range(repeats)]
        seconds = (time.process_time() - start) / repeats
        stated = np.mean([each.effective_samples for each in found])
        scatter = pd.DataFrame([each.mean for each in found]).var() / found[0].samples.var()
        rates = [
            _emcee_rate(model, observed, noise, found[0], walkers, moves)
            for walkers in (32, 512)
            for moves in (emcee.moves.StretchMove(), emcee.moves.DEMove())
        ]
        rate = stated / seconds
        figures = stated, 1 / scatter.mean(), rate, rate / rates[0], rate / max(rates)
        row(name, len(found[0].names), duration(seconds), *map(rounded, figures))
