"""Runs in the one form that fits work on, whatever their order, offset or repetition."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from polyfid.arrays import Array
from polyfid.models.runs import Runs


@dataclass(frozen=True, eq=False)
class DistinctRuns:
    """One row for each point, by rising first output. Repeats are averaged, and their weights added."""

    runs: Runs
    """Outputs less ``centre``. Their ``noise`` is that of the means."""
    weights: Array
    """The weights of ``runs``; their mean is one."""
    centre: Array
    rounding: Array
    """(q,): the error of a fit that is exact but for rounding."""
    groups: Array
    """Which row each original run went into."""
    deviations: Array
    """Each original run's outputs less the mean at its point."""
    scatter: Array
    """(q,): their weighted sum of squares."""
    degrees_of_freedom: int
    """Of that sum; 0 if the repeats agree, for then they say nothing of the noise."""
    run_weight: float
    """The mean weight of one original run."""

    @classmethod
    def of(cls, runs: Runs) -> Self:
        given = np.ones(len(runs)) if runs.weights is None else runs.weights
        _, first, groups = np.unique(runs.repeats, return_index=True, return_inverse=True)
        weights, shifts = np.bincount(groups, given), runs.Y - runs.Y[first][groups]
        shares, noise = given[:, None] / weights[groups, None], None
        if runs.noise is not None:
            # Repeats count by their precision, if all of them have one.
            precisions = 1 / (runs.noise**2 + 1e-280)
            totals = _sums(groups, precisions)
            shares, noise = np.where(np.isnan(totals[groups]), shares, precisions / totals[groups]), totals**-0.5
        means = runs.Y[first] + _sums(groups, shares * shifts)
        order, unit = np.argsort(means[:, 0], kind="stable"), weights.mean()
        # Rounded, so that whole weights and repeated rows give the same numbers to the last bit.
        weights = (weights / unit).astype(np.float32).astype(float).clip(1e-30)[order]
        centre = np.median(means, axis=0)
        gradients = None
        if runs.gradients is not None:
            sums, counts = (_sums(groups, each) for each in (np.nan_to_num(runs.gradients), ~np.isnan(runs.gradients)))
            gradients = (sums / np.where(counts, counts, np.nan))[order]
        noise = None if noise is None else np.where(noise < 1e-139, 0.0, noise)[order]
        merged = Runs(runs.X[first[order]], means[order] - centre, weights, gradients, noise)
        rounding = 1e-12 * merged.spread + 8 * np.finfo(float).eps * np.abs(centre)
        deviations = runs.Y - means[groups]
        scatter = given / unit @ deviations**2
        disagreeing = np.unique(groups[(np.abs(deviations) > 1e-7 * merged.spread + rounding).any(axis=1)])
        spare = int((np.bincount(groups)[disagreeing] - 1).sum())
        fields = (np.argsort(order)[groups], deviations, scatter * bool(spare), spare, len(first) / len(runs))
        return cls(merged, weights, centre, rounding, *fields)

    def __len__(self) -> int:
        return len(self.runs)

    def for_each_run(self, residuals: Array) -> Array:
        """A point's repeats are all left out together."""
        return residuals[self.groups] + self.deviations

    def rms(self, residuals: Array) -> Array:
        return np.sqrt(self.runs.average(residuals**2))


def _sums(groups: Array, values: Array) -> Array:
    columns = values.reshape(len(values), -1).T
    return np.column_stack([np.bincount(groups, column) for column in columns]).reshape(-1, *values.shape[1:])
