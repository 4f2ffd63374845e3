"""The stability constant, sample sizes and error bounds, against formulas and seeded experiments."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

import polyfid as pf
from polyfid.errors import PolyfidError
from polyfid.polynomials.basis import Basis

UNIFORM, CHEBYSHEV = stats.uniform(-1, 2), stats.arcsine(-1, 2)
BETA_LOWER = 0.5 + 0.5 * math.log(0.5)


def alike(distribution, d, **options):
    return pf.Inputs({f"x{j}": distribution for j in range(d)}, **options)


@pytest.mark.parametrize(
    ("d", "w", "terms", "K"), [(1, 5, 6, 36), (2, 5, 21, 301), (4, 5, 126, 4446), (8, 4, 495, 17903)]
)
def test_uniform_constants(d, w, terms, K):
    inputs, space = alike(stats.uniform(2e11, 1e10), d), pf.total_degree(d, w)
    assert pf.stability_constant(inputs, space) == K
    assert pf.stability_bounds(inputs, space) == (terms, terms**2)


@pytest.mark.parametrize("space", [pf.total_degree(3, 4), pf.hyperbolic_cross(3, 11), pf.tensor_product(3, 2)])
def test_chebyshev_and_beta_constants(space):
    m = len(space)
    K = pf.stability_constant(alike(CHEBYSHEV, 3), np.asarray(space))
    assert (2 ** np.count_nonzero(np.asarray(space), axis=1)).sum() == K
    assert pf.stability_bounds(alike(CHEBYSHEV, 3), space) == (m, min(m ** math.log2(3), 8 * m))
    beta = alike(stats.beta(2, 3), 3)
    assert m < pf.stability_constant(beta, space) < pf.stability_bounds(beta, space)[1] == m**6


def test_a_set_with_holes_can_exceed_the_square_of_its_size():
    inputs = alike(UNIFORM, 1)
    assert pf.stability_constant(inputs, [[0], [9]]) == 20 == pytest.approx(pf.stability_bounds(inputs, [[0], [9]])[1])


def test_only_unbounded_inputs_that_vary_make_the_constant_infinite():
    inputs = pf.Inputs({"u": UNIFORM, "z": stats.norm()})
    assert pf.stability_constant(inputs, [[0, 0], [1, 0]]) == 4
    assert pf.stability_constant(inputs, pf.total_degree(2, 1)) == math.inf
    assert "no number" in str(pf.runs_needed(inputs, pf.total_degree(2, 1)))
    with pytest.raises(PolyfidError, match="optimal_design"):
        pf.required_samples(math.inf)


def test_searched_constants_match_brute_force():
    inputs = pf.Inputs(
        {"c": pf.categories("abc", [0.2, 0.1, 0.7]), "n": stats.randint(1, 7), "b": stats.beta(0.3, 0.4)}
    )
    space = pf.total_degree(3, 4)
    grid = np.array(list(itertools.product(range(3), range(1, 7), np.linspace(0, 1, 1001))))
    largest = (Basis.of(inputs, space)(grid) ** 2).sum(axis=1).max()
    assert pf.stability_constant(inputs, space) == pytest.approx(largest, rel=2e-3)


def test_correlated_constant_of_a_linear_space():
    """K = 1 + the largest Mahalanobis distance, at the corner that goes against the correlation."""
    pearson = 6 / np.pi * np.arcsin(0.8 / 2)
    K = pf.stability_constant(alike(UNIFORM, 2, correlation={("x0", "x1"): 0.8}), pf.total_degree(2, 1))
    assert pytest.approx(1 + 6 / (1 - pearson), rel=5e-3) == K


def test_sample_sizes():
    assert pf.required_samples(36) == 5763
    assert pf.required_samples(36, two_sided=False) == 3878
    for K, delta, gamma in [(1, 0.9, 0.1), (301, 0.5, 1), (17903, 0.1, 3)]:
        M = pf.required_samples(K, delta=delta, gamma=gamma)
        ratio = (1 + gamma) * K / ((1 + delta) * math.log(1 + delta) - delta)
        assert (M - 1) / math.log(M - 1) < ratio <= M / math.log(M)
        assert pf.failure_probability(K, K, M, delta=delta) <= 2 * M**-gamma


@pytest.mark.parametrize(
    "options", [{"K": 0.5}, {"K": math.nan}, {"K": 1e30}, {"K": 9, "delta": 1}, {"K": 9, "gamma": 0}]
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(PolyfidError):
        pf.required_samples(**options)


def test_the_largest_space_for_a_budget():
    line, plane = alike(UNIFORM, 1), alike(stats.norm(), 2)
    assert [len(pf.largest_space(line, n, sampling="law")) for n in (5762, 5763)] == [5, 6]
    assert [len(pf.largest_space(plane, n)) for n in (41, 42)] == [15, 21]
    assert len(pf.largest_space(plane, pf.required_samples(21), sampling="optimal")) == 21
    assert len(pf.largest_space(plane, 10**6, sampling="law")) == 1
    assert pf.largest_space(plane, 28, family=pf.hyperbolic_cross) == pf.hyperbolic_cross(2, 5)
    assert len(pf.largest_space(pf.Inputs({"a": ["p", "q"], "b": ["r", "s", "t"], "c": 1.0}), 1000)) == 6
    with pytest.raises(PolyfidError, match="even a constant"):
        pf.largest_space(line, 1)


def legendre_designs(trials, M, degree, seed=0):
    y = np.random.default_rng(seed).uniform(-1, 1, (trials, M))
    return y, Basis.of(alike(UNIFORM, 1), pf.total_degree(1, degree))(y.reshape(-1, 1)).reshape(trials, M, -1)


@pytest.mark.parametrize("M", [250, 400, pf.required_samples(9)])
def test_the_stability_event_is_as_frequent_as_promised(M):
    _, D = legendre_designs(1000, M, 2)
    failed = np.abs(np.linalg.eigvalsh(D.mT @ D / M) - 1).max(axis=1) > 0.5
    assert failed.mean() <= pf.failure_probability(9, 3, M) < 0.25


def fitted(D, values):
    return np.linalg.solve(D.mT @ D, D.mT @ values[..., None])[..., 0]


@pytest.mark.parametrize(("degree", "M"), [(2, 200), (2, 1600), (5, 400), (5, 1600)])
def test_the_noise_error_falls_as_variance_times_terms_over_samples(degree, M):
    y, D = legendre_designs(500, M, degree)
    coefficients = fitted(D, np.random.default_rng(1).normal(0, 0.3, y.shape))
    assert (coefficients**2).sum(axis=1).mean() == pytest.approx(0.09 * (degree + 1) / M, rel=0.12)


def test_error_bounds_hold_and_match_their_formulas():
    """u = y³ on quadratics: the best errors are 2 / (5√7) in L² and 1/4 in L^∞."""
    M, best = 1200, 2 / (5 * math.sqrt(7))
    y, D = legendre_designs(200, M, 2)
    noise = 0.1 + np.random.default_rng(1).uniform(-0.5, 0.5, y.shape)
    clean, noisy = (
        best**2 + ((fitted(D, y**3 + eta) - [0, 0.6 / math.sqrt(3), 0]) ** 2).sum(axis=1) for eta in (0, noise)
    )
    slack = BETA_LOWER / (2 * math.log(M))

    bound = pf.bound_in_probability(9, M, uniform_error=0.25)
    assert clean.max() < bound**2 == pytest.approx((1 + math.sqrt(2)) ** 2 / 16)
    bound = pf.bound_in_expectation(9, M, best_error=best, tau=1)
    assert clean.mean() < bound**2 == pytest.approx((1 + 4 * slack) * best**2 + 8 / M)
    bound = pf.bound_under_noise(9, 3, M, best_error=best, tau=1, sigma=0.3, offset=0.1)
    expected = (1 + 8 * slack) * best**2 + 8 * (0.09 * 3 / M + (1 + slack) * 0.01) + 8 / M
    assert noisy.mean() < bound**2 == pytest.approx(expected)
    bound = pf.bound_under_bounded_noise(9, 3, M, uniform_error=0.25, largest_noise=0.6, offset=0.1)
    assert noisy.max() < bound**2 == pytest.approx(5 / 16 + 24 * (6 * math.log(60 * M) * 0.36 / M + 0.01))


def test_a_bound_is_refused_where_its_theorem_does_not_apply():
    with pytest.raises(PolyfidError, match="3,878"):
        pf.bound_in_expectation(36, 3877, best_error=1, tau=1)
    with pytest.raises(PolyfidError, match="holds from"):
        pf.bound_in_probability(36, 100, uniform_error=1)
