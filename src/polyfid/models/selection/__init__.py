"""Judging models and designs, and choosing among models."""
