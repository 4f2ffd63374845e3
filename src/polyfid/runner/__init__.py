"""Simulators, the run store and executors."""

from polyfid.runner.level import Level

__all__ = ["Level"]
