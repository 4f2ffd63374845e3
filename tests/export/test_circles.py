"""Exported models of periodic inputs."""

import numpy as np
import pytest
from scipy import stats

import polyfid as pf
from polyfid.inputs import periodic

INPUTS = pf.Inputs({"wind": periodic(0, 360), "speed": stats.uniform(1, 1), "hour": periodic(0, 24, stats.norm(23, 3))})


def load(X):
    return X[:, 1] * np.cos(np.radians(X[:, 0] - 20)) + np.sin(X[:, 2] * np.pi / 12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("language", ["c", "python", "javascript"])
def test_any_turn_gives_the_models_answer(exports, language):
    X, terms = INPUTS.sample(60), pf.total_degree(3, 2)
    below = pf.PolynomialChaos(INPUTS, index_set=terms).fit(X, load(X) ** 2)
    model = pf.MultiFidelity(INPUTS, low=[below], correction="additive").fit(X[:20], load(X[:20]) ** 2 + load(X[:20]))
    new = INPUTS.sample(8, seed=1) + np.outer(np.arange(-4, 4), [360, 0, 24])
    np.testing.assert_allclose(exports.predict(language, model, new)[:, 0], model.predict(new), rtol=1e-7, atol=1e-7)
