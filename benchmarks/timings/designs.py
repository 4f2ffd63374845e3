"""Samples, index sets and designs."""

from functools import partial

import polyfid as pf
from benchmarks.harness import Comparison, three_sizes
from benchmarks.timings.functions import dependent_inputs, uniform_inputs

TASKS = {"random": "Random", "sobol": "Sobol", "lhs": "Latin"}
DEPENDENT = "Random, correlated and not uniform"


def polyfid(clock, rows):
    inputs, dependent = uniform_inputs(10), dependent_inputs()
    for method, task in TASKS.items():
        clock(task, partial(inputs.sample, rows, method=method))
    clock(DEPENDENT, lambda: dependent.sample(rows, method="random"))


def openturns(clock, rows):
    import openturns as ot

    distribution, correlation = ot.JointDistribution([ot.Uniform(-1, 1)] * 10), ot.CorrelationMatrix(5)
    correlation[0, 1] = 0.5
    distributions = [ot.LogNormal(0, 0.15), ot.Gumbel(0.2, 1), ot.Normal(1, 0.05), ot.Gamma(3, 10), ot.Beta(2, 5, 0, 1)]
    dependent = ot.JointDistribution(distributions, ot.NormalCopula(correlation))
    clock(TASKS["random"], lambda: distribution.getSample(rows))
    clock(TASKS["sobol"], lambda: ot.LowDiscrepancyExperiment(ot.SobolSequence(), distribution, rows).generate())
    clock(TASKS["lhs"], lambda: ot.LHSExperiment(distribution, rows).generate())
    clock(DEPENDENT, lambda: dependent.getSample(rows))


def chaospy(clock, rows):
    import chaospy as cp

    distribution = cp.Iid(cp.Uniform(-1, 1), 10)
    for method, rule in {"random": "random", "sobol": "sobol", "lhs": "latin_hypercube"}.items():
        clock(TASKS[method], partial(distribution.sample, rows, rule=rule))


def designs(clock, inputs, degree):
    distributions = uniform_inputs(inputs)
    terms = clock("`total_degree`", lambda: pf.total_degree(inputs, degree))
    rows = 2 * len(terms)
    clock("`hyperbolic_cross`, 10 times the degree", lambda: pf.hyperbolic_cross(inputs, 10 * degree))
    clock("`stability_constant`", lambda: pf.stability_constant(distributions, terms))
    clock("`runs_needed`", lambda: pf.runs_needed(distributions, terms))
    clock("`largest_space`", lambda: pf.largest_space(distributions, rows))
    design = clock("`optimal_design`", lambda: pf.optimal_design(distributions, terms, rows))
    clock("`design_condition`", lambda: pf.design_condition(distributions, terms, design.points, design.weights))
    clock("`sample_design`, doubling it", lambda: pf.sample_design(distributions, 2 * rows, existing=design.points))
    clock("`nested_designs`", lambda: pf.nested_designs(distributions, [5 * rows, rows], method="lhs"))


COMPARISONS = [
    Comparison(
        "Samples of 10 uniform inputs, or of 5 correlated ones: lognormal, Gumbel, normal, gamma and beta.",
        three_sizes("{rows:,} points", rows=(100, 10_000, 100_000)),
        {"polyfid": polyfid, "OpenTURNS": openturns, "chaospy": chaospy},
    ),
    Comparison(
        "Designs of two runs a term, for 20, 84 and 1,001 terms.",
        three_sizes("{inputs} inputs, degree {degree}", inputs=(3, 6, 10), degree=(3, 3, 4)),
        {"polyfid": designs},
    ),
]
