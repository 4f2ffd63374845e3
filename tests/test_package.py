"""The public names, and what starting polyfid costs and says."""

import os
import subprocess
import sys
from types import ModuleType

import pytest

import polyfid as pf


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True)


def test_every_public_name_loads_and_is_listed():
    values = [getattr(pf, name) for name in pf.__all__]
    assert set(pf.__all__) <= set(dir(pf))
    assert callable(pf.export)
    for package in values:
        if isinstance(package, ModuleType) and package is not pf.problems:
            assert set(getattr(package, "__all__", ())) <= set(pf.__all__)


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="Krigging"):
        pf.Krigging  # noqa: B018


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        ("import polyfid.cli.app", {"numpy"}),
        ("from polyfid import read_table", {"scipy", "numba", "pydantic"}),
        ("from polyfid import load", {"matplotlib", "jinja2", "skfem"}),
    ],
)
def test_only_what_is_needed_is_imported(code, heavy):
    assert not heavy & set(python(f"{code}; import sys; print(*sys.modules)").stdout.split())


def test_only_the_first_use_says_that_it_compiles(tmp_path):
    code = (
        "from polyfid.models.diagnostics import _all_within as f; import numpy as np; a = np.eye(2); f(a, a[0], a[1])"
    )
    first, second = (python(code, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert first.stderr.count("compiling") == 1
    assert first.stdout == second.stderr == ""


def test_a_console_that_lacks_a_character_shows_its_escape():
    code = (
        "import sys; from polyfid.cli.app import app, main; "
        "app.command('say')(lambda: print('\\u03c1')); sys.argv[1:] = ['say']; main()"
    )
    assert python(code, PYTHONIOENCODING="ascii").stdout == "\\u03c1\n"
