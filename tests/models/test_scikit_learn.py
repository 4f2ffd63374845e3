import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import polyfid as pf


def cheap(X):
    return X[:, 0] + X[:, -1]


ESTIMATORS = [
    pf.PolynomialChaos(),
    pf.Kriging(),
    pf.MultiFidelity(low=[cheap]),
    pf.CoKriging(low=[cheap]),
    pf.AutoSurrogate(),
]
EXCEPTIONS = {"check_sample_weight_equivalence_on_dense_data": "weights are importance weights, not repeats"}


@pytest.mark.filterwarnings("ignore::polyfid.errors.PolyfidWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=lambda _: EXCEPTIONS)
def test_estimator_checks(estimator, check):
    check(estimator)
