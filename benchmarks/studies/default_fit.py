"""The default polynomial fit: its errors beside OpenTURNS' sparse solvers, and how well it knows them."""

from contextlib import closing
from functools import partial

import numpy as np
from scipy import stats

import polyfid as pf
from benchmarks.clock import relative_error
from benchmarks.markdown import heading, row
from benchmarks.peers import sparse_search
from benchmarks.worker import Worker

ERROR_FLOOR = 1e-5
# Problems with uniform inputs, and their runs.
CASES = {
    "borehole": 60,
    "branin": 30,
    "currin": 30,
    "hartmann3": 70,
    "hartmann6": 150,
    "ishigami": 60,
    "otl_circuit": 60,
    "park": 40,
    "piston": 100,
    "sixteen_variables": 100,
    "sobol_g": 150,
    "wing_weight": 80,
}


class Trial:
    """A problem and its test points."""

    def __init__(self, name):
        self.problem = getattr(pf.problems, name)()
        self.test = self.problem.inputs.sample(5000, method="random", seed=100)
        self.truth = self.problem(self.test)

    def designs(self, runs, seeds=3):
        return [self.problem.inputs.sample(runs, method="lhs", seed=seed) for seed in range(seeds)]

    def fit(self, X):
        return pf.PolynomialChaos(self.problem.inputs).fit(X, self.problem(X))

    def error(self, predict):
        return relative_error(predict(self.test), self.truth)


def peer_errors(clock, name):
    trial = Trial(name)
    for method in ("LARS", "OMP"):
        models = (sparse_search(method, trial.problem.inputs, X, trial.problem(X)) for X in trial.designs(CASES[name]))
        clock.send(method, np.median([trial.error(model) for model in models]))


def accuracy(peers):
    heading(
        "Median errors over three designs.", "Problem", "Inputs", "Runs", "PolynomialChaos()", "LARS", "OMP", "Gain"
    )
    gains = []
    with closing(Worker(peers)) as worker:
        for name, runs in CASES.items():
            trial, theirs = Trial(name), worker.run(partial(peer_errors, name=name)).values()
            ours = np.median([trial.error(trial.fit(X).predict) for X in trial.designs(runs)])
            gains.append(max(min(theirs), ERROR_FLOOR) / max(ours, ERROR_FLOOR))
            row(name, trial.test.shape[1], runs, *(f"{error:.1e}" for error in (ours, *theirs)), f"{gains[-1]:.1f}")
    print(f"\nGeometric mean of the gains: {stats.gmean(gains):.1f}.")


def honesty():
    columns = "Runs", "Fits", "Median stated / true", "Within 2 times", "Under half", "Coverage"
    heading("Stated errors and 95% intervals, over ten designs of each problem.", *columns)
    for factor in (1, 2):
        ratios, covered = [], []
        for name, runs in CASES.items():
            trial = Trial(name)
            for model in map(trial.fit, trial.designs(factor * runs, 10)):
                lower, upper = model.predict_interval(trial.test)
                ratios.append(model.error_ / trial.error(model.predict))
                covered.append(np.mean((lower <= trial.truth) & (trial.truth <= upper)))
        shares = np.mean(np.abs(np.log2(ratios)) < 1), np.mean(np.less(ratios, 0.5)), np.mean(covered)
        span = f"{factor * min(CASES.values())} to {factor * max(CASES.values())}"
        row(span, len(ratios), f"{np.median(ratios):.2f}", *(f"{share:.0%}" for share in shares))
