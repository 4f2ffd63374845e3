"""Studies: a file that describes a simulator, and the runs and the model that come of it."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `polyfid status` starts without SciPy.
_HOMES = {
    "Study": "study",
    "StudyStatus": "status",
    "init_study": "starter",
    "build": "budget.building",
    "suggest": "budget.suggestions",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
