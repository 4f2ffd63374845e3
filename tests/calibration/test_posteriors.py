"""Posteriors against closed forms and brute force."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import polyfid as pf
from polyfid import calibrate
from polyfid.calibration import discrepancy
from polyfid.calibration.experiments import matern

LOADS = np.linspace(0, 2, 8)
DESIGN = np.column_stack([np.ones(8), LOADS])
TIPS = DESIGN @ [1.2, 0.5] + 0.1 * np.random.default_rng(0).standard_normal(8)
PRIOR = np.array([1.0, 0.0]), np.diag([0.25, 1.0])


def gaussian(design, values, noise, prior=PRIOR):
    """The posterior of a linear model, for a noise's covariance or deviations."""
    covariance = noise if np.ndim(noise) == 2 else np.diag(np.broadcast_to(noise, len(values)) ** 2)
    gain = prior[1] @ design.T @ np.linalg.inv(design @ prior[1] @ design.T + covariance)
    return prior[0] + gain @ (values - design @ prior[0]), prior[1] - gain @ design @ prior[1]


def weighted(points, logs):
    weights = special.softmax(logs)
    return weights @ points, np.atleast_2d(np.cov(points.T, aweights=weights, ddof=0))


def grid(*axes):
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def assert_matches(posterior, mean, covariance, within=0.06):
    samples, deviations = posterior.samples.to_numpy(float), np.sqrt(np.diag(covariance))
    assert posterior.converged
    np.testing.assert_allclose((samples.mean(axis=0) - mean) / deviations, 0, atol=within)
    np.testing.assert_allclose(samples.std(axis=0) / deviations, 1, atol=within)
    correlation = covariance / np.outer(deviations, deviations)
    np.testing.assert_allclose(np.corrcoef(samples.T), correlation, atol=within)


def test_a_linear_model(line):
    posterior = calibrate(line, pd.DataFrame({"load": LOADS, "tip": TIPS}), noise={"tip": 0.1})
    assert_matches(posterior, *gaussian(DESIGN, TIPS, 0.1))
    assert list(posterior.samples) == ["offset", "slope"] and len(posterior.samples) == 10_000
    assert posterior.explained and not posterior.notes


def test_repeats_gaps_and_a_noise_for_each_value(line):
    loads, deviations = np.repeat([0.5, 1.5], 4), np.linspace(0.05, 0.2, 8)
    tips, roots = TIPS.copy(), np.full(8, np.nan)
    tips[2], roots[5] = np.nan, 110
    observed = pd.DataFrame({"load": loads, "tip": tips, "tip_std": deviations, "root": roots})
    kept = ~np.isnan(tips)
    design = np.vstack([np.column_stack([np.ones(8), loads])[kept], [100, 0]])
    expected = gaussian(design, np.append(tips[kept], 110), np.append(deviations[kept], 11))
    assert_matches(calibrate(line, observed, noise={"root": "10%"}), *expected)


def test_a_correlated_prior_for_some_inputs(line):
    prior = pf.Inputs(
        {"slope": stats.norm(0.3, 0.1), "offset": stats.norm(1, 0.2)}, correlation={("slope", "offset"): 0.8}
    )
    expected = gaussian(DESIGN[3:4], TIPS[3:4], 0.1, (np.array([1, 0.3]), np.array([[0.04, 0.016], [0.016, 0.01]])))
    assert_matches(calibrate(line, {"load": LOADS[3], "tip": TIPS[3]}, noise=0.1, inputs=prior), *expected)


def test_an_estimated_noise(line):
    posterior = calibrate(line, {"load": LOADS, "tip": TIPS})
    points = grid(np.linspace(0.7, 1.8, 60), np.linspace(0, 1.1, 60), np.linspace(-4, 0, 50))
    logs = stats.norm.logpdf(TIPS, points[:, :2] @ DESIGN.T, np.exp(points[:, 2:])).sum(axis=1)
    logs += stats.multivariate_normal(*PRIOR).logpdf(points[:, :2])
    mean, covariance = weighted(points, logs)  # with Jeffreys' prior, which ours is near to
    assert_matches(posterior, mean[:2], covariance[:2, :2])
    assert np.log(posterior.noise["tip"]) == pytest.approx(mean[2], abs=0.1)


