"""In words: what was assumed about the inputs where the user gave no distributions, and the reasons to doubt it."""

import numpy as np

from polyfid.inputs.assumption import Assumption
from polyfid.inputs.inputs import Inputs
from polyfid.names import quoted

_MOST_NAMED = 4
_REMEDY = "Give the real distributions if you know them."


def notes_on_assumption(assumption: Assumption, used: Inputs) -> list[str]:
    """``used`` is the distribution of the statistic: the assumed one, or the ranges if the user asked for those."""
    departures = _departures(assumption)
    if used is not assumption.inputs:
        return [f"No distributions were given, so the inputs were assumed to follow the runs: {departures}. {_REMEDY}"]
    notes = [
        "No distributions were given, so the inputs were assumed independent, and uniform over the range of the runs. "
        + _REMEDY
    ]
    if departures:
        notes.append(f"That assumption is doubtful, as in the runs {departures}.")
    elif assumption.is_search:
        notes.append(
            "The runs close in on one place, as an optimiser's do. If they are a sample of the real inputs, follow "
            'them instead, with inputs="runs" or --like-runs.'
        )
    return notes


def _departures(assumption: Assumption) -> str:
    """How the assumed distribution differs from independent, uniform inputs."""
    found, names = assumption.distribution, np.array(assumption.inputs.names, dtype=object)
    parts = [
        f"{quoted(names[group.columns])} sum to {'at most ' * group.remainder}{group.total:.6g}" for group in found.sums
    ]
    summed = [j for group in found.sums for j in group.columns]
    changed = [
        f'"{names[j]}" is {marginal}'
        for j, marginal in enumerate(found.marginals)
        if marginal is not assumption.inputs.marginals[j] and j not in summed
    ]
    parts += changed[:_MOST_NAMED]
    if len(changed) > _MOST_NAMED:
        parts.append(f"{len(changed) - _MOST_NAMED} more are not uniform")
    if found.correlation is not None:
        strengths = np.triu(found.correlation, 1)
        strengths[np.ix_(summed, summed)] = 0
        if strengths.any():
            pair = np.unravel_index(np.abs(strengths).argmax(), strengths.shape)
            parts.append(f'"{names[pair[0]]}" and "{names[pair[1]]}" have correlation {strengths[pair]:.2f}')
    return "; ".join(parts)
