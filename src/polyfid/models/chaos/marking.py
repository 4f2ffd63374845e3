"""Choosing terms: Dörfler marking, and the candidates near a set."""

import numpy as np

from polyfid.arrays import Array
from polyfid.polynomials.index_sets import DEGREE_BITS, IndexSet


def dorfler(squares: Array, theta: float) -> Array:
    """The positions of a smallest subset that holds the share ``theta`` of the sum of ``squares``, largest first."""
    order = np.argsort(-squares, kind="stable")
    running = np.cumsum(squares[order])
    return order[: np.searchsorted(running, theta * running[-1]) + 1] if len(order) else order


def neighbours(index_set: IndexSet, limits: Array) -> IndexSet:
    """The terms one or two degrees above a member in one input, within each input's highest degree.

    Two degrees reach past the zero coefficients of an even or odd function.
    """
    once = index_set._raised(slice(None))
    inputs = np.resize(np.arange(index_set.dimension), len(once))
    twice = once + ((once >> DEGREE_BITS == inputs[:, None]) & (once > 0))
    both = np.vstack([once, twice])
    distinct = np.unique(both.view(f"S{both.itemsize * both.shape[1]}").ravel(), return_index=True)[1]
    return outside(IndexSet.from_state(index_set.dimension, both[distinct]).within(limits), index_set)


def near_the_strongest(terms: IndexSet, squares: Array, limits: Array, most: int) -> IndexSet:
    """How every set grows: about ``most`` new neighbours of the constant and of the terms with large ``squares``."""
    strongest = np.argsort(-np.where(terms.degrees > 0, squares, np.inf), kind="stable")
    return outside(neighbours(terms[strongest[: max(1, most // (2 * terms.dimension))]], limits), terms)


def outside(terms: IndexSet, index_set: IndexSet) -> IndexSet:
    """The ``terms`` that are not in ``index_set``."""
    return terms[index_set.positions(terms) < 0]


def with_ancestors(terms: IndexSet, closed: IndexSet) -> IndexSet:
    """What the downward closed set ``closed`` lacks to hold ``terms`` and stay so, by rising degree."""
    found = frontier = outside(terms, closed)
    while len(frontier):
        degrees = np.asarray(frontier)
        rows, inputs = np.nonzero(degrees)
        lowered = degrees[rows]
        lowered[np.arange(len(rows)), inputs] -= 1
        frontier = outside(outside(IndexSet(np.unique(lowered, axis=0)), closed), found)
        found = found | frontier
    return found.graded()
