"""``estimate`` against multi-fidelity Monte Carlo that knows its covariances, and against PyApprox."""

import json
import subprocess
from itertools import combinations
from pathlib import Path
from unittest.mock import patch

import numpy as np
from joblib import Memory
from scipy import stats
from scipy.special import ndtri

import polyfid as pf
from benchmarks.markdown import heading, row
from benchmarks.sampling.problems import CASES, HELD_OUT, SKEWED, TUNED_ON
from polyfid.estimation.allocation import BlockVariances

SEEDS = {100: 60}
"""For each budget."""
BIAS_SEEDS = 300


def reference_runs(name, cache):
    """The file of 2¹⁸ Sobol runs of every level."""
    case, path = CASES[name], Path(cache, f"{name}.npz")
    if not path.exists():
        engine, values = stats.qmc.Sobol(case.dimension, rng=12345), []
        for _ in range(64):
            U = engine.random(4096) + 2.0**-31
            X = ndtri(U) if case.normal else U
            values.append([function(X) for function in case.functions])
        np.savez(path, values=np.hstack(values), costs=case.costs)
    return path


def optimal_mfmc(covariance, costs, budget):
    """The RMS error of multi-fidelity Monte Carlo on its best levels, with fractional runs."""
    squares = covariance[-1] ** 2 / (covariance[-1, -1] * np.diag(covariance))
    cheap, errors = np.argsort(-squares[:-1]), []
    for count in range(len(costs)):
        for chosen in combinations(cheap, count):
            gains, own = -np.diff([1, *squares[list(chosen)], 0]), np.take(costs, [-1, *chosen])
            if (np.diff(gains / own) > 0).all():
                errors.append(np.sqrt(gains * own).sum())
    return min(errors) * np.sqrt(covariance[-1, -1] / budget)


def pyapprox_errors(name, budget, python, cache):
    script = Path(__file__).parents[1] / "sampling" / "with_pyapprox.py"
    command = [python, script, reference_runs(name, cache), str(budget)]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout.splitlines()[-1])


def trials(name, budget, seeds):
    case = CASES[name]
    inputs = pf.Inputs({f"x{j}": stats.norm() if case.normal else stats.uniform() for j in range(case.dimension)})
    levels = [pf.Level(function, cost=cost) for function, cost in zip(case.functions, case.costs, strict=True)]
    return [pf.estimate(levels, inputs, budget=budget, seed=seed) for seed in seeds]


def _holding(intervals, truth):
    return f"{np.mean([lower <= truth <= upper for lower, upper in intervals]):.0%}"


def estimates(cache, peers, without_peers):
    peer = Memory(cache, verbose=0).cache(pyapprox_errors, ignore=["python", "cache"])
    columns = "Problem", "Inputs", "Optimal MFMC", "PyApprox", "Its best estimator", "Bias over RMS error"
    for budget, seeds in SEEDS.items():
        for title, names in (("Problems that it was tuned on", TUNED_ON), ("Held-out problems", HELD_OUT)):
            title = f"{title}: a budget of {budget} top-level runs, {seeds} seeds. Others' RMS errors over ours."
            heading(title, *columns, "Mean held", "Deviation held")
            ratios, by_kind = [], []
            for name in names:
                case, values = CASES[name], np.load(reference_runs(name, cache))["values"]
                found, mean = trials(name, budget, range(1000, 1000 + seeds)), values[-1].mean()
                errors = np.array([each.mean for each in found]) - mean
                rms = np.sqrt(np.mean(errors**2))
                theirs = {"-": np.nan} if without_peers else peer(name, budget, peers, cache)
                best = min(theirs, key=theirs.get)
                ratios.append([optimal_mfmc(np.cov(values), case.costs, budget) / rms, theirs[best] / rms])
                kinds = {key.partition(",")[0] for key in theirs}
                by_kind.append(
                    {kind: min(theirs[key] for key in theirs if key.startswith(kind)) / rms for kind in kinds}
                )
                held = _holding([each.mean_interval for each in found], mean)
                also = _holding([each.std_interval for each in found], values[-1].std())
                row(name, case.dimension, *ratios[-1], best, f"{errors.mean() / rms:+.2f}", held, also)
            row("geometric mean", "", *np.exp(np.log(ratios).mean(axis=0)), *[""] * 4)
            # The least of many noisy figures flatters, so each estimator is also judged over all the problems.
            overall = {kind: stats.gmean([each[kind] for each in by_kind]) for kind in sorted(by_kind[0])}
            print("\nGeometric means:", ", ".join(f"{kind} {ratio:.2f}" for kind, ratio in overall.items()))


def _skewed_figures(functions, mean):
    inputs = pf.Inputs({"a": stats.uniform(), "b": stats.uniform()})
    levels = [pf.Level(functions[0], cost=0.05), pf.Level(functions[1], cost=1)]
    found = [pf.estimate(levels, inputs, budget=60, seed=seed) for seed in range(BIAS_SEEDS)]
    errors = np.array([each.mean for each in found]) - mean
    return f"{errors.mean() / errors.std():+.2f}", _holding([each.mean_interval for each in found], mean)


def estimate_bias():
    """Where the levels' difference is skewed, a pilot that looks calm is also one that is too low."""
    title = f"Bias over standard deviation, ± {BIAS_SEEDS**-0.5:.2f}: a budget of 60, {BIAS_SEEDS} seeds."
    heading(title, "The levels differ by", "Bias", "Mean held", "Bias if a replicate's own runs set its sizes")
    curves = BlockVariances.curves
    for name, (functions, mean) in SKEWED.items():
        with patch.object(BlockVariances, "curves", lambda self, without=None: curves(self)):
            naive, _ = _skewed_figures(functions, mean)
        row(name, *_skewed_figures(functions, mean), naive)
