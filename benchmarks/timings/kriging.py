"""Kriging and co-kriging on the borehole function, with each library's defaults."""

import numpy as np
from scipy import stats

import polyfid as pf
from benchmarks.harness import Comparison, three_sizes
from benchmarks.peers import fit_mfk

PROBLEM = pf.problems.borehole()
CUBE = pf.Inputs(dict.fromkeys(PROBLEM.inputs.names, stats.uniform()))
POINTS = 10_000
FIT = "Fit"


def runs(count, level=-1, method="lhs", seed=0):
    """In the unit cube, which the peers need."""
    U = CUBE.sample(count, method=method, seed=seed)
    return U, PROBLEM.levels[level](PROBLEM.inputs.from_unit(U))


def nested_runs(rows, cheap):
    low = runs(cheap, level=0)
    return low, low[0][:rows], PROBLEM(PROBLEM.inputs.from_unit(low[0][:rows]))


def use(clock, means, deviations, slopes=None):
    new, truth = runs(POINTS, method="random", seed=1)
    one = new[:1]
    clock("Predict one point", lambda: means(one))
    if slopes:
        clock("Gradient at one point", lambda: slopes(one))
    values = clock(f"Predict {POINTS:,} points", lambda: means(new))
    clock("Their deviations", lambda: deviations(new))
    clock.error(values, truth)


def fit_ours(clock, model, X, y):
    clock(FIT, lambda: model.fit(X, y))
    use(clock, model.predict, lambda X: model.predict(X, return_std=True), model.gradient)


def use_smt(clock, model):
    def slopes(point):
        return [model.predict_derivatives(point, j) for j in range(point.shape[1])]

    use(clock, model.predict_values, model.predict_variances, slopes)


def polyfid(clock, rows):
    fit_ours(clock, pf.Kriging(), *runs(rows))


def libkriging(clock, rows):
    import pylibkriging

    X, y = runs(rows)
    model = clock(FIT, lambda: pylibkriging.Kriging(y, X, "gauss", normalize=True))

    def predict(X, deviations=False):
        """In batches, as its time grows with the square of the points."""
        if len(X) > 200:
            return np.vstack([predict(batch, deviations) for batch in np.array_split(X, len(X) // 100)])
        return model.predict(X, deviations, False, False)[0]

    use(clock, predict, lambda X: predict(X, True), lambda X: model.predict(X, False, False, True))


def egobox(clock, rows):
    import egobox

    X, y = runs(rows)
    model = clock(FIT, lambda: egobox.Gpx.builder().fit(X, y))
    use(clock, model.predict, model.predict_var, model.predict_gradients)


def smt(clock, rows):
    from smt.surrogate_models import KRG

    def fit():
        model = KRG(print_global=False)
        model.set_training_values(X, y)
        model.train()
        return model

    X, y = runs(rows)
    use_smt(clock, clock.once(FIT, fit))


def scikit_learn(clock, rows):
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    X, y = runs(rows)
    kernel = kernels.ConstantKernel() * kernels.RBF(np.ones(X.shape[1]))
    model = clock(FIT, lambda: GaussianProcessRegressor(kernel, alpha=1e-8, normalize_y=True).fit(X, y))
    use(clock, model.predict, lambda X: model.predict(X, return_std=True))


def cokriging(clock, rows, cheap):
    low, X, y = nested_runs(rows, cheap)
    fit_ours(clock, pf.CoKriging(low=[low]), X, y)


def smt_mfk(clock, rows, cheap):
    import smt.applications.mfk  # noqa: F401  before the clock starts

    low, X, y = nested_runs(rows, cheap)
    use_smt(clock, clock.once(FIT, lambda: fit_mfk(low, (X, y))))


COMPARISONS = [
    Comparison(
        "`Kriging` on the borehole function of 8 inputs.",
        three_sizes("{rows:,} rows", rows=(30, 100, 1000)),
        {"polyfid": polyfid, "libKriging": libkriging, "egobox": egobox, "SMT": smt, "scikit-learn": scikit_learn},
    ),
    Comparison(
        "`CoKriging` on two levels of the borehole function.",
        three_sizes("{rows} + {cheap:,} cheap rows", rows=(12, 20, 200), cheap=(40, 100, 1000)),
        {"polyfid": cokriging, "SMT MFK": smt_mfk},
    ),
]
