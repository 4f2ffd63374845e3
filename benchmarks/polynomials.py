"""Least squares on a given set beside PyApprox, OpenTURNS and chaospy; many points, one point, and a field.

python benchmarks/polynomials.py [--peers PYTHON]

PYTHON is an interpreter that has the peers. Each measurement runs in a process of its own.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
import timeit

import numpy as np

INPUTS, DEGREE, ROWS, POINTS = 10, 4, 5000, 100_000
MANY_POINTS = 10_000_000
FIELD_VALUES, FIELD_RUNS, FIELD_TERMS = 50_000, 500, 200
REPEATS, PATIENCE_SECONDS = 7, 5


def points(count, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (count, INPUTS))


def function(X):
    return 1 / (2 + X @ (0.5 / np.arange(1, INPUTS + 1)))


def timed(call):
    """The least seconds of a few calls, fewer if they are slow, and the last result."""
    seconds = []
    while len(seconds) < REPEATS and sum(seconds) < PATIENCE_SECONDS:
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def unfitted(terms=None):
    from scipy import stats

    import polyfid as pf

    inputs = pf.Inputs({f"x{j}": stats.uniform(-1, 2) for j in range(INPUTS)})
    return pf.PolynomialChaos(inputs, index_set=pf.total_degree(INPUTS, DEGREE)[:terms])


# Each library builds its basis untimed, and returns a fit: a function of (X, y) that gives a function of points.


def polyfid():
    model = unfitted()
    return lambda X, y: model.fit(X, y).predict


def pyapprox():
    from pyapprox.probability import UniformMarginal
    from pyapprox.surrogates.affine.expansions.fitters.least_squares import LeastSquaresFitter
    from pyapprox.surrogates.affine.expansions.pce import create_pce_from_marginals
    from pyapprox.util.backends.numpy import NumpyBkd

    backend = NumpyBkd()
    expansion = create_pce_from_marginals([UniformMarginal(-1, 1, backend) for _ in range(INPUTS)], DEGREE, backend)

    def fit(X, y):
        surrogate = LeastSquaresFitter(backend).fit(expansion, X.T, y[None]).surrogate()
        return lambda X: surrogate(X.T)

    return fit


def openturns():
    import openturns as ot

    law = ot.JointDistribution([ot.Uniform(-1, 1)] * INPUTS)
    basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * INPUTS)
    size = basis.getEnumerateFunction().getBasisSizeFromTotalDegree(DEGREE)

    def fit(X, y):
        # Its fastest solver here.
        search = ot.LeastSquaresExpansion(X, y[:, None], law, basis, size, "Cholesky")
        search.run()
        return search.getResult().getMetaModel()

    return fit


def chaospy():
    import chaospy as cp

    expansion = cp.generate_expansion(DEGREE, cp.Iid(cp.Uniform(-1, 1), INPUTS), normed=True)

    def fit(X, y):
        surrogate = cp.fit_regression(expansion, X.T, y)
        return lambda X: surrogate(*X.T)

    return fit


LIBRARIES = {"polyfid": polyfid, "PyApprox": pyapprox, "OpenTURNS": openturns, "chaospy": chaospy}


def fit_and_predict(library):
    fit, X, new = LIBRARIES[library](), points(ROWS), points(POINTS, 1)
    y, truth = function(X), function(new)
    fitting, predict = timed(lambda: fit(X, y))
    predicting, values = timed(lambda: predict(new))
    return fitting, predicting, np.sqrt(np.mean((np.ravel(values) - truth) ** 2)) / truth.std()


def one_and_many_points():
    X = points(ROWS)
    predict, one, many = polyfid()(X, function(X)), points(1), points(MANY_POINTS)
    predict(one)
    microseconds = min(timeit.repeat(lambda: predict(one), number=1000, repeat=REPEATS)) * 1e3
    before, start = peak_megabytes(), time.perf_counter()
    values = predict(many)
    return microseconds, time.perf_counter() - start, max(peak_megabytes() - before - values.nbytes / 1e6, 0)


def field():
    import polyfid as pf

    model, X = unfitted(FIELD_TERMS), points(FIELD_RUNS)
    Y = X @ np.sin(np.outer(np.arange(1, INPUTS + 1), np.linspace(0, np.pi, FIELD_VALUES))) / INPUTS
    np.exp(Y, out=Y)
    pf.moments(model.fit(X, Y[:, :10]))
    start = time.perf_counter()
    moments = pf.moments(model.fit(X, Y))
    assert moments.mean.shape == moments.std.shape == (FIELD_VALUES,)
    return time.perf_counter() - start, peak_megabytes()


def apart(python, measurement, *arguments):
    return json.loads(subprocess.check_output([python, __file__, "--serve", measurement.__name__, *arguments]))


def main(peers):
    print(f"{INPUTS} uniform inputs, total degree {DEGREE}, {ROWS:,} rows. Equal errors show that the fits agree.\n")
    print(f"| Library | Fit, s | Predict {POINTS:,} points, s | Error |\n" + "| --- " * 4 + "|")
    rows = []
    for library in LIBRARIES:
        rows.append(apart(sys.executable if library == "polyfid" else peers, fit_and_predict, library))
        print("| {} | {:.3g} | {:.3g} | {:.4e} |".format(library, *rows[-1]), flush=True)
    fitting, predicting, _ = np.min(rows[1:], axis=0) / rows[0]
    print(f"\nAgainst the fastest peer, fitting is {fitting:.1f} and predicting {predicting:.0f} times as fast.")
    microseconds, seconds, megabytes = apart(sys.executable, one_and_many_points)
    print(f"One point takes {microseconds:.1f} µs.")
    print(f"{MANY_POINTS:,} points take {seconds:.2g} s, and {megabytes:.0f} MB beyond the input and output.")
    seconds, megabytes = apart(sys.executable, field)
    print(
        f"A field of {FIELD_VALUES:,} values, {FIELD_RUNS} runs and {FIELD_TERMS} terms, with its mean and variance, "
        f"takes {seconds:.2g} s. The whole process peaks at {megabytes:.0f} MB."
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        print(json.dumps(globals()[sys.argv[2]](*sys.argv[3:])))
    else:
        parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
        parser.add_argument("--peers", default=sys.executable)
        main(parser.parse_args().peers)
