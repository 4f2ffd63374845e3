"""Levels as a sum of scaled differences."""
