"""How well a model does on each case, through the public interface alone, so that any release can be scored."""

import time

import numpy as np
from scipy import stats

import polyfid as pf
from benchmarks.ablation.designs import Case

FLOOR = 1e-4
"""Errors below this share of the output's deviation count as equal."""
FIGURES = np.dtype([(name, float) for name in ("error", "stated", "coverage", "interval", "seconds")])


def score(case: Case, kind: str = "AutoSurrogate") -> tuple[float, ...]:
    """Errors and the interval score (Gneiting and Raftery, 2007) are over the deviation of the true output."""
    inputs = None
    if case.box is not None:
        inputs = pf.Inputs({f"x{j}": stats.uniform(low, high - low) for j, (low, high) in enumerate(case.box.T)})
    if kind == "Kriging" and case.low:
        kind = "CoKriging"
    model = getattr(pf, kind)(inputs, **({} if kind in ("Kriging", "PolynomialChaos") else {"low": case.low}))
    start = time.process_time()
    model.fit(case.X, case.y)
    seconds, truth = time.process_time() - start, case.y_test
    lower, upper = model.predict_interval(case.X_test)
    miss = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    sizes = (
        np.sqrt(np.mean((model.predict(case.X_test) - truth) ** 2)),
        np.nan_to_num(model.summary().outputs[0].rmse),
        np.mean(upper - lower + 40 * miss),
    )
    error, stated, interval = np.maximum(np.divide(sizes, truth.std()), FLOOR)
    return error, stated, np.mean(miss == 0), interval, seconds


def scores(cases: list[Case], kind: str = "AutoSurrogate") -> np.ndarray:
    return np.array([score(case, kind) for case in cases], dtype=FIGURES)


def send_scores(clock, cases: list[Case], kind: str) -> None:
    """A job for a ``Worker``."""
    clock.send("scores", scores(cases, kind))
