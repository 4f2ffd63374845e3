"""The largest problems, with the memory that they take. Each runs in a new process."""

import polyfid as pf
from benchmarks.harness import Case, Comparison
from benchmarks.timings.fits import BOREHOLE, runs
from benchmarks.timings.functions import smooth, uniform_inputs, uniform_points


def polynomial(inputs, terms):
    return pf.PolynomialChaos(uniform_inputs(inputs), index_set=pf.total_degree(inputs, 4)[:terms])


def many_points(clock):
    X, many = uniform_points(5000, 10), uniform_points(10_000_000, 10)
    model = polynomial(10, 1001).fit(X, smooth(X))
    clock.once("Time", lambda: model.predict(many))
    clock.peak_memory()


def field(clock):
    X = uniform_points(500, 10)
    Y = smooth(X, 50_000)
    clock.once("Time", lambda: pf.moments(polynomial(10, 200).fit(X, Y)).std)
    clock.peak_memory()


def many_terms(clock):
    X = uniform_points(10_500, 20)
    model = polynomial(20, 10_000).fit(X, smooth(X))
    clock.once("Time", lambda: pf.sobol(model).total)


def long_fit(clock, kind, rows, cheap=0):
    options = {"low": [runs(BOREHOLE, cheap, level=0, seed=1)]} if cheap else {}
    model, (X, y), (new, truth) = getattr(pf, kind)(**options), runs(BOREHOLE, rows), runs(BOREHOLE, 2000, seed=2)
    clock.once("Time", lambda: model.fit(X, y))
    clock.peak_memory()
    clock.error(model.predict(new), truth)


def measure(clock, work, **options):
    work(clock, **options)


LEVELS = "`{kind}`, {rows} + {cheap:,} cheap rows"
COMPARISONS = [
    Comparison(
        "Polynomials on a given set. The ten million points themselves take 800 MB, and the field 200 MB.",
        [
            Case("large", "Ten million points, 1,001 terms", work=many_points),
            Case("large", "Fit and moments of 50,000 outputs, 500 rows, 200 terms", work=field),
            Case("large", "Sobol indices of 10,000 terms", work=many_terms),
        ],
        {"polyfid": measure},
        fresh=True,
    ),
    Comparison(
        "Fits to long tables of the borehole function.",
        [
            Case("large", "`{kind}`, {rows:,} rows", kind="PolynomialChaos", rows=100_000),
            Case("large", "`{kind}`, {rows:,} rows", kind="AutoSurrogate", rows=100_000),
            Case("large", LEVELS, kind="CoKriging", rows=50, cheap=50_000),
            Case("large", LEVELS, kind="AutoSurrogate", rows=50, cheap=50_000),
        ],
        {"polyfid": long_fit},
        fresh=True,
    ),
]