@pytest.mark.parametrize("form", ["columns", "cells", "long"])
def test_a_curve_between_the_models_places(parabolas, form):
    places = np.linspace(0, 1, 41) if form == "cells" else np.linspace(0.01, 0.99, 30)
    design = np.column_stack([np.repeat([1.2, 1.9], len(places)), np.tile(places**2, 2)])
    values = design @ [0.4, -0.7] + 0.05 * np.random.default_rng(1).standard_normal(len(design))
    curves = values.reshape(2, -1)
    observed = {
        "columns": pd.DataFrame(curves, columns=[f"u[{t}]" for t in places]).assign(load=[1.2, 1.9]),
        "cells": pd.DataFrame({"u": list(curves), "load": [1.2, 1.9]}),
        "long": pd.DataFrame({"time": np.tile(places, 2), "u": values, "load": design[:, 0]}),
    }[form]
    posterior = calibrate(parabolas, observed, noise={"u": 0.05}, along="time" if form == "long" else None)
    assert_matches(posterior, *gaussian(design, values, 0.05, (np.zeros(2), np.eye(2))))


def test_ten_inputs(exact):
    design = np.random.default_rng(2).standard_normal((14, 10))
    laws = {f"x{j}": stats.norm() for j in range(10)}
    model = exact(laws, lambda X: dict(zip("abcdefghijklmn", design @ X.to_numpy().T, strict=True)), 1)
    values = design @ np.linspace(-1, 1, 10)
    assert_matches(calibrate(model, values, noise=0.01), *gaussian(design, values, 0.01, (np.zeros(10), np.eye(10))))


def test_narrow_modes_have_their_weights(exact):
    model = exact({"x": stats.norm(0.3, 1), "z": stats.uniform(-2, 4)}, lambda X: {"p": X.x**2, "q": X.z**2}, 2)
    posterior = calibrate(model, {"p": 2.25, "q": 1}, noise=0.002)
    positive = special.expit(2 * 1.5 * 0.3)
    assert (posterior.samples.x > 0).mean() == pytest.approx(positive, abs=0.02)
    assert (posterior.samples.z > 0).mean() == pytest.approx(0.5, abs=0.02)
    assert posterior.samples.x.abs().std() == pytest.approx(0.002 / 3, rel=0.05)
    weights = [mode.weight for mode in posterior.modes]
    np.testing.assert_allclose(weights, np.repeat([positive, 1 - positive], 2) / 2, atol=0.03)
    assert "4 separate solutions" in str(posterior)


def test_a_thin_ridge_is_sampled_and_named(product):
    posterior = calibrate(product, {"stiffness": 4.0, "F": 2}, noise=0.004)
    # Along the ridge, the density of E is 1 / E.
    assert stats.kstest(posterior.samples.E, stats.loguniform(1, 3).cdf).statistic < 0.025
    assert (posterior.samples.E * posterior.samples.I).std() == pytest.approx(0.004, rel=0.05)
    assert posterior.confounded == (("E", "I"),) and posterior.uninformed == ("idle",)
    assert "E * I" in str(posterior) and len(posterior.modes) == 1


def test_whole_and_categorical_inputs():
    inputs = pf.Inputs(
        {"alloy": pf.categories(["a", "b", "c"], [0.5, 0.3, 0.2]), "plies": stats.randint(1, 6), "rig": ["old", "new"]}
    )
    X = pd.DataFrame(inputs.sample(90), columns=inputs.names).infer_objects()
    gains = {"a": 0.0, "b": 0.8, "c": 2.1}
    model = pf.PolynomialChaos(inputs).fit(X, (X.alloy.map(gains) + X.plies + 3 * (X.rig == "new")).rename("y"))
    posterior = calibrate(model, {"rig": ["old", "new"], "y": [4.0, 6.9]}, noise=0.2)
    table = stats.norm.pdf(3.95, np.add.outer(list(gains.values()), range(1, 6)), 0.2 / 2**0.5) * [[0.5], [0.3], [0.2]]
    table /= table.sum()
    np.testing.assert_allclose(list(posterior.probabilities["alloy"].values()), table.sum(axis=1), atol=0.02)
    assert posterior.mean["plies"] == pytest.approx(table.sum(axis=0) @ range(1, 6), abs=0.04)
    assert set(posterior.samples.plies) <= {1, 2, 3, 4, 5}


def test_an_angle_at_the_seam():
    inputs = pf.Inputs({"wind": pf.periodic(0, 360)})
    X = inputs.sample(24)
    model = pf.PolynomialChaos(inputs).fit(X, np.hstack([np.cos(np.radians(X)), np.sin(np.radians(X))]))
    posterior = calibrate(model, [np.cos(0.02), np.sin(0.02)], noise=0.05)
    assert posterior.samples.wind.between(0, 360).all() and len(posterior.modes) == 1
    assert posterior.mean["wind"] == pytest.approx(np.degrees(0.02), abs=0.15)
    assert posterior.std["wind"] == pytest.approx(np.degrees(0.05), rel=0.05)


@pytest.fixture(scope="module")
def poor():
    inputs = pf.Inputs({"k": stats.uniform(), "x": stats.uniform()})
    X = inputs.sample(11, method="lhs")
    return pf.Kriging(inputs).fit(X, 3 * X[:, 0] + np.sin(5 * X[:, 0] * X[:, 1]) + X[:, 1])


