"""The parser of objectives, constraints and specifications. It builds a tree, and nothing is evaluated as Python."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from polyfid.errors import PolyfidError

MOST_CHARACTERS = 10_000
MOST_DEPTH = 30
_SHOWN_CHARACTERS = 40
_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?:\s*%)?)
      | (?P<word>[^\W\d]\w*(?:\[\s*[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?\s*\])?)
      | (?P<name>`(?:[^`]|``)+`)
      | (?P<label>"[^"]*"|'[^']*')
      | (?P<symbol>\*\*|<=|>=|==|!=|&&|\|\||[-+*/^(),<>=&|≤≥≠−×·])""",
    re.VERBOSE,
)
_SPELLINGS = {"**": "^", "=": "==", "≤": "<=", "≥": ">=", "≠": "!=", "−": "-", "×": "*", "·": "*"}
_SPELLINGS |= {"&": "and", "&&": "and", "|": "or", "||": "or"}
COMPARISONS = ("<=", ">=", "<", ">", "==", "!=")
_WORDS = ("and", "or", "not")


@dataclass(frozen=True)
class Node:
    """A part of an expression, which stands at ``start:stop`` in its text.

    | kind | value | parts |
    | --- | --- | --- |
    | number, name, label | itself | |
    | call | the function's name | its arguments |
    | chain | the operators between the parts, applied from the left | two or more |
    | one of ``COMPARISONS`` | the scale that its margin is divided by | the two sides |
    | and, or, not | | the conditions |

    ``binding`` replaces names and labels, and adds the kinds input, output, curve, reduce, statistic, score and link.
    """

    kind: str
    value: Any = None
    parts: tuple["Node", ...] = ()
    start: int = field(default=0, compare=False)
    stop: int = field(default=0, compare=False)

    @property
    def is_condition(self) -> bool:
        return self.kind in COMPARISONS or self.kind in _WORDS

    def all(self, *kinds: str) -> list["Node"]:
        """The nodes of these kinds, here and below."""
        return [self] * (self.kind in kinds) + [found for part in self.parts for found in part.all(*kinds)]


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    stop: int


@dataclass(frozen=True)
class Source:
    """An expression's text, and the argument that it came in."""

    argument: str
    text: str

    def mistake(self, start: int, stop: int, message: str) -> PolyfidError:
        """An error that shows the text, and marks a place in it."""
        first, last = max(start - _SHOWN_CHARACTERS, 0), min(stop, start + _SHOWN_CHARACTERS)
        before, after = "..." * (first > 0), "..." * (last + _SHOWN_CHARACTERS < len(self.text))
        shown = "".join(c if c.isprintable() else " " for c in self.text[first : last + _SHOWN_CHARACTERS])
        marks = " " * (len(before) + start - first) + "^" * max(last - start, 1)
        return PolyfidError(
            f"{self.argument}, at character {start + 1}: {message}\n  {before}{shown}{after}\n  {marks}"
        )

    def at(self, node: Node, message: str) -> PolyfidError:
        return self.mistake(node.start, node.stop, message)

    def of(self, node: Node) -> str:
        return " ".join(self.text[node.start : node.stop].split())


def parse(source: Source) -> Node:
    """The tree of an expression or condition, with its names as they were typed."""
    if len(source.text) > MOST_CHARACTERS:
        raise PolyfidError(
            f"{source.argument}: the expression has {len(source.text):,} characters, and the limit is "
            f"{MOST_CHARACTERS:,}. Split it, or make it an output of the simulation."
        )
    return _Parser(source).whole()


def as_name(name: str) -> str:
    """A name as an expression must spell it."""
    token = _TOKEN.fullmatch(name)
    return name if token and token.lastgroup == "word" and name not in _WORDS else f"`{name.replace('`', '``')}`"


def _tokens(source: Source) -> list[_Token]:
    text, place, tokens = source.text, 0, []
    while place < len(text):
        if text[place].isspace():
            place += 1
            continue
        if (found := _TOKEN.match(text, place)) is None:
            if text[place] in "`\"'":
                raise source.mistake(place, len(text), f"this {text[place]} is never closed.")
            raise source.mistake(place, place + 1, f"{text[place]!r} has no meaning here. {_BACKTICKS}")
        kind, word = str(found.lastgroup), found[0]
        if kind == "symbol" or word in _WORDS:
            kind = _SPELLINGS.get(word, word)
        tokens.append(_Token(kind, word, place, found.end()))
        place = found.end()
    return [*tokens, _Token("end", "", len(text), len(text))]


_BACKTICKS = "A name with spaces or symbols goes in backticks, as in `tip deflection`."


