"""A command line whose values stay single arguments, and are never read as shell code."""

import re
import shlex
import shutil
from collections.abc import Mapping
from typing import Any

from polyfid.errors import PolyfidError
from polyfid.runner.templates import Templates

_EXPRESSION = re.compile(r"(\{\{.*?\}\})", re.DOTALL)
_SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?~\n#\[]|^\s*(\w+=|(exit|exec|source|\.)\s)")
# How to refer to the shell's nth parameter as part of one word, by the quote that is open there.
_PARAMETER = {"": '"${%d}"', '"': "${%d}", "'": "'\"${%d}\"'"}
_SLOT = re.compile("\0(\\d+)\0")


def _open_quote(text: str, quote: str) -> str:
    """The quote that is open after ``text``, given the one that was open before it."""
    escaped = False
    for character in text:
        if escaped:
            escaped = False
        elif character == "\\" and quote != "'":
            escaped = True
        elif character in "'\"" and quote in ("", character):
            quote = "" if quote else character
    return quote


class Command:
    """A line of text, split or given to a shell before any value goes in; or a list with a template for each word."""

    def __init__(self, key: str, line: str | list[str], templates: Templates) -> None:
        if re.search("[\u00a0\u202f\u200b]", "".join(line)):
            raise PolyfidError(f"{key} holds a no-break or invisible space, as pasted text can. Retype its spaces.")
        self._templates = templates
        self._script: str | None = None
        if isinstance(line, list):
            expressions = line
            self._words = [f"\0{number}\0" for number in range(len(line))]
        else:
            pieces = _EXPRESSION.split(line.strip())
            expressions = pieces[1::2]
            self._split(key, pieces[::2])
        if not self._words:
            raise PolyfidError(f"{key} is empty.")
        self._names = [f"{key} ({expression})" for expression in expressions]
        for name, expression in zip(self._names, expressions, strict=True):
            templates.add(name, expression)

    def _split(self, key: str, literals: list[str]) -> None:
        if any("{%" in literal for literal in literals):
            raise PolyfidError(f"{key} cannot hold {{% ... %}}. Use vars, or give each level its own {key}.")
        slotted, script, quote = literals[0], literals[0], _open_quote(literals[0], "")
        for number, literal in enumerate(literals[1:]):
            slotted += f"\0{number}\0{literal}"
            script += _PARAMETER[quote] % (number + 1) + literal
            quote = _open_quote(literal, quote)
        if _SHELL_SYNTAX.search(slotted):
            self._script = script
        words = shlex.shlex(slotted, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        try:
            self._words = list(words)
        except ValueError as error:
            raise PolyfidError(f"{key}: {str(error).lower()}.") from None

    def _filled(self, texts: list[str]) -> list[str]:
        return [_SLOT.sub(lambda slot: texts[int(slot[1])], word) for word in self._words]

    def fixed_words(self, constants: Mapping[str, Any]) -> list[str]:
        """The words of the line, with a question mark for whatever changes from run to run."""
        texts = []
        for name in self._names:
            try:
                texts += self._templates.render([name], constants)
            except PolyfidError:
                texts.append("?")
        return self._filled(texts)

    def arguments(self, values: Mapping[str, Any]) -> list[str]:
        """The program to start, and its arguments."""
        texts = self._templates.render(self._names, values)
        if self._script is None:
            return self._filled(texts)
        # Without pipefail, `solver | tee log` would hide the solver's exit status.
        shell = ["bash", "-o", "pipefail"] if shutil.which("bash") else ["sh"]
        return [*shell, "-c", self._script, "polyfid", *texts]
