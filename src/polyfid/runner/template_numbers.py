"""Floats that keep the study's number format however a template turns them into text."""

import json
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.visitor import NodeTransformer

_FILTER = "in_number_format"


@lru_cache(maxsize=64)
def _formatted_float(number_format: str) -> type[float]:
    class Formatted(float):
        # str, %s, {} and the printing of a list all come here.
        def __repr__(self) -> str:
            return format(float(self), number_format)

    return Formatted


class _MarkResults(NodeTransformer):
    """Passes each expression that can give a new float through the filter."""

    def generic_visit(self, node: nodes.Node, *arguments: Any, **keywords: Any) -> nodes.Node:
        super().generic_visit(node, *arguments, **keywords)
        if isinstance(node, nodes.CallBlock):
            node.call = node.call.node  # type: ignore[assignment]
        is_float = isinstance(node, nodes.Const) and isinstance(node.value, float)
        if is_float or isinstance(node, nodes.BinExpr | nodes.UnaryExpr | nodes.Call):
            return nodes.Filter(node, _FILTER, [], [], None, None, lineno=node.lineno, environment=node.environment)
        return node


class NumberEnvironment(jinja2.Environment):
    """Give it the values through ``formatted``."""

    def __init__(self, number_format: str, **options: Any) -> None:
        super().__init__(**options)
        self._float = _formatted_float(number_format)
        self.filters = {name: self._formatting(function) for name, function in self.filters.items()}
        self.filters[_FILTER] = self._number
        self.policies["json.dumps_function"] = self._json

    def formatted(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.formatted(entry) for key, entry in value.items()}
        return list(map(self.formatted, value)) if isinstance(value, list) else self._number(value)

    def _json(self, value: Any, **options: Any) -> str:
        """JSON has its own way to write a number, so only the digits can be kept."""
        return json.dumps(
            json.loads(json.dumps(value), parse_float=lambda text: float(str(self._float(text)))), **options
        )

    def _number(self, value: Any) -> Any:
        return self._float(value) if isinstance(value, float) else value

    def _formatting(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return wraps(function)(lambda *arguments, **keywords: self._number(function(*arguments, **keywords)))

    def _parse(self, source: str, name: str | None, filename: str | None) -> nodes.Template:
        return _MarkResults().visit(super()._parse(source, name, filename))
