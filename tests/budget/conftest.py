import numpy as np
import pytest
from scipy import stats

import polyfid as pf


class Logged:
    """A simulator that keeps its points, and is interrupted when it is asked for run number ``stop_at``."""

    def __init__(self, function):
        self.function, self.points, self.stop_at = function, [], None

    def __call__(self, X):
        if len(self.points) == self.stop_at:
            self.stop_at = None
            raise KeyboardInterrupt
        self.points += list(X)
        return self.function(X)


class Pair:
    """Two levels on the unit square."""

    inputs = pf.Inputs({"a": stats.uniform(), "b": stats.uniform()})
    X = inputs.sample(256, seed=99)

    @staticmethod
    def fine(X):
        return np.exp(X[:, 0] * X[:, 1]) + np.sin(5 * X[:, 0])

    @classmethod
    def coarse(cls, X):
        return 0.8 * cls.fine(X) + 0.1 * X[:, 1] ** 2

    def levels(self, coarse=None, fine=None, costs=(0.1, 1.0)):
        functions = coarse or self.coarse, fine or self.fine
        return [pf.Level(Logged(function), cost=cost) for function, cost in zip(functions, costs, strict=True)]

    def error(self, model, function=None, X=None):
        X = self.X if X is None else X
        y = (function or self.fine)(X)
        return np.sqrt(np.mean((model.predict(X) - y) ** 2) / y.var(axis=0).mean())

    @staticmethod
    def spent(levels):
        return sum(len(level.function.points) * level.cost for level in levels)


@pytest.fixture(scope="session")
def pair():
    return Pair()


@pytest.fixture(scope="session")
def built(pair):
    levels = pair.levels()
    return pf.build(levels, pair.inputs, budget=12), levels
