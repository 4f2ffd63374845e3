"""The conditioning of optimal designs, and the cost of a run at each level of the finite-element problems."""

import time

import numpy as np
from scipy import stats

import polyfid as pf
from benchmarks.markdown import heading, row
from polyfid.polynomials.basis import Basis
from polyfid.sampling.growing import draw_optimal

SEEDS = range(20)


def conditioning():
    heading(
        "Condition numbers at 2 runs a term: the median of 20 seeds, and the worst for optimal_design.",
        *("Inputs", "Degree", "Terms", "optimal_design", "Worst", "Optimal draws", "Sobol", "Random"),
    )
    for name, distribution in {"uniform": stats.uniform(), "normal": stats.norm()}.items():
        for d, degree in [(1, 30), (2, 10), (8, 3)]:
            inputs, space = pf.Inputs({f"x{j}": distribution for j in range(d)}), pf.total_degree(d, degree)
            n, basis, rows = 2 * len(space), Basis.of(inputs, space), []
            for seed in SEEDS:
                condition = pf.optimal_design(inputs, space, n, seed=seed).condition_number
                others = [
                    draw_optimal(inputs, basis, n, np.random.default_rng(seed)),
                    *((inputs.sample(n, method=method, seed=seed), None) for method in ("sobol", "random")),
                ]
                rows.append([condition, *(pf.design_condition(inputs, space, *other) for other in others)])
            median, *rest = np.median(rows, axis=0)
            figures = (f"{value:.2g}" for value in (median, np.max(rows, axis=0)[0], *rest))
            row(f"{d} {name}", degree, len(space), *figures)


def level_costs():
    heading("The cost of a run.", "Problem", "Level", "Milliseconds a run", "Measured cost", "Stated cost")
    for problem in (pf.problems.inclusions(), pf.problems.lognormal_field(), pf.problems.cantilever()):
        seconds = []
        for level in problem.levels:
            X = problem.inputs.sample(round(20 / level.cost))
            level(X[:1])
            start = time.perf_counter()
            level(X)
            seconds.append((time.perf_counter() - start) / len(X))
        for level, each in zip(problem.levels, seconds, strict=True):
            row(problem.name, level.name, 1e3 * each, f"{each / seconds[-1]:.2g}", f"{level.cost:g}")
