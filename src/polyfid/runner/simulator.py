"""A user's solver at one level: what goes into a run's folder, and what is started there."""

import math
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from polyfid.errors import PolyfidError
from polyfid.runner.commands import Command
from polyfid.runner.fingerprints import WatchedFiles, fingerprint
from polyfid.runner.function_pool import call_function
from polyfid.runner.named_files import NamedFiles
from polyfid.runner.processes import Supervisor
from polyfid.runner.record import STDERR, Point, RunFailed
from polyfid.runner.rounding import as_written, names_used, own_formats
from polyfid.runner.settings import SimulatorSettings
from polyfid.runner.shell_text import ShellText, escaped, filled, is_plain, slot
from polyfid.runner.support_files import contents, copy_file, is_shell_script, matching, name_in_run, scripts_named
from polyfid.runner.templates import Templates
from polyfid.runner.user_code import source_files

# The keys of a description for the files that the commands name, and for whether a run has shown which it writes.
NAMED, SETTLED = "named files", "settled"
_MPI_LAUNCHER = re.compile(
    r"^[^#\n]*?(\b(mpirun|mpiexec|orterun|runParallel)\b|\bsrun\b.* (-n|--ntasks)[ =]?(?!1\b)[\d{$])", re.M
)


class Simulator:
    """An external command or a Python function, with its decks and support files.

    Runs are reused only under the same ``recipe``, which stands for all that can change the result of a run: the
    ``core``, and the ``named`` files once a study has matched them with its store. ``label`` keeps apart the runs of
    two simulators that are otherwise alike. ``labels`` are those of the inputs' categories.
    """

    def __init__(
        self,
        settings: SimulatorSettings,
        root: Path,
        input_names: Sequence[str],
        label: str = "",
        labels: Collection[str] = (),
    ) -> None:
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
        self._commands = {
            key: Command(key, line, self._templates, self._values({}))
            for key, line in lines.items()
            if line is not None
        }
        trees = self._templates.trees()
        self._formats = {} if settings.function else own_formats(trees, settings.number_format)
        used = names_used(trees)
        self.unused_inputs = set() if settings.function or "inputs" in used else set(input_names) - used

        self.copies, in_place = self._support_files()
        files = {name: path for name, path in self.copies.items() if path.is_file()}
        self._watched = WatchedFiles(files | {f"{name} (in place)": path for name, path in in_place.items()})
        self._description = {
            **settings.model_dump(include={"command", "function", "prepare", "vars", "env", "number_format"}),
            "inputs": sorted(input_names),
            "templates": {name: fingerprint(source) for name, source in self._templates.sources.items()},
            "files": self._watched.fingerprints,
            "label": label,
        }
        self.core = fingerprint(self._description)
        self.recipe = self.core
        texts = [command.fixed_text() for command in self._commands.values()]
        skipped = [*settings.unwatched, *map(str, in_place.values())]
        self.named = NamedFiles(texts, root, labels, [*self.copies, *self._decks], skipped)

    @property
    def description(self) -> dict[str, Any]:
        return self._description | {NAMED: self.named.fingerprints, SETTLED: self.named.settled}

    def _support_files(self) -> tuple[dict[str, Path], dict[str, Path]]:
        """The files to copy into each run, and those that matter where they are."""
        copies = contents("copy", self.settings.copied, self.root)
        in_place = {n: path for n, path in contents("watch", self.settings.watch, self.root).items() if path.is_file()}
        if self.settings.function:
            files = source_files(self.settings.function, self.root)
            in_place |= {f"{path.parent.name}/{path.name}".removeprefix(f"{self.root.name}/"): path for path in files}
        for command in self._commands.values():
            copied, own = scripts_named(command.fixed_words(), self.root)
            copies |= copied
            in_place |= own
        return {name: path for name, path in copies.items() if name not in self._decks}, in_place

    @property
    def uses_mpi(self) -> bool:
        """Whether a command, or a script that it names, starts MPI processes."""
        files = source_files(self.settings.function, self.root) if self.settings.function else []
        texts = [path.read_text(errors="replace") for path in files]
        for command in self._commands.values():
            words = command.fixed_words()
            copied, own = scripts_named(words, self.root)
            decks = (name for deck, name in self._decks.items() if any(word.endswith(deck) for word in words))
            texts += [" ".join(words), *(self._templates.sources[name] for name in decks)]
            texts += [path.read_text(errors="replace") for path in (copied | own).values()]
        return any(map(_MPI_LAUNCHER.search, texts))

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
        self._rendered_decks(point)
        for command in self._commands.values():
            command.arguments(values)

    def run(
        self, point: Point, folder: Path, env: Mapping[str, str | None] | None = None, deadline: float = math.inf
    ) -> int:
        """Make a run in the empty ``folder``, and return its exit status. The settings' own env overrides ``env``."""
        values = self._values(point)
        self._fill(folder, point)
        self._watched.confirm_unchanged()
        settings = self.settings
        supervisor = Supervisor(folder, settings.timeout, deadline)
        variables = {**(env or {}), **settings.env}
        start = partial(supervisor.run, env=variables, wait=settings.background == "wait")
        prepare = self._commands.get("prepare")
        if prepare and (status := start(prepare.arguments(values), stdout=STDERR)):
            raise RunFailed(f"prepare ended with exit status {status}", status)
        if settings.function:
            arguments = {**settings.vars, **point}
            return call_function(settings.function, self.root, self.recipe, arguments, variables, supervisor)
        return start(self._commands["command"].arguments(values))

    def _rendered_decks(self, point: Point) -> dict[str, str]:
        values = self._values(point)
        decks = dict(zip(self._decks, self._templates.render(self._decks.values(), values), strict=True))
        labels = [value for value in point.values() if isinstance(value, str) and not is_plain(value)]
        for name, text in decks.items() if labels else ():
            if is_shell_script(name, text):
                decks[name] = self._script_with_labels(self._decks[name], values, labels)
        return decks

    def _script_with_labels(self, name: str, values: dict[str, Any], labels: list[str]) -> str:
        """A deck that is a shell script. Its vars may be code, but an input's label is text."""
        (script,), parts = self._templates.render_apart([name], values)
        kept = [slot(number) if any(label in part for label in labels) else part for number, part in enumerate(parts)]
        script = filled(script, kept)
        try:
            return filled(script, escaped(parts, ShellText({}).of_script(script)))
        except PolyfidError as error:
            raise PolyfidError(f"{name}: {error}") from None

    def _fill(self, folder: Path, point: Point) -> None:
        for name in (*self.copies, *self._decks):
            if "/" in name:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for name, source in self.copies.items():
            if source.is_dir():
                (folder / name).mkdir(exist_ok=True)
            else:
                copy_file(source, folder / name)
        for name, text in self._rendered_decks(point).items():
            (folder / name).write_bytes(text.encode())
            if text.startswith("#!"):
                (folder / name).chmod(0o755)
