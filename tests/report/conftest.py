import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polyfid as pf


@pytest.fixture(scope="session")
def awkward():
    """Every kind of input, a number, a curve and a constant, under names that are markup or formulas elsewhere."""
    distributions = {
        "<script>alert(1)</script>": stats.uniform(0, 2),
        r"$x_1$ $\bad{$": pf.lognormal(mean=3e5, sd=5e4),
        "=1+1 */ '\"": stats.randint(1, 4),
        "σ 材料": ["<b>steel</b>", "$wood$", "</select>"],
    }
    inputs = pf.Inputs(distributions, units={"<script>alert(1)</script>": "<i>m</i>"})
    X = inputs.sample(50)
    a, b, n = X[:, :3].astype(float).T
    height = np.sin(2 * a) + b / 1e5 + 0.3 * n + (X[:, 3] == "$wood$")
    curve = {f"stress[{place:g}]": height * place + a for place in (0.5, 0, 0.25, 1)}
    y = pd.DataFrame({"</title><!--$y$": height, **curve, "fixed": 2.5})
    return pf.PolynomialChaos(inputs).fit(X, y)


@pytest.fixture(scope="session")
def two_levels():
    problem = pf.problems.currin()
    X = problem.inputs.sample(40)
    cheap, fine = pd.Series(problem.levels[0](X), name="flow"), pd.Series(problem(X[:12]), name="flow")
    return pf.AutoSurrogate(problem.inputs, low=[(X, cheap)]).fit(X[:12], fine)
