"""The largest deflection of the seven-brick cantilever, with 1.1, 3 and 10 random runs a term."""

import numpy as np
from least_squares import fit_trials, reference, rule_name, runs_by_rule
from plotting import figure

from polyfid import problems

DEGREES = range(1, 6)
problem = problems.cantilever()
level = problem.levels[1]
test = reference(problem.inputs, level)

with figure("cantilever", 1, 2) as (left, right):
    for c in (1.1, 3, 10):
        conditions, errors = np.transpose(
            [fit_trials(problem.inputs, level, w, runs_by_rule(7, w, c, 1), test, trials=5) for w in DEGREES]
        )
        left.semilogy(DEGREES, conditions, "o-", label=rule_name(c, 1))
        right.semilogy(DEGREES, errors / test[1].std(), "o-")
        print(f"{rule_name(c, 1)}, degree 5: condition {conditions[-1]:.2g}, error {errors[-1] / test[1].std():.2g}")
    left.set(xlabel="degree w", ylabel="condition number of G", xticks=DEGREES)
    right.set(xlabel="degree w", ylabel="RMS error / standard deviation", xticks=DEGREES)
    left.legend()
