"""A fitted model as source code that needs no polyfid. The work is imported on use, as ``polyfid.files`` loads this."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from polyfid.arrays import Array
    from polyfid.models.base import Surrogate


def javascript_source(model: "Surrogate", outputs: "Sequence[int] | Array | None" = None) -> str:
    """An expression, safe inside a ``<script>``, whose value is ``{inputs, outputs, predict(x), outside(x)}``.

    ``x`` is one coded point. ``outputs`` lists the positions of the outputs to keep, in the order wanted.
    """
    from polyfid.files.export.interface import fit_of
    from polyfid.files.export.javascript import source

    return source(fit_of(model), outputs)
