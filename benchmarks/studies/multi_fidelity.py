"""The automatic surrogate's errors and intervals beside SMT's co-kriging, on nested Latin designs."""

from contextlib import closing
from functools import partial

import numpy as np
from scipy import stats

import polyfid as pf
from benchmarks.clock import relative_error
from benchmarks.markdown import heading, row
from benchmarks.peers import fit_mfk
from benchmarks.worker import Worker

ERROR_FLOOR, SEEDS = 1e-4, 3
PROBLEMS = (
    "borehole",
    "branin",
    "cantilever",
    "currin",
    "hartmann3",
    "hartmann6",
    "inclusions",
    "lognormal_field",
    "nonlinear_sine",
    "park",
)


def splits(name):
    """The cheap runs, the expensive ones and a test set, in the unit cube. They are the problem's last two levels."""
    problem = getattr(pf.problems, name)()
    dimension, (cheap, expensive) = len(problem.inputs), problem.levels[-2:]
    rows = max(3 * dimension + 3, 12)

    def runs(level, U):
        return U, level(problem.inputs.from_unit(U))

    test = runs(expensive, np.random.default_rng(100).uniform(0.001, 0.999, (300, dimension)))
    for seed in range(SEEDS):
        sampler = stats.qmc.LatinHypercube(dimension, rng=seed)
        U = sampler.random(rows)
        yield runs(cheap, np.vstack([U, sampler.random(4 * rows)])), runs(expensive, U), test


def smt_figures(clock, name):
    errors, covered = [], []
    for low, top, (new, truth) in splits(name):
        model = fit_mfk(low, top)
        mean, deviation = model.predict_values(new).ravel(), model.predict_variances(new).ravel().clip(0) ** 0.5
        errors.append(relative_error(mean, truth))
        covered.append(np.mean(np.abs(mean - truth) <= 1.96 * deviation))
    clock.send("error", np.median(errors))
    clock.send("coverage", np.mean(covered))


def levels(peers):
    columns = "Problem", "Expensive runs", "Expensive alone", "AutoSurrogate", "Coverage", "SMT MFK", "Coverage"
    heading("Median errors over three designs, with five cheap runs for each expensive one.", *columns)
    gains, coverages = [], []
    with closing(Worker(peers)) as worker:
        for name in PROBLEMS:
            errors, covered = [], []
            for low, top, (new, truth) in splits(name):
                models = pf.AutoSurrogate().fit(*top), pf.AutoSurrogate(low=[low]).fit(*top)
                errors.append([relative_error(model.predict(new), truth) for model in models])
                lower, upper = models[1].predict_interval(new)
                covered.append(np.mean((lower <= truth) & (truth <= upper)))
            alone, ours = np.median(errors, axis=0)
            theirs, their_coverage = worker.run(partial(smt_figures, name=name)).values()
            gains.append(max(theirs, ERROR_FLOOR) / max(ours, ERROR_FLOOR))
            coverages.append((np.mean(covered), their_coverage))
            figures = f"{alone:.1e}", f"{ours:.1e}", f"{np.mean(covered):.0%}", f"{theirs:.1e}", f"{their_coverage:.0%}"
            row(name, len(top[1]), *figures)
    ours, theirs = np.mean(coverages, axis=0)
    print(f"\nSMT's error is {stats.gmean(gains):.1f} times ours. Mean coverage is {ours:.0%} against {theirs:.0%}.")
