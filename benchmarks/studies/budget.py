"""What a budget buys."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats

import polyfid as pf
from benchmarks.clock import relative_error
from benchmarks.markdown import heading, row
from benchmarks.peers import fit_mfk
from benchmarks.worker import Worker

SEEDS = range(5)
TOP_ALONE = 20 * 2 ** np.arange(7)
LEAST_COST = 0.01
# SMT needs a minute or more for each fit at the larger budget.
SMT_SEEDS = {20: SEEDS, 100: SEEDS[:1]}


def error_of(model, X, y) -> float:
    return relative_error(model.predict(X), y)


def cached(path: Path, compute: Callable[[], np.ndarray]) -> np.ndarray:
    if not path.exists():
        np.save(path, compute())
    return np.load(path)


def measured_costs(problem) -> np.ndarray:
    """The processor time of one call on one row, as build makes it, over the top level's. The least of fifty calls."""
    X, seconds = problem.inputs.sample(50), np.empty((50, len(problem.levels)))
    problem(X[:1])  # the memory allocator settles
    for level, attempt in np.ndindex(seconds.T.shape):
        start = time.process_time()
        problem.levels[level](X[[attempt]])
        seconds[attempt, level] = time.process_time() - start
    return seconds.min(axis=0) / seconds[:, -1].min()