@pytest.mark.parametrize("settings", [[0.5], [0.2, 0.5, 0.9], np.linspace(0.45, 0.55, 30)], ids=len)
def test_the_surrogates_error_is_correlated_between_experiments(poor, settings):
    settings = np.array(settings)
    values = 1.5 + np.sin(2.5 * settings) + settings
    points, logs, predictor = np.linspace(0, 1, 300)[:, None], [], poor.fit_.predictor
    for (k,) in points:
        X = np.column_stack([np.full(len(settings), k), settings])
        covariance = predictor.covariance(X, X, 0)
        np.fill_diagonal(covariance, predictor.variance(X)[:, 0] + 0.02**2)
        logs.append(stats.multivariate_normal(predictor.mean(X)[:, 0], covariance).logpdf(values))
    posterior, ((mean,), ((variance,),)) = (
        calibrate(poor, {"x": settings, "y": values}, noise=0.02),
        weighted(points, logs),
    )
    # It allows for a surrogate that understates its error, and so is a little wider.
    assert 0.95 < posterior.std["k"] / variance**0.5 < (1.2 if len(settings) == 1 else 1.6)
    assert posterior.mean["k"] == pytest.approx(mean, abs=0.3 * posterior.std["k"])


def test_repeats_do_not_average_the_surrogates_error_away(poor):
    few, many = (calibrate(poor, {"x": 0.5, "y": np.full(n, 2.9)}, noise=0.002) for n in (1, 400))
    assert many.std["k"] == pytest.approx(few.std["k"], rel=0.1)
    assert "surrogate's error counts for more" in str(many)


def test_a_discrepancy(line):
    loads = np.linspace(0, 2, 12)
    design, noise = np.column_stack([np.ones(12), loads]), 0.01
    tips = 1 + 0.5 * loads + 0.1 * np.sin(3 * loads) + noise * np.random.default_rng(3).standard_normal(12)
    with pytest.warns(pf.PolyfidWarning, match="No input explains"):
        assert not calibrate(line, {"load": loads, "tip": tips}, noise=noise).explained
    posterior = calibrate(line, {"load": loads, "tip": tips}, noise=noise, discrepancy=True)

    spread, distances = posterior._likelihood.experiments.spreads[0], posterior._likelihood.experiments.distances
    logs, means, squares = [], [], []
    for score, length in grid(np.linspace(-3, 4, 30), np.geomspace(*discrepancy.LENGTHS[[0, -1]], 15)):
        covariance = (0.1 * spread * np.exp(1.2 * score)) ** 2 * matern(distances / length) + noise**2 * np.eye(12)
        evidence = stats.multivariate_normal(design @ PRIOR[0], design @ PRIOR[1] @ design.T + covariance)
        mean, own = gaussian(design, tips, covariance)
        logs.append(evidence.logpdf(tips) - score**2 / 2)
        means.append(mean)
        squares.append(own)
    mean, between = weighted(np.array(means), logs)
    assert_matches(posterior, mean, between + np.tensordot(special.softmax(logs), squares, 1), within=0.2)

    new = np.array([0.3, 1.1, 1.7])
    predicted, std = (each[:, 0] for each in posterior.predict({"load": new}, return_std=True))
    assert posterior.explained and (std < 1.5 * noise).all()
    assert (np.abs(predicted - (1 + 0.5 * new + 0.1 * np.sin(3 * new))) < 3 * std).all()


def test_predictions_without_a_discrepancy(line):
    posterior, (mean, covariance) = (
        calibrate(line, {"load": LOADS, "tip": TIPS}, noise=0.1),
        gaussian(DESIGN, TIPS, 0.1),
    )
    predicted, std = posterior.predict(LOADS, return_std=True)
    deviations = np.sqrt(np.diag(DESIGN @ covariance @ DESIGN.T))
    np.testing.assert_allclose(predicted[:, 0], DESIGN @ mean, atol=0.01)
    np.testing.assert_allclose(std[:, 0], deviations, rtol=0.1)
    table = posterior.comparison
    np.testing.assert_allclose(table.upper - table.predicted, 1.96 * np.hypot(deviations, 0.1), rtol=0.03)


def test_it_repeats_and_pickles(line):
    first, second, other = (calibrate(line, {"load": LOADS, "tip": TIPS}, seed=seed, draws=500) for seed in (0, 0, 1))
    copy = pickle.loads(pickle.dumps(first))
    assert first.samples.equals(second.samples) and not first.samples.equals(other.samples)
    assert copy.samples.equals(first.samples) and str(copy) == str(first) and len(copy.samples) == 500
