"""``polyfid export``."""

from pathlib import Path
from typing import Annotated

import typer


def export(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model.")],
    save: Annotated[Path, typer.Option("-o", "--save", metavar="FILE", help="The file to write: NAME.c or NAME.py.")],
    prefix: Annotated[
        str | None, typer.Option(metavar="NAME", help="What the C names start with, if not the file's name.")
    ] = None,
) -> None:
    """Write a model as one C99 file, or one Python file that needs only NumPy."""
    from polyfid.files.export import export as write
    from polyfid.models import load

    write(load(model), save, prefix=prefix)
    print(f"Wrote {save}. Its first lines say how to call it.")
