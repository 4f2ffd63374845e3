"""Users' files: tables, inputs files and exported code."""

from importlib import import_module
from typing import Any

# Bound now, or the package of the same name would take the function's place when it is first imported.
from polyfid.files.export import export

# Names load on first use: reading a table needs no pydantic, and reading a study file needs no pandas.
_HOMES = {"read_inputs": "inputs_file", "read_table": "tables.table", "write_table": "writing"}
__all__ = ["export", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
