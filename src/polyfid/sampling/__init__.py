"""Designs, and the theory of how many runs are enough."""

from polyfid.sampling.design import Design, design_condition, gram_matrix
from polyfid.sampling.guarantees import (
    bound_in_expectation,
    bound_in_probability,
    bound_under_bounded_noise,
    bound_under_noise,
    failure_probability,
    required_samples,
)
from polyfid.sampling.nested import nested_designs
from polyfid.sampling.optimal import optimal_design
from polyfid.sampling.planning import RunsNeeded, largest_space, runs_needed
from polyfid.sampling.space_filling import sample_design
from polyfid.sampling.stability import stability_bounds, stability_constant

__all__ = [
    "Design",
    "RunsNeeded",
    "bound_in_expectation",
    "bound_in_probability",
    "bound_under_bounded_noise",
    "bound_under_noise",
    "design_condition",
    "failure_probability",
    "gram_matrix",
    "largest_space",
    "nested_designs",
    "optimal_design",
    "required_samples",
    "runs_needed",
    "sample_design",
    "stability_bounds",
    "stability_constant",
]
