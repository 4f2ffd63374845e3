"""SMT's side of budget.py, which may run in another environment. It reads and writes arrays in the current folder."""

import sys
from pathlib import Path

import numpy as np
from smt.applications.mfk import MFK, NestedLHS


def design(dimension: int, levels: int, count: int, seed: int) -> None:
    """Each level has twice the points of the next, and the last has ``count``."""
    sampler = NestedLHS(nlevel=levels, xlimits=np.tile([0.0, 1.0], (dimension, 1)), seed=seed)
    for level, points in enumerate(sampler(count)):
        np.save(f"design{level}.npy", points.clip(1e-6, 1 - 1e-6))


def fit() -> None:
    *low, top = map(np.load, sorted(Path().glob("runs*.npy")))
    model = MFK(theta0=[0.01] * (top.shape[1] - 1), print_global=False)
    for level, runs in enumerate(low):
        model.set_training_values(runs[:, :-1], runs[:, -1], name=level)
    model.set_training_values(top[:, :-1], top[:, -1])
    model.train()
    np.save("predictions.npy", model.predict_values(np.load("test.npy")).ravel())


if __name__ == "__main__":
    {"design": design, "fit": fit}[sys.argv[1]](*map(int, sys.argv[2:]))
