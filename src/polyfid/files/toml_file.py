"""TOML files checked against a pydantic model, with mistakes told in the file's own terms."""

import os
import re
import tomllib
from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from polyfid.errors import PolyfidError
from polyfid.files.text import read_text
from polyfid.names import nearest, suggestion

Model = TypeVar("Model", bound=BaseModel)

MAX_BYTES = 16 << 20
_MOST_MISTAKES = 6


def read_toml(path: str | os.PathLike[str], model: type[Model]) -> Model:
    """Read a TOML file into ``model``.

    A ``ValueError`` from one of the model's validators is reported under the key that it was checking.
    """
    data = _parse(read_text(path, limit=MAX_BYTES), path)
    try:
        return model.model_validate(data)
    except ValidationError as error:
        mistakes = _mistakes(error, model, data)
        lines = [f"{path}{', ' + key if key else ''}: {problem}" for key, problem in mistakes.items()]
        if len(lines) > _MOST_MISTAKES:
            lines[_MOST_MISTAKES:] = [f"... and {len(lines) - _MOST_MISTAKES} more."]
        raise PolyfidError("\n".join(lines)) from None


def _parse(text: str, path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        data = tomllib.loads(text)
    except RecursionError:
        raise PolyfidError(f"{path}: the brackets are nested too deeply.") from None
    except ValueError as error:
        found = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(found[1]) - 1] if found else text.rstrip().rpartition("\n")[2]
        raise PolyfidError(f"{path} is not valid TOML: {error}\n    {line.strip()[:200]}") from None
    for key, value in _strings(data, ()):
        # "runs\new\table.csv" is valid TOML, and holds a line feed and a tab.
        if re.search(r"[\b\f]", value) or any(_is_mangled_path(value, quoted) for quoted in _QUOTED.findall(text)):
            raise PolyfidError(
                f"{path}, {_dotted(key)}: a backslash inside double quotes starts an escape, so this reads as "
                f"{value!r}. Use single quotes, or forward slashes in a path."
            )
    return data


_QUOTED = re.compile(r'"([\w.:/-]+(?:\\[nrt][\w.-]+)+\.\w+)"')


def _is_mangled_path(value: str, quoted: str) -> bool:
    return value == tomllib.loads(f'value = "{quoted}"')["value"]


def _strings(value: Any, key: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], str]]:
    """The strings in ``value`` that hold a control character, with their keys."""
    if isinstance(value, str) and not value.isprintable():
        yield key, value
    elif isinstance(value, dict | list):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _strings(item, (*key, part))


def _dotted(key: tuple[Any, ...]) -> str:
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in key).lstrip(".")


def _mistakes(error: ValidationError, model: type[BaseModel], data: dict[str, Any]) -> dict[str, str]:
    """One problem for each key at fault."""
    mistakes: dict[str, str] = {}
    explained = set()
    # An unknown key comes first, since it often explains a missing one.
    for item in sorted(error.errors(), key=lambda item: item["type"] != "extra_forbidden"):
        kind, given = item["type"], item["input"]
        key = _key_in(data, item["loc"]) if kind != "missing" else (*_key_in(data, item["loc"][:-1]), item["loc"][-1])
        if kind == "extra_forbidden":
            known = _keys_at(model, key[:-1])
            explained.add((*key[:-1], nearest(str(key[-1]), known)))
            problem = f"this key is not known here. {suggestion(str(key[-1]), known)}"
        elif kind == "missing":
            if key in explained:
                continue
            problem = "this is missing. Add it."
        elif kind == "value_error":
            problem = str(item["ctx"]["error"])
        elif kind == "literal_error":
            choices = re.findall(r"'([^']*)'", item["ctx"]["expected"])
            problem = f"{given!r} is not allowed. {suggestion(str(given), choices) or item['msg']}"
        elif kind in ("model_type", "dict_type", "model_attributes_type"):
            problem = f"this should be a table of keys, not {given!r:.60}."
        else:
            problem = f"{re.sub('^Input', 'this', item['msg'])}, not {given!r:.60}."
        mistakes.setdefault(_dotted(key), problem.strip())
    return mistakes


def _key_in(data: Any, location: tuple[Any, ...]) -> tuple[Any, ...]:
    """The parts of pydantic's location that are in the file; it also names the members of unions."""
    key = []
    for part in location:
        if (isinstance(data, dict) and part in data) or (isinstance(data, list) and part in range(len(data))):
            key.append(part)
            data = data[part]
    return tuple(key)


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if arguments := get_args(annotation):
        return [model for argument in arguments for model in _models_in(argument)]
    return [annotation] if isinstance(annotation, type) and issubclass(annotation, BaseModel) else []


def _keys_at(model: type[BaseModel], key: tuple[Any, ...]) -> list[str]:
    """The keys that the table at ``key`` may hold."""
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    if not key:
        return list(fields)
    if key[0] not in fields:
        # The user's own name for an entry, or a place in a list.
        return _keys_at(model, key[1:])
    return [name for inner in _models_in(fields[key[0]].annotation) for name in _keys_at(inner, key[1:])]
