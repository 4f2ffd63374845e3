"""The ways in which runs get chosen, in the unit cube, and the cases that they make with each problem."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats

from benchmarks.ablation.problems import PROBLEMS, Problem

TEST_POINTS = 400


@dataclass(frozen=True)
class Case:
    problem: Problem
    design: str
    family: str
    X: np.ndarray
    y: np.ndarray
    low: list
    box: np.ndarray | None
    """The declared ranges, for a design that does not span them."""
    X_test: np.ndarray
    y_test: np.ndarray

    @property
    def name(self) -> str:
        return f"{self.problem.name}/{self.design}"


def latin(n, d, rng):
    return stats.qmc.LatinHypercube(d, rng=rng).random(n)


def factorial(counts):
    return np.array(list(itertools.product(*(np.linspace(0, 1, count) for count in counts))))


def sweeps(d, rng, _):
    counts = rng.permutation([12, 3, 2, 2][:d])
    return factorial(counts)


def one_at_a_time(d, rng, _):
    base, values = rng.choice([0.25, 0.5, 0.5], d), np.linspace(0, 1, rng.choice([3, 5, 7]))
    return np.unique([base, *(np.where(np.arange(d) == j, value, base) for j in range(d) for value in values)], axis=0)


def box_behnken(d, *_):
    grid = factorial([3] * d)
    return grid[np.isin((grid != 0.5).sum(axis=1), (0, 2))]


def optimiser(d, rng, function):
    """The points that a simplex search tries on its way to a target value."""
    tried, target = [], function(rng.uniform(0.2, 0.8, (1, d)))[0]

    def cost(point):
        tried.append(point.copy())
        return abs(function(point[None])[0] - target)

    start = rng.uniform(0.2, 0.7, d)
    options = {"maxfev": 12 * d, "initial_simplex": np.vstack([start, start + 0.25 * np.eye(d)])}
    optimize.minimize(cost, start, method="Nelder-Mead", bounds=[(0, 1)] * d, options=options)
    return np.array(tried)


def long_table(d, rng, _):
    runs, steps = latin(3 * (d - 1), d - 1, rng), np.linspace(0, 1, 11)
    return np.roll(np.column_stack([np.repeat(runs, 11, axis=0), np.tile(steps, len(runs))]), rng.integers(d), axis=1)


def twins(d, rng, _):
    points = latin(4 * d, d, rng)
    return np.vstack([points, (points + 0.005 * rng.normal(size=points.shape)).clip(0, 1)])


def tied(d, rng, _):
    points = latin(8 * d, d, rng)
    points[:, 1] = (points[:, 0] + rng.choice([0, 0.02]) * rng.normal(size=len(points))).clip(0, 1)
    return points


AWKWARD = {
    "two values": lambda d, *_: factorial([2] * d),
    "sweeps": sweeps,
    "one at a time": one_at_a_time,
    "optimiser": optimiser,
    "three values": lambda d, *_: factorial([3] * d),
    "long table": long_table,
    "tied": tied,
    "Box-Behnken": box_behnken,
    "twins": twins,
    "mixed grid": lambda d, rng, _: factorial(rng.permutation([5, 4, 2, 2][:d])),
    "handful": lambda d, rng, _: latin(d + 3, d, rng),
}
DECLARED = ("optimiser", "tied")
AWKWARD_PAIRS = ("corners", "half", "apart", "useless", "noisy cheap")


class Maker:
    """Cases of one problem. Beyond the first ``d`` inputs, the others rest at the middle of their ranges."""

    def __init__(self, problem: Problem, d: int, seed: int) -> None:
        self.problem, self.d, self.rng = problem, d, np.random.default_rng(seed)

    def points(self, U):
        low, high = self.problem.box[:, : self.d]
        return low + (high - low) * U

    def values(self, U, level=0):
        rest = np.tile(self.problem.box.mean(axis=0)[self.d :], (len(U), 1))
        return self.problem(np.hstack([self.points(U), rest]), level)

    def case(self, design, family, U, low=(), noise=0.0, test=None):
        test = self.rng.random((TEST_POINTS, self.d)) if test is None else test
        box = self.problem.box[:, : self.d] if design in DECLARED else None
        truth = self.values(test)
        y, y_test = (
            values + noise * truth.std() * self.rng.normal(size=len(values)) for values in (self.values(U), truth)
        )
        low = [(self.points(points), values) for points, values in low]
        return Case(self.problem, design, family, self.points(U), y, low, box, self.points(test), y_test)

    def latin(self, n):
        return latin(n, self.d, self.rng)

    def nested(self, design, top, factor):
        U, low = self.latin(top), []
        cheap = np.vstack([U, self.latin((factor - 1) * top)])
        for level in range(self.problem.cheap_levels, 0, -1):
            rows = cheap[: len(cheap) * level // self.problem.cheap_levels]
            low.append((rows, self.values(rows, level)))
        return self.case(design, "levels", U, low)

    def awkward_pair(self, design):
        U, cheap = self.latin(3 * self.d), self.latin(18 * self.d)
        if design == "corners":
            U, cheap = factorial([2] * self.d), factorial([7 - self.d] * self.d)
        elif design == "half":
            U[:, 0] /= 2
        values = self.values(cheap[:, ::-1] if design == "useless" else cheap, 1)
        if design == "useless":
            values = np.sin(5 * stats.zscore(values) + 6 * cheap[:, 0])
        elif design == "noisy cheap":
            values = values + 0.1 * values.std() * self.rng.normal(size=len(values))
        return self.case(design, "awkward levels", U, [(cheap, values)])

    def skewed(self):
        """Rows of a table that nobody designed."""
        scores = self.rng.normal(size=(10 * self.d + TEST_POINTS, self.d)) + self.rng.normal(
            size=(10 * self.d + TEST_POINTS, 1)
        )
        U = stats.beta.ppf(stats.norm.cdf(scores / np.sqrt(2)), 1.2, 4)
        return self.case("skewed", "one level", U[TEST_POINTS:], test=U[:TEST_POINTS])


def cases(held_out: bool) -> Iterator[Case]:
    """Eight for each problem. The awkward designs take turns, in three or four inputs."""
    for number, problem in enumerate(problem for problem in PROBLEMS if problem.held_out == held_out):
        d = problem.box.shape[1]
        whole, few = Maker(problem, d, number), Maker(problem, min(d, 3 + number % 2), number)
        yield whole.case("many", "one level", whole.latin(min(18 * d, 120)))
        if number % 4 == 1:
            yield whole.skewed()
        else:
            yield whole.case(
                *(
                    ("noisy", "one level", whole.latin(10 * d), (), 0.05)
                    if number % 4 == 3
                    else ("few", "one level", whole.latin(5 * d))
                )
            )
        yield whole.nested("nested", 3 * d, 6)
        yield whole.nested("nested, few", d + 3, 8) if number % 3 else whole.nested("nested, many", 7 * d, 3)
        yield few.awkward_pair(AWKWARD_PAIRS[number % len(AWKWARD_PAIRS)])
        for turn in range(3 * number, 3 * number + 3):
            design = list(AWKWARD)[turn % len(AWKWARD)]
            yield few.case(design, "awkward", AWKWARD[design](few.d, few.rng, few.values))
