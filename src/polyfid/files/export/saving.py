"""Writing an exported model to its file."""

import os
from pathlib import Path

from polyfid.archive.atomic import atomic_write
from polyfid.errors import PolyfidError
from polyfid.files.export.c_source import c_source, prefix_for
from polyfid.files.export.python_source import python_source
from polyfid.files.export.rendering import SIGNATURE
from polyfid.files.writing import check_destination
from polyfid.models.outcome import Fit

_HEAD_BYTES = 200


def save_source(fit: Fit, path: str | os.PathLike[str], prefix: str | None) -> None:
    target = Path(path)
    language = target.suffix.lower()
    check_destination(target)
    if language not in (".c", ".py"):
        raise PolyfidError(f"{path}: the ending chooses the language. Give a name that ends in .c or .py.")
    if language == ".py" and prefix is not None:
        raise PolyfidError("A prefix is only for C, as a Python module has its own names. Leave it out.")
    _refuse_foreign_source(target)
    text = python_source(fit) if language == ".py" else c_source(fit, prefix or prefix_for(target.stem))
    with atomic_write(target) as stream:
        stream.write(text.encode("ascii"))


def _refuse_foreign_source(target: Path) -> None:
    """The script or solver that made wing.polyfid is often called wing.py or wing.c."""
    if target.is_file():
        with target.open("rb") as stream:
            head = stream.read(_HEAD_BYTES)
        if head and SIGNATURE.encode() not in head:
            raise PolyfidError(
                f"{target} exists and is not an exported model, so it is left alone. Give another name, or remove it."
            )
