"""What gradients gain, beside SMT's GEKPLS; and what a periodic input gains over a plain one."""

from contextlib import closing
from functools import partial

import numpy as np
from scipy import stats

import polyfid as pf
from benchmarks.clock import relative_error
from benchmarks.markdown import heading, row
from benchmarks.worker import Worker
from polyfid.inputs import periodic

ERROR_FLOOR, SEEDS, STEP = 1e-4, 3, 1e-6
RUNS = {"branin": 12, "ishigami": 30, "hartmann6": 40, "piston": 25, "borehole": 20, "wing_weight": 25}


def splits(name):
    """Latin designs with their gradients, and a test set, in the unit cube."""
    problem = getattr(pf.problems, name)()
    dimension = len(problem.inputs)

    def function(U):
        return problem(problem.inputs.from_unit(U))

    new = np.random.default_rng(100).uniform(0.001, 0.999, (500, dimension))
    for seed in range(SEEDS):
        U = 0.001 + 0.998 * stats.qmc.LatinHypercube(dimension, rng=seed).random(RUNS[name])
        G = np.column_stack([(function(U + h) - function(U - h)) / (2 * STEP) for h in STEP * np.eye(dimension)])
        yield U, function(U), G, new, function(new)


def gekpls_figures(clock, name):
    """The best of four settings, judged on the test set itself."""
    from smt.design_space import DesignSpace
    from smt.surrogate_models import GEKPLS

    errors = {}
    for U, y, G, new, truth in splits(name):
        dimension = U.shape[1]
        for components in {2, min(dimension, 4)}:
            for extra in (1, components):
                model = GEKPLS(
                    design_space=DesignSpace(np.tile([0.0, 1.0], (dimension, 1))),
                    n_comp=components,
                    extra_points=extra,
                    theta0=[1e-2] * components,
                    print_global=False,
                )
                model.set_training_values(U, y)
                for position, slopes in enumerate(G.T):
                    model.set_training_derivatives(U, slopes[:, None], position)
                model.train()
                error = relative_error(model.predict_values(new).ravel(), truth)
                errors.setdefault((components, extra), []).append(error)
    clock.send("error", min(map(np.median, errors.values())))


def our_figures(name):
    """Median errors without gradients, with them, with half of them and with noisy ones; and the coverages."""
    errors, covered, generator = [], [], np.random.default_rng(0)
    for U, y, G, new, truth in splits(name):
        half = np.where(generator.random(G.shape) < 0.5, G, np.nan)
        noisy = G + 0.1 * np.sqrt(np.mean(G**2, axis=0)) * generator.normal(size=G.shape)
        models = [pf.AutoSurrogate().fit(U, y, gradients=given) for given in (None, G, half, noisy)]
        errors.append([relative_error(model.predict(new), truth) for model in models])
        intervals = [model.predict_interval(new) for model in models]
        covered.append([np.mean((lower <= truth) & (truth <= upper)) for lower, upper in intervals])
    return np.median(errors, axis=0), np.mean(covered, axis=0)


def adjoints(peers):
    columns = "Problem", "Runs", "Values alone", "Gradients", "Half of them", "10% noise on them", "SMT GEKPLS"
    heading("Median errors of AutoSurrogate over three Latin designs, with the coverage of 95% intervals.", *columns)
    ratios = []
    with closing(Worker(peers)) as worker:
        for name, runs in RUNS.items():
            errors, covered = our_figures(name)
            (theirs,) = worker.run(partial(gekpls_figures, name=name)).values()
            ratios.append(max(errors[1], ERROR_FLOOR) / max(theirs, ERROR_FLOOR))
            ours = (f"{error:.1e} ({share:.0%})" for error, share in zip(errors, covered, strict=True))
            row(name, runs, *ours, f"{theirs:.1e}")
    spread = f"from {min(ratios):.2g} to {max(ratios):.2g}"
    print(f"\nWith gradients, our error is {stats.gmean(ratios):.2g} of GEKPLS's, {spread}.")


# Of an angle in radians, and of a plain input from 1 to 2.
WAVES = {
    "two harmonics": lambda t, v: v**2 * (1 + 0.4 * np.cos(t - 0.7) + 0.2 * np.sin(2 * t)),
    "a wake across the seam": lambda t, v: v**3 * (1 - 0.5 * np.exp(8 * (np.cos(t + 0.2) - 1))),
    "a moving phase": lambda t, v: np.sin(2 * t + 3 * v),
    "the fifth harmonic": lambda t, v: v * np.sin(5 * t) + np.cos(t),
    "eight harmonics": lambda t, v: v + sum(np.cos(k * t + k * k) / k for k in range(1, 9)),
    "two kinks": lambda t, v: v * np.abs(np.sin(t - 0.3)),
}


def circles():
    columns = [f"{runs} runs, {kind}" for runs in (20, 60) for kind in ("plain", "periodic")]
    heading("Median errors of AutoSurrogate over three Latin designs.", "Function", *columns)
    angles = stats.uniform(0, 2 * np.pi), periodic(0, 2 * np.pi)
    both = [pf.Inputs({"angle": angle, "speed": stats.uniform(1, 1)}) for angle in angles]
    new = both[0].sample(500, seed=100)
    for name, wave in WAVES.items():
        designs = [[both[0].sample(runs, method="lhs", seed=seed) for seed in range(SEEDS)] for runs in (20, 60)]
        fits = [[pf.AutoSurrogate(inputs).fit(X, wave(*X.T)) for X in each] for each in designs for inputs in both]
        errors = [[relative_error(model.predict(new), wave(*new.T)) for model in models] for models in fits]
        row(name, *(f"{error:.0e}" for error in np.median(errors, axis=1)))
