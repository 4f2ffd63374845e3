"""Design problems with random inputs, each with a cheap level whose inputs and outputs are a little off."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

import polyfid as pf
from benchmarks.design_problems import CHEAP_COST


@dataclass(frozen=True)
class UncertainProblem:
    function: Callable[..., dict[str, np.ndarray]]
    inputs: pf.Inputs
    factors: Sequence[float]
    """What the cheap level multiplies the inputs by."""

    def __call__(self, X: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(self.function(*X.T))

    @property
    def levels(self) -> list[pf.Level]:
        return [pf.Level(lambda X: 0.95 * self(X * self.factors), cost=CHEAP_COST), pf.Level(self, cost=1.0)]

    def parts(self, design: Sequence[float], count: int) -> pd.DataFrame:
        """The outputs on a Sobol sample. The design inputs come first."""
        X = self.inputs.sample(count, seed=1000)
        X[:, : len(design)] = design
        return self(X)


def cantilever(width, depth, across, down, strength, young):
    stress = 600 * down / (width * depth**2) + 600 * across / (width**2 * depth)
    tip = 4e6 / (young * width * depth) * np.hypot(down / depth**2, across / width**2)
    return {"area": width * depth, "margin": strength - stress, "tip": tip}


def absorber(tuning, damping, forcing):
    """The amplitude of a lightly damped structure that carries a tuned mass of a tenth of its own."""
    coupling = tuning**2 + 2j * damping * tuning * forcing
    own, added = 1 - forcing**2 + 0.1j * forcing, coupling - forcing**2
    return {"amplitude": np.abs(added / (own * added - 0.1 * forcing**2 * coupling))}


def two_wells(x, y, noise):
    """The deeper well is narrow, and moves with the noise."""
    deep, broad = ((x + noise - 0.25) ** 2 + (y - 0.3) ** 2) / 0.02, ((x + noise - 0.7) ** 2 + (y - 0.6) ** 2) / 0.2
    return {"loss": 2 - 0.9 * np.exp(-deep) - np.exp(-broad)}


def band_pass(resistance, inductance, capacitance):
    impedance = np.sqrt(inductance / capacitance)
    return {"centre": impedance / (2 * np.pi * inductance), "quality": impedance / resistance}


def four_branches(a, b):
    along, across = (a + b) / np.sqrt(2), a - b
    return {"margin": np.minimum(3 + 0.1 * across**2 - np.abs(along), 6 / np.sqrt(2) - np.abs(across))}


CANTILEVER = UncertainProblem(
    cantilever,
    pf.Inputs(
        {
            "w": stats.uniform(1, 3),
            "t": stats.uniform(1, 3),
            "X": stats.norm(500, 100),
            "Y": stats.norm(1000, 100),
            "R": stats.norm(40_000, 2000),
            "E": stats.norm(2.9e7, 1.45e6),
        }
    ),
    [1.03, 0.96, 0.9, 1, 1, 1],
)
ABSORBER = UncertainProblem(
    absorber,
    pf.Inputs({"tuning": stats.uniform(0.7, 0.5), "damping": stats.uniform(0.1, 0.3), "forcing": stats.norm(1, 0.08)}),
    [1.02, 0.9, 0.99],
)
TWO_WELLS = UncertainProblem(
    two_wells, pf.Inputs({"x": stats.uniform(), "y": stats.uniform(), "noise": stats.norm(0, 0.08)}), [1.03, 0.97, 0.9]
)
BAND_PASS = UncertainProblem(
    band_pass,
    pf.Inputs({"R": stats.norm(100, 5), "L": stats.norm(0.1, 0.005), "C": pf.lognormal(mean=1e-7, sd=1e-8)}),
    [1.05, 0.97, 1.04],
)
FOUR_BRANCHES = UncertainProblem(four_branches, pf.Inputs({"a": stats.norm(), "b": stats.norm()}), [1, 1])
