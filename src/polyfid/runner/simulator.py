"""A user's solver at one level: what goes into a run's folder, and what is started there."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from polyfid.errors import PolyfidError
from polyfid.runner.commands import Command
from polyfid.runner.fingerprints import WatchedFiles, fingerprint
from polyfid.runner.function_pool import call_function
from polyfid.runner.processes import Supervisor
from polyfid.runner.record import STDERR, Point, RunFailed
from polyfid.runner.rounding import as_written, names_used, own_formats
from polyfid.runner.settings import SimulatorSettings
from polyfid.runner.support_files import contents, copy_file, matching, name_in_run, scripts_named
from polyfid.runner.templates import Templates
from polyfid.runner.user_code import source_files


class Simulator:
    """An external command or a Python function, with its decks and support files.

    ``recipe`` is the fingerprint of ``description``, which holds all that can change the result of a run. Runs are
    reused only under the same recipe. ``label`` keeps apart the runs of two simulators that are otherwise alike.
    """

    def __init__(self, settings: SimulatorSettings, root: Path, input_names: Sequence[str], label: str = "") -> None:
        if (settings.command is None) == (settings.function is None):
            raise PolyfidError('give either command = "solver job.inp" or function = "model.py:simulate".')
        if clash := next((name for name in settings.vars if name in input_names), None):
            raise PolyfidError(f'"{clash}" is both an input and one of vars. Rename one.')
        self.settings = settings
        self.root = root
        self._templates = Templates(root, settings.number_format, settings.vars)
        self._decks = {name_in_run(name): name for name in matching("templates", settings.templates, root)}
        for name in self._decks.values():
            self._templates.add_file(name)
        lines = {"prepare": settings.prepare, "command": settings.command}
        self._commands = {key: Command(key, line, self._templates) for key, line in lines.items() if line is not None}
        trees = self._templates.trees()
        self._formats = {} if settings.function else own_formats(trees)
        used = names_used(trees)
        self.unused_inputs = set() if settings.function or "inputs" in used else set(input_names) - used

        self.copies, in_place = self._support_files()
        files = {name: path for name, path in self.copies.items() if path.is_file()}
        self._watched = WatchedFiles(files | {f"{name} (in place)": path for name, path in in_place.items()})
        self.description = {
            **settings.model_dump(include={"command", "function", "prepare", "vars", "env", "number_format"}),
            "inputs": sorted(input_names),
            "templates": {name: fingerprint(source) for name, source in self._templates.sources.items()},
            "files": self._watched.fingerprints,
            "label": label,
        }
        self.recipe = fingerprint(self.description)

    def _support_files(self) -> tuple[dict[str, Path], dict[str, Path]]:
        """The files to copy into each run, and those that matter where they are."""
        copies = contents("copy", self.settings.copied, self.root)
        in_place = {n: path for n, path in contents("watch", self.settings.watch, self.root).items() if path.is_file()}
        if self.settings.function:
            files = source_files(self.settings.function, self.root)
            in_place |= {f"{path.parent.name}/{path.name}".removeprefix(f"{self.root.name}/"): path for path in files}
        for command in self._commands.values():
            copied, own = scripts_named(command.fixed_words(self._values({})), self.root)
            copies |= copied
            in_place |= own
        return {name: path for name, path in copies.items() if name not in self._decks}, in_place

    def _values(self, point: Point) -> dict[str, Any]:
        return {"python": sys.executable, "study_dir": str(self.root), "inputs": point, **self.settings.vars, **point}

    def as_written(self, point: Point) -> Point:
        """The point that the solver will really be given."""
        if self.settings.function:
            return point
        default = [self.settings.number_format]
        return {
            name: as_written(value, self._formats.get(name, default)) if isinstance(value, float) else value
            for name, value in point.items()
        }

    def rehearse(self, point: Point) -> None:
        """Raise any mistake in the templates, without running anything."""
        values = self._values(point)
        self._templates.render(self._decks.values(), values)
        for command in self._commands.values():
            command.arguments(values)

    def run(self, point: Point, folder: Path) -> int:
        """Make a run in the empty ``folder``, and return its exit status."""
        values = self._values(point)
        self._fill(folder, values)
        self._watched.confirm_unchanged()
        settings = self.settings
        supervisor = Supervisor(folder, settings.timeout)
        prepare = self._commands.get("prepare")
        if prepare and (status := supervisor.run(prepare.arguments(values), settings.env, stdout=STDERR)):
            raise RunFailed(f"prepare ended with exit status {status}", status)
        if settings.function:
            arguments = {**settings.vars, **point}
            return call_function(settings.function, self.root, self.recipe, arguments, settings.env, supervisor)
        return supervisor.run(self._commands["command"].arguments(values), settings.env)

    def _fill(self, folder: Path, values: dict[str, Any]) -> None:
        for name in (*self.copies, *self._decks):
            if "/" in name:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for name, source in self.copies.items():
            if source.is_dir():
                (folder / name).mkdir(exist_ok=True)
            else:
                copy_file(source, folder / name)
        texts = self._templates.render(self._decks.values(), values)
        for name, text in zip(self._decks, texts, strict=True):
            (folder / name).write_bytes(text.encode())
            if text.startswith("#!"):
                (folder / name).chmod(0o755)
