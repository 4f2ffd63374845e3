"""Where the simulator fails, as a smooth boundary that a search can follow."""

import numpy as np
from scipy.spatial.distance import cdist

from polyfid.arrays import Array
from polyfid.models.failure_codes import telling_inputs
from polyfid.models.outcome import Fit

_MOST_RUNS = 1000
_HARDNESS = 100.0
_BESIDE = 0.95  # the machine gives 1 at the good runs that are nearest to its boundary


class FailedRegion:
    """A support vector machine, on inputs that are stretched by how much they tell failed runs from good ones."""

    def __init__(self, fit: Fit, failed: Array, good: Array) -> None:
        # Few models have such a region, and these take long to import.
        from sklearn.ensemble import ExtraTreesClassifier
        from sklearn.svm import SVC

        failed, good = (runs[:: 1 + len(runs) // _MOST_RUNS] for runs in (failed, good))
        self._marginals, X = fit.inputs.marginals, np.vstack([failed, good])
        features, works = self._features(X), np.arange(len(X)) >= len(failed)
        importances = ExtraTreesClassifier(40, random_state=0).fit(features, works).feature_importances_
        self._centre, self._stretch = features.mean(axis=0), np.sqrt(importances) / (features.std(axis=0) + 1e-300)
        self._machine = SVC(C=_HARDNESS, gamma=0.5).fit(self._stretched(X), works)
        self._failed, self._good = self._stretched(failed), self._stretched(good)

    @classmethod
    def of(cls, fit: Fit) -> "FailedRegion | None":
        """That of the dearest level whose failed runs gather; None where they are scattered by chance."""
        for level, failed in zip((fit.runs, *fit.cheap[::-1]), fit.failed[::-1], strict=True):
            if level is not None and len(telling_inputs(failed, level.X)):
                return cls(fit, failed, level.X if level is fit.runs else np.vstack([fit.runs.X, level.X]))
        return None

    def _features(self, X: Array) -> Array:
        return np.hstack(
            [
                marginal.variable_map(column) if marginal.labels is None else column == np.arange(len(marginal.labels))
                for marginal, column in zip(self._marginals, X.T[:, :, None], strict=True)
            ]
        )

    def _stretched(self, X: Array) -> Array:
        return (self._features(X) - self._centre) * self._stretch

    def holds(self, X: Array) -> Array:
        """(n,): whether a run would more likely fail than not."""
        return self._machine.decision_function(self._stretched(X)) < 0

    def clearance(self, X: Array) -> Array:
        """(n,): not negative where a run is about as safe as the good ones beside the boundary.

        Away from the runs the boundary is a guess, which a search would exploit. So nearness to a failure counts too.
        """
        points = self._stretched(X)
        to_good, to_failed = (cdist(points, runs, "sqeuclidean").min(axis=1) for runs in (self._good, self._failed))
        return self._machine.decision_function(points) - _BESIDE - 3 * to_good / (to_good + to_failed + 1e-300)
