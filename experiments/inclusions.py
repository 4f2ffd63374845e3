"""The mean temperature of a plate with 2, 4 or 8 inclusions: least squares against Monte Carlo."""

import numpy as np
from least_squares import fit_trials, reference, rule_name, runs_by_rule
from plotting import figure

from polyfid import problems

MOST_RUNS = 6000

with figure("inclusions", 1, 3) as axes:
    for axis, (count, highest) in zip(axes, {2: 14, 4: 8, 8: 4}.items(), strict=True):
        problem = problems.inclusions(count)
        level = problem.levels[0]
        test = reference(problem.inputs, level)
        for c, power in [(3, 1), (10, 1), (1, 2)]:
            runs = {w: n for w in range(1, highest + 1) if (n := runs_by_rule(count, w, c, power)) <= MOST_RUNS}
            errors = [
                fit_trials(problem.inputs, level, w, n, test, trials=3)[1] / test[1].std() for w, n in runs.items()
            ]
            axis.loglog(list(runs.values()), errors, "o-", label=rule_name(c, power))
            last = max(runs.values())
            print(
                f"{count} inclusions, {rule_name(c, power)}: {errors[-1]:.2g} at M = {last}; M^-1/2 = {last**-0.5:.2g}"
            )
        ends = np.array([8.0, MOST_RUNS])
        axis.loglog(ends, ends**-0.5, "k--", label="Monte Carlo, for the mean")
        axis.set(
            title=f"{count} inclusions", xlabel="runs M", ylabel="RMS error / standard deviation", ylim=(2e-4, 0.5)
        )
    axes[2].legend(loc="lower left")
