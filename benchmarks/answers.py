"""Timings of the statistics and the report, and how often their intervals hold the truth.

python benchmarks/answers.py timings [SAVED_MODEL ...]
python benchmarks/answers.py coverage [--seeds 20]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
import warnings

import numpy as np
from scipy import stats

import polyfid as pf
from polyfid import problems

# A problem, its expensive and cheap runs, the model, the design, and the probability of passing the limit.
CASES = [
    (problems.ishigami, 40, 0, "PolynomialChaos", "lhs", 0.05),
    (problems.ishigami, 80, 0, "Kriging", "random", 0.01),
    (problems.borehole, 30, 0, "PolynomialChaos", "random", 0.01),
    (problems.piston, 25, 0, "Kriging", "lhs", 0.05),
    (problems.otl_circuit, 60, 0, "quadratic", "random", 0.01),
    (problems.wing_weight, 20, 0, "AutoSurrogate", "lhs", 0.001),
    (problems.sobol_g, 60, 0, "AutoSurrogate", "sobol", 0.05),
    (problems.hartmann3, 30, 0, "AutoSurrogate", "random", 0.05),
    (problems.currin, 10, 50, "CoKriging", "lhs", 0.1),
    (problems.park, 10, 50, "MultiFidelity", "random", 0.01),
    (problems.borehole, 12, 60, "AutoSurrogate", "sobol", 0.001),
    (problems.branin, 15, 60, "AutoSurrogate", "lhs", 0.05),
]


def fitted(problem, runs, cheap_runs, kind, design, seed):
    inputs, options = problem.inputs, {}
    if cheap_runs:
        X = inputs.sample(cheap_runs, method=design, seed=1000 + seed)
        options["low"] = [(X, problem.levels[-2](X))]
    if kind == "quadratic":
        kind, options["index_set"] = "PolynomialChaos", pf.total_degree(len(inputs), 2)
    X = inputs.sample(runs, method=design, seed=seed)
    return getattr(pf, kind)(inputs, **options).fit(X, problem(X))


def coverage(seeds, cases):
    print("Share of 95% intervals that hold the truth, and their median width: over the true std, or probability.\n")
    print(
        "| Problem | Model | Runs | Mean | Std | Probability | Width: mean | std | probability |\n" + "| --- " * 9 + "|"
    )
    everything = []
    for make, runs, cheap_runs, kind, design, probability in cases:
        problem = make()
        values = problem(problem.inputs.sample(2**21, seed=99))
        truths, limit = np.array([values.mean(), values.std(), probability]), np.quantile(values, 1 - probability)
        rows = []
        for seed in range(seeds):
            model = fitted(problem, runs, cheap_runs, kind, design, seed)
            found, passing = pf.moments(model, effort=0.2), pf.exceedance(model, limit, effort=0.2)
            lower, upper = np.transpose([found.mean_interval, found.std_interval, passing.interval])
            rows.append([*((lower <= truths) & (truths <= upper)), *((upper - lower) / truths[[1, 1, 2]])])
        print(_row([problem.name, kind, f"{runs} + {cheap_runs}" if cheap_runs else str(runs)], rows), flush=True)
        everything += rows
    print(_row([f"all {len(everything)} fits", "", ""], everything))


def _row(labels, rows):
    held, widths = np.hsplit(np.array(rows), 2)
    cells = [*(f"{share:.0%}" for share in held.mean(axis=0)), *(f"{width:.2g}" for width in np.median(widths, axis=0))]
    return f"| {' | '.join([*labels, *cells])} |"


def _time(label, work):
    start, processor = time.perf_counter(), time.process_time()
    result = work()
    print(f"{label:<62}{time.perf_counter() - start:8.3f} s wall {time.process_time() - processor:8.3f} s CPU")
    return result


def _uniform(count):
    return pf.Inputs({f"x{j}": stats.uniform(-1, 2) for j in range(count)})


def _time_field():
    inputs, terms = _uniform(8), pf.total_degree(8, 4)[:200]
    X = inputs.sample(500)
    Y = X @ np.random.default_rng(0).normal(size=(8, 50_000))
    np.sin(Y, out=Y)
    field = _time(
        "Field of 50,000 values, 500 runs, 200 terms: fit and moments",
        lambda: pf.moments(pf.PolynomialChaos(inputs, index_set=terms).fit(X, Y)),
    )
    _time("  one row of its covariance", lambda: field.covariance(25_000))
    print(f"  peak memory of the process: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10:.0f} MB")
    _time("  intervals of every mean and deviation", lambda: field.std_interval)


def timings(saved_models):
    ishigami = problems.ishigami()
    warm = fitted(ishigami, 200, 0, "PolynomialChaos", "sobol", 0)
    str(pf.sobol(warm))
    _time_field()  # first, so that the peak of memory is the field's

    inputs, terms = _uniform(20), pf.total_degree(20, 4)[:10_000]
    X = inputs.sample(10_500)
    large = pf.PolynomialChaos(inputs, index_set=terms).fit(X, np.exp(X.mean(axis=1)))
    _time("Sobol indices of 10,000 terms", lambda: pf.sobol(large).total)

    for name, model in (("polynomial", warm), ("kriging", fitted(ishigami, 200, 0, "Kriging", "sobol", 0))):
        for statistic in (pf.moments, pf.sobol, pf.shapley, pf.quantiles):
            found = _time(f"Ishigami, 200 runs, {name}: {statistic.__name__}", lambda: statistic(model))  # noqa: B023
            _time("  its intervals", lambda: str(found))  # noqa: B023
        found = _time(f"Ishigami, 200 runs, {name}: exceedance of 17", lambda: pf.exceedance(model, 17.0))  # noqa: B023
        _time("  its interval", lambda: found.interval)  # noqa: B023

    with tempfile.TemporaryDirectory() as folder:
        for arguments in (["demo"], *(["report", path] for path in saved_models)):
            command = [sys.executable, "-m", "polyfid", *arguments, "-o", f"{folder}/report.html"]
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            print(f"{'polyfid ' + ' '.join(arguments):<62}{time.perf_counter() - start:8.3f} s wall")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=["timings", "coverage"])
    parser.add_argument("models", nargs="*", help="saved models to time `polyfid report` on")
    parser.add_argument("--seeds", type=int, default=20, help="fits of each case")
    chosen = parser.parse_args()
    warnings.simplefilter("ignore", pf.PolyfidWarning)
    if chosen.study == "timings":
        timings(chosen.models)
    else:
        coverage(chosen.seeds, CASES)
