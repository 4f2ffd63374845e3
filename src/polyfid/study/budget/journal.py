"""What a study's campaign remembers beside the run store. It loads neither NumPy nor pandas."""

from typing import Any

from pydantic import BaseModel, ValidationError

from polyfid.archive.atomic import atomic_write
from polyfid.errors import PolyfidError
from polyfid.runner.fingerprints import fingerprint
from polyfid.runner.record import Point
from polyfid.study.definition import Definition

_NAME = "campaign.json"


class Journal(BaseModel):
    """``batch`` holds the runs last asked for. ``subject`` and ``terms`` identify the simulators and the budget."""

    subject: str
    terms: str
    rounds: list[dict[str, Any]] = []
    dropped: list[int] = []
    elapsed: float = 0.0
    planner: str = "pilot"
    batch: dict[str, list[Point]] = {}
    finished: bool = False

    @classmethod
    def of(cls, definition: Definition) -> "Journal":
        """Other simulators or inputs start a new journal. Other terms only set its batch aside."""
        levels, budget, path = definition.levels, definition.file.budget, definition.home / _NAME
        costs = [level.simulator.settings.cost for level in levels.values()]
        subject = fingerprint([[name, level.design, level.reading.key] for name, level in levels.items()])
        fresh = cls(subject=subject, terms=fingerprint([budget and budget.model_dump(), costs]))
        try:
            kept = cls.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return fresh
        except ValidationError:
            raise PolyfidError(f"{path} is damaged. Delete it: the campaign goes on from the recorded runs.") from None
        if kept.subject != fresh.subject:
            return fresh
        if kept.terms != fresh.terms:
            return fresh.model_copy(update={"rounds": kept.rounds, "elapsed": kept.elapsed})
        return kept

    def save(self, definition: Definition) -> None:
        with atomic_write(definition.home / _NAME) as stream:
            stream.write(self.model_dump_json().encode())
