"""Fast multi-fidelity surrogates with honest error bars."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that the command line starts without NumPy. Each package's __all__ is its public part.
_PACKAGES = ("errors", "inputs", "polynomials", "sampling", "models", "analysis", "files", "runner", "study", "report")


def __getattr__(name: str) -> Any:
    if name in (*_PACKAGES, "problems"):
        return import_module(f"polyfid.{name}")
    if not name.startswith("_"):
        for package in _PACKAGES:
            module = import_module(f"polyfid.{package}")
            if name in getattr(module, "__all__", ()):
                globals()[name] = getattr(module, name)
                return globals()[name]
    raise AttributeError(f"module 'polyfid' has no attribute {name!r}")
