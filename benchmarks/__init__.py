"""Timings and accuracy studies. Run them with ``python -m benchmarks``."""
