"""A prediction as a short, language-neutral program: calls of a few primitives, each from vectors to a new vector.

Every template defines the primitives; ``templates/model.py.jinja`` is the one to read for their meaning.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from polyfid.arrays import Array
from polyfid.errors import PolyfidError


@dataclass(frozen=True, eq=False)
class Node:
    """The result of a primitive. ``arguments`` are nodes, arrays and numbers."""

    primitive: str
    sizes: tuple[int, ...]
    """The result's length, then the other loop bounds, for languages whose arrays have no shape."""
    arguments: tuple[Any, ...] = ()

    @property
    def size(self) -> int:
        return self.sizes[0]


def affine(source: Node, matrix: Array, offset: Array) -> Node:
    """``source @ matrix + offset``. A wide vector between two such maps is never formed."""
    if source.primitive == "affine":
        inner, first, shift = source.arguments
        if inner.size * len(offset) <= first.size + matrix.size:
            return affine(inner, first @ matrix, shift @ matrix + offset)
    return Node("affine", (len(offset), source.size), (source, matrix.astype(float), offset.astype(float)))


def scale(source: Node, factor: float, origin: float = 0.0) -> Node:
    """``(source - origin) * factor``."""
    if (factor, origin) == (1, 0):
        return source
    return Node("scale", (source.size,), (source, float(origin), float(factor)))


def clip(source: Node, box: Array) -> Node:
    """The nearest point of a (2, n) box, whose sides may be infinite."""
    return Node("clip", (source.size,), (source, *np.nan_to_num(box.astype(float))))


def add(parts: Sequence[Node]) -> Node:
    total, *others = parts
    for part in others:
        total = _elementwise("add", total, part)
    return total


def multiply(first: Node, second: Node) -> Node:
    return _elementwise("multiply", first, second)


def _elementwise(primitive: str, first: Node, second: Node) -> Node:
    # C would read past the end of the shorter one.
    assert first.size == second.size
    return Node(primitive, (first.size,), (first, second))


def join(parts: Sequence[Node]) -> Node:
    if len(parts) == 1:
        return parts[0]
    first, second = join(parts[: len(parts) // 2]), join(parts[len(parts) // 2 :])
    return Node("join", (first.size + second.size, first.size), (first, second))


def pick(source: Node, positions: Array | slice) -> Node:
    chosen = np.arange(source.size)[positions]
    if np.array_equal(chosen, np.arange(source.size)):
        return source
    return Node("pick", (len(chosen),), (source, chosen))


class Step(NamedTuple):
    """Step k gives the vector ``v{k}``. Its arguments are ``x``, earlier vectors, constants' names and numbers."""

    primitive: str
    sizes: tuple[int, ...]
    arguments: tuple[str, ...]


class Program:
    """The steps that lead to ``result``, which is the last. Equal steps and equal constants appear once."""

    def __init__(self, point: Node, result: Node) -> None:
        self.steps: dict[str, Step] = {}
        self.constants: dict[str, Array] = {}
        self._names: dict[Any, str] = {point: "x"}
        self.result = self._vector(result)

    @property
    def primitives(self) -> set[str]:
        return {step.primitive for step in self.steps.values()}

    def _vector(self, node: Node) -> str:
        if node not in self._names:
            step = Step(node.primitive, node.sizes, tuple(map(self._argument, node.arguments)))
            self._names[node] = self._names.setdefault(step, f"v{len(self.steps)}")
            self.steps[self._names[node]] = step
        return self._names[node]

    def _argument(self, value: Any) -> str:
        if isinstance(value, Node):
            return self._vector(value)
        if not np.isfinite(value).all():
            raise PolyfidError("The model holds numbers that are not finite, so it cannot be exported. Fit it again.")
        if not isinstance(value, np.ndarray):
            return repr(value)
        name = self._names.setdefault((value.dtype.str, value.shape, value.tobytes()), f"c{len(self.constants)}")
        self.constants[name] = value
        return name
