"""The parts of an average rest on the same lower level, which one call need only evaluate once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from polyfid.arrays import Array

_known: ContextVar[dict[Any, tuple[Array, Array]] | None] = ContextVar("known", default=None)


@contextmanager
def sharing() -> Iterator[None]:
    """Within this, ``shared`` remembers. The points must not change meanwhile."""
    known = _known.get()
    token = _known.set({} if known is None else known)
    try:
        yield
    finally:
        _known.reset(token)


def shared(method: Callable[[Array], Array], X: Array) -> Array:
    """``method(X)``, which the caller must not change."""
    if (known := _known.get()) is None:
        return method(X)
    key = method, X.ctypes.data, X.shape
    if key not in known:
        known[key] = X, method(X)  # holding X keeps its address from being used again
    return known[key][1]
