"""Studies: a file that describes a simulator, and the runs and the model that come of it."""
