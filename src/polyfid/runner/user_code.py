"""Finding a user's Python function, and the files that its result depends on."""

import ast
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from polyfid.errors import PolyfidError
from polyfid.names import suggestion

_loading = threading.Lock()
_modules: dict[tuple[Path, str], ModuleType] = {}


def _module_files(folder: Path, dotted: str) -> list[Path]:
    """The files under ``folder`` that importing ``dotted`` would run."""
    parts = dotted.split(".")
    packages = [folder.joinpath(*parts[:depth], "__init__.py") for depth in range(1, len(parts) + 1)]
    return [path for path in (*packages, folder.joinpath(*parts[:-1], parts[-1] + ".py")) if path.is_file()]


def with_local_imports(script: Path) -> list[Path]:
    """``script``, and the Python files beside it that it imports, directly or not."""
    found = [script]
    for path in found:
        try:
            tree = ast.parse(path.read_bytes() if path.suffix == ".py" else "")
        except (SyntaxError, ValueError):
            continue
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                depth, package = getattr(node, "level", 0), getattr(node, "module", None)
                folder = path.parents[depth - 1] if depth else script.parent
                for module in filter(None, [package, *(f"{package or ''}.{a.name}".lstrip(".") for a in node.names)]):
                    found += [file for file in _module_files(folder, module) if file not in found]
    return found


def source_files(name: str, root: Path) -> list[Path]:
    """The files behind ``"model.py:simulate"`` or ``"package.module:simulate"``, found without running any."""
    place = name.rpartition(":")[0]
    if place.endswith(".py"):
        if not (root / place).is_file():
            hint = suggestion(place, (path.name for path in root.glob("*.py")))
            raise PolyfidError(f"{place} does not exist in {root}. {hint}")
        return with_local_imports(root / place)
    top = place.partition(".")[0]
    spec = PathFinder.find_spec(top, [str(root), *sys.path])
    if spec is None or not (location := spec.origin or next(iter(spec.submodule_search_locations or ()), None)):
        return []
    home = Path(location).parents[1 if Path(location).name == "__init__.py" else 0]
    files = _module_files(home, place)
    return with_local_imports(files[-1]) if files and home == root else files[-1:]


def load_function(name: str, root: Path, version: str = "") -> Callable[..., Any]:
    """Import the function. A file is run once for each ``version``."""
    place, _, attribute = name.rpartition(":")
    path = root / place
    with _loading:
        folder = str(path.parent if place.endswith(".py") else root)
        if folder not in sys.path:
            sys.path.insert(0, folder)
        if not place.endswith(".py"):
            module = import_module(place)
        elif (path, version) in _modules:
            module = _modules[path, version]
        else:
            # Compiled from source, since cached bytecode can miss an edit made within the same second.
            module = ModuleType(f"polyfid_user_{len(_modules)}")
            module.__file__ = str(path)
            sys.modules[module.__name__] = module
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
            _modules[path, version] = module
    if not callable(function := getattr(module, attribute, None)):
        functions = [key for key, value in vars(module).items() if callable(value)]
        raise PolyfidError(f'{place} has no function "{attribute}". {suggestion(attribute, functions)}')
    return function
