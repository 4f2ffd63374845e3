"""Designing with a fitted model: optima under constraints, trade-offs, and the probability of failure."""
