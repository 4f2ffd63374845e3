"""The models that choose their own form."""

from functools import partial

import pandas as pd
from scipy import optimize, stats

import polyfid as pf
from benchmarks.harness import Case, Comparison, three_sizes
from benchmarks.peers import sparse_search
from benchmarks.timings.functions import dependent_inputs, dependent_output, smooth, uniform_inputs

WING, BOREHOLE = pf.problems.wing_weight(), pf.problems.borehole()


def runs(problem, rows, level=-1, seed=0):
    X = problem.inputs.sample(rows, method="lhs", seed=seed)
    return X, problem.levels[level](X)


def fit_wing(clock, rows, fit):
    (X, y), (new, truth) = runs(WING, rows), runs(WING, 2000, seed=1)
    clock.error(clock("Fit", lambda: fit(X, y))(new), truth)


def polyfid(clock, rows):
    fit_wing(clock, rows, lambda X, y: pf.PolynomialChaos(WING.inputs).fit(X, y).predict)


def openturns(clock, rows):
    import openturns  # noqa: F401  before the clock starts

    fit_wing(clock, rows, partial(sparse_search, "LARS", WING.inputs))


def use(clock, model, new):
    one, frame = new[:1], pd.DataFrame(new[:1], columns=model.input_names_)
    clock("Predict one point", lambda: model.predict(one))
    clock("The same from a data frame", lambda: model.predict(frame))
    clock("The same with its deviation", lambda: model.predict(one, return_std=True))
    clock("Gradient at one point", lambda: model.gradient(one))
    clock(f"Predict {len(new):,} points", lambda: model.predict(new))
    clock("Their intervals", lambda: model.predict_interval(new))


def two_levels(clock, rows, cheap):
    inputs, low, (X, y) = BOREHOLE.inputs, [runs(BOREHOLE, cheap, level=0, seed=1)], runs(BOREHOLE, rows)
    clock("Fit `DorflerChaos`, top level alone", lambda: pf.DorflerChaos(inputs).fit(X, y))
    for kind in (pf.MultiFidelity, pf.MultilevelSurrogate, pf.AutoSurrogate):
        model = clock(f"Fit `{kind.__name__}`", partial(kind(inputs, low=low).fit, X, y))
    use(clock, model, inputs.sample(10_000, seed=2))
    clock("`sample_y`, 100 draws at those runs", lambda: model.sample_y(X, 100))
    centre, widths = X.mean(axis=0), X.std(axis=0)

    def objective(step):
        point = (centre + widths * step)[None]
        return model.predict(point)[0], widths * model.gradient(point)[0]

    clock("Minimise with L-BFGS-B", lambda: optimize.minimize(objective, 0 * centre, jac=True, bounds=[(-1, 1)] * 8))


def unusual(clock, kind, rows=200):
    if kind == "Correlated, not uniform":
        inputs, function = dependent_inputs(), dependent_output
    elif kind == "With a category":
        inputs = pf.Inputs({"alloy": ["a", "bb", "ccc"]} | {f"x{j}": stats.uniform() for j in range(4)})
        function = lambda X: smooth(X[:, 1:].astype(float))[:, 0] * list(map(len, X[:, 0]))  # noqa: E731
    else:
        inputs = uniform_inputs(100 if kind == "100 inputs" else 6)
        function = partial(smooth, outputs=1000 if kind == "1,000 outputs" else 1)
    X = inputs.sample(rows)
    y = function(X)
    for model in (pf.PolynomialChaos(inputs), pf.Kriging(inputs), pf.AutoSurrogate(inputs)):
        clock(f"Fit `{type(model).__name__}`", partial(model.fit, X, y))
    use(clock, model, inputs.sample(1000, seed=1))


KINDS = ("100 inputs", "1,000 outputs", "Correlated, not uniform", "With a category")
COMPARISONS = [
    Comparison(
        "`PolynomialChaos` finding its own terms for the wing weight of 10 inputs, beside LARS with a degree search.",
        three_sizes("{rows:,} rows", rows=(50, 250, 2500)),
        {"polyfid": polyfid, "OpenTURNS": openturns},
    ),
    Comparison(
        "Two levels of the borehole function. The predictions are those of `AutoSurrogate`.",
        three_sizes("{rows} + {cheap:,} cheap rows", rows=(10, 15, 150), cheap=(30, 60, 600)),
        {"polyfid": two_levels},
    ),
    Comparison(
        "Harder tables of 200 rows. The predictions are those of `AutoSurrogate`.",
        [Case("usual", "{kind}", kind=kind) for kind in KINDS],
        {"polyfid": unusual},
    ),
]
