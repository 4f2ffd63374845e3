"""Plots of a model's statistics. Each takes Matplotlib axes, or makes them, and returns them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from polyfid.analysis.distribution import Density, density, quantiles
from polyfid.analysis.quantity_of_interest import QuantityOfInterest, fit_of
from polyfid.analysis.sensitivity import Shapley, Sobol, sensitivity_of
from polyfid.analysis.statistical_moments import moments
from polyfid.arrays import Array
from polyfid.errors import PolyfidError
from polyfid.report.canvas import BLUE, GREY, ORANGE, RED, axes_or_new, finish, in_two_lines, plain
from polyfid.report.subjects import Subject, subject_named, subjects_in

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 10


def plot_distribution(source: Any, *, limit: float | None = None, ax: "Axes | None" = None, **options: Any) -> "Axes":
    """A ``Density`` with its band, or that of a model under the ``options`` of ``density``."""
    found, ax = source if isinstance(source, Density) else density(source, **options), axes_or_new(ax)
    ax.fill_between(found.grid, *found.interval, color=BLUE, alpha=0.2, linewidth=0, label="its uncertainty")
    ax.plot(found.grid, found.values, color=BLUE, label="density")
    for bound, probability in found.on_bounds.items():
        ax.axvline(bound, color=BLUE, linewidth=3, label=f"{probability:.0%} at exactly {bound:.4g}")
    if limit is not None:
        ax.axvline(limit, color=RED, linestyle="--", linewidth=1.2, label="limit")
    ax.set_ylim(bottom=0)
    return finish(ax, plain(found.name), "probability density")


def indices_in(found: Sobol | Shapley) -> dict[str, tuple[Array, Array | None]]:
    """Each kind of share with its (2, d) interval, the most telling last. Several outputs are pooled, without one."""
    if isinstance(found, Shapley):
        return {"shapley": (found.pooled, np.array(found.interval) if found.effects.ndim == 1 else None)}
    if found.first.ndim > 1:
        return {"first": (found.pooled_first, None), "total": (found.pooled_total, None)}
    return {
        "first": (found.first, np.array(found.first_interval)),
        "total": (found.total, np.array(found.total_interval)),
    }


INDEX_LABELS = {"first": "first-order", "total": "total", "shapley": "Shapley effect"}


def plot_sensitivity(source: Any, *, ax: "Axes | None" = None, **options: Any) -> "Axes":
    """Bars for the leading inputs, from a ``Sobol`` or ``Shapley``, or from a model under the ``options`` of either."""
    found = source if isinstance(source, Sobol | Shapley) else sensitivity_of(QuantityOfInterest(source, **options))
    kinds, ax = indices_in(found), axes_or_new(ax)
    order = np.argsort(-[*kinds.values()][-1][0], kind="stable")[:_MOST_BARS]
    height = 0.72 / len(kinds)
    for number, (kind, (values, interval)) in enumerate(kinds.items()):
        places = np.arange(len(order)) + (number - (len(kinds) - 1) / 2) * height
        ax.barh(places, values[order], height, color=ORANGE if kind == "total" else BLUE, label=INDEX_LABELS[kind])
        if interval is not None:
            ax.hlines(places, *interval[:, order], color="#222222", linewidth=1)
    ax.set_yticks(
        range(len(order)),
        [(plain if len(order) > 7 else in_two_lines)(found.names[j], 18) for j in order],
        linespacing=1,
    )
    ax.set(ylim=(len(order) - 0.4, -0.6), xlim=(0, None))
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    return finish(ax, "share of the variance", "")


def draw_curve(
    ax: "Axes", subject: Subject, runs: Array, mean: Array, interval: Sequence[Array], band: Array
) -> "Axes":
    """``band`` is (values, 2), and the others follow the subject's shown values too."""
    shown = subject.shown
    ax.plot(shown.grid, runs[:8, shown.columns].T, color=GREY, linewidth=0.5, alpha=0.5)  # type: ignore[arg-type]
    ax.fill_between(shown.grid, *band.T, color=BLUE, alpha=0.18, linewidth=0, label="90% of outcomes")  # type: ignore[arg-type]
    ax.plot(shown.grid, mean, color=BLUE, linewidth=1.3, label="mean", zorder=4)  # type: ignore[arg-type]
    ax.fill_between(shown.grid, *interval, color=ORANGE, alpha=0.7, linewidth=0, label="its uncertainty", zorder=3)  # type: ignore[arg-type]
    return finish(ax, "place along the curve", plain(subject.name, 32))


def plot_curve(model: Any, name: str | None = None, *, ax: "Axes | None" = None, **options: Any) -> "Axes":
    """The mean of the outputs ``name[place]``, the band that holds 90% of outcomes, and a few runs.

    Without ``name`` it is the first curve, or else all outputs in their order. ``options`` are those of ``moments``.
    """
    fit = fit_of(model)
    subjects, columns = subjects_in(fit.output_names, fit.runs.Y), np.arange(len(fit.output_names))
    curves = [subject for subject in subjects if subject.grid is not None] or [Subject("output", columns, columns)]
    subject = curves[0] if name is None else subject_named(name, subjects, fit.output_names)
    if len(subject.columns) < 2:
        raise PolyfidError(f'"{subject.name}" is a single number. A curve has outputs named as in "stress[0.25]".')
    found, band = (
        moments(model, output=subject.output, **options),
        quantiles(model, [0.05, 0.95], output=subject.output, **options),
    )
    return draw_curve(axes_or_new(ax), subject, fit.runs.Y, found.mean, found.mean_interval, band.values)
