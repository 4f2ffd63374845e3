"""How often the intervals of the statistics hold the truth, and the picture of the report."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

import polyfid as pf
from benchmarks.markdown import heading, row
from polyfid import problems


def _problem(name, distributions, *formulas, correlation=None):
    levels = tuple(pf.Level(lambda X, formula=formula: formula(*X.T), cost=1) for formula in formulas)
    return problems.Problem(name, pf.Inputs(distributions, correlation=correlation), levels)


def beam():
    distributions = {"E": pf.lognormal(mean=1, sd=0.15), "load": stats.gumbel_r(1, 0.2), "h": stats.norm(1, 0.05)}
    return _problem(
        "beam", distributions, lambda E, load, h: load / E / h**2, lambda E, load, h: load / E / h**3 + load**2 / 5
    )


def wide_lognormals():
    distributions = {"a": stats.lognorm(0.8), "b": stats.lognorm(0.5), "c": stats.norm()}
    return _problem("wide lognormals", distributions, lambda a, b, c: a / (0.5 + b) + np.sin(c))


def kinked():
    distributions, correlation = {name: stats.norm() for name in "abc"}, {("a", "b"): 0.6}
    return _problem(
        "kinked, correlated", distributions, lambda a, b, c: np.maximum(a, b + c / 2) + c, correlation=correlation
    )


class Case(NamedTuple):
    problem: Callable[[], problems.Problem]
    runs: int
    cheap_runs: int
    model: str
    design: str
    probability: float
    """Of exceeding the limit."""
    noise: float = 0.0
    """Over the output's standard deviation."""


SEEDS = range(15)
CASES = [
    Case(problems.ishigami, 28, 0, "PolynomialChaos", "lhs", 0.05),
    Case(problems.ishigami, 80, 0, "Kriging", "random", 0.01),
    Case(problems.borehole, 30, 0, "PolynomialChaos", "random", 0.01),
    Case(problems.piston, 25, 0, "Kriging", "lhs", 0.05),
    Case(problems.otl_circuit, 60, 0, "quadratic", "random", 0.01),
    Case(problems.otl_circuit, 60, 0, "AutoSurrogate", "lhs", 0.05, noise=0.2),
    Case(problems.wing_weight, 20, 0, "AutoSurrogate", "lhs", 0.001),
    Case(problems.sobol_g, 60, 0, "AutoSurrogate", "sobol", 0.05),
    Case(problems.hartmann3, 30, 0, "AutoSurrogate", "random", 0.05),
    Case(wide_lognormals, 40, 0, "Kriging", "lhs", 0.01),
    Case(kinked, 40, 0, "AutoSurrogate", "random", 0.01),
    Case(problems.currin, 10, 50, "CoKriging", "lhs", 0.1),
    Case(problems.park, 10, 50, "MultiFidelity", "random", 0.01),
    Case(problems.borehole, 12, 60, "AutoSurrogate", "sobol", 0.001),
    Case(problems.branin, 15, 60, "AutoSurrogate", "lhs", 0.05),
    Case(beam, 12, 60, "AutoSurrogate", "lhs", 0.0001),
]


def fitted(case, seed):
    problem, kind, options = case.problem(), case.model, {}
    inputs = problem.inputs
    if case.cheap_runs:
        X = inputs.sample(case.cheap_runs, method=case.design, seed=1000 + seed)
        options["low"] = [(X, problem.levels[-2](X))]
    if kind == "quadratic":
        kind, options["index_set"] = "PolynomialChaos", pf.total_degree(len(inputs), 2)
    X = inputs.sample(case.runs, method=case.design, seed=seed)
    y = problem(X)
    noise = case.noise * y.std() * np.random.default_rng(2000 + seed).normal(size=len(y))
    return getattr(pf, kind)(inputs, **options).fit(X, y + noise)


def leading_total_index(problem):
    """The position and value of the greatest total Sobol index, by Jansen's estimator on the problem itself."""
    normals = stats.norm.ppf(stats.qmc.Sobol(2 * len(problem.inputs), rng=1).random(2**17) + 2.0**-31)
    first, second = map(problem.inputs.from_normal, np.hsplit(normals, 2))
    values, alone = problem(first), np.eye(len(problem.inputs), dtype=bool)
    totals = [np.mean((values - problem(np.where(each, second, first))) ** 2) / 2 / values.var() for each in alone]
    return np.argmax(totals), max(totals)


