"""A study file with the decks and programs that it names, read and checked."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.files.toml_file import read_toml
from polyfid.names import quoted, suggestion
from polyfid.runner.fingerprints import fingerprint
from polyfid.runner.reading import Reading
from polyfid.runner.simulator import Simulator
from polyfid.study.file import LevelSettings, StudyFile

DEFAULT_NAME = "study.toml"
_ONLY_LEVEL = "main"


@dataclass(frozen=True)
class StudyLevel:
    """A level. Its planned runs are the first ``runs`` points of the sequence that ``design`` identifies."""

    name: str
    simulator: Simulator
    reading: Reading
    runs: int
    design: str


class Definition:
    """What a study is, with its ``levels`` cheapest first. It loads neither SciPy nor pandas."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path, DEFAULT_NAME) if Path(path).is_dir() else Path(path)
        self.file = read_toml(self.path, StudyFile)
        self.root = self.path.parent.resolve()
        self.home = (self.root / f"{self.path.stem}.runs").resolve()
        self.model_path = self.path.with_suffix(".polyfid")
        self.levels: dict[str, StudyLevel] = {}
        for name, settings in (self.file.levels or {_ONLY_LEVEL: LevelSettings()}).items():
            with self.naming(name):
                self.levels[name] = self._level(name, settings)
        if self.file.budget is not None:
            with self.naming(None):
                self.file.budget.aim.columns(next(iter(self.levels.values())).reading.columns)

    @contextmanager
    def naming(self, level: str | None) -> Iterator[None]:
        """Put the file and the level, or else the budget, before the message of any mistake."""
        try:
            yield
        except PolyfidError as error:
            place = "budget" if level is None else f"levels.{level}" if self.file.levels else "simulator"
            raise PolyfidError(f"{self.path}, {place}: {error}") from None

    def _level(self, name: str, own: LevelSettings) -> StudyLevel:
        file, settings = self.file, own.over(self.file.simulator)
        if settings.runs is None and file.budget is None:
            raise PolyfidError("runs is missing. Add a line such as runs = 20, or budget = 20 above the first table.")
        if settings.runs is not None and file.budget is not None:
            raise PolyfidError("the study has a budget, which chooses the runs. Remove runs, or the budget.")
        if settings.cost and any(
            settings.cost < (level.simulator.settings.cost or 0) for level in self.levels.values()
        ):
            raise PolyfidError("cost is less than an earlier level's. Levels go from the cheapest to the best.")
        simulator = Simulator(settings, self.root, list(file.inputs))
        if any(level.simulator.recipe == simulator.recipe for level in self.levels.values()):
            simulator = Simulator(settings, self.root, list(file.inputs), label=name)
        laws = [
            (input_name, {key: value for key, value in law.items() if key != "unit"} if isinstance(law, dict) else law)
            for input_name, law in file.inputs.items()
        ]
        design = fingerprint([simulator.recipe, laws, file.correlation, file.seed])
        return StudyLevel(name, simulator, Reading(simulator, file.outputs | own.outputs), settings.runs or 0, design)

    def level(self, name: str) -> StudyLevel:
        if name not in self.levels:
            raise PolyfidError(f'{self.path} has no level "{name}". {suggestion(name, self.levels)}')
        return self.levels[name]

    def warn_of_slips(self) -> None:
        """Point out what is allowed, but is seldom meant."""
        simulators = [level.simulator for level in self.levels.values()]
        slips = []
        if unused := set.intersection(*(simulator.unused_inputs for simulator in simulators)):
            slips.append(f"no template or command uses {quoted(sorted(unused))}. Write {{{{ {min(unused)} }}}} in one.")
        if twins := [simulator.description["label"] for simulator in simulators if simulator.description["label"]]:
            slips.append(f"level {quoted(twins)} runs just what an earlier level does. Give it its own vars.")
        counts = [level.runs for level in self.levels.values() if level.runs]
        if counts and counts[-1] > counts[0]:
            slips.append("the last level has more runs than the first. Levels go from the cheapest to the best.")
        for slip in slips:
            warnings.warn(f"{self.path}: {slip}", PolyfidWarning, stacklevel=2)
