"""``polyfid init``."""

import shlex
from pathlib import Path
from typing import Annotated

import typer


def init(folder: Annotated[Path, typer.Argument(help="Where to put it.")] = Path()) -> None:
    """Write a commented study that already runs."""
    from polyfid.study.starter import init_study

    path = init_study(folder)
    print(f"Wrote {path}, with a deck and a toy solver beside it. Next: polyfid run {shlex.quote(str(path))}")
