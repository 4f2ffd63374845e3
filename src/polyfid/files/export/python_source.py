"""A model as one Python file that needs only NumPy."""

from dataclasses import asdict

from polyfid.files.export.interface import inputs_of
from polyfid.files.export.lowering import program_of
from polyfid.files.export.rendering import render
from polyfid.models.outcome import Fit

_NUMBERS_IN_A_BLOCK = 1 << 22


def python_source(fit: Fit) -> str:
    program = program_of(fit)
    # Every step's result is kept until the block ends, and one step's loops run at a time.
    sizes = [step.sizes for step in program.steps.values()]
    numbers_per_point = sum(size[0] for size in sizes) + 4 * max(map(max, sizes))
    return render(
        "model.py.jinja",
        program,
        inputs=list(map(asdict, inputs_of(fit))),
        outputs=fit.output_names,
        named=fit.named,
        flat=fit.flat,
        block=max(1, _NUMBERS_IN_A_BLOCK // numbers_per_point),
        literal=ascii,
    )
