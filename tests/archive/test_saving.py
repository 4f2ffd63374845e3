import numpy as np
import pytest
from sklearn.svm import SVR

import polyfid as pf

X = np.linspace(0, 1, 12)[:, None]
Y = np.exp(X[:, 0])


@pytest.mark.parametrize(
    "options", [{"low": [lambda X: X[:, 0] ** 3]}, {"low": [(X, Y**2)], "discrepancy": SVR(), "correction": "additive"}]
)
def test_code_is_refused_and_the_old_file_stays(options, tmp_path):
    path = tmp_path / "model.polyfid"
    path.write_text("earlier")
    with pytest.raises(pf.PolyfidError, match=r"is code.*\(X, function\(X\)\)"):
        pf.MultiFidelity(**options).fit(X, Y).save(path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


def test_saving_twice_gives_the_same_bytes(tmp_path):
    saved = tmp_path / "model.polyfid"
    pf.PolynomialChaos(index_set=pf.total_degree(1, 3)).fit(X, Y).save(saved)
    pf.load(saved).save(tmp_path / "again.polyfid")
    assert (tmp_path / "again.polyfid").read_bytes() == saved.read_bytes()
