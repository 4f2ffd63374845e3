"""A model as one C99 file."""

import re

from polyfid.errors import PolyfidError
from polyfid.files.export.interface import inputs_of
from polyfid.files.export.lowering import program_of
from polyfid.files.export.program import Program
from polyfid.files.export.rendering import render
from polyfid.models.outcome import Fit

# 16 KB fits the small stacks of solvers' threads.
_MOST_DOUBLES_ON_STACK = 2048
_LONGEST_C99_STRING = 4095
# All but printable ASCII, and whatever could end a string, open or close a comment, or form a trigraph.
_UNSAFE = re.compile(rb'[^ -~]|["\\?]|(?<=\*)/|(?<=/)\*')


def c_source(fit: Fit, prefix: str) -> str:
    """Every name that the linker sees starts with ``prefix``."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise PolyfidError(f"The prefix {prefix!r} cannot start a name in C. Use a letter, then letters, digits or _.")
    program = program_of(fit)
    places, work = _places(program)
    return render(
        "model.c.jinja",
        program,
        p=prefix,
        inputs=inputs_of(fit),
        outputs=fit.output_names,
        places=places,
        work=max(work, 1),
        on_stack=work <= _MOST_DOUBLES_ON_STACK,
        literal=_literal,
    )


def prefix_for(stem: str) -> str:
    """A C name from a file's. Letters beyond ASCII are spelled by number, so that different names stay different."""
    spelled = re.sub(r"[^\0-\x7f]", lambda found: f"u{ord(found[0]):x}", stem)
    name = re.sub(r"\W", "_", spelled)
    return name if name[:1].isalpha() else f"model_{name}"


def _literal(text: str) -> str:
    """UTF-8 text as a C expression that is also safe inside a comment."""
    data = text.encode(errors="backslashreplace")
    if len(data) > _LONGEST_C99_STRING:
        return "(const char[]){" + "".join(f"'\\{byte:o}', " for byte in data) + "0}"
    return '"' + _UNSAFE.sub(lambda found: b"\\%03o" % ord(found[0]), data).decode() + '"'


def _places(program: Program) -> tuple[dict[str, str], int]:
    """Where each vector lies, and the length of the work array. A place is used again after its last reader."""
    last_reader = {argument: name for name, step in program.steps.items() for argument in step.arguments}
    places, length = {program.result: "y"}, 0
    live: dict[str, tuple[int, int]] = {}
    for name, step in list(program.steps.items())[:-1]:
        start, size = 0, step.sizes[0]
        for low, high in sorted(live.values()):
            if start + size > low:
                start = max(start, high)
        places[name], length = f"w + {start}", max(length, start + size)
        live = {other: span for other, span in live.items() if last_reader[other] != name}
        live[name] = start, start + size
    return places, length