class _Parser:
    """Recursive descent, with a method for each level of precedence."""

    def __init__(self, source: Source) -> None:
        self._source, self._tokens, self._place, self._depth = source, _tokens(source), 0, 0

    @property
    def _next(self) -> _Token:
        return self._tokens[self._place]

    def _take(self) -> _Token:
        self._place += 1
        return self._tokens[self._place - 1]

    def _mistake(self, token: _Token, message: str) -> PolyfidError:
        return self._source.mistake(token.start, token.stop, message)

    def _node(self, first: _Token, kind: str, value: Any = None, *parts: Node) -> Node:
        """One that reaches from a token to the last one taken."""
        return Node(kind, value, parts, first.start, self._tokens[self._place - 1].stop)

    def whole(self) -> Node:
        node = self._either()
        if self._next.kind != "end":
            raise self._unexpected()
        return node

    def _unexpected(self) -> PolyfidError:
        token = self._next
        if token.kind == ")":
            return self._mistake(token, "this bracket closes nothing.")
        if token.kind == ",":
            return self._mistake(token, "a comma only separates arguments. Write decimals with a point, as in 0.8.")
        if self._tokens[self._place - 1].kind == "number":
            return self._mistake(token, "an operator is missing before this. Write 2 * x for 2x, and leave out units.")
        return self._mistake(token, f"an operator is missing before this. {_BACKTICKS}")

    def _nested(self, rule: Callable[[], Node]) -> Node:
        self._depth += 1
        if self._depth > MOST_DEPTH:
            raise self._mistake(self._next, f"the expression is nested more than {MOST_DEPTH} deep. Simplify it.")
        node = rule()
        self._depth -= 1
        return node

    def _series(self, operators: tuple[str, ...], rule: Callable[[], Node]) -> tuple[tuple[str, ...], list[Node]]:
        between, parts = [], [rule()]
        while self._next.kind in operators:
            between.append(self._take().kind)
            parts.append(rule())
        return tuple(between), parts

    def _joined(self, operators: tuple[str, ...], rule: Callable[[], Node]) -> Node:
        first = self._next
        between, parts = self._series(operators, rule)
        if not between:
            return parts[0]
        kind, value = (between[0], None) if between[0] in _WORDS else ("chain", between)
        return self._node(first, kind, value, *parts)

    def _either(self) -> Node:
        return self._joined(("or",), lambda: self._joined(("and",), self._negation))

    def _negation(self) -> Node:
        if self._next.kind == "not":
            return self._node(self._take(), "not", None, self._nested(self._negation))
        first = self._next
        between, sides = self._series(COMPARISONS, self._sum)
        pairs = [
            Node(kind, 1.0, (left, right), left.start, right.stop)
            for kind, left, right in zip(between, sides, sides[1:], strict=False)
        ]
        return self._node(first, "and", None, *pairs) if len(pairs) > 1 else (pairs or sides)[0]

    def _sum(self) -> Node:
        return self._joined(("+", "-"), lambda: self._joined(("*", "/"), self._signed))

    def _signed(self) -> Node:
        first = self._next
        if first.kind in ("+", "-"):
            self._take()
            operand = self._nested(self._signed)
            return operand if first.kind == "+" else self._node(first, "call", "-", operand)
        base = self._atom()
        if self._next.kind != "^":
            return base
        self._take()
        return self._node(first, "chain", ("^",), base, self._nested(self._signed))

    def _atom(self) -> Node:
        token = self._take()
        match token.kind:
            case "number":
                number = float(token.text.rstrip("%")) / (100 if token.text.endswith("%") else 1)
                if not math.isfinite(number):
                    raise self._mistake(token, "this number is too large.")
                return self._node(token, "number", number)
            case "name":
                return self._node(token, "name", token.text[1:-1].replace("``", "`"))
            case "label":
                return self._node(token, "label", token.text[1:-1])
            case "word" if self._next.kind == "(":
                opening = self._take()
                arguments = self._series((",",), lambda: self._nested(self._either))[1]
                self._close(opening)
                return self._node(token, "call", token.text, *arguments)
            case "word":
                return self._node(token, "name", token.text)
            case "(":
                inner = self._nested(self._either)
                self._close(token)
                return self._node(token, inner.kind, inner.value, *inner.parts)
        if token.kind in COMPARISONS and self._place > 1 and self._tokens[self._place - 2].kind in COMPARISONS:
            raise self._mistake(token, "this is no comparison. Write <=, >=, <, >, == or !=.")
        raise self._mistake(token, "a number or a name is missing here.")

    def _close(self, opening: _Token) -> None:
        if self._next.kind == "end":
            raise self._mistake(opening, "this bracket is never closed.")
        if self._next.kind != ")":
            raise self._unexpected()
        self._take()
