import numpy as np
import pytest
from scipy import special, stats

import polyfid as pf


def gram(distribution, degree, nodes, masses):
    values = pf.Basis.of(pf.Inputs({"x": distribution}), pf.total_degree(1, degree))(nodes[:, None])
    return values.T @ (values * masses[:, None]) / masses.sum()


def panels(distribution, edges):
    nodes, weights = special.roots_legendre(80)
    widths = np.diff(edges)[:, None]
    points = np.asarray(edges[:-1])[:, None] + widths * (nodes + 1) / 2
    return points.ravel(), (widths * weights * distribution.pdf(points)).ravel()


def moved(rule, function):
    return function(rule[0]), rule[1]


CASES = {
    "legendre": (stats.uniform(2e11, 2e10), 60, moved(special.roots_legendre(70), lambda t: 2.1e11 + 1e10 * t)),
    "hermite": (stats.norm(1e4, 3), 30, moved(special.roots_hermitenorm(40), lambda t: 1e4 + 3 * t)),
    "chebyshev": (stats.arcsine(-1, 2), 40, special.roots_chebyt(50)),
    "jacobi": (stats.beta(2.5, 4, -1, 2), 30, special.roots_jacobi(40, 3, 1.5)),
    "laguerre": (stats.gamma(3.5), 20, special.roots_genlaguerre(30, 2.5)),
    "lognormal": (
        stats.lognorm(1.2, scale=50),
        20,
        moved(special.roots_hermitenorm(30), lambda t: 50 * np.exp(1.2 * t)),
    ),
    "triangular": (distribution := stats.triang(0.3, 1e4, 10), 25, panels(distribution, [1e4, 1e4 + 3, 1e4 + 10])),
    "gumbel": (distribution := stats.gumbel_r(1e4, 5), 15, panels(distribution, 1e4 + 5 * np.linspace(-6, 200, 50))),
    "truncated": (distribution := stats.truncate(stats.Normal(), -1, 2), 20, panels(distribution, [-1, 2])),
    "binomial": (distribution := stats.binom(12, 0.4), 12, (np.arange(13.0), distribution.pmf(np.arange(13)))),
    "category": (pf.categories("abcd", [1, 2, 3, 4]), 3, (np.arange(4.0), np.arange(1.0, 5))),
}


@pytest.mark.parametrize("case", CASES)
def test_orthonormal(case):
    distribution, degree, rule = CASES[case]
    np.testing.assert_allclose(gram(distribution, degree, *rule), np.eye(degree + 1), atol=1e-10)


def test_a_discrete_input_has_only_so_many_degrees():
    basis = pf.Basis.of(pf.Inputs({"n": stats.randint(1, 4), "u": stats.uniform()}), pf.total_degree(2, 5))
    assert basis.index_set.max_degrees.tolist() == [2, 5]


def test_the_design_matrix_holds_products_of_legendre_polynomials():
    inputs, index_set = pf.Inputs(dict.fromkeys("abc", stats.uniform(-1, 2))), pf.total_degree(3, 5)
    X, degrees = inputs.sample(300), np.asarray(index_set)
    expected = (special.eval_legendre(degrees, X[:, None]) * np.sqrt(2 * degrees + 1)).prod(axis=2)
    np.testing.assert_allclose(pf.Basis.of(inputs, index_set)(X), expected, atol=1e-12)


@pytest.mark.parametrize("outputs", [1, 3, 20])
@pytest.mark.parametrize("kept", [1.0, 0.1])
def test_the_tree_walk_equals_the_design_matrix_product(outputs, kept):
    distributions = [stats.uniform(), stats.lognorm(0.3), stats.t(4), ["u", "v", "w"], stats.gamma(2), 3.0]
    inputs, generator = pf.Inputs(dict(zip("abcdef", distributions, strict=True))), np.random.default_rng(0)
    full = pf.total_degree(6, 5)
    basis = pf.Basis.of(inputs, full[generator.permutation(len(full))[: int(kept * len(full))]])
    expansion = pf.Expansion(basis, generator.normal(size=(len(basis), outputs)))
    X = inputs.encode(inputs.sample(301))
    np.testing.assert_allclose(expansion(X), basis(X) @ expansion.coef, rtol=1e-9, atol=1e-9)
    steps = 1e-6 * np.diag([1, 1, 1, 0, 1, 1])
    differences = np.stack([(expansion(X + step) - expansion(X - step)) / 2e-6 for step in steps], axis=2)
    np.testing.assert_allclose(expansion.gradient(X), differences, rtol=1e-5, atol=1e-4)


def test_threads_give_the_same_values_as_small_calls():
    inputs = pf.Inputs(dict.fromkeys("abcdef", stats.uniform()))
    basis = pf.Basis.of(inputs, pf.total_degree(6, 4))
    expansion, X = pf.Expansion(basis, np.ones((len(basis), 1))), inputs.sample(40_001, method="random")
    np.testing.assert_allclose(expansion(X), np.vstack([expansion(part) for part in np.array_split(X, 97)]), atol=1e-11)
