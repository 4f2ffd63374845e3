"""Giving a parsed expression its meaning: which inputs and outputs it names, and whether its parts fit together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from polyfid.errors import PolyfidError
from polyfid.inputs.columns import as_codes
from polyfid.inputs.inputs import Inputs
from polyfid.models.selection.output_groups import output_groups
from polyfid.names import name_key, nearest, quoted, suggestion
from polyfid.optimization.evaluation import FUNCTIONS, evaluate
from polyfid.optimization.syntax import COMPARISONS, Node, Source, as_name, parse

STATISTICS = ("mean", "std", "var", "median", "quantile", "P")
_REDUCTIONS = ("min", "max", "sum", "average")
_SYNONYMS = {"p": "P", "prob": "P", "pr": "P", "sd": "std", "variance": "var", "ln": "log"}
_OPPOSITES = {"<=": ">", ">=": "<", "==": "!=", "and": "or"}
_OPPOSITES |= {opposite: kind for kind, opposite in _OPPOSITES.items()}


def negated(condition: Node) -> Node:
    """The bound condition that holds just where this one does not."""
    parts = condition.parts if condition.kind in COMPARISONS else tuple(map(negated, condition.parts))
    return replace(condition, kind=_OPPOSITES[condition.kind], parts=parts)


def conjuncts(condition: Node) -> list[Node]:
    """The conditions that must all hold."""
    return [each for part in condition.parts for each in conjuncts(part)] if condition.kind == "and" else [condition]


def is_statistic(node: Node) -> bool:
    return node.kind == "call" and node.value in STATISTICS


def _length(node: Node) -> int:
    """Of the curve that a bound node gives; 0 for a single number."""
    if node.kind == "curve":
        return len(node.value)
    return 0 if node.kind == "reduce" else max(map(_length, node.parts), default=0)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The names that expressions may use."""

    inputs: Inputs
    output_names: Sequence[str]
    inputs_first: bool = False
    """Which is meant where an input and an output share a name, as an input y does with an unnamed output."""

    @cached_property
    def _meanings(self) -> dict[str, Node]:
        groups = [group for group in output_groups(self.output_names) if group.grid is not None]
        meanings = {"pi": Node("number", math.pi)}
        meanings |= {group.name: Node("curve", tuple(group.columns.tolist())) for group in groups}
        inputs = {name: Node("input", j) for j, name in enumerate(self.inputs.names)}
        outputs = {name: Node("output", j) for j, name in enumerate(self.output_names)}
        return meanings | (outputs | inputs if self.inputs_first else inputs | outputs)

    def number(self, source: Source) -> Node:
        """An expression that gives one number. A text that is just a name needs no backticks, and an output's wins."""
        whole = Node("name", source.text.strip(), (), 0, len(source.text))
        if whole.value in self.output_names:
            return replace(whole, kind="output", value=self.output_names.index(whole.value))
        return _Binder(self, source).single(whole if self.find(whole.value) else self._parsed(source))

    def condition(self, source: Source) -> Node:
        return _Binder(self, source).condition(self._parsed(source))

    def _parsed(self, source: Source) -> Node:
        try:
            return parse(source)
        except PolyfidError:
            self.require_backticks(source)
            raise

    def require_backticks(self, source: Source) -> None:
        """Where a text fails, an odd name that stands bare in it is the likely cause."""
        for name in sorted(self._meanings, key=len, reverse=True):
            if name in source.text and as_name(name) != name and as_name(name) not in source.text:
                start = source.text.index(name)
                message = f"this name needs backticks. Write {as_name(name)}."
                raise source.mistake(start, start + len(name), message) from None

    def find(self, name: str) -> Node | None:
        if name in self._meanings:
            return self._meanings[name]
        loose = [node for known, node in self._meanings.items() if _key(known) == _key(name)]
        return loose[0] if len(loose) == 1 else None

    def unknown(self, name: str) -> str:
        if (match := nearest(name, self._meanings)) is not None:
            return f'"{name}" is no input or output. Did you mean {as_name(match)}?'
        return (
            f'"{name}" is no input or output. The outputs are {quoted(self.output_names)}, '
            f"and the inputs {quoted(self.inputs.names)}."
        )


def _key(name: str) -> tuple[str, float | None]:
    """A curve's place may be spelt in any way."""
    stem, _, place = name.removesuffix("]").rpartition("[")
    try:
        return (name_key(stem), float(place)) if stem and name.endswith("]") else (name_key(name), None)
    except ValueError:
        return name_key(name), None


