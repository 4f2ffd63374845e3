"""``AutoSurrogate`` on two levels, beside the last release and SMT."""

import numpy as np

import polyfid as pf
from benchmarks.harness import RELEASE, Case, Comparison
from benchmarks.peers import fit_mfk
from benchmarks.timings.fits import BOREHOLE, runs
from benchmarks.timings.functions import smooth, uniform_inputs

POINTS = 20_000


def _data(rows, cheap):
    return runs(BOREHOLE, cheap, level=0, seed=1), runs(BOREHOLE, rows), runs(BOREHOLE, POINTS, seed=2)


def fit(clock, rows, cheap):
    low, top, (new, truth) = _data(rows, cheap)
    clock.error(clock("Fit", lambda: pf.AutoSurrogate(low=[low]).fit(*top)).predict(new), truth)


def predict(clock, rows, cheap):
    low, top, (new, truth) = _data(rows, cheap)
    model = pf.AutoSurrogate(low=[low]).fit(*top)
    clock.error(clock("Means", lambda: model.predict(new)), truth)
    clock("Deviations", lambda: model.predict(new, return_std=True))


def smt_predict(clock, rows, cheap):
    low, top, (new, truth) = _data(rows, cheap)
    model = fit_mfk(low, top)
    clock.error(clock("Means", lambda: model.predict_values(new)), truth)
    clock("Deviations", lambda: model.predict_variances(new))


def many_inputs(clock, count):
    inputs = uniform_inputs(count)
    cheap, X, new = (inputs.sample(rows, seed=rows) for rows in (400, 20, 1000))

    def expensive(X):
        return 1.2 * smooth(X)[:, 0] + 0.1 * np.sin(3 * X[:, 0])

    model = clock("Fit", lambda: pf.AutoSurrogate(low=[(cheap, smooth(cheap)[:, 0])]).fit(X, expensive(X)))
    clock.error(model.predict(new), expensive(new))


CASES = [
    Case("small", "{cheap} cheap + {rows} rows", rows=12, cheap=70),
    Case("usual", "{cheap} cheap + {rows} rows", rows=25, cheap=150),
]
COMPARISONS = [
    Comparison("`AutoSurrogate` on two levels of the borehole function.", CASES, {"polyfid": fit, RELEASE: fit}),
    Comparison(f"Its predictions at {POINTS:,} points.", CASES, {"polyfid": predict, "SMT MFK": smt_predict}),
    Comparison(
        "`AutoSurrogate` on 400 cheap + 20 rows.",
        [Case("usual", "{count} inputs", count=30), Case("large", "{count} inputs", count=150)],
        {"polyfid": many_inputs, RELEASE: many_inputs},
    ),
]
