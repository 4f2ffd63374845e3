"""Polynomial chaos: least squares on a given set, and the search for a good one."""
