"""The default polynomial fit beside OpenTURNS' sparse solvers with a degree search.

python benchmarks/default_fit.py timings [--peers PYTHON]
python benchmarks/default_fit.py accuracy [--peers PYTHON]
python benchmarks/default_fit.py honesty

PYTHON is an interpreter that has openturns.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

HIGHEST_DEGREE, MOST_CANDIDATES = 15, 10_000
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


def relative_error(predicted, truth):
    return float(np.sqrt(np.mean((predicted - truth) ** 2)) / truth.std())


def sparse_search(method, laws, X, y, test, truth):
    """For two q-norms, raise the degree until the corrected leave-one-out error has failed twice to improve."""
    import openturns as ot
    from openturns.experimental import SparseExpansion

    ot.Log.Show(ot.Log.NONE)
    families, joint = [ot.StandardDistributionPolynomialFactory(law) for law in laws], ot.JointDistribution(laws)
    start, results = time.perf_counter(), []
    for order in (ot.HyperbolicAnisotropicEnumerateFunction(len(laws), 0.6), ot.LinearEnumerateFunction(len(laws))):
        basis, errors = ot.OrthogonalProductPolynomialFactory(families, order), []
        for degree in range(1, HIGHEST_DEGREE + 1):
            size = order.getStrataCumulatedCardinal(degree)
            if size > MOST_CANDIDATES or (errors and len(errors) - np.argmin(errors) > 2):
                break
            if method == "LARS":
                selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
                strategies = ot.FixedStrategy(basis, size), ot.LeastSquaresStrategy(selection)
                search = ot.FunctionalChaosAlgorithm(X, y[:, None], joint, *strategies)
            else:
                search = SparseExpansion(X, y[:, None], joint, basis, size)
                search.setFittingAlgorithm(ot.CorrectedLeaveOneOut())
            search.run()
            errors.append(min(search.getResult().getErrorHistory(), default=np.inf))
            results.append((errors[-1], search.getResult()))
    seconds = time.perf_counter() - start
    return seconds, relative_error(np.ravel(min(results, key=lambda pair: pair[0])[1].getMetaModel()(test)), truth)


def serve(method, path):
    """In the peers' interpreter."""
    import openturns as ot

    case = np.load(path)
    laws = [ot.Uniform(low, high) for low, high in case["ranges"]]
    fits = [
        sparse_search(method, laws, *runs, case["test"], case["truth"])
        for runs in zip(case["X"], case["y"], strict=True)
    ]
    print(json.dumps(fits))


class Case:
    """A problem and its test points. Each method gives the median seconds and error over some designs."""

    def __init__(self, name):
        from polyfid import problems

        self.problem = getattr(problems, name)()
        self.test = self.problem.inputs.sample(5000, method="random", seed=100)
        self.truth = self.problem(self.test)

    def designs(self, runs, seeds=3, method="lhs"):
        return [self.problem.inputs.sample(runs, method=method, seed=seed) for seed in range(seeds)]

    def fit(self, X):
        import polyfid as pf

        y, start = self.problem(X), time.perf_counter()
        model = pf.PolynomialChaos(self.problem.inputs).fit(X, y)
        return model, time.perf_counter() - start, relative_error(model.predict(self.test), self.truth)

    def ours(self, designs):
        return np.median([self.fit(X)[1:] for X in designs], axis=0)

    def theirs(self, python, method, designs):
        ranges, outputs = [law.support for law in self.problem.inputs.marginals], [self.problem(X) for X in designs]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "case.npz")
            np.savez(path, X=designs, y=outputs, test=self.test, truth=self.truth, ranges=ranges)
            return np.median(json.loads(subprocess.check_output([python, __file__, "--serve", method, path])), axis=0)


def timings(peers):
    case = Case("wing_weight")
    case.ours(case.designs(50))
    ours, theirs = case.ours(case.designs(250)), case.theirs(peers, "LARS", case.designs(250))
    print("The wing's weight, 10 inputs. Errors are RMS over the standard deviation.\n")
    print("| Rows | Method | Seconds | Error |\n| --- | --- | --- | --- |")
    print(f"| 250 | OpenTURNS LARS, degree search | {theirs[0]:.2g} | {theirs[1]:.2g} |")
    print(f"| 250 | PolynomialChaos() | {ours[0]:.2g} | {ours[1]:.2g} |")
    for count in (1000, 2000, 5000, 100_000):
        seconds, error = case.ours(case.designs(count, 1, "random"))
        print(f"| {count:,} | PolynomialChaos() | {seconds:.2g} | {error:.2g} |")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    print(f"\nAt 250 rows the default fit is {theirs[0] / ours[0]:.1f} times as fast. Peak memory: {peak:.2f} GiB.")


def accuracy(peers):
    print("| Problem | Inputs | Runs | PolynomialChaos() | LARS | OMP | Gain |\n" + "| --- " * 7 + "|")
    gains = []
    for name, runs in CASES.items():
        case = Case(name)
        designs = case.designs(runs)
        ours, (lars, omp) = (
            case.ours(designs)[1],
            (case.theirs(peers, method, designs)[1] for method in ("LARS", "OMP")),
        )
        gains.append(max(min(lars, omp), ERROR_FLOOR) / max(ours, ERROR_FLOOR))
        print(f"| {name} | {case.test.shape[1]} | {runs} | {ours:.1e} | {lars:.1e} | {omp:.1e} | {gains[-1]:.1f} |")
    print(f"\nGeometric mean of the gains: {np.exp(np.log(gains).mean()):.1f}.")


def honesty(_):
    print("| Runs | Fits | Median reported / true | Within 2 times | Under half | Coverage |\n" + "| --- " * 6 + "|")
    for factor in (1, 2):
        ratios, covered = [], []
        for name, runs in CASES.items():
            case = Case(name)
            for X in case.designs(factor * runs, 10):
                model, _, error = case.fit(X)
                lower, upper = model.predict_interval(case.test)
                ratios.append(model.loo_error_ / error)
                covered.append(np.mean((lower <= case.truth) & (case.truth <= upper)))
        shares = np.mean(np.abs(np.log2(ratios)) < 1), np.mean(np.less(ratios, 0.5)), np.mean(covered)
        span = f"{factor * min(CASES.values())} to {factor * max(CASES.values())}"
        print(f"| {span} | {len(ratios)} | {np.median(ratios):.2f} | " + " | ".join(f"{s:.0%}" for s in shares) + " |")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        serve(*sys.argv[2:])
    else:
        parts = {part.__name__: part for part in (timings, accuracy, honesty)}
        parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
        parser.add_argument("part", choices=parts)
        parser.add_argument("--peers", default=sys.executable)
        options = parser.parse_args()
        warnings.filterwarnings("ignore", message=".*extrapolation")
        parts[options.part](options.peers)