@dataclass(frozen=True)
class _Binder:
    words: Vocabulary
    source: Source

    def condition(self, node: Node) -> Node:
        if not node.is_condition:
            self.number(node)
            raise self.source.at(node, f'this needs a comparison, as in "{self.source.of(node)[:40]} >= 0".')
        if node.kind == "not":
            return replace(negated(self.condition(node.parts[0])), start=node.start, stop=node.stop)
        if node.kind not in COMPARISONS:
            return replace(node, parts=tuple(map(self.condition, node.parts)))
        if (category := self._category(node)) is not None:
            return category
        left, right = self._alike(node)
        if not left.all("input", "output", "curve") and not right.all("input", "output", "curve"):
            raise self.source.at(node, "this compares two fixed numbers. Name an input or an output.")
        if _length(left) or _length(right):
            return self._everywhere(node, left, right)
        return replace(node, parts=(left, right))

    def _everywhere(self, node: Node, left: Node, right: Node) -> Node:
        """A comparison of curves must hold at every place."""
        if node.kind in ("==", "!="):
            raise self.source.at(node, "a curve cannot be made equal. Bound the gap, as in max(abs(u - 1)) <= 0.01.")
        if _length(left) and _length(right):
            left, right = replace(node, kind="chain", value=("-",), parts=(left, right)), Node("number", 0.0)
        worst = ("max", "min") if node.kind in ("<", "<=") else ("min", "max")
        sides = zip((left, right), worst, strict=True)
        parts = (
            replace(side, kind="reduce", value=end, parts=(side,)) if _length(side) else side for side, end in sides
        )
        return replace(node, parts=tuple(parts))

    def _labels(self, node: Node) -> tuple[object, ...] | None:
        found = self.words.find(node.value) if node.kind == "name" else None
        return self.words.inputs.marginals[found.value].labels if found and found.kind == "input" else None

    def _category(self, node: Node) -> Node | None:
        """A category against one of its labels. The margin is 1 or -1, as their codes have no order."""
        for name, label in (node.parts, node.parts[::-1]):
            if (labels := self._labels(name)) is not None:
                if node.kind not in ("==", "!=") or label.kind not in ("label", "name", "number"):
                    raise self._misused_category(name, labels)
                try:
                    (code,) = as_codes([label.value], labels, name.value)
                except PolyfidError:
                    message = f'"{name.value}" has no such category. {suggestion(label.value, labels)}'
                    raise self.source.at(label, message) from None
                gap = Node("chain", ("-",), (self._name(name), Node("number", float(code))))
                differs = Node("call", "min", (Node("call", "abs", (gap,)), Node("number", 1.0)))
                kind = "<=" if node.kind == "==" else ">="
                return replace(node, kind=kind, value=0.5, parts=(differs, Node("number", 0.5)))
        return None

    def _misused_category(self, node: Node, labels: tuple[object, ...]) -> PolyfidError:
        example = f'{as_name(node.value)} == "{labels[0]}"'
        return self.source.at(node, f'"{node.value}" is a category. It can only be compared, as in {example}.')

    @property
    def _names(self) -> set[str]:
        return {node.value for node in parse(self.source).all("name")}

    def _name(self, node: Node) -> Node:
        if (found := self.words.find(node.value)) is None:
            self.words.require_backticks(self.source)
            raise self.source.at(node, self.words.unknown(node.value))
        names = set(self.words.inputs.names)
        if found.kind == "output" and node.value in names and len(names & self._names) > 1:
            raise self.source.at(node, f'"{node.value}" is both an input and an output. Give the output another name.')
        return replace(found, start=node.start, stop=node.stop)

    def single(self, node: Node) -> Node:
        bound = self.number(node)
        if count := _length(bound):
            raise self.source.at(
                node, f"this is a curve of {count:,} values. Make it one number with max, min, sum or average."
            )
        return bound

    def number(self, node: Node) -> Node:
        """One number, or a curve."""
        match node.kind:
            case "number":
                return node
            case "name":
                if (labels := self._labels(node)) is not None:
                    raise self._misused_category(node, labels)
                return self._name(node)
            case "label":
                raise self.source.at(node, "quotes are for the values of a category. A name goes in backticks.")
            case "chain":
                return self._folded(replace(node, parts=self._alike(node)))
            case "call":
                return self._folded(self._call(node))
        raise self.source.at(node, "this is a condition, where a number is needed. Its probability is P(...).")

    def _folded(self, node: Node) -> Node:
        if is_statistic(node) or any(part.kind != "number" for part in node.parts):
            return node
        if not np.isfinite(value := evaluate(node, {}).value):
            raise self.source.at(node, "this is no finite number.")
        return replace(node, kind="number", value=float(value), parts=())

    def _alike(self, node: Node) -> tuple[Node, ...]:
        parts = tuple(map(self.number, node.parts))
        if len(lengths := sorted(set(map(_length, parts)) - {0})) > 1:
            raise self.source.at(node, f"curves of {lengths[0]:,} and {lengths[1]:,} values cannot be combined.")
        return parts

    def _call(self, node: Node) -> Node:
        name = _SYNONYMS.get(node.value.lower(), node.value.lower())
        known = [*STATISTICS, *_REDUCTIONS, *list(FUNCTIONS)[1:]]
        if name not in (*known, "-"):
            self.words.require_backticks(self.source)
            message = f'"{node.value}" is no function. {suggestion(node.value, known)}'
            raise self.source.mistake(node.start, node.start + len(node.value), message)
        node = replace(node, value=name)
        if name in ("min", "max") and len(node.parts) > 1:
            return replace(node, parts=self._alike(node))
        if name == "quantile" and len(node.parts) != 2:
            raise self.source.at(node, "quantile takes an expression and a probability, as in quantile(y, 0.95).")
        if name != "quantile" and len(node.parts) != 1:
            raise self.source.at(node, f"{name} takes one argument.")
        if name in STATISTICS:
            return self._statistic(node)
        argument = self.number(node.parts[0])
        if name in _REDUCTIONS and not _length(argument):
            raise self.source.at(
                node, f"{name} of one argument needs a curve. Over random inputs, take a mean or a quantile."
            )
        return replace(node, kind="reduce" if name in _REDUCTIONS else "call", parts=(argument,))

    def _statistic(self, node: Node) -> Node:
        body = (self.condition if node.value == "P" else self.single)(node.parts[0])
        if inner := next(filter(is_statistic, body.all("call")), None):
            raise self.source.at(inner, "a statistic cannot stand inside another.")
        if node.value == "median":
            return replace(node, value="quantile", parts=(body, Node("number", 0.5)))
        if node.value != "quantile":
            return replace(node, parts=(body,))
        level = self.number(node.parts[1])
        if level.kind != "number" or not 0 < level.value < 1:
            raise self.source.at(node.parts[1], "this must be a probability between 0 and 1, such as 0.95 or 95%.")
        return replace(node, parts=(body, level))