class Meshes:
    """A finite-element problem with its costs as measured, and test points."""

    def __init__(self, problem, cache: Path) -> None:
        self.problem, self.folder = problem, cache / problem.name
        self.folder.mkdir(parents=True, exist_ok=True)
        costs = cached(self.folder / "costs.npy", partial(measured_costs, problem))
        pairs = zip(problem.levels, costs, strict=True)
        self.levels = [replace(level, cost=float(cost)) for level, cost in pairs if cost >= LEAST_COST]
        self.X = problem.inputs.sample(1000, method="random", seed=1000)
        self.y = cached(self.folder / "test.npy", partial(problem, self.X))

    def top_runs(self, seed: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The start of a Sobol sequence. It is run, and cached, one doubling at a time."""
        ends = TOP_ALONE[: np.searchsorted(TOP_ALONE, count) + 1]
        X = self.problem.inputs.sample(int(ends[-1]), seed=seed)
        parts = zip(ends, np.split(X, ends[:-1]), strict=True)
        y = np.hstack([cached(self.folder / f"top-{seed}-{n}.npy", partial(self.problem, A)) for n, A in parts])
        return X[:count], y[:count]

    def error_alone(self, seed: int, count: int) -> float:
        """Of whichever single-level model does better on the test points."""

        def errors() -> np.ndarray:
            models, runs = (pf.AutoSurrogate, pf.PolynomialChaos), self.top_runs(seed, count)
            return np.array([error_of(model(self.problem.inputs).fit(*runs), self.X, self.y) for model in models])

        return float(cached(self.folder / f"alone-{seed}-{count}.npy", errors).min())

    def runs_to_reach(self, seed: int, error: float) -> float:
        """Interpolated on logarithmic axes between doublings. The largest size, if even that is not enough."""
        for count in TOP_ALONE:
            if (after := self.error_alone(seed, count)) <= error:
                before = self.error_alone(seed, count // 2) if count > TOP_ALONE[0] else np.inf
                return count / 2 ** (np.log(error / after) / np.log(before / after))
        return float(count)

    def error_of_smt(self, python: str, budget: int, seed: int) -> float:
        """On a nested Latin design in which each level has twice the runs of the next. The cost is rounded up."""
        ratios = 2 ** np.arange(len(self.levels))[::-1]
        count = int(np.ceil(budget / (ratios @ [level.cost for level in self.levels])))

        def predictions() -> np.ndarray:
            shape = {"dimension": len(self.problem.inputs), "levels": len(self.levels), "count": count, "seed": seed}
            with closing(Worker(python)) as worker:
                designs = map(self.problem.inputs.from_unit, worker.run(partial(smt_designs, **shape))["designs"])
                runs = [(X, level(X)) for X, level in zip(designs, self.levels, strict=True)]
                return worker.run(partial(smt_predictions, runs=runs, test=self.X))["predictions"]

        return relative_error(cached(self.folder / f"smt-{budget}-{seed}.npy", predictions), self.y)


def smt_designs(clock, dimension: int, levels: int, count: int, seed: int) -> None:
    from smt.applications.mfk import NestedLHS

    sampler = NestedLHS(nlevel=levels, xlimits=np.tile([0.0, 1.0], (dimension, 1)), seed=seed)
    clock.send("designs", [points.clip(1e-6, 1 - 1e-6) for points in sampler(count)])


def smt_predictions(clock, runs, test: np.ndarray) -> None:
    clock.send("predictions", fit_mfk(*runs, theta=0.01).predict_values(test).ravel())


def savings(cache: Path, peers: str, without_peers: bool) -> None:
    columns = ("Problem", "Costs", "Budget", "Runs", "Error", "Top alone", "SMT MFK", "Saving")
    heading(f"Medians of {len(SEEDS)} seeds. The top level alone gets up to {TOP_ALONE[-1]} runs.", *columns)
    medians = []
    for problem in (pf.problems.inclusions(), pf.problems.lognormal_field(), pf.problems.cantilever()):
        case = Meshes(problem, cache)
        for budget in (20, 100):
            results, runs = [], []
            for seed in SEEDS:
                model = pf.build(case.levels, problem.inputs, budget=budget, seed=seed)
                error, alone = error_of(model, case.X, case.y), case.error_alone(seed, budget)
                compared = not without_peers and seed in SMT_SEEDS[budget]
                peer = case.error_of_smt(peers, budget, seed) if compared else np.nan
                results.append([error, alone, peer, case.runs_to_reach(seed, error) / budget])
                runs.append(model.campaign_.runs)
            costs = ", ".join(f"{level.cost:.2g}" for level in case.levels)
            counts = ", ".join(f"{count:.0f}" for count in np.median(runs, axis=0))
            row(problem.name, costs, budget, counts, *np.nanmedian(results, axis=0))
            medians.append(np.median([result[-1] for result in results]))
    print(f"\nGeometric mean of the savings: {stats.gmean(medians):.3g}")


def unrelated(inputs, X: np.ndarray) -> np.ndarray:
    Z = inputs.to_scores(X)
    return np.cos(2 * Z[:, 0] - Z[:, -1]) + 0.3 * np.sin(3 * Z[:, 1])


def scatter(inputs, X: np.ndarray) -> np.ndarray:
    return np.sin(1e5 * inputs.to_scores(X).sum(axis=1))


def useless() -> None:
    heading(
        f"A useless level that costs a tenth. Median errors of {len(SEEDS)} seeds.",
        *("Problem", "Cheap level", "Budget", "Error", "Top alone", "Ratio", "Top alone through build", "Ratio"),
    )
    ratios = []
    for problem, cheap in [
        (pf.problems.currin(), scatter),
        (pf.problems.hartmann3(), unrelated),
        (pf.problems.piston(), unrelated),
        (pf.problems.borehole(), scatter),
    ]:
        inputs, top = problem.inputs, problem.levels[-1]
        X = inputs.sample(2000, method="random", seed=1000)
        for budget in (20, 60):
            errors = []
            for seed in SEEDS:
                levels, design = [pf.Level(partial(cheap, inputs), cost=0.1), top], inputs.sample(budget, seed=seed)
                both, chosen = (pf.build(some, inputs, budget=budget, seed=seed) for some in (levels, [top]))
                models = both, pf.AutoSurrogate(inputs).fit(design, top(design)), chosen
                errors.append([error_of(model, X, top(X)) for model in models])
            error, alone, built = np.median(errors, axis=0)
            row(problem.name, cheap.__name__, budget, error, alone, error / alone, built, error / built)
            ratios.append([error / alone, error / built])
    print("\nGeometric means of the ratios: {:.3g} and {:.3g}".format(*stats.gmean(ratios)))


def four_branches(X: np.ndarray) -> np.ndarray:
    along, across = (X[:, 0] + X[:, 1]) / np.sqrt(2), X[:, 0] - X[:, 1]
    return np.maximum(np.abs(along) - 3 - 0.1 * across**2, np.abs(across) - 7 / np.sqrt(2))


def limit() -> None:
    heading(
        f"The relative error in a probability of 1e-3, counted on 2^18 points. Medians of {len(SEEDS)} seeds.",
        *("Problem", "Budget", "Aimed at the limit", "Space-filling", "Ratio"),
    )
    normals = pf.Inputs({"a": stats.norm(), "b": stats.norm()})
    branches = pf.problems.Problem("four branches", normals, (pf.Level(four_branches, cost=1),))
    hartmann = pf.problems.hartmann3()
    negated = (replace(level, function=lambda X, level=level: -level(X)) for level in hartmann.levels)
    wells = replace(hartmann, name="hartmann3, negated", levels=tuple(negated))
    for problem, budget in [
        (branches, 60),
        (pf.problems.piston(), 40),
        (wells, 12),
        (pf.problems.hartmann3(), 12),
        (pf.problems.borehole(), 8),
    ]:
        inputs, levels = problem.inputs, problem.levels
        X = inputs.sample(2**18, seed=1000)
        threshold, errors = np.quantile(problem(X), 1 - 1e-3), []
        for seed in SEEDS:
            aimed = pf.build(levels, inputs, budget=budget, goal="limit", limit=threshold, seed=seed)
            *low, top = (
                (design := inputs.sample(int(budget / len(levels) / level.cost), seed=seed), level(design))
                for level in levels
            )
            models = aimed, pf.AutoSurrogate(inputs, low=low).fit(*top)
            errors.append([abs(np.mean(model.predict(X) > threshold) / 1e-3 - 1) for model in models])
        aimed, filling = np.median(errors, axis=0)
        row(problem.name, budget, aimed, filling, aimed / filling)
