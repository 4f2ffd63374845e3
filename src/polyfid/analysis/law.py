"""The law that a statistic is taken under, and the reasons to doubt it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist

from polyfid.arrays import Array
from polyfid.errors import PolyfidError
from polyfid.inputs.columns import as_codes
from polyfid.inputs.inputs import Inputs
from polyfid.inputs.laws import TabulatedLaw
from polyfid.inputs.marginals import LOGARITHMIC, Continuous, Discrete, Marginal
from polyfid.inputs.names import locate_names, nearest_hint, quoted
from polyfid.models.outcome import Fit
from polyfid.models.summary import percent

_CLOSED_FORM_QUANTILES = ("norm", "uniform", "lognorm")
_MOST_INSPECTED_RUNS = 512


def aligned(given: Any, fit: Fit) -> Inputs:
    """``given`` in the model's order of inputs, and with its codes for categories."""
    own = fit.inputs
    if given is None or given is own:
        return own
    law = Inputs(given) if isinstance(given, Mapping) else given
    if not isinstance(law, Inputs):
        raise PolyfidError(f"inputs must be a pf.Inputs or None, not {type(given).__name__}.")
    found = locate_names(own.names, law.names)
    if not fit.named and None in found and len(law) == len(own):
        found = list(range(len(own)))
    order = [position for position in found if position is not None]
    if len(order) < len(own) or len(law) > len(own):
        missing = [name for name, position in zip(own.names, found, strict=True) if position is None]
        extra = [name for position, name in enumerate(law.names) if position not in order]
        fault = f"lacks {quoted(missing)}.{nearest_hint(missing[0], extra)}" if missing else f"has {quoted(extra)} too."
        raise PolyfidError(f"inputs {fault} Give a distribution for each of the model's inputs: {quoted(own.names)}.")
    names = [law.names[position] for position in order]
    return Inputs(
        {
            name: _recoded(law.marginals[position], fitted, name)
            for name, position, fitted in zip(names, order, own.marginals, strict=True)
        },
        correlation=None if law.correlation is None else law.correlation[np.ix_(order, order)],
        units=law.units,
        assumed=law.assumed,
    )


def _recoded(marginal: Marginal, fitted: Marginal, name: str) -> Marginal:
    if fitted.labels is not None:
        if not isinstance(marginal, Discrete):
            raise PolyfidError(f'inputs: "{name}" is a category in the model. List some of {quoted(fitted.labels)}.')
        codes = as_codes(marginal.labels or marginal.values, fitted.labels, name)
        return Discrete(np.sort(codes), marginal.probabilities[np.argsort(codes)], fitted.labels)
    if marginal.labels is not None:
        raise PolyfidError(f'inputs: "{name}" is a number in the model, not a category. Give it a distribution.')
    kind, origin, *_ = fitted.variable_map
    if kind == LOGARITHMIC and marginal.from_normal(np.array([-6.0]))[0] <= origin:
        raise PolyfidError(
            f'inputs: "{name}" is {marginal}, but the model only exists above {origin:.6g}. Truncate the distribution.'
        )
    return marginal


def quick_to_sample(law: Inputs) -> Inputs:
    """The same law with tables for the quantile functions that SciPy inverts numerically."""
    scores, marginals = np.linspace(-8, 8, 2049), dict(zip(law.names, law.marginals, strict=True))
    for name, marginal in marginals.items():
        if isinstance(marginal, Continuous) and marginal.law.family not in _CLOSED_FORM_QUANTILES:
            quantiles = marginal.from_normal(scores)
            finite = np.isfinite(quantiles)
            marginals[name] = Continuous(TabulatedLaw(scores[finite], quantiles[finite], str(marginal)))
    return Inputs(marginals, correlation=law.correlation)


def notes_on_law(law: Inputs, fit: Fit, sample: Array) -> list[str]:
    """What was assumed, and where the runs disagree with it. ``sample`` holds coded points of the law."""
    if not law.assumed:
        return [] if law is fit.inputs else _beyond_the_runs(law, fit, sample)
    notes = [
        "No distributions were given, so the inputs were assumed independent, and uniform over the range of the runs. "
        "Give the real distributions if you know them."
    ]
    runs = np.unique(fit.runs.X, axis=0)
    runs = runs[np.random.default_rng(0).permutation(len(runs))[:_MOST_INSPECTED_RUNS]]
    numeric = np.flatnonzero(fit.runs.varying & [marginal.labels is None for marginal in law.marginals])
    if len(runs) >= 8 and len(numeric):
        names, runs, sample = [law.names[j] for j in numeric], runs[:, numeric], sample[:, numeric]
        if doubt := _correlation_among(runs, names) or _clustering_of(runs, sample):
            notes.append(f"That assumption is doubtful: {doubt}, so it gives weight to regions that hold no run.")
    return notes


def _correlation_among(runs: Array, names: list[str]) -> str:
    if len(names) < 2:
        return ""
    with np.errstate(invalid="ignore", divide="ignore"):
        strengths = np.nan_to_num(np.triu(np.corrcoef(stats.rankdata(runs, axis=0).T), 1))
    first, second = np.unravel_index(np.abs(strengths).argmax(), strengths.shape)
    by_chance = np.tanh(stats.norm.isf(0.005 / len(names) ** 2) / np.sqrt(len(runs) - 3))
    if abs(strengths[first, second]) < max(0.5, by_chance):
        return ""
    return f'in the runs, "{names[first]}" and "{names[second]}" have rank correlation {strengths[first, second]:.2f}'


def _clustering_of(runs: Array, sample: Array) -> str:
    """Compares how far the law's points lie from the runs with how far they lie from as many random points."""
    low, span = sample.min(axis=0), np.ptp(sample, axis=0)
    runs, sample = (runs - low) / span, (sample[:256] - low) / span
    spread_out = np.random.default_rng(0).random((4, *runs.shape))
    usual = np.mean([cdist(sample, design).min(axis=1).mean() for design in spread_out])
    is_clustered = cdist(sample, runs).min(axis=1).mean() > usual * (1 + 1.2 / np.sqrt(runs.shape[1]))
    return "the runs are clustered" if is_clustered else ""


def _beyond_the_runs(law: Inputs, fit: Fit, sample: Array) -> list[str]:
    low, high = fit.fitted_range
    slack = 0.1 * (high - low) + 1e-9 * np.abs(high)
    outside = ((sample < low - slack) | (sample > high + slack)).mean(axis=0)
    return [
        f'{percent(outside[j])} of the distribution of "{law.names[j]}" lies well outside the fitted range '
        f"{low[j]:.6g} to {high[j]:.6g}, where the model extrapolates. Check its unit, or add runs there."
        for j in np.flatnonzero(outside > min(0.3, max(0.01, 2 / len(fit.runs))))[:5]
    ]
