"""The default polynomial fit beside OpenTURNS' LARS with a degree search, and on 100,000 rows.

Usage: python benchmarks/default_fit.py [a Python that has openturns]
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SEEDS = range(3)
HIGHEST_DEGREE, MOST_CANDIDATES = 10, 10_000


def lars(path: str) -> dict[str, float]:
    """For two q-norms, raise the degree until the corrected leave-one-out error has failed twice to improve."""
    import openturns as ot

    ot.Log.Show(ot.Log.NONE)
    case = np.load(path)
    laws = [ot.Uniform(low, high) for low, high in case["ranges"]]
    families = [ot.StandardDistributionPolynomialFactory(law) for law in laws]
    start, results = time.perf_counter(), []
    for order in (ot.HyperbolicAnisotropicEnumerateFunction(len(laws), 0.6), ot.LinearEnumerateFunction(len(laws))):
        basis, errors = ot.OrthogonalProductPolynomialFactory(families, order), []
        for degree in range(1, HIGHEST_DEGREE + 1):
            size = order.getStrataCumulatedCardinal(degree)
            if size > MOST_CANDIDATES or (errors and len(errors) - np.argmin(errors) > 2):
                break
            selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
            strategies = ot.FixedStrategy(basis, size), ot.LeastSquaresStrategy(selection)
            search = ot.FunctionalChaosAlgorithm(case["X"], case["y"][:, None], ot.JointDistribution(laws), *strategies)
            search.run()
            errors.append(min(search.getResult().getErrorHistory()))
            results.append((errors[-1], search.getResult()))
    seconds = time.perf_counter() - start
    predicted = np.ravel(min(results, key=lambda pair: pair[0])[1].getMetaModel()(case["test"]))
    return {"seconds": seconds, "error": relative_error(predicted, case["truth"])}


def relative_error(predicted: np.ndarray, truth: np.ndarray) -> float:
    return float(np.sqrt(np.mean((predicted - truth) ** 2)) / truth.std())


def main(peer_python: str) -> None:
    import polyfid as pf

    problem = pf.problems.wing_weight()
    test = problem.inputs.sample(5000, method="random", seed=100)
    truth, ranges = problem(test), [marginal.support for marginal in problem.inputs.marginals]

    def default(X: np.ndarray, y: np.ndarray) -> list[float]:
        start = time.perf_counter()
        model = pf.PolynomialChaos(problem.inputs).fit(X, y)
        return [time.perf_counter() - start, relative_error(model.predict(test), truth)]

    default(test[:50], truth[:50])
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for seed in SEEDS:
            X, path = problem.inputs.sample(250, method="lhs", seed=seed), Path(folder, "case.npz")
            np.savez(path, X=X, y=problem(X), test=test, truth=truth, ranges=ranges)
            peer = json.loads(subprocess.check_output([peer_python, __file__, "--lars", str(path)]))
            rows.append([*default(X, problem(X)), peer["seconds"], peer["error"]])
    ours, our_error, theirs, their_error = np.median(rows, axis=0)
    print("The wing's weight, 10 inputs. Errors are RMS over the standard deviation.\n")
    print("| Rows | Method | Seconds | Error |\n| --- | --- | --- | --- |")
    print(f"| 250 | PolynomialChaos() | {ours:.2g} | {our_error:.2g} |")
    print(f"| 250 | OpenTURNS LARS, degree search | {theirs:.2g} | {their_error:.2g} |")
    for count in (1000, 2000, 5000, 100_000):
        X = problem.inputs.sample(count, method="random")
        seconds, error = default(X, problem(X))
        print(f"| {count:,} | PolynomialChaos() | {seconds:.2g} | {error:.2g} |")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    print(f"\nAt 250 rows the default fit is {theirs / ours:.1f} times as fast. Peak memory: {peak:.2f} GiB.")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--lars"]:
        print(json.dumps(lars(sys.argv[2])))
    else:
        main(sys.argv[1] if len(sys.argv) > 1 else sys.executable)
