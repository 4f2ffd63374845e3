"""The mean and the standard deviation by multi-fidelity sampling, where no surrogate is good enough alone."""
