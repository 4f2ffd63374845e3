"""The values of a bound expression on arrays, and their exact derivatives.

A condition's value is its *margin*: zero or more where it holds, and negative where it does not.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from polyfid.arrays import Array
from polyfid.models.predictors.bounded import Link
from polyfid.optimization.syntax import COMPARISONS, Node

_STRICT = 1e-200  # what a strict comparison lacks when its sides are equal

FUNCTIONS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "-": (np.negative, lambda x: -np.ones_like(x)),
    "abs": (np.abs, np.sign),
    "sqrt": (np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "exp": (np.exp, np.exp),
    "log": (np.log, lambda x: 1 / x),
    "log10": (np.log10, lambda x: 1 / (x * np.log(10))),
    "sin": (np.sin, np.cos),
    "cos": (np.cos, lambda x: -np.sin(x)),
    "tan": (np.tan, lambda x: np.cos(x) ** -2.0),
    "asin": (np.arcsin, lambda x: (1 - x * x) ** -0.5),
    "acos": (np.arccos, lambda x: -((1 - x * x) ** -0.5)),
    "atan": (np.arctan, lambda x: 1 / (1 + x * x)),
    "tanh": (np.tanh, lambda x: 1 - np.tanh(x) ** 2),
    "radians": (np.radians, lambda x: np.radians(np.ones_like(x))),
}
"""Functions of one number, each with its derivative."""
_OPERATORS: dict[str, tuple[Callable[[Any, Any], Any], Callable[[Any, Any], tuple[Any, Any]]]] = {
    "+": (np.add, lambda a, b: (1.0, 1.0)),
    "-": (np.subtract, lambda a, b: (1.0, -1.0)),
    "*": (np.multiply, lambda a, b: (b, a)),
    "/": (np.divide, lambda a, b: (1 / b, -a / b**2)),
    "^": (np.power, lambda a, b: (b * a ** (b - 1), a**b * np.log(a))),
    "min": (np.minimum, lambda a, b: (a <= b, a > b)),
    "max": (np.maximum, lambda a, b: (a >= b, a < b)),
}


class Dual(NamedTuple):
    """Values, and their derivatives along one more axis at the end; None where those are zero or not wanted."""

    value: Any
    slope: Array | None = None


Leaves = Mapping[str, Dual]
"""For "input", "output", "statistic" and a probability's normal "score": arrays (..., count) of equally many axes."""


def evaluate(node: Node, leaves: Leaves) -> Dual:
    """Of shape (...), or one that broadcasts to it. It is NaN where the expression does not exist."""
    with np.errstate(all="ignore"):
        return _evaluate(node, leaves)


def values_of(node: Node, X: Array, Y: Array) -> Array:
    """(...): an expression with no statistic, at coded points (..., d) with outputs (..., q), which broadcast."""
    X, Y = (array.reshape((1,) * (max(X.ndim, Y.ndim) - array.ndim) + array.shape) for array in (X, Y))
    value = evaluate(node, {"input": Dual(X), "output": Dual(Y)}).value
    return np.broadcast_to(value, np.broadcast_shapes(X.shape[:-1], Y.shape[:-1]))


def _evaluate(node: Node, leaves: Leaves) -> Dual:
    match node.kind:
        case "number":
            return Dual(np.float64(node.value))
        case "input" | "output" | "statistic" | "score":
            values, slopes = leaves[node.kind]
            return Dual(values[..., node.value], None if slopes is None else slopes[..., node.value, :])
        case "curve":
            # Its places go on a first axis, against which single numbers broadcast.
            (values, slopes), places = leaves["output"], list(node.value)
            along = np.moveaxis(values[..., places], -1, 0)
            return Dual(along, None if slopes is None else np.moveaxis(slopes[..., places, :], -2, 0))
    parts = [_evaluate(part, leaves) for part in node.parts]
    match node.kind:
        case "chain":
            result = parts[0]
            for operator, part in zip(node.value, parts[1:], strict=True):
                result = _combined(operator, result, part)
            return result
        case "link":
            return _linked(node.value, parts[0], node.parts[0].kind == "curve")
        case "reduce":
            return _along_curve(node.value, parts[0])
        case "call" if node.value in FUNCTIONS:
            return _mapped(node.value, parts[0])
        case "call" | "and" | "or":
            operator = {"and": "min", "or": "max"}.get(node.kind, node.value)
            return reduce(lambda a, b: _combined(operator, a, b), parts)
    margin = _combined("-", *(parts[::-1] if node.kind in ("<", "<=") else parts))
    if node.kind in ("==", "!="):
        margin = _mapped("abs", margin)
    margin = _combined("/", margin, Dual(np.float64(-node.value if node.kind == "==" else node.value)))
    return Dual(margin.value - _STRICT, margin.slope) if node.kind in ("<", ">", "!=") else margin


def _mapped(name: str, argument: Dual) -> Dual:
    function, derivative = FUNCTIONS[name]
    value, slope = argument
    return Dual(function(value), None if slope is None else derivative(value)[..., None] * slope)


def _combined(operator: str, a: Dual, b: Dual) -> Dual:
    function, partials = _OPERATORS[operator]
    value = function(a.value, b.value)
    if a.slope is None and b.slope is None:
        return Dual(value)
    pairs = zip(partials(a.value, b.value), (a.slope, b.slope), strict=True)
    terms = [np.broadcast_to(by, np.shape(value))[..., None] * slope for by, slope in pairs if slope is not None]
    return Dual(value, reduce(np.add, terms))


def _linked(link: Link, latent: Dual, is_curve: bool) -> Dual:
    """A link takes its outputs on the last axis."""

    def through(function: Callable[[Array], Array]) -> Array:
        if is_curve:
            return np.moveaxis(function(np.moveaxis(latent.value, 0, -1)), -1, 0)
        return function(latent.value[..., None])[..., 0]

    return Dual(through(link), None if latent.slope is None else through(link.slope)[..., None] * latent.slope)


def _along_curve(name: str, curve: Dual) -> Dual:
    values, slopes = curve
    if name in ("sum", "average"):
        total = np.sum if name == "sum" else np.mean
        return Dual(total(values, axis=0), None if slopes is None else total(slopes, axis=0))
    place = (np.argmin if name == "min" else np.argmax)(values, axis=0)[None]
    value = np.take_along_axis(values, place, axis=0)[0]
    return Dual(value, None if slopes is None else np.take_along_axis(slopes, place[..., None], axis=0)[0])


def firm(margins: Array, shortfall: Array | float) -> Array:
    """Where a strict comparison has equal sides, it fails by ``shortfall``, which no tolerance will hide."""
    return np.where((margins < 0) & (margins > -1e50 * _STRICT), -shortfall, margins)


def spread_of(values: Array) -> float:
    """A scale for these values that wild ones do not set; their size if they do not vary, and 1 if they are zero."""
    values = values[np.isfinite(values)]
    if not values.size:
        return 1.0
    low, high = np.quantile(values, [0.16, 0.84])
    size = float(np.abs(values).max())
    return next((float(each) for each in ((high - low) / 2, values.std()) if each > 1e-12 * size), size or 1.0)


def scaled(node: Node, leaves: Leaves) -> Node:
    """A condition whose margins are in units of their spread over these values, so that any two can be compared."""
    if node.kind in COMPARISONS:
        difference = evaluate(Node("chain", ("-",), node.parts), leaves).value
        return replace(node, value=spread_of(np.ravel(difference)))
    return replace(node, parts=tuple(scaled(part, leaves) for part in node.parts)) if node.is_condition else node
