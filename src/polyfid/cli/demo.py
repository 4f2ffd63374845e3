"""``polyfid demo``."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from polyfid.cli.report import check_page_destination


def demo(
    save: Annotated[Path, typer.Option("-o", "--save", metavar="HTML", help="Where to write the report.")] = Path(
        "polyfid-demo.html"
    ),
) -> None:
    """Do the whole job on a built-in cantilever, from a coarse and a fine mesh to a report."""
    from polyfid.report.demonstration import demonstrate

    check_page_destination(save, [])
    report, check = demonstrate(lambda step: print(step, file=sys.stderr, flush=True))
    report.save(save)
    print(f"\n{report}\n\n{check}\n\nOpen the report: {save.resolve()}")
