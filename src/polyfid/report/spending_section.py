"""The page's section on a campaign."""

from collections.abc import Iterator
from functools import partial

from polyfid.report.contents import Contents
from polyfid.report.evidence import Section, Table, picture
from polyfid.report.spending import plot_runs_by_level, plot_spending


def spending_sections(report: Contents) -> Iterator[Section]:
    """Nothing for a model of given runs."""
    if (campaign := report.fit.extras.get("campaign")) is None:
        return
    pictures = [
        picture(
            partial(plot_spending, report.model),
            "Error against cost. The planner's models are lighter than the final one, and usually less accurate.",
        ),
        picture(partial(plot_runs_by_level, report.model), "The runs at each level, batch by batch."),
    ]
    rows = [
        [
            name + " (dropped)" * (level in campaign.dropped),
            f"{cost:.3g}",
            f"{runs:,}",
            f"{failed:,}",
            f"{runs * cost:.4g}",
        ]
        for level, (name, cost, runs, failed) in enumerate(
            zip(campaign.levels, campaign.costs, campaign.runs, campaign.failed, strict=True)
        )
    ]
    table = Table(["Level", "Cost of a run", "Runs", "Failed", "Spent"], rows, f"Costs are in {campaign.unit}.")
    yield Section("How the budget was spent", f"It stopped because {campaign.stopped}.", pictures, [table])
