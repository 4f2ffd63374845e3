"""The peers' fits that both the timings and the studies use."""

import numpy as np

HIGHEST_DEGREE, MOST_CANDIDATES = 15, 10_000


def sparse_search(method, inputs, X, y):
    """OpenTURNS: for two q-norms, raise the degree until the corrected leave-one-out error twice fails to improve.

    ``method`` is "LARS" or "OMP", and the inputs are uniform. Returns the best model.
    """
    import openturns as ot
    from openturns.experimental import SparseExpansion

    ot.Log.Show(ot.Log.NONE)
    distributions = [ot.Uniform(*marginal.support) for marginal in inputs.marginals]
    families, joint = (
        [ot.StandardDistributionPolynomialFactory(distribution) for distribution in distributions],
        ot.JointDistribution(distributions),
    )
    results = []
    for order in (
        ot.HyperbolicAnisotropicEnumerateFunction(len(distributions), 0.6),
        ot.LinearEnumerateFunction(len(distributions)),
    ):
        basis, errors = ot.OrthogonalProductPolynomialFactory(families, order), []
        for degree in range(1, HIGHEST_DEGREE + 1):
            size = order.getStrataCumulatedCardinal(degree)
            if size > MOST_CANDIDATES or (errors and len(errors) - np.argmin(errors) > 2):
                break
            if method == "LARS":
                selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
                strategies = ot.FixedStrategy(basis, size), ot.LeastSquaresStrategy(selection)
                search = ot.FunctionalChaosAlgorithm(X, y[:, None], joint, *strategies)
            else:
                search = SparseExpansion(X, y[:, None], joint, basis, size)
                search.setFittingAlgorithm(ot.CorrectedLeaveOneOut())
            search.run()
            errors.append(min(search.getResult().getErrorHistory(), default=np.inf))
            results.append((errors[-1], search.getResult()))
    return min(results, key=lambda pair: pair[0])[1].getMetaModel()


def fit_mfk(*levels, theta=1.0):
    """SMT's co-kriging of each level's (X, y), cheapest first. ``theta`` starts its search."""
    from smt.applications.mfk import MFK

    *low, (X, y) = levels
    model = MFK(theta0=[theta] * X.shape[1], print_global=False)
    for place, runs in enumerate(low):
        model.set_training_values(*runs, name=place)
    model.set_training_values(X, y)
    model.train()
    return model
