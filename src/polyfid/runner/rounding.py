"""The value that a solver really gets, when a deck holds fewer digits than the design."""

import re
import string
from collections import Counter
from collections.abc import Iterable, Iterator

from jinja2 import nodes

_PERCENT_FIELD = re.compile(r"%[-+ #0]*\d*(\.\d+)?([a-zA-Z%])")
_WHOLE = "whole"


def _input_name(node: nodes.Node) -> str | None:
    if isinstance(node, nodes.Name):
        return node.name
    if isinstance(node, nodes.Getitem | nodes.Getattr) and _input_name(node.node) == "inputs":
        return node.attr if isinstance(node, nodes.Getattr) else getattr(node.arg, "value", None)
    return None


def _percent_formats(text: nodes.Node) -> list[str]:
    fields = _PERCENT_FIELD.findall(str(getattr(text, "value", "")))
    return [_WHOLE if kind in "di" else digits + kind for digits, kind in fields if kind != "%"]


def _formatted(tree: nodes.Template) -> Iterator[tuple[nodes.Node, str]]:
    """Each expression that the template formats or rounds itself, with the equivalent format."""
    for node in tree.find_all((nodes.Filter, nodes.Mod, nodes.Call)):
        match node:
            case nodes.Filter(name="format", node=nodes.Const() as text):
                yield from zip(node.args, _percent_formats(text), strict=False)
            case nodes.Filter(name="round", node=nodes.Node() as value, args=[], kwargs=[]):
                yield value, ".0f"
            case nodes.Filter(name="round", node=nodes.Node() as value, args=[nodes.Const(value=digits)], kwargs=[]):
                yield value, f".{digits}f"
            case nodes.Filter(name="int", node=nodes.Node() as value):
                yield value, _WHOLE
            case nodes.Mod(left=nodes.Const() as text, right=right):
                yield from zip(getattr(right, "items", [right]), _percent_formats(text), strict=False)
            case nodes.Call(node=nodes.Getattr(attr="format", node=nodes.Const(value=str(pattern)))):
                fields = [(place, spec) for _, place, spec, _ in string.Formatter().parse(pattern) if place is not None]
                for order, (place, spec) in enumerate(fields):
                    if (index := int(place) if place.isdigit() else order) < len(node.args):
                        yield node.args[index], spec or ""


def _uses(trees: Iterable[nodes.Template]) -> Counter[str | None]:
    kinds = (nodes.Name, nodes.Getitem, nodes.Getattr)
    return Counter(_input_name(node) for tree in trees for node in tree.find_all(kinds))


def names_used(trees: Iterable[nodes.Template]) -> set[str]:
    """The names that the templates refer to."""
    return {name for name in _uses(trees) if name}


def own_formats(trees: list[nodes.Template], default: str) -> dict[str, list[str]]:
    """The formats of those inputs that the templates never write in full."""
    formats: dict[str | None, list[str]] = {}
    for tree in trees:
        for node, spec in _formatted(tree):
            formats.setdefault(_input_name(node), []).append(default if spec in ("", "s", "r") else spec)
    uses = _uses(trees)
    return {name: specs for name, specs in formats.items() if name and len(specs) == uses[name]}


def _read_back(value: float, spec: str) -> float:
    try:
        return float(int(value) if spec == _WHOLE else format(value, spec))
    except ValueError:
        return value


def as_written(value: float, formats: Iterable[str]) -> float:
    """``value`` as it reads back from the most precise of ``formats``."""
    return min((_read_back(value, spec) for spec in formats), key=lambda written: abs(written - value))
