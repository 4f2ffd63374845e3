"""A fitted model as source code that needs no polyfid. Imports wait for a call, as ``polyfid.files`` loads this."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from polyfid.arrays import Array
    from polyfid.models.base import Surrogate


def export(model: "Surrogate", path: str | os.PathLike[str], *, prefix: str | None = None) -> None:
    """Write a model's prediction as one C99 file (``.c``) or one Python file that needs only NumPy (``.py``).

    The file's head says how to call it. C names start with ``prefix``, which is the file's name unless given. An
    earlier export is replaced; any other file is refused.
    """
    from polyfid.analysis.quantity_of_interest import fit_of
    from polyfid.files.export.saving import save_source

    save_source(fit_of(model), path, prefix)


def javascript_source(model: "Surrogate", outputs: "Sequence[int] | Array | None" = None) -> str:
    """An expression, safe inside a ``<script>``, whose value is ``{inputs, outputs, predict(x), outside(x)}``.

    ``x`` is one coded point. ``outputs`` lists the positions of the outputs to keep, in the order wanted.
    """
    from polyfid.analysis.quantity_of_interest import fit_of
    from polyfid.files.export.javascript_expression import javascript_expression

    return javascript_expression(fit_of(model), outputs)
