"""The limit of zero mesh size against a far finer mesh."""

import shutil
from typing import NamedTuple

import numpy as np
from joblib import Memory
from scipy import stats

import polyfid as pf
from benchmarks.markdown import heading, row
from benchmarks.meshes import solvers

TEST_POINTS = 12


class Series(NamedTuple):
    solver: str
    inputs: int
    cells: tuple[int, ...]
    reference: int


TUNED_ON = [
    Series("cantilever", 3, (3, 6, 12), 72),
    Series("inclusions", 2, (1, 2, 4), 20),
    Series("calculix_bricks", 3, (1, 2, 4), 99),
    Series("corner", 2, (4, 8, 16), 96),
    Series("upwind", 2, (2, 4, 8), 200),
    Series("pendulum", 2, (2, 4, 8), 400),
]
HELD_OUT = [
    Series("lognormal_field", 3, (8, 16, 32), 192),
    Series("calculix_reduced", 3, (2, 3, 5), 99),
    Series("membrane", 2, (6, 10, 16), 128),
    Series("cook", 2, (4, 8, 16), 128),
    Series("fin", 3, (2, 4, 8), 64),
]


def _runs(solver, cells, inputs, count, seed):
    """The first points of a sequence, so that designs with one seed are nested."""
    U = stats.qmc.Halton(inputs, rng=seed).random(count)
    return U, np.array([getattr(solvers, solver)(cells, u) for u in U])


def _rms(values):
    return np.sqrt(np.mean(values**2, axis=0))


def figures(series, cache, counts=(40, 20, 10), nested=True, model=pf.AutoSurrogate):
    """For each output: its convergence, and the errors, coverage and stated error against the far finer mesh."""
    runs, box = Memory(cache, verbose=0).cache(_runs), {f"u{j}": stats.uniform() for j in range(series.inputs)}
    *low, top = (
        runs(series.solver, cells, series.inputs, count, 0 if nested else place)
        for place, (cells, count) in enumerate(zip(series.cells[-len(counts) :], counts, strict=True))
    )
    (U, finest), (_, truth) = (
        runs(series.solver, cells, series.inputs, TEST_POINTS, 99) for cells in (series.cells[-1], series.reference)
    )
    fitted = model(pf.Inputs(box), low=low, mesh_sizes=1 / np.array(series.cells[-len(counts) :])).fit(*top)
    error, (lower, upper) = _rms(fitted.predict(U) - truth), fitted.predict_interval(U)
    outputs, covered = fitted.summary().outputs, np.mean((lower <= truth) & (truth <= upper), axis=0)
    surrogate = _rms(model(pf.Inputs(box), low=low).fit(*top).predict(U) - finest) / _rms(finest - truth)
    for j, output in enumerate(outputs):
        own = _rms(finest - truth)[j]
        yield output.convergence, own / _rms(truth)[j], error[j] / own, surrogate[j], covered[j], error[j] / output.rmse


def meshes(cache):
    columns = "Problem", "Observed order", "Finest mesh's error", "Limit's error over that"
    columns += "Surrogate's own, likewise", "Coverage", "True over stated error"
    for title, problems, counts in (
        ("Problems that the priors were set on", TUNED_ON, (40, 20, 10)),
        ("Held-out problems", HELD_OUT, (40, 20, 10)),
        ("The same with more runs", HELD_OUT, (120, 40, 15)),
    ):
        heading(f"{title}: {counts} nested runs on three meshes.", *columns)
        for series in problems:
            if series.solver.startswith("calculix") and not shutil.which("ccx"):
                continue
            for j, (found, own, error, surrogate, covered, ratio) in enumerate(figures(series, cache, counts)):
                order = f"{found.order:.2f}" if found.state == "converging" else found.state
                cells = f"{own:.1e}", f"{error:.2f}", f"{surrogate:.2f}", f"{covered:.0%}", f"{ratio:.2f}"
                row(f"{series.solver}, output {j + 1}", order, *cells)
