"""Gaussian processes, at one level and across levels."""
