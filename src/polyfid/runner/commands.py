"""A command line whose values stay single arguments, and are never read as shell code."""

import re
import shlex
import shutil
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from polyfid.errors import PolyfidError
from polyfid.runner.shell_text import Escapes, ShellText, escaped, filled, slot
from polyfid.runner.templates import Templates

_EXPRESSION = re.compile(r"(\{\{.*?\}\})", re.DOTALL)
_SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?~\n#\[]|^\s*(\w+=|(exit|exec|eval|source|\.)\s)")


@lru_cache(maxsize=64)
def _escapes(line: str | tuple[str, ...], constants: tuple[tuple[int, str], ...]) -> Escapes:
    shell = ShellText(dict(constants))
    return shell.of_script(line) if isinstance(line, str) else shell.of_arguments(list(line))


class Command:
    """A line of text, split or given to a shell before any value goes in; or a list with a template for each word.

    ``constants`` are the values that every run has.
    """

    def __init__(self, key: str, line: str | list[str], templates: Templates, constants: Mapping[str, Any]) -> None:
        if re.search("[\u00a0\u202f\u200b]", "".join(line)):
            raise PolyfidError(f"{key} holds a no-break or invisible space, as pasted text can. Retype its spaces.")
        self._key, self._templates = key, templates
        self._script: str | None = None
        self._is_list = isinstance(line, list)
        if isinstance(line, list):
            expressions = line
            self._words = [slot(number) for number in range(len(line))]
        else:
            pieces = _EXPRESSION.split(line.strip())
            expressions = pieces[1::2]
            self._split(pieces[::2])
        if not self._words:
            raise PolyfidError(f"{key} is empty.")
        self._names = [f"{key} ({expression})" for expression in expressions]
        for name, expression in zip(self._names, expressions, strict=True):
            templates.add(name, expression)
        self._constants = constants
        self._fixed: dict[int, str] = {}
        for number, name in enumerate(self._names):
            with suppress(PolyfidError):
                (self._fixed[number],) = templates.render([name], constants)

    def _split(self, literals: list[str]) -> None:
        key = self._key
        if any("{%" in literal for literal in literals):
            raise PolyfidError(f"{key} cannot hold {{% ... %}}. Use vars, or give each level its own {key}.")
        slotted = literals[0] + "".join(slot(number) + literal for number, literal in enumerate(literals[1:]))
        if _SHELL_SYNTAX.search(slotted):
            self._script = slotted
        words = shlex.shlex(slotted, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        try:
            self._words = list(words)
        except ValueError:
            # An apostrophe in a here-document is no mistake, so the shell's own grammar has the last word.
            self._words, self._script = slotted.split(), slotted

    def fixed_words(self) -> list[str]:
        """The words of the line, with ``VARYING`` for whatever changes from run to run."""
        return [filled(word, self._fixed) for word in self._words]

    def fixed_text(self) -> str:
        """The same as one text, in which the spaces of a word or a value are no separators but NUL characters."""
        if self._script is None:
            return " ".join(word.replace(" ", "\0") for word in self.fixed_words())
        return filled(self._script, {number: text.replace(" ", "\0") for number, text in self._fixed.items()})

    def arguments(self, values: Mapping[str, Any]) -> list[str]:
        """The program to start, and its arguments."""
        if self._is_list:
            words, texts = self._templates.render_apart(self._names, values)
            own = {str(value) for value in self._constants.values()}
            fixed = {number: text for number, text in enumerate(texts) if text in own}
        else:
            words, texts, fixed = self._words, self._templates.render(self._names, values), self._fixed
        try:
            texts = escaped(texts, _escapes(self._script or tuple(words), tuple(fixed.items())))
        except PolyfidError as error:
            raise PolyfidError(f"{self._key}: {error}") from None
        if self._script is None:
            return [filled(word, texts) for word in words]
        # Without pipefail, `solver | tee log` would hide the solver's exit status.
        shell = ["bash", "-o", "pipefail"] if shutil.which("bash") else ["sh"]
        return [*shell, "-c", filled(self._script, texts), "polyfid"]
