"""Published design problems, each with a useful cheap level and a useless one.

A function takes one array for each input, and returns the objectives and then the constrained outputs. Some give
stresses beside their limits and some give margins, as users do.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

import polyfid as pf

CHEAP_COST = 0.05


@dataclass(frozen=True)
class DesignProblem:
    function: Callable[..., Sequence[np.ndarray]]
    ranges: Sequence[tuple[float, float]]
    limits: Sequence[float]
    """The most that each constrained output may be."""
    optimum: float | None = None
    objectives: int = 1
    whole: Sequence[int] = ()

    @property
    def name(self) -> str:
        return self.function.__name__.replace("_", " ")

    @cached_property
    def inputs(self) -> pf.Inputs:
        return pf.Inputs(
            {
                f"x{j}": stats.randint(low, high + 1) if j in self.whole else stats.uniform(low, high - low)
                for j, (low, high) in enumerate(self.ranges)
            }
        )

    @property
    def outputs(self) -> list[str]:
        return [f"f{k}" for k in range(self.objectives)] + [f"g{k}" for k in range(len(self.limits))]

    @property
    def question(self) -> dict:
        return {
            "goal": "minimum",
            "output": self.outputs[: self.objectives] if self.objectives > 1 else "f0",
            "constraints": [f"g{k} <= {limit}" for k, limit in enumerate(self.limits)],
        }

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return np.column_stack(self.function(*np.asarray(X, dtype=float).T))

    def violations(self, Y: np.ndarray) -> np.ndarray:
        """Over the limit, where that is not zero."""
        limits = np.array(self.limits)
        return (Y[:, self.objectives :] - limits) / np.where(limits == 0, 1, np.abs(limits))

    def _unit(self, X: np.ndarray) -> np.ndarray:
        low, high = np.transpose(self.ranges)
        return (X - low) / (high - low)

    def _waves(self, X: np.ndarray, count: int, frequency: float, seed: int) -> np.ndarray:
        generator, dimension = np.random.default_rng(seed), len(self.ranges)
        slopes = frequency * generator.standard_normal((dimension, count)) / np.sqrt(dimension)
        return np.sin(self._unit(X) @ slopes + generator.uniform(0, 2 * np.pi, count))

    def useful(self, X: np.ndarray) -> np.ndarray:
        """The inputs are off by up to 3% of their range or size, and the outputs by a tenth or so, both smoothly."""
        sizes = np.ptp(self.ranges, axis=1)
        sizes = np.where(np.min(self.ranges, axis=1) > 0, np.minimum(sizes, X), sizes)
        Y = self(X + 0.03 * sizes * self._waves(X, len(self.ranges), 1.5, 1))
        factors, offsets = np.hsplit(self._waves(X, 2 * Y.shape[1], 1.5, 2), 2)
        return Y * (0.9 + 0.05 * factors) + 0.05 * offsets * np.quantile(np.abs(self._typical), 0.1, axis=0)

    def useless(self, X: np.ndarray) -> np.ndarray:
        """Smooth and of the right size, but unrelated."""
        low, middle, high = np.quantile(self._typical, [0.1, 0.5, 0.9], axis=0)
        waves = self._waves(X, len(middle), 5.0, 3)
        return middle + waves * np.where(waves > 0, high - middle, middle - low)

    @cached_property
    def _typical(self) -> np.ndarray:
        return self(self.inputs.sample(256, seed=1000))

    def levels(self, cheap: str | None) -> list[pf.Level]:
        def level(function: Callable[[np.ndarray], np.ndarray], cost: float) -> pf.Level:
            return pf.Level(lambda X: pd.DataFrame(function(X), columns=self.outputs), cost=cost)

        return [*([level(getattr(self, cheap), CHEAP_COST)] if cheap else []), level(self, 1.0)]


def branin(a, b):
    value = (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10
    return value + (a + 5) / 3, 0.2 - (a + 5) * b / 225


def g24(a, b):
    first = -2 * a**4 + 8 * a**3 - 8 * a**2 + b - 2
    return -a - b, first, -4 * a**4 + 32 * a**3 - 88 * a**2 + 96 * a + b - 36


def coil_spring(wire, coil, turns):
    index = coil / wire
    shear = ((4 * index - 1) / (4 * index - 4) + 0.615 / index) * 80 * coil / (np.pi * wire**3)
    stiffness, period = 71785 * wire**4 / (coil**3 * turns), coil**2 * turns / (140.45 * wire)
    return (turns + 2) * coil * wire**2, stiffness, shear, period


def welded_beam(weld, length, height, width):
    load, span, young, shear = 6000, 14, 30e6, 12e6
    radius = np.hypot(length, weld + height) / 2
    direct = load / (np.sqrt(2) * weld * length)
    polar = 2 * np.sqrt(2) * weld * length * (length**2 / 12 + (weld + height) ** 2 / 4)
    twist = load * (span + length / 2) * radius / polar
    stress = np.sqrt(direct**2 + direct * twist * length / radius + twist**2)
    buckling = (
        4.013 * young * height * width**3 / (6 * span**2) * (1 - height / (2 * span) * np.sqrt(young / shear / 4))
    )
    cost = 1.10471 * weld**2 * length + 0.04811 * height * width * (span + length)
    return cost, stress, 6 * load * span / (width * height**2), load / buckling, weld - width


def pressure_vessel(shell, head, radius, length):
    cost = 0.6224 * shell * radius * length + 1.7781 * head * radius**2 + shell**2 * (3.1661 * length + 19.84 * radius)
    volume = np.pi * radius**2 * (length + 4 / 3 * radius)
    return cost, 0.0193 * radius - shell, 0.00954 * radius - head, 1 - volume / 1_296_000


def three_bar_truss(outer, middle):
    stiffness = np.sqrt(2) * outer**2 + 2 * outer * middle
    stresses = 2 * (np.sqrt(2) * outer + middle) / stiffness, 2 / (outer + np.sqrt(2) * middle)
    return 100 * (2 * np.sqrt(2) * outer + middle), *stresses


def gramacy(a, b):
    return a + b, 1.5 - a - 2 * b - 0.5 * np.sin(2 * np.pi * (a**2 - 2 * b)), a**2 + b**2


def tubular_column(diameter, wall):
    buckling = 8 * 2500 * 250**2 / (np.pi**3 * 0.85e6 * diameter * wall * (diameter**2 + wall**2))
    return 9.82 * diameter * wall + 2 * diameter, 1 - np.pi * diameter * wall * 500 / 2500, buckling - 1


def i_beam(height, width, web, flange):
    inner = height - 2 * flange
    inertia = web * inner**3 / 12 + width * flange**3 / 6 + 2 * width * flange * ((height - flange) / 2) ** 2
    stress = 15_000 * height / inertia + 15_000 * width / (inner * web**3 + 2 * flange * width**3)
    return 5000 / inertia, 2 * width * flange + web * inner, stress


def stepped_cantilever(*sides):
    return 0.0624 * sum(sides), sum(share / side**3 for share, side in zip((61, 37, 19, 7, 1), sides, strict=True))


def himmelblau(a, b, c, d, e):
    first = 85.334407 + 0.0056858 * b * e + 0.0006262 * a * d - 0.0022053 * c * e
    second = 80.51249 + 0.0071317 * b * e + 0.0029955 * a * b + 0.0021813 * c**2
    third = 9.300961 + 0.0047026 * c * e + 0.0012547 * a * c + 0.0019085 * c * d
    return 5.3578547 * c**2 + 0.8356891 * a * e + 37.293239 * a - 40792.141, first, second, 20 - third


def speed_reducer(face, module, teeth, first, second, thin, thick):
    weight = 0.7854 * face * module**2 * (3.3333 * teeth**2 + 14.9334 * teeth - 43.0934)
    weight += -1.508 * face * (thin**2 + thick**2) + 7.4777 * (thin**3 + thick**3)
    weight += 0.7854 * (first * thin**2 + second * thick**2)
    stresses = (
        np.sqrt((745 * length / (module * teeth)) ** 2 + torque) / (0.1 * shaft**3)
        for length, torque, shaft in ((first, 16.9e6, thin), (second, 157.5e6, thick))
    )
    return weight, *stresses, 5 * module / face - 1, (1.1 * thick + 1.9) / second - 1


def binh_and_korn(a, b):
    return 4 * a**2 + 4 * b**2, (a - 5) ** 2 + (b - 5) ** 2, (a - 5) ** 2 + b**2


def zdt1(first, *others):
    distance = 1 + 9 * np.mean(others, axis=0)
    return first, distance - np.sqrt(np.abs(first * distance))


def two_bar_truss(left, right, depth):
    long, short = np.hypot(4, depth), np.hypot(1, depth)
    stress = np.maximum(20 * long / (depth * left), 80 * short / (depth * right))
    return left * long + right * short, stress, stress


def four_bar_truss(a, b, c, d):
    root = np.sqrt(2)
    return 200 * (2 * a + root * b + np.sqrt(c) + d), 0.02 * (1 / a + root / b - root / c + 1 / d)


def dtlz2(a, b, *others):
    radius, (a, b) = 1 + sum((x - 0.5) ** 2 for x in others), np.pi / 2 * np.array([a, b])
    return radius * np.cos(a) * np.cos(b), radius * np.cos(a) * np.sin(b), radius * np.sin(a)


# Constraints that are never near their limits are left out, and ranges stop short of where a formula is singular.
TUNED_ON = (
    DesignProblem(branin, [(-5, 10), (0, 15)], [0], 5.57566382),
    DesignProblem(g24, [(0, 3), (0, 4)], [0, 0], -5.50801328),
    DesignProblem(coil_spring, [(0.05, 0.2), (0.25, 1.3), (2, 15)], [1, 80_000, 1], 0.0126644683),
    DesignProblem(welded_beam, [(0.1, 2), (0.1, 10), (0.1, 10), (0.1, 2)], [13_600, 30_000, 1, 0], 1.724852308),
    DesignProblem(pressure_vessel, [(0.0625, 6.1875)] * 2 + [(10, 200)] * 2, [0, 0, 0], 5885.33277),
)
HELD_OUT = (
    DesignProblem(three_bar_truss, [(0.05, 1)] * 2, [2, 2], 263.895843),
    DesignProblem(gramacy, [(0, 1)] * 2, [0, 1.5], 0.599788052),
    DesignProblem(tubular_column, [(2, 14), (0.2, 0.8)], [0, 0], 26.5313278),
    DesignProblem(i_beam, [(10.5, 80), (10, 50), (0.9, 5), (0.9, 5)], [300, 6], 0.0130741189),
    DesignProblem(stepped_cantilever, [(1, 10)] * 5, [1], 1.33995636),
    DesignProblem(himmelblau, [(78, 102), (33, 45), (27, 45), (27, 45), (27, 45)], [92, 110, 0], -30665.5387),
    DesignProblem(
        speed_reducer,
        [(2.6, 3.6), (0.7, 0.8), (17, 28), (7.3, 8.3), (7.3, 8.3), (2.9, 3.9), (5, 5.5)],
        [1100, 850, 0, 0],
        2994.47106,
        whole=[2],
    ),
)
FRONTS = (
    DesignProblem(binh_and_korn, [(0, 5), (0, 3)], [25], objectives=2),
    DesignProblem(zdt1, [(0, 1)] * 5, [], objectives=2),
    DesignProblem(two_bar_truss, [(1e-4, 0.01), (1e-4, 0.01), (1, 3)], [1e5], objectives=2),
    DesignProblem(four_bar_truss, [(1, 3), (np.sqrt(2), 3), (np.sqrt(2), 3), (1, 3)], [], objectives=2),
    DesignProblem(dtlz2, [(0, 1)] * 5, [], objectives=3),
)