def intervals_of(case, seeds):
    """The (4,) true mean, deviation, probability and index, and the (seeds, 4, 2) intervals for them."""
    problem = case.problem()
    values = problem(problem.inputs.sample(2**21, seed=99))
    limit, independent = np.quantile(values, 1 - case.probability), problem.inputs.correlation is None
    leader, index = leading_total_index(problem) if independent else (0, np.nan)
    intervals = []
    for seed in seeds:
        model = fitted(case, seed)
        found, exceeding = pf.moments(model, effort=0.2), pf.exceedance(model, limit, effort=0.2)
        total = np.array(pf.sobol(model, effort=0.1).total_interval)[:, leader] if independent else [np.nan] * 2
        intervals.append([found.mean_interval, found.std_interval, exceeding.interval, total])
    return np.array([values.mean(), values.std(), case.probability, index]), np.array(intervals)


def coverage():
    heading(
        "The share of 95% intervals that hold the truth, and in brackets their median width: over the true "
        "deviation for the moments, over the true value for the probability, and plain for the index.",
        *("Problem", "Model", "Runs", "Limit", "Mean", "Deviation", "Probability", "Total index"),
    )
    everything = []
    for case in CASES:
        truths, intervals = intervals_of(case, SEEDS)
        lower, upper = np.moveaxis(intervals, 2, 0)
        held = np.where(np.isnan(truths), np.nan, (lower <= truths) & (truths <= upper))
        everything.append(np.array([held, (upper - lower) / [*truths[[1, 1, 2]], 1]]))
        name = case.problem().name + f", {case.noise:.0%} noise" * bool(case.noise)
        runs = f"{case.runs}" + f" + {case.cheap_runs}" * bool(case.cheap_runs)
        _row([name, case.model, runs, f"{case.probability:g}"], *everything[-1])
    _row([f"all {len(SEEDS) * len(CASES)} fits", "", "", ""], *np.hstack(everything))


def _row(labels, held, widths):
    cells = [
        "" if np.isnan(own).all() else f"{np.nanmean(own):.0%} ({np.nanmedian(width):.2g})"
        for own, width in zip(held.T, widths.T, strict=True)
    ]
    row(*labels, *cells)


def ishigami():
    heading(
        "The largest error in the moments and indices of the Ishigami function, from 200 runs, over 5 designs.",
        *("Model", "Mean", "Variance", "First-order", "Total"),
    )
    for kind in ("PolynomialChaos", "AutoSurrogate"):
        errors = []
        for seed, design in enumerate(["sobol", "sobol", "lhs", "random", "random"]):
            model = fitted(Case(problems.ishigami, 200, 0, kind, design, 0), seed)
            found, indices = pf.moments(model), pf.sobol(model)
            pairs = zip((found.mean, found.variance, indices.first, indices.total), _ishigami_truths(), strict=True)
            errors.append([np.abs(value - truth).max() for value, truth in pairs])
        row(kind, *(f"{error:.0e}" for error in np.max(errors, axis=0)))


def _ishigami_truths(a=7, b=0.1):
    first, together = np.array([(1 + b * np.pi**4 / 5) ** 2 / 2, a**2 / 8, 0]), 8 * (b * np.pi**4 / 15) ** 2
    variance = first.sum() + together
    return a / 2, variance, first / variance, (first + together * np.array([1, 0, 1])) / variance


def picture():
    """The demo's report, down to its first plots."""
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder) / "report.html"
        subprocess.run([sys.executable, "-m", "polyfid", "demo", "-o", report], check=True)
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 960, "height": 1000}, device_scale_factor=1.5, offline=True)
        page.goto(report.as_uri())
        plots = page.locator(".evidence .columns").first.bounding_box()
        top = {"x": 0, "y": 0, "width": 960, "height": plots["y"] + plots["height"] + 12}
        page.screenshot(path=Path(__file__).parents[2] / "docs" / "report.png", clip=top)
