"""Conditioning of total-degree spaces in two and four uniform inputs."""

import numpy as np
from least_squares import rule_name, runs_by_rule
from plotting import figure

import polyfid as pf

LINEAR, QUADRATIC = (1.1, 2, 5, 10, 20), (0.5, 1, 1.5, 2)
PANELS = [(2, 1, LINEAR, 12), (2, 2, QUADRATIC, 12), (4, 1, LINEAR, 7), (4, 2, QUADRATIC, 5)]


def median_condition(d: int, degree: int, n: int) -> float:
    inputs, space = pf.problems.reciprocal([0] * d).inputs, pf.total_degree(d, degree)
    samples = (inputs.sample(n, method="random", seed=seed) for seed in range(15))
    return np.median([pf.design_condition(inputs, space, points) for points in samples])


with figure("several_dimensions", 2, 2) as axes:
    for axis, (d, power, factors, highest) in zip(axes, PANELS, strict=True):
        degrees = range(1, highest + 1)
        for c in factors:
            conditions = [median_condition(d, w, runs_by_rule(d, w, c, power)) for w in degrees]
            axis.semilogy(degrees, conditions, "o-", label=rule_name(c, power))
            print(f"N = {d}, {rule_name(c, power)}: {conditions[-1]:.3g} at degree {highest}")
        axis.set(title=f"N = {d}", xlabel="degree w", ylabel="condition number of G")
        axis.set_ylim(1, 100 if power == 2 else None)
        axis.legend()
for d, degree in [(1, 34), (2, 7), (4, 3)]:
    print(f"N = {d}, about 35 terms, M = 175: {median_condition(d, degree, 175):.3g}")
