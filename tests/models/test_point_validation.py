"""The quick check of plain points must agree with the full one."""

import numpy as np
import pandas as pd
import pytest

import polyfid as pf

FRAME = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (20, 2)), columns=["span", "angle"])
POINT = pd.DataFrame({"span": [1.5], "angle": [2.0]})


@pytest.fixture(scope="module")
def model():
    return pf.PolynomialChaos(index_set=pf.total_degree(2, 1)).fit(FRAME, FRAME["span"] - 3 * FRAME["angle"])


@pytest.mark.parametrize(
    "point",
    [
        POINT,
        POINT.to_numpy(),
        [[1.5, 2]],
        [["1.5", 2]],
        POINT[["angle", "span"]],
        POINT.assign(note="a"),
        POINT.astype({"angle": int}),
        POINT.astype("Float64"),
        POINT.astype("float32"),
    ],
)
def test_every_form_of_a_point_gives_its_prediction(model, point):
    np.testing.assert_allclose(model.predict(point), [-4.5])


@pytest.mark.parametrize("form", [pd.DataFrame.copy, lambda frame: frame.to_numpy().tolist()])
def test_no_form_skips_the_checks(model, form):
    with pytest.raises(pf.PolyfidError, match='"angle", row 1'):
        model.predict(form(POINT.assign(angle=np.nan)))
    with pytest.warns(pf.PolyfidWarning, match='"span" is 1500'):
        model.predict(form(POINT.assign(span=1500.0)))
