"""What a budget buys when it is aimed at a design."""

import time
from pathlib import Path

import numpy as np
from scipy import optimize, stats

import polyfid as pf
from benchmarks.design_problems import CHEAP_COST, FRONTS, HELD_OUT, TUNED_ON, DesignProblem
from benchmarks.markdown import heading, row
from benchmarks.studies.budget import cached
from benchmarks.uncertain_problems import ABSORBER, BAND_PASS, CANTILEVER, FOUR_BRANCHES, TWO_WELLS

SEEDS = range(5)
BUDGET = 15
EGOBOX_RUNS, EGOBOX_TOLERANCE = 30, 1e-4
POPULATION, GENERATIONS = 40, 15


def egobox_runs(problem: DesignProblem, seed: int, cache: Path) -> np.ndarray:
    """The outputs of its runs, with its default options. Each constraint is divided by its limit."""

    def runs() -> np.ndarray:
        import egobox

        made = []

        def function(X: np.ndarray) -> np.ndarray:
            made.append(Y := problem(X))
            return np.column_stack([Y[:, 0], problem.violations(Y)])

        kinds = [egobox.XType.INT if j in problem.whole else egobox.XType.FLOAT for j in range(len(problem.ranges))]
        specs = [egobox.XSpec(kind, list(ends)) for kind, ends in zip(kinds, problem.ranges, strict=True)]
        first = max(len(specs) + 1, 5)
        egobox.Egor(specs, n_cstr=len(problem.limits), n_doe=first, seed=seed).minimize(
            function, max_iters=EGOBOX_RUNS - first
        )
        return np.vstack(made)[:EGOBOX_RUNS]

    return cached(cache / f"egobox-{problem.name}-{seed}.npy", runs)


def nsga_front(problem: DesignProblem, seed: int, cache: Path) -> np.ndarray:
    """The objectives of its last population's front."""

    def front() -> np.ndarray:
        from pymoo.algorithms.moo.nsga2 import NSGA2
        from pymoo.core.problem import Problem
        from pymoo.optimize import minimize

        class Posed(Problem):
            def _evaluate(self, X, out) -> None:
                Y = problem(X)
                out["F"], out["G"] = Y[:, : problem.objectives], problem.violations(Y)

        low, high = np.transpose(problem.ranges)
        posed = Posed(len(low), problem.objectives, len(problem.limits), xl=low, xu=high)
        return minimize(posed, NSGA2(POPULATION), ("n_gen", GENERATIONS), seed=seed).F

    return cached(cache / f"nsga-{problem.name}-{seed}.npy", front)


def gap(problem: DesignProblem, Y: np.ndarray, tolerance: float = 0.0) -> float:
    """How far the best feasible run lies above the optimum, as a share of it."""
    best = Y[(problem.violations(Y) <= tolerance).all(axis=1), 0].min(initial=np.inf)
    return float(max(best - problem.optimum, 0) / abs(problem.optimum))


def with_range(values, form: str = ".0e") -> str:
    return f"{np.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def designed(problem: DesignProblem, cheap: str | None, budget: float) -> tuple[list[float], np.ndarray, float]:
    """Each seed's gap and runs, and the processor time of one build."""
    start = time.process_time()
    models = [pf.build(problem.levels(cheap), problem.inputs, budget=budget, seed=s, **problem.question) for s in SEEDS]
    runs, seconds = np.array([model.campaign_.runs for model in models]), (time.process_time() - start) / len(SEEDS)
    return [gap(problem, model.fit_.runs.Y) for model in models], runs, seconds


def constrained(cache: Path) -> None:
    columns = (f"build, budget {BUDGET}", "Runs", "Seconds", "egobox", f"egobox, within {EGOBOX_TOLERANCE:g}")
    heading("The best feasible run's excess over the optimum.", "Problem", "Inputs", *columns)
    for problem in (*HELD_OUT, *TUNED_ON):
        (gaps, runs, seconds), theirs = (
            designed(problem, "useful", BUDGET),
            [egobox_runs(problem, s, cache) for s in SEEDS],
        )
        peer = (np.median([gap(problem, Y, tolerance) for Y in theirs]) for tolerance in (0, EGOBOX_TOLERANCE))
        counts = ", ".join(f"{count:.0f}" for count in np.median(runs, axis=0))
        row(problem.name, len(problem.ranges), with_range(gaps), counts, f"{seconds:.0f}", *(f"{x:.0e}" for x in peer))


def misleading() -> None:
    columns = ("With a useless level", "Spent on it", f"Without it, at a budget of {0.75 * BUDGET:g}")
    heading(f"The same excess, at a budget of {BUDGET}.", "Problem", *columns)
    for problem in (*HELD_OUT, TUNED_ON[0]):
        (gaps, runs, _), alone = designed(problem, "useless", BUDGET), designed(problem, None, 0.75 * BUDGET)[0]
        row(problem.name, with_range(gaps), with_range(runs[:, 0] * CHEAP_COST / BUDGET, ".0%"), with_range(alone))


