"""Dörfler marking on the function of 16 variables, for two pairs of shares and two rules for the runs."""

import numpy as np
from plotting import figure

import polyfid as pf
from polyfid.models.chaos import adaptive_chaos

SEEDS = range(3)
RULES = {"linear": ("M = 3 #Λ", 400, "-"), "quadratic": ("M = (#Λ)²", 200, "--")}
problem = pf.problems.sixteen_variables()
test = problem.inputs.sample(10_000, method="random", seed=100)
truth = problem(test)


def errors_along(model: pf.PolynomialChaos, sizes: np.ndarray) -> np.ndarray:
    """The terms, runs and test error of the first step that reached each size."""
    runs, rows = model.fit_.runs, []
    for size in sizes:
        step = next(step for step in model.history_ if step.terms >= size)
        earlier = pf.PolynomialChaos(problem.inputs, index_set=model.index_set_[: step.terms])
        earlier.fit(runs.X[: step.runs], runs.Y[: step.runs, 0])
        rows.append([step.terms, step.runs, np.sqrt(np.mean((earlier.predict(test) - truth) ** 2)) / truth.std()])
    return np.array(rows)


with figure("adaptive", 1, 2) as (left, right):
    for theta, colour in [((0.5, 0.2), "C0"), ((0.9, 0.7), "C1")]:
        for rule, (name, most, line) in RULES.items():
            options = {"theta": theta, "rule": rule, "max_terms": most, "budget": 10**6, "sampling": "random"}
            models = [adaptive_chaos(problem, problem.inputs, look_ahead=False, seed=seed, **options) for seed in SEEDS]
            sizes = np.unique(np.geomspace(1, most, 14).round())
            terms, runs, errors = np.median([errors_along(model, sizes) for model in models], axis=0).T
            left.loglog(terms, errors, "o" + line, color=colour, label=f"θ = {theta}, {name}")
            right.loglog(runs, errors, "o" + line, color=colour)
            steps = np.median([len(model.history_) - 1 for model in models])
            print(
                f"θ = {theta}, {name}: {terms[-1]:.0f} terms, {runs[-1]:.0f} runs, {steps:.0f} steps, {errors[-1]:.2g}"
            )
    counts, errors = [20, 40, 80, 150, 300, 600], []
    for count in counts:
        X = problem.inputs.sample(count, method="random")
        default = pf.PolynomialChaos(problem.inputs).fit(X, problem(X))
        errors.append(np.sqrt(np.mean((default.predict(test) - truth) ** 2)) / truth.std())
        print(f"PolynomialChaos(), {count} runs: {errors[-1]:.2g}")
    right.loglog(counts, errors, "s:", color="C2", label="PolynomialChaos()")
    left.set(xlabel="terms #Λ", ylabel="RMS error / standard deviation")
    right.set(xlabel="runs M")
    left.legend()
    right.legend()
