"""How long each feature takes. A module lists its ``COMPARISONS``."""
