"""How often random points are unstable, and how noise passes into the fit, beside what the theory says."""

import numpy as np
from plotting import figure

import polyfid as pf

inputs = pf.problems.reciprocal([0]).inputs
TRIALS, SIGMA = 2000, 0.1


def failure_rate(space: pf.IndexSet, M: int) -> float:
    grams = [pf.gram_matrix(inputs, space, inputs.sample(M, method="random", seed=seed)) for seed in range(TRIALS)]
    return np.mean(np.abs(np.linalg.eigvalsh(grams) - 1).max(axis=1) > 0.5)


def noise_error(space: pf.IndexSet, M: int) -> float:
    """The mean squared L² error of fits to pure noise."""
    generator, model = np.random.default_rng(M), pf.PolynomialChaos(inputs, index_set=space)
    fits = (model.fit(generator.uniform(-1, 1, (M, 1)), generator.normal(0, SIGMA, M)) for _ in range(300))
    return np.mean([fit.coef_ @ fit.coef_ for fit in fits])


with figure("guarantees", 1, 2) as (left, right):
    for color, degree in enumerate((2, 5)):
        space = pf.total_degree(1, degree)
        K = pf.stability_constant(inputs, space)
        sizes = np.geomspace(len(space), pf.required_samples(K), 14).round().astype(int)
        rates = np.array([failure_rate(space, M) for M in sizes])
        bounds = np.array([pf.failure_probability(K, len(space), M) for M in sizes])
        left.semilogx(sizes, rates, "o-", color=f"C{color}", label=f"degree {degree}")
        left.semilogx(sizes, bounds, "--", color=f"C{color}")
        print(f"degree {degree}: within the bound at {np.sum(rates <= bounds)} of {len(sizes)} sizes;", end=" ")
        print(f"under 5% from M = {sizes[rates < 0.05][0]}, promised from {sizes[bounds < 0.05][0]}")
    for color, degree in enumerate((2, 5, 10)):
        space, sizes = pf.total_degree(1, degree), 100 * 2 ** np.arange(7)
        errors, theory = np.array([noise_error(space, M) for M in sizes]), SIGMA**2 * len(space) / sizes
        right.loglog(sizes, errors, "o", color=f"C{color}", label=f"degree {degree}")
        right.loglog(sizes, theory, "--", color=f"C{color}")
        print(f"degree {degree}: noise error over σ² #Λ / M:", np.round(errors / theory, 2))
    left.set(xlabel="runs M", ylabel="share of designs with ‖G − I‖ > 1/2", title="dashed: the Chernoff bound")
    right.set(xlabel="runs M", ylabel="mean squared error from noise", title="dashed: σ² #Λ / M")
    left.legend()
    right.legend()
