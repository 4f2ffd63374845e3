"""One Gaussian process: its kernels, its prior, and inference."""
