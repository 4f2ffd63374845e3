"""Spending a budget: which runs to make next, at which level, and when to stop."""
