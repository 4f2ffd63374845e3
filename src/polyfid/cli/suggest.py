"""``polyfid suggest``."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Aim(StrEnum):
    ACCURACY = "accuracy"
    LIMIT = "limit"
    MINIMUM = "minimum"
    MAXIMUM = "maximum"


def suggest(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model.")],
    runs: Annotated[int, typer.Option("-n", "--runs", min=1, help="How many runs, over all levels.")] = 10,
    cost: Annotated[
        list[float] | None, typer.Option(help="The cost of one run. Repeat it for each level, cheapest first.")
    ] = None,
    goal: Annotated[
        Aim | None, typer.Option(help="By default accuracy, or the goal that the model was built for.")
    ] = None,
    limit: Annotated[float | None, typer.Option(help="Aim at the probability of exceeding this value.")] = None,
    output: Annotated[str | None, typer.Option(metavar="NAME", help="The output that the goal is about.")] = None,
    save: Annotated[
        Path | None, typer.Option("-o", "--save", metavar="CSV", help="Write here, not to standard output.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a file that exists.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other runs.")] = 0,
) -> None:
    """Say which runs to make next, and at which level, as CSV."""
    from polyfid.campaign import suggestions
    from polyfid.files.writing import check_results_destination, write_table
    from polyfid.models import load

    surrogate = load(model)
    if save:
        check_results_destination(save, [model], force=force)
    table = suggestions.suggest(
        surrogate, runs, costs=cost, goal=goal and goal.value, limit=limit, output=output, seed=seed
    )
    write_table(table, save)
    counts = ", ".join(f"{count} at {level}" for level, count in table.iloc[:, 0].value_counts(sort=False).items())
    print(
        f"Runs by level: {counts or 'none'}. Add their results to each level's table, and fit again.", file=sys.stderr
    )
