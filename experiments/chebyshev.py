"""Weighted Chebyshev points against uniform ones, for (1 + 0.7/(2N) Σ y)^-1 with M = 3 #Λ."""

import numpy as np
from least_squares import fit_trials, reference, terms
from plotting import figure

from polyfid import problems

with figure("chebyshev", 1, 2) as (left, right):
    for d, degrees in {1: range(1, 20), 2: range(1, 17), 3: range(1, 11), 4: range(1, 9)}.items():
        problem = problems.reciprocal([0.7 / (2 * d)] * d)
        test = reference(problem.inputs, problem)
        for method, style in [("chebyshev", "o-"), ("random", ":")]:
            conditions, errors = np.transpose(
                [
                    fit_trials(problem.inputs, problem, w, 3 * terms(d, w), test, method=method, trials=11)
                    for w in degrees
                ]
            )
            label = f"N = {d}" if method == "chebyshev" else None
            left.semilogy(degrees, conditions, style, color=f"C{d - 1}", label=label)
            right.semilogy(degrees, errors, style, color=f"C{d - 1}")
            print(f"N = {d}, {method}, degree {degrees[-1]}: condition {conditions[-1]:.2g}, error {errors[-1]:.2g}")
    left.set(xlabel="degree w", ylabel="condition number of G", title="solid: Chebyshev; dotted: uniform")
    right.set(xlabel="degree w", ylabel="RMS error")
    for axis in (left, right):
        axis.locator_params(axis="x", integer=True)
    left.legend()
