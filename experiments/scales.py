"""The true error of ρ L + kriging as ρ varies, with the choices of maximum likelihood and of least bumpiness."""

import numpy as np
from plotting import figure

import polyfid as pf

CASES = {
    "Forrester": (pf.problems.forrester(), 5),
    "Currin": (pf.problems.currin(), 10),
    "Park": (pf.problems.park(), 14),
}
SEEDS = 9
MARKERS = {"maximum likelihood": "o", "least bumpiness": "s", "least true error": "*"}


def compare(problem, rows, seed):
    """The errors on a grid of ρ, and each choice's ρ and error."""
    X, new = problem.inputs.sample(rows, method="lhs", seed=seed), problem.inputs.sample(1000, seed=100)
    y, truth = problem(X), problem(new)

    def fitted(scale):
        return pf.MultiFidelity(problem.inputs, low=[problem.levels[0]], scale=scale, discrepancy=pf.Kriging()).fit(
            X, y
        )

    def error(rho):
        return np.sqrt(np.mean((fitted(rho).predict(new) - truth) ** 2)) / truth.std()

    chosen = [fitted(scale).rho_ for scale in ("likelihood", "bumpiness")]
    grid = np.sort([*np.linspace(min(chosen) - 0.5, max(chosen) + 0.5, 21), *chosen])
    errors = np.array([error(rho) for rho in grid])
    places = [*np.searchsorted(grid, chosen), errors.argmin()]
    return grid, errors, np.column_stack([grid[places], errors[places]])


print("| Problem | Runs | " + " | ".join(MARKERS) + " |")
with figure("scales", 1, len(CASES)) as axes:
    for axis, (name, (problem, rows)) in zip(axes, CASES.items(), strict=True):
        results = [compare(problem, rows, seed) for seed in range(SEEDS)]
        grid, errors, choices = results[0]
        axis.semilogy(grid, errors, color="0.4")
        for (label, marker), choice, size in zip(MARKERS.items(), choices, (12, 8, 7), strict=True):
            axis.plot(*choice, marker, markersize=size, label=label)
        axis.set(title=f"{name}, {rows} expensive runs", xlabel="ρ", ylabel="RMSE / standard deviation")
        medians = np.median([choices for *_, choices in results], axis=0)
        print(
            f"| {name} | {rows} | " + " | ".join(f"ρ = {rho:.3f}, error {error:.2g}" for rho, error in medians) + " |"
        )
    axes[0].legend(loc="lower left", bbox_to_anchor=(0.53, 0.05), handletextpad=0.2, labelspacing=1)
