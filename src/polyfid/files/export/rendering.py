"""Filling in a language's template."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from polyfid import __version__
from polyfid.arrays import Array
from polyfid.files.export.program import Program

SIGNATURE = "A surrogate model, exported by polyfid"
_NUMBERS_PER_LINE = {"i": 16, "f": 4}


def render(template: str, program: Program, **context: Any) -> str:
    """Nothing is escaped here: each emitter hands over users' text as literals of its language."""
    environment = Environment(
        loader=PackageLoader("polyfid.files.export"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["lines"] = _lines
    return environment.get_template(template).render(
        program=program, used=program.primitives, signature=f"{SIGNATURE} {__version__}.", **context
    )


def _lines(array: Array, separator: str) -> str:
    """The numbers in row-major order, with all their digits."""
    numbers, width = list(map(repr, array.ravel().tolist())), _NUMBERS_PER_LINE[array.dtype.kind]
    lines = (separator.join(numbers[start : start + width]) for start in range(0, len(numbers), width))
    return f"{separator.rstrip()}\n    ".join(lines)
