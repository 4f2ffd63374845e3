"""Shapes that a stored object's fields must have. Compiled loops check no index, so a file is checked as it loads.

A class declares a pattern for each field. Names stand for sizes, and agree among the fields of one object.

| Pattern | The field is |
| --- | --- |
| ``n d+1 _`` | an array of three axes; ``_`` is any length |
| ``k <q`` | an array of k whole numbers from 0 to below q |
| ``d=d+1 q=1`` | an object whose own d is one more than this one's, and whose own q is 1 |
| ``*k ...`` | k items, each like the rest of the pattern |
| ``... ?`` | that, or None |
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Fields = Mapping[str, Any]
Pattern = str | tuple[str, ...] | Callable[[Fields], str | tuple[str, ...]]
"""A tuple has a pattern for each item. A function picks the pattern from the object's fields."""


@dataclass
class Sizes:
    """Those of one object. Indices only show the ``least`` that a size can be."""

    exact: dict[str, int] = field(default_factory=dict)
    least: dict[str, int] = field(default_factory=dict)

    def require(self, expression: str, size: int, *, at_least: bool = False) -> None:
        """A sum of names and numbers must be ``size``. That settles a name which was still open."""
        terms = expression.split("+")
        known = sum(int(term) if term.isdigit() else self.exact.get(term, 0) for term in terms)
        unknown = [term for term in terms if not term.isdigit() and term not in self.exact]
        if unknown == ["_"]:
            return
        if not unknown:
            if known < size or (known > size and not at_least):
                raise ValueError(f"needs {'at least ' * at_least}{size} for {expression}, which is {known}")
            return
        (name,) = unknown
        if at_least:
            self.least[name] = max(self.least.get(name, 0), size - known)
        elif size - known < self.least.get(name, 0):
            raise ValueError(f"has {size} for {expression}, which is too few")
        else:
            self.exact[name] = size - known


class ShapeCheck:
    """Checks the objects of one file, parts before wholes. ``unwrap`` gives the value that a field stands for."""

    def __init__(self, unwrap: Callable[[Any], Any]) -> None:
        self._unwrap, self._sizes = unwrap, dict[int, Sizes]()

    def build(self, tag: str, make: Callable[..., Any], fields: Fields, patterns: Mapping[str, Pattern]) -> Any:
        """``make(**fields)``, once the fields have their shapes. The key ``sizes`` fixes some, as in ``"d=3"``."""
        sizes = Sizes()
        for name, declared in patterns.items():
            try:
                pattern = declared(fields) if callable(declared) else declared
                if name == "sizes":
                    for own, size in (word.split("=") for word in str(pattern).split()):
                        sizes.require(own, int(size))
                else:
                    self._match(pattern, fields.get(name), sizes)
            except ValueError as error:
                raise ValueError(f'"{name}" of a {tag} {error}') from None
        built = make(**fields)
        if hasattr(built, "check_loaded"):
            built.check_loaded()
        if patterns:
            self._sizes[id(built)] = sizes
        return built

    def _match(self, pattern: str | tuple[str, ...], value: Any, sizes: Sizes) -> None:
        value = self._unwrap(value)
        if isinstance(pattern, tuple):
            for own, item in zip(pattern, value, strict=True):
                self._match(own, item, sizes)
            return
        words = pattern.split()
        if words and words[0].startswith("*") and not (value is None and words[1:] == ["?"]):
            if not isinstance(value, tuple | dict):
                raise ValueError("is no list")
            sizes.require(words[0][1:], len(value))
            for item in value.values() if isinstance(value, dict) else value:
                self._match(" ".join(words[1:]), item, sizes)
        elif words[-1:] == ["?"]:
            if value is not None:
                self._match(" ".join(words[:-1]), value, sizes)
        elif "=" in pattern:
            self._match_object(words, value, sizes)
        elif words:
            _match_array(words, value, sizes)

    def _match_object(self, words: list[str], value: Any, sizes: Sizes) -> None:
        theirs = self._sizes.get(id(value))
        if theirs is None:
            raise ValueError(f"is a {type(value).__name__}")
        for name, expression in (word.split("=") for word in words):
            if name in theirs.exact:
                sizes.require(expression, theirs.exact[name])
            elif name in theirs.least:
                sizes.require(expression, theirs.least[name], at_least=True)


def _match_array(words: list[str], value: Any, sizes: Sizes) -> None:
    axes = [word for word in words if not word.startswith("<")]
    if not isinstance(value, np.ndarray) or value.ndim != len(axes):
        raise ValueError(f"is no array of shape ({', '.join(axes)})")
    for expression, length in zip(axes, value.shape, strict=True):
        sizes.require(expression, length)
    if len(axes) < len(words) and value.size:
        if value.dtype.kind not in "iu" or value.min() < 0:
            raise ValueError("does not hold indices")
        sizes.require(words[-1][1:], int(value.max()) + 1, at_least=True)
