"""How a budget was spent: the error against the cost, and the runs at each level."""

from typing import TYPE_CHECKING, Any

import numpy as np

from polyfid.analysis.quantity_of_interest import fit_of
from polyfid.errors import PolyfidError
from polyfid.models.campaign import Campaign
from polyfid.report.canvas import BLUE, LEVEL_COLOURS, RED, axes_or_new, finish, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _campaign_of(model: Any) -> Campaign:
    if (campaign := fit_of(model).extras.get("campaign")) is None:
        raise PolyfidError("This model was fitted to given runs. Only one from build or a budgeted study has costs.")
    return campaign


def plot_spending(model: Any, *, ax: "Axes | None" = None) -> "Axes":
    """The stated error against the cost so far: the planner's after each batch, and the final model's."""
    campaign, ax = _campaign_of(model), axes_or_new(ax)
    if steps := [(step.cost, max(step.error, 1e-16)) for step in campaign.rounds if step.error is not None]:
        ax.plot(*zip(*steps, strict=True), "o-", color=BLUE, markersize=4, label="while planning")
    if campaign.error is not None:
        ax.plot(campaign.spent, max(campaign.error, 1e-16), "*", color=RED, markersize=10, label="final model")
    ax.set(yscale="log", xlim=(0, 1.05 * campaign.spent))
    return finish(ax, f"spent, in {campaign.unit}", "error / standard deviation")


def plot_runs_by_level(model: Any, *, ax: "Axes | None" = None) -> "Axes":
    """How many runs each level had, against the cost so far."""
    campaign, ax = _campaign_of(model), axes_or_new(ax)
    costs, runs = [step.cost for step in campaign.rounds], np.array([step.runs for step in campaign.rounds])
    colours = [*np.resize(LEVEL_COLOURS, len(campaign.levels) - 1), BLUE]
    for name, counts, colour in zip(campaign.levels, runs.T, colours, strict=True):
        # Matplotlib hides a label that starts with an underscore.
        label = f" {plain(name, 14)}"
        ax.plot(costs, np.where(counts > 0, counts, np.nan), "o-", color=colour, markersize=4, label=label)
    ax.set(yscale="log", xlim=(0, 1.05 * campaign.spent))
    return finish(ax, f"spent, in {campaign.unit}", "runs")
