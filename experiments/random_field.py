"""Diffusion through a lognormal field, whose inputs are unbounded: draws from their law against optimal designs."""

import numpy as np
from least_squares import fit_trials, reference, terms
from plotting import figure

from polyfid import problems
from polyfid.problems.diffusion import karhunen_loeve

MODES, DEGREES = 4, range(1, 8)
problem = problems.lognormal_field(MODES)
level = problem.levels[0]
test = reference(problem.inputs, level, 16_384)

with figure("random_field", 1, 3) as (picture, left, right):
    field, point = problem.field, problem.inputs.sample(1, seed=3)
    log_conductivity = karhunen_loeve(field.points, MODES) @ point[0]
    image = picture.imshow(log_conductivity.reshape(field.shape).T, origin="lower", extent=(0, 1, 0, 1), cmap="cividis")
    picture.contour(field(point).reshape(field.shape).T, colors="white", linewidths=0.7, extent=(0, 1, 0, 1))
    picture.figure.colorbar(image, label="log a")
    picture.set_title("one conductivity, with contours of u")
    picture.grid(False)
    for method, c in [("random", 2), ("random", 10), ("optimal", 2)]:
        runs = [c * terms(MODES, w) for w in DEGREES]
        conditions, errors = np.transpose(
            [
                fit_trials(problem.inputs, level, w, n, test, method=method, trials=5)
                for w, n in zip(DEGREES, runs, strict=True)
            ]
        )
        left.semilogy(DEGREES, conditions, "o-", label=f"{method}, M = {c} #Λ")
        right.loglog(runs, errors / test[1].std(), "o-")
        print(f"{method}, M = {runs[-1]}: condition {conditions[-1]:.2g}, error {errors[-1] / test[1].std():.2g}")
    left.set(xlabel="degree w", ylabel="condition number of G")
    right.set(xlabel="runs M", ylabel="RMS error / standard deviation")
    left.legend()
