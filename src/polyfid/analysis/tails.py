"""Outputs that grow so fast in an input's power-law tail that their moments do not exist.

A surrogate's moments are always finite, as it works in the logarithm of such an input. So its growth is measured where
the runs still support it, and continued as a power.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr

from polyfid.analysis.question import Question
from polyfid.arrays import Array
from polyfid.inputs.marginals import ARCSINH, Marginal

_RUNG = 1.6
_BORDERLINE = 0.95  # a measured exponent this close to the critical one counts as critical


class Tails(NamedTuple):
    """For each of k quantities."""

    no_mean: Array
    no_variance: Array
    mean_beyond: Array
    """What the tails beyond the runs may add to the mean."""
    variance_beyond: Array
    notes: tuple[str, ...]


def tails_of(question: Question) -> Tails:
    no_mean, no_variance = np.zeros((2, len(question)), dtype=bool)
    beyond, notes = np.zeros((2, len(question))), {}
    for j, marginal in enumerate(question.law.marginals):
        for side in (-1, 1) if marginal.variable_map.kind == ARCSINH else ():
            index = _tail_index(marginal, side)
            if index is None or (growth := _growth(question, j, side)) is None:
                continue
            exponent, height, probability = growth
            for power, missing in ((1, no_mean), (2, no_variance)):
                missing |= power * exponent >= _BORDERLINE * index
                share = np.minimum(power * exponent / index, _BORDERLINE)
                beyond[power - 1] += probability * height**power * share / (1 - share)
            worst, name = int(exponent.argmax()), question.law.names[j]
            if 2 * exponent[worst] >= _BORDERLINE * index:
                lost = "mean or variance" if exponent[worst] >= _BORDERLINE * index else "variance"
                notes[name] = (
                    f'"{question.names[worst]}" has no finite {lost}: as far as the runs reach, it grows as the power '
                    f'{exponent[worst]:.2g} of "{name}", whose heavy tail only has moments below {index:.2g}. '
                    "Use quantiles or exceedance probabilities, or bound that input."
                )
    return Tails(no_mean, no_variance, beyond[0], beyond[1], tuple(notes.values()))


def _tail_index(marginal: Marginal, side: int) -> float | None:
    """The α of a tail that falls as x^−α; None for a lighter one."""
    scores = np.array([5.0, 6.0, 7.0])
    with np.errstate(all="ignore"):
        distances = np.abs(marginal.from_normal(side * scores) - marginal.from_normal(np.zeros(1)))
        near, far = -np.diff(log_ndtr(-scores)) / np.diff(np.log(distances))
    return float(far) if 0 < far < min(1.08 * near, 20) else None


def _growth(question: Question, position: int, side: int) -> tuple[Array, Array, float] | None:
    """The exponent of each quantity's growth, its height at the farthest run, and the probability beyond that run."""
    marginal, runs = question.law.marginals[position], question.fit.runs.X
    median = marginal.from_normal(np.zeros(1))[0]
    farthest = runs[np.argsort(-side * runs[:, position])[:3]]
    # The surrogate bends freely between the last two runs if they are far apart.
    reaches = side * (farthest[:, position] - median)
    reach = min(reaches[0], 1.5 * reaches[min(1, len(reaches) - 1)])
    if reach <= 0:
        return None
    X = np.repeat(farthest[None], 5, axis=0)
    X[:, :, position] = median + side * reach * np.r_[0, _RUNG ** np.arange(-3.0, 1)][:, None]
    values = question(X.reshape(-1, runs.shape[1])).reshape(5, len(farthest), -1)
    heights = np.sqrt(np.mean((values[1:] - values[0]) ** 2, axis=1))
    rises = np.diff(heights, axis=0)
    error = np.nan_to_num(question.fit.rmse[question.outputs]) if question.function is None else 0.0
    spread = np.nanstd(question.observed, axis=0)
    grows = (rises > 0).all(axis=0) & (rises[-1] > np.clip(2 * error, 1e-6 * spread, 0.5 * spread))
    with np.errstate(all="ignore"):
        # Differences see through an offset but amplify wiggles, so the plain ratio caps them.
        exponent = np.minimum(np.log(rises[2] / rises[0]) / 2, np.log(heights[3] / heights[1]) / 2 + 0.25)
    beyond = ndtr(-side * marginal.to_normal(X[-1, :1, position]))[0]
    return np.where(grows, exponent.clip(0) / np.log(_RUNG), 0.0), heights[-1], float(beyond)
