"""Least squares on a given set."""

import numpy as np

import polyfid as pf
from benchmarks.harness import Case, Comparison, three_sizes
from benchmarks.timings.functions import smooth, uniform_inputs, uniform_points

FIT, PREDICT, ONE = "Fit", "Predict 10 points a row", "Predict one point"
SLOPE, SLOPES, ANSWERS = "Gradient at one point", "Gradients at 1,000 points", "Moments and Sobol indices"


def data(inputs, rows, outputs):
    X, new = uniform_points(rows, inputs), uniform_points(10 * rows, inputs, seed=1)
    return X, smooth(X, outputs), new, smooth(new, outputs)


def polyfid(clock, inputs, degree, rows, outputs=1):
    X, Y, new, truth = data(inputs, rows, outputs)
    model, one = pf.PolynomialChaos(uniform_inputs(inputs), index_set=pf.total_degree(inputs, degree)), X[:1]
    clock(FIT, lambda: model.fit(X, Y))
    clock(ONE, lambda: model.predict(one))
    clock(SLOPE, lambda: model.gradient(one))
    clock(ANSWERS, lambda: (pf.moments(model).std, pf.sobol(model).total))
    clock(SLOPES, lambda: model.gradient(new[:1000]))
    clock.error(clock(PREDICT, lambda: model.predict(new)), truth)


def pyapprox(clock, inputs, degree, rows, outputs=1):
    from pyapprox.probability import UniformMarginal
    from pyapprox.surrogates.affine.expansions.fitters.least_squares import LeastSquaresFitter
    from pyapprox.surrogates.affine.expansions.pce import create_pce_from_marginals
    from pyapprox.util.backends.numpy import NumpyBkd

    X, Y, new, truth = data(inputs, rows, outputs)
    backend, one = NumpyBkd(), X[:1].T
    distributions = [UniformMarginal(-1, 1, backend) for _ in range(inputs)]
    expansion = create_pce_from_marginals(distributions, degree, backend, nqoi=outputs)
    model = clock(FIT, lambda: LeastSquaresFitter(backend).fit(expansion, X.T, Y.T).surrogate())
    clock(ONE, lambda: model(one))
    clock(SLOPE, lambda: model.jacobian(one))
    clock(ANSWERS, lambda: (model.mean(), model.std(), model.main_effect_sobol_indices(), model.total_sobol_indices()))
    clock(SLOPES, lambda: model.jacobian_batch(new[:1000].T))
    clock.error(clock(PREDICT, lambda: model(new.T)).T, truth)


def openturns(clock, inputs, degree, rows, outputs=1):
    import openturns as ot

    X, Y, new, truth = data(inputs, rows, outputs)
    distribution, one = ot.JointDistribution([ot.Uniform(-1, 1)] * inputs), X[0]
    basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * inputs)
    size = basis.getEnumerateFunction().getBasisSizeFromTotalDegree(degree)

    def fit():
        search = ot.LeastSquaresExpansion(X, Y, distribution, basis, size, "Cholesky")  # its fastest solver here
        search.run()
        return search.getResult()

    def answers():
        vector, indices = ot.FunctionalChaosRandomVector(result), ot.FunctionalChaosSobolIndices(result)
        shares = [
            (indices.getSobolIndex(j, k), indices.getSobolTotalIndex(j, k)) for j, k in np.ndindex(inputs, outputs)
        ]
        return vector.getMean(), vector.getCovariance(), shares

    result = clock(FIT, fit)
    model = result.getMetaModel()
    clock(ONE, lambda: model(one))
    clock(SLOPE, lambda: model.gradient(one))
    clock(ANSWERS, answers)
    clock.error(clock(PREDICT, lambda: model(new)), truth)


def chaospy(clock, inputs, degree, rows, outputs=1):
    import chaospy as cp

    if inputs > 10:  # building the basis alone takes minutes
        return
    X, Y, new, truth = data(inputs, rows, outputs)
    expansion = cp.generate_expansion(degree, cp.Iid(cp.Uniform(-1, 1), inputs), normed=True)
    model = clock(FIT, lambda: cp.fit_regression(expansion, X.T, Y))
    clock(ONE, lambda: model(*X[0]))
    clock.error(clock(PREDICT, lambda: model(*new.T)).T, truth)


LABEL = "{inputs} inputs, degree {degree}, {rows:,} rows"
SMALL, USUAL, LARGE = three_sizes(LABEL, inputs=(4, 10, 10), degree=(3, 3, 4), rows=(100, 1000, 10_000))
COMPARISONS = [
    Comparison(
        "Least squares on a total-degree set. Equal errors show that the fits agree.",
        [
            SMALL,
            USUAL,
            Case("usual", LABEL, inputs=100, degree=1, rows=1000),
            Case("usual", LABEL + ", {outputs} outputs", inputs=5, degree=3, rows=200, outputs=100),
            LARGE,
        ],
        {"polyfid": polyfid, "PyApprox": pyapprox, "OpenTURNS": openturns, "chaospy": chaospy},
    )
]
