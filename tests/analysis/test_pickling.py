"""Every result can come back from a worker process, with what it has yet to compute."""

import pickle
from functools import partial

import numpy as np
import pytest

import polyfid as pf

X = np.random.default_rng(0).normal(5, 1, (30, 2))
OF_A_LAMBDA = {"function": lambda y: y.max(), "effort": 0.02}
RESULTS = {
    "moments": partial(pf.moments, **OF_A_LAMBDA),
    "sobol": partial(pf.sobol, **OF_A_LAMBDA),
    "shapley": partial(pf.shapley, effort=0.02),
    "quantiles": partial(pf.quantiles, effort=0.02),
    "density": partial(pf.density, effort=0.02),
    "exceedance": partial(pf.exceedance, limit=35, effort=0.02),
    "validation": partial(pf.validate, folds=2),
    "summary": lambda model: model.summary(),
    "design": lambda model: pf.sample_design(model.inputs_, 4),
    "report": lambda _: pf.make_report(pf.PolynomialChaos().fit(X, X.sum(axis=1)), effort=0.05),
}


@pytest.fixture(scope="module")
def model():
    discrepancy = pf.PolynomialChaos(index_set=pf.total_degree(2, 1))
    return pf.MultiFidelity(low=[lambda X: X.prod(axis=1)], discrepancy=discrepancy).fit(
        X, X.prod(axis=1) + X[:, 0] ** 0.5
    )


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_pickles_before_and_after_it_is_printed(model, name):
    result = RESULTS[name](model)
    early, text = pickle.dumps(result), str(result)
    assert str(pickle.loads(early)) == str(pickle.loads(pickle.dumps(result))) == text
