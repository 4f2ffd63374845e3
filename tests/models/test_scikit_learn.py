import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import polyfid as pf


class Cheap:
    """A function whose name in a test's id holds no address, which would differ between parallel workers."""

    def __call__(self, X):
        return X[:, 0] + X[:, -1]

    def __repr__(self):
        return "cheap"


cheap = Cheap()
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
