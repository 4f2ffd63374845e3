"""Designs and new runs under a posterior."""

import numpy as np
import pytest
from scipy import stats

import polyfid as pf


def test_optimize_chooses_the_settings_and_not_the_unknowns(line):
    posterior = pf.calibrate(line, {"load": 1.0, "tip": 1.5}, noise=0.02)
    best = pf.optimize(line, output="std(tip)", inputs=posterior)
    covariance = posterior.samples.cov().to_numpy()
    assert best.point == {"load": pytest.approx(-covariance[0, 1] / covariance[1, 1], abs=0.01)}


def simulator(X):
    return np.sin(3 * X[:, 0]) * X[:, 1] + np.exp(2 * X[:, 0] * X[:, 1]) + np.abs(X[:, 0] - 0.7)


def test_runs_aimed_at_a_posterior_narrow_it(tmp_path):
    inputs = pf.Inputs({"k": stats.uniform(), "x": stats.uniform()})
    X, settings = inputs.sample(12, method="lhs"), np.array([0.3, 0.6, 0.9])
    observed = {"x": settings, "y": simulator(np.column_stack([np.full(3, 0.4), settings]))}
    model = pf.Kriging(inputs).fit(X, simulator(X))
    rough = pf.calibrate(model, observed, noise=0.002)

    more = pf.suggest(model, 8, inputs=rough)[["k", "x"]].to_numpy()
    assert np.isin(more[:, 0], rough.samples.k).all()
    X = np.vstack([X, more])
    assert pf.calibrate(pf.Kriging(inputs).fit(X, simulator(X)), observed, noise=0.002).std["k"] < rough.std["k"] / 2

    pf.build([pf.Level(simulator)], rough, budget=10).save(tmp_path / "near.polyfid")
    near = pf.load(tmp_path / "near.polyfid")
    assert np.isin(near.fit_.runs.X[:, 0], rough.samples.k).all()
    again = pf.calibrate(near, observed, noise=0.002)
    assert str(again.prior.marginals[0]) == "uniform from 0 to 1"
    assert again.interval["k"][0] < 0.4 < again.interval["k"][1]
