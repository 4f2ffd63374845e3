"""Plots of a design question: the front, the best value against cost, and what causes failure."""

from typing import TYPE_CHECKING, Any

import numpy as np

from polyfid.errors import PolyfidError
from polyfid.models.campaign import Campaign
from polyfid.optimization.failure import Reliability
from polyfid.optimization.optimum import Optimum
from polyfid.report.canvas import BLUE, GREY, ORANGE, RED, axes_or_new, finish, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 10


def _label(optimum: Optimum, objective: int) -> str:
    text = optimum.objectives[objective]
    return plain(text) + (f" ({plain(optimum.units[text])})" if text in optimum.units else "")


def plot_front(optimum: Optimum, x: int = 0, y: int = 1, *, runs: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Two objectives of a Pareto front, by their positions, with their intervals.

    ``runs`` is a data frame with the same columns, such as a campaign's ``front``.
    """
    if not isinstance(optimum, Optimum) or optimum.front is None:
        raise PolyfidError("plot_front needs the result of optimize for several objectives. Give it a list as output.")
    if not all(isinstance(each, int) and 0 <= each < len(optimum.objectives) for each in (x, y)):
        raise PolyfidError(f"x and y are positions of objectives, from 0 to {len(optimum.objectives) - 1}.")
    ax, front, names = axes_or_new(ax), optimum.front, [optimum.objectives[x], optimum.objectives[y]]
    across, up = (front[name].to_numpy(float) for name in names)
    ax.hlines(up, front[f"{names[0]}_lower"], front[f"{names[0]}_upper"], color=BLUE, alpha=0.35, linewidth=1)
    ax.vlines(across, front[f"{names[1]}_lower"], front[f"{names[1]}_upper"], color=BLUE, alpha=0.35, linewidth=1)
    if runs is not None and set(names) <= set(runs):
        ax.plot(*(runs[name] for name in names), "x", color=ORANGE, markersize=6, zorder=3, label="runs")
    ax.plot(optimum.value[x], optimum.value[y], "o", mfc="none", color=GREY, markersize=10, label="compromise")
    for row, place in enumerate(zip(across, up, strict=True)):
        # An artist of its own, so that a page can tell which design is clicked.
        ax.plot(*place, "o", color=BLUE, markersize=5.5, markeredgewidth=0, gid=f"design-{row}-{x}-{y}")
    for values, name, set_scale in ((across, names[0], ax.set_xscale), (up, names[1], ax.set_yscale)):
        if name.startswith("P(") and len(values) and values.max() > 100 * values.min() > 0:
            set_scale("log")
    return finish(ax, _label(optimum, x), _label(optimum, y))


def draw_progress(ax: "Axes", campaign: Campaign, optimum: Optimum) -> "Axes":
    """The best feasible value against the cost so far, and the surrogate's optimum."""
    costs, values = np.transpose(campaign.history)
    ax.step([*costs, campaign.spent], [*values, values[-1]], where="post", color=BLUE, label="best so far")
    ax.plot(costs, values, "o", color=BLUE, markersize=3)
    if optimum.feasible:
        ax.vlines(campaign.spent, *optimum.interval, color=RED, linewidth=1)
        ax.plot(campaign.spent, optimum.value, "*", color=RED, markersize=9, label="surrogate's optimum")
    ax.set(xlim=(0, 1.05 * campaign.spent))
    return finish(ax, f"spent, in {campaign.unit}", _label(optimum, 0))


def draw_importance(ax: "Axes", found: Reliability) -> "Axes":
    names = sorted(found.importance, key=found.importance.__getitem__)[-_MOST_BARS:]
    ax.barh(range(len(names)), [100 * found.importance[name] for name in names], color=BLUE, height=0.6)
    ax.set_yticks(range(len(names)), [plain(name, 16) for name in names])
    return finish(ax, "importance, %", "")
