"""What the page's sliders need: the model as JavaScript, and a description of the controls."""

from typing import Any

import numpy as np

from polyfid.analysis.wording import digits_for, rounded
from polyfid.errors import PolyfidError
from polyfid.files.export import javascript_source
from polyfid.inputs.marginals import Discrete
from polyfid.optimization.design_space import coded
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
    designs, best, failing = _designs(report), report.asked.optimum, report.asked.reliability
    chosen = coded(report.fit.inputs, best.point if best else failing.at if failing else {})
    start[list(chosen)] = list(chosen.values())
    if len(order) > _MOST_UNFOLDED_INPUTS:
        order = report.answers[0].leading_inputs or order
    controls = [_control(report, j, start[j], [each[j] for each in (chosen, *designs) if j in each]) for j in order]
    shown = [_display(answers) for answers in report.answers]
    return {
        "source": source,
        "controls": controls[:_MOST_UNFOLDED_INPUTS],
        "folded": controls[_MOST_UNFOLDED_INPUTS:],
        "outputs": plain_data(shown),
        "designs": designs,
    }


def _designs(report: Contents) -> list[dict[int, float]]:
    """Those of the front, as the values of their inputs by position."""
    best = report.asked.optimum
    if best is None or best.front is None:
        return []
    return [coded(report.fit.inputs, row) for row in best.front[list(best.point)].to_dict("records")]


def _digits(size: float, resolution: float) -> int:
    """JavaScript would write a whole number with an exponent rather than round it."""
    return max(digits_for(size, resolution), len(f"{size:.0f}") * (size < 1e7))


def _control(report: Contents, position: int, start: float, chosen: list[float]) -> dict[str, Any]:
    """``chosen`` holds the input's values in the designs that the report offers."""
    inputs = report.fit.inputs
    name, marginal = inputs.names[position], inputs.marginals[position]
    low, high = (float(ends[position]) for ends in report.fit.fitted_range)
    low, high = min([low, *chosen]), max([high, *chosen])
    values = marginal.values.tolist() if isinstance(marginal, Discrete) else None
    digits = _digits(max(abs(low), abs(high)), (high - low) / 300)
    return {
        "position": position,
        "label": report.label(name),
        "labels": marginal.labels,
        "start": int(start) if marginal.labels else f"{start:.{17 if values else max(digits, 6 * bool(chosen))}g}",
        "scale": {"low": low, "high": high, "values": values, "digits": digits},
    }


def _display(answers: Answers) -> dict[str, Any]:
    size = float(np.nanmax(np.abs(answers.fit.runs.Y[:, answers.subject.shown.columns])))
    spread = float(answers.fit.runs.spread[answers.subject.columns].max())
    return {
        "name": answers.name,
        "unit": answers.unit,
        "digits": _digits(size, max(np.nan_to_num(answers.rmse) / 3, spread / 1000)),
        "error": "" if np.isnan(answers.rmse) else f"typical error {rounded(answers.rmse)}",
        "grid": answers.subject.shown.grid,
        "band": answers.quantiles.values[:, ::2] if answers.is_curve else None,
    }
