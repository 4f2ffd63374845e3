import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polyfid as pf


def _exact(laws, function, degree, runs=120):
    """A polynomial that is the function itself."""
    inputs = laws if isinstance(laws, pf.Inputs) else pf.Inputs(laws)
    X = pd.DataFrame(inputs.sample(runs), columns=inputs.names).infer_objects()
    model = pf.PolynomialChaos(inputs, index_set=pf.total_degree(len(inputs), degree))
    return model.fit(X, pd.DataFrame(function(X)))


@pytest.fixture(scope="session")
def exact():
    return _exact


@pytest.fixture(scope="session")
def line():
    laws = {"offset": stats.norm(1, 0.5), "slope": stats.norm(0, 1), "load": stats.uniform(0, 2)}
    return _exact(laws, lambda X: {"tip": X.offset + X.slope * X.load, "root": 100 * X.offset}, 2)


@pytest.fixture(scope="session")
def product():
    laws = {"E": stats.uniform(1, 2), "I": stats.uniform(1, 3), "idle": stats.uniform(), "F": stats.uniform(1, 4)}
    return _exact(laws, lambda X: {"stiffness": X.E * X.I, "sum": X.E + X.I + X.F}, 2)


@pytest.fixture(scope="session")
def parabolas():
    """A curve of 41 values that is linear in the unknowns."""
    inputs = pf.Inputs({"a": stats.norm(), "b": stats.norm(), "load": stats.uniform(1, 1)})
    X = pd.DataFrame(inputs.sample(40), columns=inputs.names)
    Y = pd.DataFrame({f"u[{t:g}]": X.a * X.load + X.b * t**2 for t in np.linspace(0, 1, 41)})
    return pf.PolynomialChaos(inputs).fit(X, Y)
