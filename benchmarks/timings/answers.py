"""Statistics of a fitted model, its validation and its report."""

from functools import partial

import numpy as np

import polyfid as pf
from benchmarks.harness import Case, Comparison
from benchmarks.timings.functions import dependent_inputs, dependent_output

PROBLEM = pf.problems.piston()


def fitted(kind, rows, inputs=PROBLEM.inputs, function=PROBLEM):
    X = inputs.sample(rows)
    return getattr(pf, kind)(inputs).fit(X, function(X))


def statistics(clock, kind, rows, correlated=False):
    model = fitted(kind, rows, dependent_inputs(), dependent_output) if correlated else fitted(kind, rows)
    limit = np.quantile(model.predict(model.inputs_.sample(2**14)), 0.999)
    answers = {
        "`moments`": pf.moments,
        "`quantiles`": pf.quantiles,
        "`exceedance` of 0.001": partial(pf.exceedance, limit=limit),
        "`shapley`": pf.shapley,
    } | ({} if correlated else {"`sobol`": pf.sobol})
    for name, answer in answers.items():
        found = clock.once(name, partial(answer, model))
        clock.once(f"{name}: intervals", partial(str, found))
    clock.once("`density`", lambda: pf.density(model))
    clock.once("`validate`", lambda: str(pf.validate(model)))
    clock.once("`learning_curve`", lambda: str(pf.learning_curve(model)))
    clock.once("`make_report`, as HTML", lambda: pf.make_report(model).to_html())


def polyfid(clock, kind):
    model = fitted(kind, 100)
    indices = clock("Sobol indices", lambda: pf.sobol(model))
    record_error(clock, model, indices.total)


def salib(clock, kind):
    from SALib.analyze.sobol import analyze
    from SALib.sample.sobol import sample

    model = fitted(kind, 100)
    ranges = [marginal.support for marginal in PROBLEM.inputs.marginals]
    space = {"num_vars": len(ranges), "names": list(PROBLEM.inputs.names), "bounds": ranges}

    def indices():
        values = model.predict(sample(space, 2**15, calc_second_order=False, seed=0))
        return analyze(space, values, calc_second_order=False, num_resamples=2)["ST"]

    record_error(clock, model, clock("Sobol indices", indices))


def record_error(clock, model, totals):
    clock.error(np.asarray(totals), np.asarray(pf.sobol(model, effort=16, seed=1).total))


LABEL = "`{kind}`, {rows:,} rows"
COMPARISONS = [
    Comparison(
        "Answers about the piston of 7 inputs, or a correlated problem of 5. Intervals are computed when first read.",
        [
            Case("small", LABEL, kind="AutoSurrogate", rows=30),
            Case("usual", LABEL, kind="PolynomialChaos", rows=100),
            Case("usual", LABEL, kind="Kriging", rows=100),
            Case("usual", LABEL + ", correlated", kind="PolynomialChaos", rows=100, correlated=True),
            Case("large", LABEL, kind="Kriging", rows=1000),
        ],
        {"polyfid": statistics},
    ),
    Comparison(
        "Sobol indices of the piston from 100 rows. SALib samples the same model, with 32,768 base points. "
        "Errors are those of the total indices against `sobol` with 16 times the effort and another seed.",
        [Case("usual", "`{kind}`", kind=kind) for kind in ("PolynomialChaos", "Kriging")],
        {"polyfid": polyfid, "SALib": salib},
    ),
]
