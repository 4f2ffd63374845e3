"""Three runs of sin 20x + x, corrected with a cheap model; and the bumpiness and error of the fit as ρ varies."""

import numpy as np
from plotting import figure

import polyfid as pf

problem = pf.problems.worked_example()
cheap = problem.levels[0]
X, grid = np.array([[0.2], [0.6], [1.0]]), np.linspace(0, 1, 100)[:, None]


def polynomial(degree: int) -> pf.PolynomialChaos:
    return pf.PolynomialChaos(problem.inputs, index_set=pf.total_degree(1, degree))


def corrected(degree: int, **options) -> pf.MultiFidelity:
    return pf.MultiFidelity(problem.inputs, low=[cheap], discrepancy=polynomial(degree), **options).fit(X, problem(X))


def error(model) -> float:
    return np.sqrt(np.mean((model.predict(grid) - problem(grid)) ** 2))


def polynomial_part(model, rho: float) -> np.ndarray:
    """The coefficients of 1, x and x² in what the model adds to ρ L."""
    return np.polynomial.polynomial.polyfit(grid[:, 0], model.predict(grid) - rho * cheap(grid), 2)


comprehensive = corrected(1)
fits = {
    "H alone, quadratic": (polynomial(2).fit(X, problem(X)), 0.0),
    "additive, quadratic δ": (corrected(2, correction="additive"), 1.0),
    "comprehensive, linear δ": (comprehensive, float(np.squeeze(comprehensive.rho_))),
}
with figure("worked_example", 1, 3) as (curves, bumps, errors):
    curves.plot(grid, problem(grid), color="0.8", linewidth=4, label="H")
    curves.plot(grid, cheap(grid), "k:", label="L")
    for name, (model, rho) in fits.items():
        curves.plot(grid, model.predict(grid), label=name)
        print(f"{name}: ρ = {rho:.6g}, polynomial {polynomial_part(model, rho).round(6)}, RMSE {error(model):.6f}")
    curves.plot(X, problem(X), "ko", markersize=5)
    curves.set(xlabel="x", ylim=(-1, 4.2))
    curves.legend(loc="upper left")

    scales = np.linspace(0, 2.5, 51)
    models = [corrected(2, scale=rho) for rho in scales]
    bumpiness = [(2 * polynomial_part(model, rho)[2]) ** 2 for model, rho in zip(models, scales, strict=True)]
    bumps.plot(scales, bumpiness)
    errors.plot(scales, [error(model) for model in models])
    chosen = float(np.squeeze(corrected(2, scale="bumpiness").rho_))
    for axis, label in [(bumps, "bumpiness of the quadratic δ"), (errors, "RMSE")]:
        axis.axvline(chosen, color="k", linestyle="--")
        axis.set(xlabel="ρ", ylabel=label)
    bumps.set_title('dashed: the choice of scale="bumpiness"')
    print(f'scale="bumpiness" chooses ρ = {chosen:.6g}; the scan is least bumpy at {scales[np.argmin(bumpiness)]:.6g}')
