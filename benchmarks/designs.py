"""The conditioning and time of optimal designs, and the time of a run at each level of the finite-element problems."""

import time

import numpy as np
from scipy import stats

import polyfid as pf
from polyfid.polynomials.basis import Basis
from polyfid.sampling.growing import draw_optimal

SEEDS = range(20)


def designs() -> None:
    print("Condition numbers at 2 runs a term: the median of 20 seeds, and the worst for optimal_design.\n")
    print("| Inputs | Degree | Terms | optimal_design | Worst | Seconds | Optimal draws | Sobol | Random |")
    print("| --- " * 9 + "|")
    for name, law in {"uniform": stats.uniform(), "normal": stats.norm()}.items():
        for d, degree in [(1, 30), (2, 10), (8, 3)]:
            inputs, space = pf.Inputs({f"x{j}": law for j in range(d)}), pf.total_degree(d, degree)
            n, basis, rows = 2 * len(space), Basis.of(inputs, space), []
            for seed in SEEDS:
                start = time.perf_counter()
                condition = pf.optimal_design(inputs, space, n, seed=seed).condition_number
                seconds = time.perf_counter() - start
                others = [
                    draw_optimal(inputs, basis, n, np.random.default_rng(seed)),
                    *((inputs.sample(n, method=method, seed=seed), None) for method in ("sobol", "random")),
                ]
                rows.append([condition, seconds, *(pf.design_condition(inputs, space, *other) for other in others)])
            median, *rest = np.median(rows, axis=0)
            figures = (f"{value:.2g}" for value in (median, np.max(rows, axis=0)[0], *rest))
            print(f"| {d} {name} | {degree} | {len(space)} | {' | '.join(figures)} |")


def levels() -> None:
    print("\n| Problem | Level | Milliseconds a run | Measured cost | Stated cost |")
    print("| --- " * 5 + "|")
    for problem in (pf.problems.inclusions(), pf.problems.lognormal_field(), pf.problems.cantilever()):
        seconds = []
        for level in problem.levels:
            X = problem.inputs.sample(round(20 / level.cost))
            level(X[:1])
            start = time.perf_counter()
            level(X)
            seconds.append((time.perf_counter() - start) / len(X))
        for level, each in zip(problem.levels, seconds, strict=True):
            print(f"| {problem.name} | {level.name} | {1e3 * each:.3g} | {each / seconds[-1]:.2g} | {level.cost:g} |")


if __name__ == "__main__":
    designs()
    levels()
