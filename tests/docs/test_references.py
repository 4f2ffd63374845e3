"""The reference pages list the real names, signatures and options, and no others."""

import inspect
import re
from pathlib import Path

import pytest
import typer

import polyfid as pf
from polyfid.cli.app import COMMANDS, app

REFERENCE = Path(__file__).parents[2] / "docs" / "reference"
API = (REFERENCE / "api.md").read_text(encoding="utf-8")
PUBLIC = [name for name in pf.__all__ if not inspect.ismodule(getattr(pf, name))]


def signature(function):
    """As the page writes it: without types or ``self``."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    text = str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))
    return re.sub(r"<function (\w+) at \w+>", r"\1", text)


def test_every_public_name_is_listed():
    functions = {name for name in PUBLIC if inspect.isfunction(getattr(pf, name))}
    assert [name for name in PUBLIC if f"`{name}(" not in API and (name in functions or f"`{name}`" not in API)] == []


def test_listed_signatures_are_the_real_ones():
    listed = re.findall(r"^\| `(\.?)(\w+)(\(.*?\))` \|", API, re.MULTILINE)
    real = [(dot, name, signature(getattr(pf.Surrogate if dot else pf, name))) for dot, name, _ in listed]
    assert listed and listed == real


def test_fitted_attributes_are_listed():
    models = [
        model for name in PUBLIC if inspect.isclass(model := getattr(pf, name)) and issubclass(model, pf.Surrogate)
    ]
    real = {name for model in models for name in dir(model) if re.fullmatch(r"[a-z]\w*_", name)}
    assert set(re.findall(r"`([a-z]\w*_)`", API)) == real - {"feature_names_in_"}


def test_every_problem_is_listed():
    page = (REFERENCE / "problems.md").read_text(encoding="utf-8")
    assert [name for name in pf.problems.__all__ if name.islower() and f"`{name}(" not in page] == []


@pytest.fixture(scope="module")
def sections():
    page = (REFERENCE / "commands.md").read_text(encoding="utf-8")
    return dict(re.findall(r"^## polyfid (\w+)\n(.*?)(?=^## |\Z)", page, re.MULTILINE | re.DOTALL))


def test_every_command_has_a_section(sections):
    assert tuple(sections) == COMMANDS


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_options_are_the_real_ones(name, sections):
    parameters = typer.main.get_command(app).commands[name].params
    real = {flag for parameter in parameters for flag in parameter.opts if flag.startswith("-")}
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", sections[name], re.MULTILINE))
    assert set(re.findall(r"`(--?[a-z][a-z-]*)", first_cells)) == real
