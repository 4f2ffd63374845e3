"""Noise that is given for each run, or that repeats show."""

import numpy as np
import pytest

import polyfid as pf

ESTIMATORS = [pf.AutoSurrogate, pf.Kriging, pf.PolynomialChaos]
NEW = np.random.default_rng(9).random((1500, 2))


def signal(X):
    return np.sin(4 * X[:, 1]) + X[:, 0] ** 2


def rising(X):
    return 0.02 * 20 ** X[:, 1]


def noisy(X, size, seed):
    return signal(X) + size(X) * np.random.default_rng(seed).normal(size=len(X))


def coverages(model, size):
    """Where the second input is least, and where it is greatest."""
    (lower, upper), results = model.predict_interval(NEW), noisy(NEW, size, 8)
    held = (lower < results) & (results < upper)
    return held[NEW[:, 1] < 0.3].mean(), held[NEW[:, 1] > 0.7].mean()


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("repeats", [1, 4])
def test_intervals_hold_at_the_quiet_end_and_at_the_noisy_one(estimator, repeats):
    held, sizes = [], []
    for seed in range(3):
        X = np.repeat(np.random.default_rng(seed).random((120 // repeats, 2)), repeats, axis=0)
        model = estimator().fit(X, noisy(X, rising, seed), noise=rising(X) if repeats == 1 else None)
        held.append(coverages(model, rising))
        sizes.append(np.median(model.predict(NEW, return_std=True)[1] / rising(NEW)))
    assert np.mean(held, axis=0) == pytest.approx(0.95, abs=0.04) and 0.9 < np.mean(sizes) < 1.4


def test_even_noise_stays_even():
    X = np.repeat(np.random.default_rng(0).random((30, 2)), 4, axis=0)
    deviations = pf.Kriging().fit(X, noisy(X, lambda _: 0.2, 1)).predict(NEW, return_std=True)[1]
    assert np.quantile(deviations, [0.05, 0.95]) == pytest.approx(0.2, rel=0.2)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_precise_runs_outweigh_rough_ones(estimator):
    X = np.random.default_rng(0).random((80, 2))
    sizes = np.where(np.arange(80) % 2, 1.0, 0.005)
    model = estimator().fit(X, noisy(X, lambda _: sizes, 1), noise=sizes)
    assert np.std(model.predict(NEW) - signal(NEW)) < 0.02


def test_repeats_count_by_their_precision():
    X = np.repeat(np.linspace(0, 1, 6), 2)[:, None]
    model = pf.Kriging().fit(X, X[:, 0] + np.tile([0, 1], 6), noise=np.tile([0.001, 1], 6))
    assert model.predict(X) == pytest.approx(X[:, 0], abs=0.01)


def test_a_constant_output_may_have_noise():
    mean, deviation = pf.AutoSurrogate().fit(NEW[:12], np.ones(12), noise=0.1).predict(NEW[:50], return_std=True)
    assert mean == pytest.approx(1) and deviation == pytest.approx(0.11, abs=0.02)
