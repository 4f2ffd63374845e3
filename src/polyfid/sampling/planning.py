"""How many runs a space needs, and the largest space that a number of runs supports."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from polyfid.errors import PolyfidError
from polyfid.inputs.inputs import Inputs
from polyfid.polynomials.basis import max_degrees
from polyfid.polynomials.index_sets import IndexSet
from polyfid.polynomials.standard_sets import total_degree
from polyfid.sampling.guarantees import required_samples, supported_constant
from polyfid.sampling.measures import basis_for
from polyfid.sampling.stability import stability_constant

RUNS_A_TERM = 2

Family = Callable[..., IndexSet]


@dataclass(frozen=True)
class RunsNeeded:
    """Runs for a stable fit: ``greedy`` by `optimal_design`, whose condition number is measured, and as guaranteed
    beforehand for independent draws from the ``optimal`` measure and from the input ``law`` (infinite if none is)."""

    terms: int
    K: float
    greedy: int
    optimal: int
    law: float

    def __str__(self) -> str:
        plain = (
            f"{self.law:,} from the input distribution"
            if self.law < math.inf
            else "by no number from the input distribution"
        )
        return (
            f"A {self.terms:,}-term space needs about {self.greedy:,} runs of an optimal design. With independent "
            f"draws, stability is guaranteed by {self.optimal:,} from the optimal measure, "
            f"and {plain} (K = {self.K:.6g})."
        )


def runs_needed(inputs: Inputs, index_set: Any, *, delta: float = 0.5, gamma: float = 1.0) -> RunsNeeded:
    """How many runs least squares on ``index_set`` needs, by each way of choosing them."""
    terms, K = len(basis_for(inputs, index_set)), stability_constant(inputs, index_set)
    optimal = required_samples(terms, delta=delta, gamma=gamma)
    countable = supported_constant(10**18, delta=delta, gamma=gamma) > K
    plain = required_samples(K, delta=delta, gamma=gamma) if countable else math.inf
    return RunsNeeded(terms, K, RUNS_A_TERM * terms, optimal, plain)


def space_of(inputs: Inputs, degree: int, family: Family = total_degree) -> IndexSet:
    """The terms of a family's set that exist for these inputs."""
    highest = max_degrees(inputs)
    return family(len(inputs), degree, weights=np.where(highest > 0, 1, degree + 1)).within(highest)


def largest_space(
    inputs: Inputs,
    n: int,
    *,
    sampling: str = "greedy",
    family: Family = total_degree,
    delta: float = 0.5,
    gamma: float = 1.0,
) -> IndexSet:
    """The ``family``'s set of the highest degree that ``n`` runs support. ``sampling`` is a count of `RunsNeeded`."""
    if sampling not in ("greedy", "optimal", "law"):
        raise PolyfidError(f'sampling="{sampling}" is unknown. Use "greedy", "optimal" or "law".')
    allowed = n / RUNS_A_TERM if sampling == "greedy" else supported_constant(n, delta=delta, gamma=gamma)
    if not allowed >= 1:
        least = getattr(runs_needed(inputs, space_of(inputs, 0), delta=delta, gamma=gamma), sampling)
        raise PolyfidError(f"n={n!r} supports no space: even a constant needs {least:,} runs. Allow more.")
    whole = math.prod((max_degrees(inputs) + 1).tolist())

    @cache
    def supported(degree: int) -> IndexSet | None:
        try:
            space = space_of(inputs, degree, family)
        except PolyfidError:  # too many terms, or too high a degree, to list
            return None
        fits = len(space) <= allowed and (sampling != "law" or stability_constant(inputs, space) <= allowed)
        return space if fits else None

    # Strides that grow slowly, since a set far past the answer is dear to list.
    degree, stride, best = 0, 1, space_of(inputs, 0, family)
    while stride and len(best) < whole:
        if (space := supported(degree + stride)) is None:
            stride //= 2
        else:
            degree, stride, best = degree + stride, 1 + degree // 4, space
    return best
