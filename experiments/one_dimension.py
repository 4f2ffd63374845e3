"""Conditioning and error for 1 / (1 + y/2), as the degree grows under a linear and a quadratic rule for M."""

import numpy as np
from least_squares import fit_trials, reference, rule_name, runs_by_rule
from plotting import figure

from polyfid import problems

problem = problems.reciprocal([0.5])
test = reference(problem.inputs, problem)
RULES = {1: ((2, 3, 5, 10, 20), range(1, 26, 2)), 2: ((0.5, 1, 1.5, 2, 3), range(1, 41, 3))}

with figure("one_dimension", 2, 3) as axes:
    for (power, (factors, degrees)), row in zip(RULES.items(), axes.reshape(2, 3), strict=True):
        for c in factors:
            runs = [runs_by_rule(1, w, c, power) for w in degrees]
            results = [fit_trials(problem.inputs, problem, w, n, test) for w, n in zip(degrees, runs, strict=True)]
            conditions, errors = np.transpose(results)
            row[0].semilogy(degrees, conditions, "o-")
            row[1].semilogy(degrees, errors, "o-", label=rule_name(c, power))
            row[2].loglog(runs, errors, "o-")
            print(
                f"{rule_name(c, power)}, degree {degrees[-1]}, condition {conditions[-1]:.2g}, error {errors[-1]:.2g}"
            )
        row[0].set(xlabel="degree w", ylabel="condition number of G")
        row[1].set(xlabel="degree w", ylabel="RMS error")
        row[2].set(xlabel="runs M", ylabel="RMS error")
        row[1].legend()
