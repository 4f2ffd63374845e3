"""What the page's sliders need: the model as JavaScript, and a description of the controls."""

from typing import Any

import numpy as np

from polyfid.analysis.wording import digits_for, rounded
from polyfid.errors import PolyfidError
from polyfid.files.export import javascript_source
from polyfid.inputs.marginals import Discrete
from polyfid.report.answers import Answers, plain_data
from polyfid.report.contents import Contents
from polyfid.report.fit_plots import typical_point

_MOST_SOURCE_BYTES = 20_000_000
_MOST_UNFOLDED_INPUTS = 12


def explorer_for(report: Contents) -> dict[str, Any]:
    """``source`` is None where there can be no sliders, and ``reason`` then says why."""
    outputs = np.concatenate([answers.subject.shown.columns for answers in report.answers])
    try:
        source = javascript_source(report.model, outputs=outputs.tolist())
    except PolyfidError:
        return {"source": None, "reason": "part of this model is Python code, which a page cannot run"}
    if len(source) > _MOST_SOURCE_BYTES:
        return {"source": None, "reason": f"the model would add {len(source) / 1e6:,.0f} MB to the page"}
    start, order = typical_point(report.inputs).clip(*report.fit.fitted_range), list(range(len(report.inputs)))
    if len(order) > _MOST_UNFOLDED_INPUTS:
        order = [j for j, _ in report.answers[0].ranking] or order
    controls = [_control(report, j, start[j]) for j in order]
    shown = [_display(answers) for answers in report.answers]
    return {
        "source": source,
        "controls": controls[:_MOST_UNFOLDED_INPUTS],
        "folded": controls[_MOST_UNFOLDED_INPUTS:],
        "outputs": plain_data(shown),
    }


def _digits(size: float, resolution: float) -> int:
    """JavaScript would write a whole number with an exponent rather than round it."""
    return max(digits_for(size, resolution), len(f"{size:.0f}") * (size < 1e7))


def _control(report: Contents, position: int, start: float) -> dict[str, Any]:
    inputs = report.fit.inputs
    name, marginal = inputs.names[position], inputs.marginals[position]
    low, high = (float(ends[position]) for ends in report.fit.fitted_range)
    values = marginal.values.tolist() if isinstance(marginal, Discrete) else None
    digits = _digits(max(abs(low), abs(high)), (high - low) / 300)
    return {
        "position": position,
        "label": name + (f" ({inputs.units[name]})" if name in inputs.units else ""),
        "labels": marginal.labels,
        "start": int(start) if marginal.labels else f"{start:.{17 if values else digits}g}",
        "scale": {"low": low, "high": high, "values": values, "digits": digits},
    }


def _display(answers: Answers) -> dict[str, Any]:
    size = float(np.nanmax(np.abs(answers.fit.runs.Y[:, answers.subject.shown.columns])))
    spread = float(answers.fit.runs.spread[answers.subject.columns].max())
    return {
        "name": answers.name,
        "digits": _digits(size, max(np.nan_to_num(answers.rmse) / 3, spread / 1000)),
        "error": "" if np.isnan(answers.rmse) else f"typical error {rounded(answers.rmse)}",
        "grid": answers.subject.shown.grid,
        "band": answers.quantiles.values[:, ::2] if answers.is_curve else None,
    }
