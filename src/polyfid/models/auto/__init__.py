"""The automatic surrogate."""
