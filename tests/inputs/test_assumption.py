"""What is assumed of the inputs where the user gives no distributions."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import polyfid as pf
from polyfid.inputs.assumption import Assumption

CUBE = pf.Inputs(dict.fromkeys("abc", stats.uniform(1, 2)))


def assumed(X):
    return Assumption(pf.Inputs.from_data(X), X, np.sin(X / X.std(axis=0)).sum(axis=1))


def plane(X, y=None):
    y = np.asarray(X, dtype=float).sum(axis=1) if y is None else y
    return pf.PolynomialChaos(index_set=pf.total_degree(X.shape[1], 1)).fit(X, y)


def history(method):
    points = []

    def cost(x):
        points.append(x.copy())
        return ((x - [0.3, 0.6, 0.5]) ** 2 @ [1, 3, 9]) + 1

    if method == "evolution":
        optimize.differential_evolution(cost, [(0, 1)] * 3, popsize=5, maxiter=9, rng=0, polish=False)
    else:
        optimize.minimize(cost, [0.9, 0.2, 0.1], method=method)
    return np.array(points)


def one_at_a_time():
    steps = np.geomspace(0.01, 1, 8)
    return 5 + np.vstack([np.outer(np.r_[-steps, steps], axis) for axis in np.eye(3)])


DESIGNS = {
    "random": CUBE.sample(60, method="random"),
    "latin": CUBE.sample(11, method="lhs"),
    "sobol": CUBE.sample(200),
    "grid": np.array(list(itertools.product([0.1, 0.2, 0.3], [0, 1, 2, 5, 10, 20.5], [300, 350, 400]))),
    "coded": np.array(list(itertools.product([-1.0, 0, 1], repeat=3))),
    "stretched sweep": np.linspace(-1, 1, 80)[:, None] ** 3,
    "one at a time": one_at_a_time(),
    "chebyshev": np.cos(np.pi * CUBE.sample(150, method="random")),
    "time steps": np.array([[*x, t] for x in CUBE.sample(6, method="random") for t in np.linspace(0, 0.9, 30)]),
    "simplex search": history("Nelder-Mead"),
    "evolution": history("evolution"),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_a_design_is_no_sample_of_a_narrow_distribution(name):
    found = assumed(DESIGNS[name])
    assert found.distribution is found.inputs


@pytest.mark.parametrize(
    "truth",
    [
        stats.norm(-40, 3),
        stats.lognorm(0.8, scale=2e11),
        stats.loguniform(1e-9, 1e-5),
        stats.expon(),
        stats.gumbel_l(500, 20),
        stats.triang(0.3),
        stats.dweibull(4),
        stats.binom(200, 0.5),
    ],
    ids=lambda truth: truth.dist.name,
)
def test_a_sample_is_followed_in_any_order(truth):
    X = truth.rvs((300, 2), random_state=1).astype(float)
    for rows in X, X[X[:, 0].argsort()]:
        points = assumed(rows).distribution.sample(2048)
        shares = truth.cdf(np.quantile(points, [0.1, 0.3, 0.7, 0.9], axis=0)).T
        np.testing.assert_allclose(shares, [[0.1, 0.3, 0.7, 0.9]] * 2, atol=0.08)


def test_a_sweep_by_decades_is_logarithmic():
    X = np.array(list(itertools.product([1e-4, 1e-3, 1e-2, 0.1], [0.5, 1.0, 1.5])))
    np.testing.assert_allclose(np.median(assumed(X).distribution.sample(1024), axis=0), [10**-2.5, 1], rtol=0.02)


def test_sums_hold_among_some_columns_and_through_rounding():
    generator = np.random.default_rng(0)
    first, second = (100 * generator.dirichlet([2, 1, 3], 80)).round(1), generator.dirichlet([4, 4], 80)
    X = np.column_stack([first, generator.normal(300, 5, 80), second])[:, [0, 4, 3, 1, 5, 2]]
    points = assumed(X).distribution.sample(4096)
    np.testing.assert_allclose([points[:, [0, 3, 5]].sum(axis=1) / 100, points[:, [1, 4]].sum(axis=1)], 1)
    np.testing.assert_allclose(points.std(axis=0), X.std(axis=0), rtol=0.06)
    assert points.min() >= 0


def test_fractions_leave_room_for_the_one_that_is_left_out():
    X = np.random.default_rng(0).dirichlet(np.ones(5), 60)[:, :4]
    assert assumed(X).distribution.sample(1024).sum(axis=1).max() <= 1 + 1e-12


def test_frequencies_of_labels_and_switches_are_followed():
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"x": generator.random(100), "on": np.arange(100) % 10 == 0, "kind": ["p"] * 85 + ["q"] * 15})
    found = pf.moments(plane(X, X.on + 10 * (X.kind == "q")))
    assert found.mean == pytest.approx(1.6, abs=0.05) and found.mean_interval[1] > 2


@pytest.mark.parametrize("runs", [15, 60])
def test_intervals_hold_the_uncertainty_about_the_distribution(runs):
    held = []
    for seed in range(8):
        model = plane(np.random.default_rng(seed).normal(10, 1, (runs, 2)))
        found, options = pf.moments(model), {"effort": 0.02}
        intervals = [
            found.mean_interval,
            found.variance_interval,
            pf.exceedance(model, 20 + 2**1.5, **options).interval,
            pf.quantiles(model, 0.9, **options).interval,
            np.array(pf.sobol(model, **options).first_interval)[:, 0],
        ]
        truths = [20, 2, stats.norm.sf(2), stats.norm(20, 2**0.5).ppf(0.9), 0.5]
        held.append([lower <= truth <= upper for (lower, upper), truth in zip(intervals, truths, strict=True)])
        assert np.ptp(found.mean_interval) < 2 * 3.92 * (2 / runs) ** 0.5
    assert np.mean(held, axis=0).min() >= 0.75


def test_a_fine_grid_leaves_no_uncertainty():
    X = np.array(list(itertools.product(np.linspace(0.1, 0.3, 5), [0, 1, 2, 5, 10, 20.5], range(300, 401, 25))))
    assert np.ptp(pf.moments(plane(X)).mean_interval) < 1e-6


def test_assumed_tails_do_not_let_a_polynomial_explode():
    X = np.random.default_rng(0).lognormal(size=(60, 1))
    model = pf.PolynomialChaos(index_set=pf.total_degree(1, 6)).fit(X, np.sqrt(X[:, 0]))
    assert pf.moments(model, effort=0.1).std == pytest.approx(stats.lognorm(0.5).std(), rel=0.3)


@pytest.mark.parametrize(
    ("truth", "strange"),
    [
        (stats.norm(300, 2), 270),
        (stats.uniform(1, 2), 6),
        (stats.lognorm(1), 1e-4),
        (stats.loguniform(1e-6, 1e-2), 1e-8),
        (stats.expon(), -3),
    ],
    ids=lambda each: getattr(getattr(each, "dist", None), "name", ""),
)
def test_only_points_unlike_the_runs_are_a_warning(truth, strange, recwarn):
    X, new = np.split(truth.rvs((560, 4), random_state=0), [60])
    model = plane(X)
    model.predict(new)
    assert not recwarn
    with pytest.warns(pf.PolyfidWarning, match='"x2" is .* far outside'):
        model.predict([[*X[0, :2], strange, X[0, 3]]])
