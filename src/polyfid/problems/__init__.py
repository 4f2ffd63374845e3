"""Analytic and finite-element problems at several fidelities."""

from polyfid.problems.analytic import (
    borehole,
    branin,
    currin,
    forrester,
    hartmann3,
    hartmann6,
    ishigami,
    nonlinear_sine,
    otl_circuit,
    park,
    piston,
    reciprocal,
    sixteen_variables,
    sobol_g,
    wing_weight,
    worked_example,
)
from polyfid.problems.diffusion import inclusions, lognormal_field
from polyfid.problems.elasticity import cantilever
from polyfid.problems.problem import Field, Problem

__all__ = [
    "Field",
    "Problem",
    "borehole",
    "branin",
    "cantilever",
    "currin",
    "forrester",
    "hartmann3",
    "hartmann6",
    "inclusions",
    "ishigami",
    "lognormal_field",
    "nonlinear_sine",
    "otl_circuit",
    "park",
    "piston",
    "reciprocal",
    "sixteen_variables",
    "sobol_g",
    "wing_weight",
    "worked_example",
]
