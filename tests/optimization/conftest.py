import pandas as pd
import pytest

import polyfid as pf


@pytest.fixture(scope="session")
def exact():
    """A model of polynomial outputs, which has no error."""

    def fit(distributions, formula, degree=2, correlation=None):
        inputs = pf.Inputs(distributions, correlation=correlation)
        terms = pf.total_degree(len(inputs), degree)
        X = inputs.sample(3 * len(terms) + 10)
        return pf.PolynomialChaos(inputs, index_set=terms).fit(X, pd.DataFrame(formula(*X.T)))

    return fit
