"""Decks and command lines with a run's values written in."""

import re
import traceback
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import nodes

from polyfid.errors import PolyfidError
from polyfid.files.text import read_text
from polyfid.names import suggestion
from polyfid.runner.shell_text import slot
from polyfid.runner.template_numbers import NumberEnvironment

_REFERENCES = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)
# Around what an expression gives, to tell it from the template's own text.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_VALUE = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}")


@lru_cache(maxsize=64)
def _environment(sources: tuple[tuple[str, str], ...], number_format: str, marked: bool) -> NumberEnvironment:
    named = dict(sources)
    return NumberEnvironment(
        number_format,
        # The file name is what lets an error be traced to its line.
        loader=jinja2.FunctionLoader(lambda name: (named[name], name, None) if name in named else None),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        finalize=(lambda value: f"{_OPEN}{value}{_CLOSE}" if isinstance(value, str) else value) if marked else None,
    )


class Templates:
    """Jinja2 sources, held in memory so that editing a deck cannot change a study that is running."""

    def __init__(self, root: Path, number_format: str, constants: Mapping[str, Any]) -> None:
        self._root = root
        self._constants = constants
        self.number_format = number_format
        self.sources: dict[str, str] = {}

    def add_file(self, name: str) -> None:
        """Take in a file of the study's folder, and those that it includes."""
        if name not in self.sources:
            self.add(name, read_text(self._root / name))

    def add(self, name: str, source: str) -> None:
        self.sources[name] = source
        for reference in self._tree(name).find_all(_REFERENCES):
            target = reference.template  # type: ignore[attr-defined]
            included = self._constants.get(target.name) if isinstance(target, nodes.Name) else None
            included = target.value if isinstance(target, nodes.Const) else included
            if not isinstance(included, str):
                raise PolyfidError(f"{name}, line {reference.lineno}: name the file in quotes, or by one of vars.")
            self.add_file(included)

    def trees(self) -> list[nodes.Template]:
        return [self._tree(name) for name in self.sources]

    def render_apart(self, names: Iterable[str], values: Mapping[str, Any]) -> tuple[list[str], list[str]]:
        """The texts with a slot wherever an expression gives text, and what belongs in each slot."""
        parts: list[str] = []

        def set_apart(found: re.Match[str]) -> str:
            parts.append(found[1])
            return slot(len(parts) - 1)

        # The marks that remain are around a macro's output, which is the template's own text.
        texts = (_VALUE.sub(set_apart, text) for text in self.render(names, values, marked=True))
        return [re.sub(f"[{_OPEN}{_CLOSE}]", "", text) for text in texts], parts

    def render(self, names: Iterable[str], values: Mapping[str, Any], *, marked: bool = False) -> list[str]:
        environment = _environment(tuple(self.sources.items()), self.number_format, marked)
        texts, values = [], environment.formatted(dict(values))
        for name in names:
            try:
                texts.append(environment.get_template(name).render(values))
            except Exception as error:  # An expression in a template can raise anything.
                raise PolyfidError(self._explained(error, name, values)) from None
        return texts

    def _tree(self, name: str) -> nodes.Template:
        try:
            return jinja2.Environment().parse(self.sources[name])
        except jinja2.TemplateSyntaxError as error:
            raise PolyfidError(
                f"{name}, line {error.lineno}: {error.message}. If these braces are the solver's own, "
                "put them between {% raw %} and {% endraw %}."
            ) from None

    def _explained(self, error: Exception, name: str, values: Mapping[str, Any]) -> str:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in self.sources]
        place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else name
        if unknown := re.fullmatch(r"'(.+)' is undefined", str(error)):
            return f'{place}: "{unknown[1]}" is neither an input nor one of vars. {suggestion(unknown[1], values)}'
        return f"{place}: {error}."
