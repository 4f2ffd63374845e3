import numpy as np
import pandas as pd
import polars as pl
import pytest

import polyfid as pf
from polyfid import calibrate

OBSERVED = {"load": [0.5, 1.0, 1.5], "tip": [1.4, 1.7, 1.9]}


@pytest.mark.parametrize(
    "observed",
    [
        pl.DataFrame(OBSERVED),
        pd.DataFrame(OBSERVED).to_dict("records"),
        pd.DataFrame(OBSERVED, index=[7, 3, 5]).rename(columns={"load": " Load", "tip": "TIP"}),
        pd.DataFrame(OBSERVED).astype("Float64").assign(root=np.nan, slope=np.nan),
        {"load": [0.5, 1.0, 1.5, None], "tip": [1.4, 1.7, 1.9, None]},
    ],
)
def test_forms_of_one_table(line, observed):
    expected = calibrate(line, OBSERVED, noise=0.1, draws=100).samples
    assert calibrate(line, observed, noise={"tip": [0.1]}, draws=100).samples.equals(expected)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"lod": 1.0}, {}, '"lod" is neither an input nor an output'),
        ({"slpoe": 1.0}, {}, 'Did you mean "slope"'),
        ({"load": [500, 1000, 1500]}, {}, '"load" is 1500 in row 3, far outside .* Check its unit'),
        ({"tip": [1400, 1700, 1900]}, {}, '"tip" is 1900 in row 3, but the model gives .* Check its unit'),
        ({"load": [0.5, np.nan, 1]}, {}, '"load" is empty in row 2'),
        ({"tip": [1, "broken", 2]}, {}, 'row 2: "broken" is not a number'),
        ({"tip": [1, np.inf, 2]}, {}, "inf in row 2"),
        ({"tip": np.nan}, {}, "no measured value"),
        ({"tip": [1, 2]}, {}, "2 values, but there are 3 experiments"),
        ({"offset": 1, "slope": 1}, {}, "nothing to calibrate"),
        ({"tip_std": [0.1, np.nan, 0.1]}, {}, "but not in row 2"),
        ({}, {"noise": {"tpi": 0.1}}, 'noise: "tpi" is not an output'),
        ({}, {"noise": -0.1}, "must be a standard deviation"),
        ({}, {"noise": "lots"}, "must be a standard deviation"),
        ({}, {"discrepancy": "root"}, "not a measured output"),
        ({}, {"inputs": {"slop": 1.0}}, 'Did you mean "slope"'),
        ({}, {"along": "time"}, "is not a column"),
        ({}, {"draws": 5}, "draws=5"),
    ],
)
def test_refusals(line, changes, options, message):
    with pytest.raises(pf.PolyfidError, match=message):
        calibrate(line, OBSERVED | changes, **options)


def test_refusals_of_curves(parabolas):
    with pytest.raises(pf.PolyfidError, match="measured at 500, but the model's curve goes from 0 to 1"):
        calibrate(parabolas, {"u[500]": 1.0})
    with pytest.raises(pf.PolyfidError, match='give along="time"'):
        calibrate(parabolas, {"u": [1.0, 2.0], "time": [0.1, 0.2]})


@pytest.mark.parametrize("noise", [0.05, None])
def test_values_beyond_the_model_are_not_explained(product, noise):
    with pytest.warns(pf.PolyfidWarning, match="No input explains.*Multiplied by 0.1"):
        posterior = calibrate(product, {"stiffness": [50, 50.1, 49.9, 50, 50.05], "F": 2}, noise=noise)
    assert not posterior.explained


def test_a_systematic_misfit_is_not_taken_for_noise(line):
    loads = np.linspace(0, 2, 20)
    with pytest.warns(pf.PolyfidWarning, match="systematic"):
        calibrate(line, {"load": loads, "tip": loads**2})


def test_too_few_values_for_the_noise(line):
    with pytest.warns(pf.PolyfidWarning, match="the noise cannot be estimated"):
        calibrate(line, {"load": 1, "tip": 1.5})
