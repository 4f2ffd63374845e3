"""The sections of the page below its opening sentences: figures with captions, and tables."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from polyfid.analysis.distribution import density_of
from polyfid.analysis.wording import in_parts, rounded, with_interval
from polyfid.errors import ignoring
from polyfid.models.direction import direction_of
from polyfid.models.summary import percent
from polyfid.report.answer_plots import INDEX_LABELS, draw_curve, plot_distribution, plot_sensitivity
from polyfid.report.answers import PROBABILITIES, Answers
from polyfid.report.contents import Contents
from polyfid.report.fit_plots import (
    draw_direction,
    plot_coefficients,
    plot_levels,
    plot_parity,
    plot_slice,
    typical_point,
)

_MOST_ROWS = 12
_MOST_PAIRS = 6
_MOST_OTHER_OUTPUTS = 60
_STYLE = {
    "svg.fonttype": "none",
    "font.size": 9.5,
    "font.family": "sans-serif",
    "axes.edgecolor": "#6b7280",
    "axes.formatter.limits": (-3, 5),
    "axes.formatter.use_mathtext": False,
}


@dataclass(frozen=True)
class Picture:
    svg: str
    caption: str


@dataclass(frozen=True)
class Table:
    heading: list[str]
    rows: list[list[str]]
    caption: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    pictures: list[Picture]
    tables: list[Table]


def sections_of(report: Contents) -> list[Section]:
    """Those on the outputs."""
    return [
        *(section for answers in report.answers for section in _sections_on(report, answers)),
        *_other_outputs(report),
    ]


def picture(draw: Callable[..., Any], caption: str) -> Picture:
    """What ``draw(ax=...)`` plots, as SVG whose text the browser sets, untouched by the user's Matplotlib style."""
    with mpl.rc_context(), ignoring("Glyph .* missing"):
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE | {"svg.hashsalt": caption})  # type: ignore[arg-type]
        figure = Figure(figsize=(3.9, 2.9))
        ax = figure.add_axes((0.18, 0.16, 0.79, 0.75))
        draw(ax=ax)
        _fit_labels(ax)
        stream = io.StringIO()
        figure.savefig(stream, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    svg = stream.getvalue()
    return Picture(svg[svg.index("<svg") :], caption)


def _fit_labels(ax: Axes) -> None:
    """Margins from the labels' lengths: a layout engine would draw each figure three times."""
    if ax.get_xscale() == "linear" and isinstance(ax.xaxis.get_major_locator(), mpl.ticker.AutoLocator):
        ax.locator_params(axis="x", nbins=5)
    labels = [line for label in ax.get_yticklabels() for line in label.get_text().splitlines()]
    longest = max((len(text) if "mathdefault" not in text else 5 for text in labels), default=0)
    left = min(0.05 + 0.02 * longest + 0.06 * bool(ax.get_ylabel()), 0.42)
    bottom = 0.25 if any(label.get_rotation() for label in ax.get_xticklabels()[:1]) else 0.16
    ax.set_position((left, bottom, 0.96 - left, 0.9 - bottom))


def _sections_on(report: Contents, answers: Answers) -> Iterator[Section]:
    if answers.is_constant:
        return
    prefix = f"{answers.name}: " if len(report.answers) > 1 else ""
    yield _statistics(report, answers, f"{prefix}{'d' if prefix else 'D'}istribution and sensitivity")
    yield _accuracy(report, answers, f"{prefix}{'h' if prefix else 'H'}ow well it fits")


def _statistics(report: Contents, answers: Answers, title: str) -> Section:
    found, exceeding = answers.moments, answers.exceedance
    pictures, rows = [], []
    if answers.is_curve:
        parts = (answers.subject, report.fit.runs.Y, found.mean, found.mean_interval, answers.quantiles.values[:, ::2])
        pictures.append(
            picture(
                lambda ax: draw_curve(ax, *parts), "The mean curve and its 5% to 95% quantiles. Grey lines are runs."
            )
        )
    else:
        draw = partial(plot_distribution, density_of(answers.qoi), limit=exceeding.limit if exceeding else None)
        pictures.append(picture(draw, f"How {answers.name} is distributed as the inputs vary."))
        rows.append(["Mean", *in_parts(found.mean, *found.mean_interval)])
        rows.append(["Std. deviation", *in_parts(found.std, *found.std_interval)])
        figures = map(in_parts, answers.quantiles.values, *answers.quantiles.interval)
        rows += [[f"{p:.0%} quantile", *text] for p, text in zip(PROBABILITIES, figures, strict=True)]
    if exceeding:
        rows.append(
            [
                f"P({'<' if exceeding.below else '>'} {exceeding.limit:.12g}{' anywhere' * answers.is_curve})",
                *in_parts(exceeding.probability, *exceeding.interval),
            ]
        )
    tables = [Table(["Statistic", "Value", "95% interval"], rows)] if rows else []
    if len(answers.ranking) > 1:
        kind = "Shapley effects, as the inputs are correlated" if "shapley" in answers.indices else "Sobol indices"
        detail = "over the whole curve" if answers.is_curve else "with their intervals"
        pictures.append(picture(partial(plot_sensitivity, answers.sensitivity), f"What drives it: {kind}, {detail}."))
        tables.append(_indices(answers))
    return Section(title, "Every interval includes the surrogate's own error.", pictures, tables)


def _indices(answers: Answers) -> Table:
    rows = []
    for j, _ in answers.ranking[:_MOST_ROWS]:
        rows.append([answers.sensitivity.names[j]])
        for values, interval in answers.indices.values():
            ends = "" if interval is None else " ({:.1f}\N{EN DASH}\N{WORD JOINER}{:.1f})".format(*100 * interval[:, j])
            rows[-1].append(f"{100 * values[j]:.1f}{ends}")
    heading = ["Input", *(f"{INDEX_LABELS[kind].capitalize()}, %" for kind in answers.indices)]
    left_out = len(answers.ranking) - _MOST_ROWS
    return Table(heading, rows, f"{left_out:,} more inputs matter less." if left_out > 0 else "")


def _accuracy(report: Contents, answers: Answers, title: str) -> Section:
    model, fit, pictures = report.model, report.fit, []
    if answers.is_validated:
        caption = "Each run against its prediction when left out. A perfect surrogate would lie on the line."
        if report.validation:
            caption = (
                f"Each run against its prediction, with {report.left_out} left out. That is harder than most uses."
            )
        elif report.left_out:
            caption = (
                "Leave-one-out: each run against its prediction from all others. Its near neighbours stay in, which "
                f"flatters the surrogate; polyfid validate leaves out {report.left_out}."
            )
        pictures.append(
            picture(partial(plot_parity, report.validation or model, output=answers.subject.output), caption)
        )
    output = int(answers.subject.shown.columns[np.argmax(answers.moments.std)])
    if any(level is not None for level in fit.cheap):
        caption = "Cheap against expensive results. The tighter the pattern, the more a cheap model can help."
        pictures.append(picture(partial(plot_levels, model, output=output), caption))
    if not answers.is_curve and (direction := direction_of(fit, output)):
        caption = f"{answers.name} follows {direction.phrase(fit.inputs.names)}. The runs vary in other ways too."
        pictures.append(picture(partial(draw_direction, fit, output, direction), caption))
    medians = dict(zip(fit.inputs.names, fit.inputs.decode(typical_point(report.inputs)[None])[0], strict=True))
    for j in (answers.leading_inputs or [0])[: 4 - len(pictures) if len(report.answers) <= 2 else 1]:
        others = ", with the other inputs at their medians. The runs vary in those too" * (len(fit.inputs) > 1)
        draw = partial(plot_slice, model, j, output=output, at=medians)
        pictures.append(picture(draw, f"Along {fit.inputs.names[j]}{others}."))
    expansion = fit.predictor.as_expansion() if len(report.answers) == 1 else None
    if expansion is not None and expansion.basis.index_set.degrees.max() > 2:
        caption = "The polynomial's coefficients. A steady fall means that it has converged."
        pictures.append(picture(partial(plot_coefficients, model, output=output), caption))
    return Section(title, " ".join([f"Method: {answers.finding.method}.", *answers.finding.notes]), pictures, [])


def _other_outputs(report: Contents) -> Iterator[Section]:
    if report.others:
        rows = [
            [
                each["name"],
                "unknown" if np.isnan(each["error"]) else percent(each["error"]),
                *(with_interval(each[key], *each[f"{key}_interval"]) if key in each else "" for key in ("mean", "std")),
            ]
            for each in report.listed_others[:_MOST_OTHER_OUTPUTS]
        ]
        caption = f"And {len(report.others) - len(rows):,} more." * (len(report.others) > len(rows))
        table = Table(["Output", "Error", "Mean", "Std. deviation"], rows, caption)
        yield Section("Other outputs", "The error is a share of the standard deviation.", [], [table])


def input_section(report: Contents) -> Section:
    inputs, rows = report.inputs, []
    for each in report.listed_inputs()[:200]:
        ends = each["fitted_range"] or ()
        span = " to ".join(rounded(end, np.ptp(ends) / 50 or abs(end) / 1e5) for end in ends)
        rows.append([each["name"] + (f" ({each['unit']})" if each["unit"] else ""), each["distribution"], span])
    heading = ["Input", "Assumed distribution" if inputs.assumed else "Distribution", "Range of the runs"]
    text = "The inputs are taken as independent."
    if (correlation := inputs.correlation) is not None:
        pairs = sorted(np.argwhere(np.triu(correlation, 1)), key=lambda pair: -abs(correlation[*pair]))
        shown = [f"{inputs.names[i]} and {inputs.names[j]}, {correlation[i, j]:.3g}" for i, j in pairs[:_MOST_PAIRS]]
        text = f"Correlations: {'; '.join(shown)}{'; and weaker ones' * (len(pairs) > _MOST_PAIRS)}."
    if inputs.sampled.sum() > 1:
        text += " The inputs with samples keep all their dependence."
    for group in inputs.sums:
        parts = " + ".join(inputs.names[j] for j in group.columns)
        text += f" {parts} {'≤' if group.remainder else '='} {group.total:.6g}."
    caption = f"And {len(inputs) - len(rows):,} more." * (len(inputs) > len(rows))
    return Section("Inputs", text, [], [Table(heading, rows, caption)])