def fronts(cache: Path) -> None:
    budget = POPULATION * GENERATIONS // 20
    heading(
        f"Hypervolume at a budget of {budget}, over NSGA-II's median with {POPULATION * GENERATIONS} runs.",
        *("Problem", "Inputs", "Objectives", "Front of real runs"),
    )
    for problem in FRONTS:
        theirs, ratios = [nsga_front(problem, seed, cache) for seed in SEEDS], []
        for seed in SEEDS:
            model = pf.build(problem.levels("useful"), problem.inputs, budget=budget, seed=seed, **problem.question)
            real = model.campaign_.front[problem.outputs[: problem.objectives]].to_numpy()
            ratios.append(_hypervolume(real, theirs))
        ratios = np.array(ratios) / np.median([_hypervolume(front, theirs) for front in theirs])
        row(problem.name, len(problem.ranges), problem.objectives, with_range(ratios, ".3f"))


def _hypervolume(front: np.ndarray, theirs: list[np.ndarray]) -> float:
    """Up to a tenth beyond the worst values on the front of all NSGA-II's seeds."""
    import moocore

    best = moocore.filter_dominated(np.vstack(theirs))
    return moocore.hypervolume(front, ref=best.max(axis=0) + 0.1 * np.ptp(best, axis=0))


def reliable() -> None:
    heading("The cantilever at a reliability index of 3.", "Problem", "Budget", "Figure", "Found", "True")
    allowed, found = stats.norm.sf(3), []
    for seed in SEEDS:
        rules = [f"P(margin < 0) <= {allowed}", f"P(tip > 2.2535) <= {allowed}"]
        words = {"output": "area", "design": ["w", "t"], "constraints": rules}
        campaign = pf.build(CANTILEVER.levels, CANTILEVER.inputs, budget=BUDGET, seed=seed, **words).campaign_
        parts = CANTILEVER.parts(list(campaign.best_point.values()), 2**20)
        found.append([campaign.best_value, stats.norm.isf(max((parts.margin < 0).mean(), (parts.tip > 2.2535).mean()))])
    for figure, values, true in zip(("area", "lesser index"), np.transpose(found), ("9.52", "3"), strict=True):
        row("cantilever", BUDGET, figure, with_range(values, ".3f"), true)


def robust() -> None:
    heading("Robust optima and a yield, against brute force.", "Problem", "Budget", "Figure", "Found", "True")
    for problem in (ABSORBER, TWO_WELLS):
        design, (name,) = problem.inputs.names[:2], problem.parts([], 1)

        def objective(point, problem=problem) -> float:
            values = problem.parts(list(point), 2**11).to_numpy()
            return values.mean() + 2 * values.std()

        words = {"output": f"mean({name}) + 2 * std({name})", "design": design}
        built = (pf.build(problem.levels, problem.inputs, budget=BUDGET, seed=seed, **words) for seed in SEEDS)
        values = [objective(model.campaign_.best_point.values()) for model in built]
        ranges = [marginal.support for marginal in problem.inputs.marginals[:2]]
        true = optimize.differential_evolution(objective, ranges, tol=1e-4, rng=0).fun
        row(
            problem.function.__name__.replace("_", " "),
            BUDGET,
            "mean + 2 std",
            with_range(values, ".3f"),
            f"{true:.3f}",
        )
    rules, parts = ["1350 <= centre <= 1900", "quality >= 8"], BAND_PASS.parts([], 2**20)
    built = (pf.build(BAND_PASS.levels, BAND_PASS.inputs, budget=10, specifications=rules, seed=seed) for seed in SEEDS)
    true = (~parts.centre.between(1350, 1900) | (parts.quality < 8)).mean()
    values = [pf.reliability(model, rules).probability for model in built]
    row("band-pass filter", 10, "1 - yield", with_range(values, ".5f"), f"{true:.5f}")


def branches() -> None:
    heading("The relative error in the four-branch system's P = 4.457e-3.", "Runs", "Error", "Seeds within 2%")
    words = {"levels": FOUR_BRANCHES.levels[1:], "inputs": FOUR_BRANCHES.inputs, "budget": 63, "limit": 0.0}
    models = (pf.build(**words, seed=seed) for seed in range(10))
    errors = np.abs([pf.reliability(model, "margin >= 0").probability / 4.457e-3 - 1 for model in models])
    row(63, with_range(errors, ".1%"), f"{np.sum(errors <= 0.02)} of {len(errors)}")
