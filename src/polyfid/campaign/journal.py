"""What a campaign remembers beside the run store. It loads neither NumPy nor pandas."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from polyfid.archive.atomic import atomic_write
from polyfid.errors import PolyfidError
from polyfid.runner.fingerprints import fingerprint
from polyfid.runner.record import Point

_NAME = "campaign.json"


class Journal(BaseModel):
    """``batch`` holds the runs last asked for. ``subject`` and ``terms`` identify the simulators and the budget.

    ``goal`` identifies what the best values in ``rounds`` are of.
    """

    subject: str
    terms: str
    goal: str = ""
    rounds: list[dict[str, Any]] = []
    dropped: list[int] = []
    elapsed: float = 0.0
    planner: str = "pilot"
    batch: dict[str, list[Point]] = {}
    designs: list[dict[str, Any]] = []
    finished: bool = False

    @classmethod
    def read(cls, home: Path | None, subject: Any, terms: Any, goal: Any) -> "Journal":
        """Other simulators or inputs start a new journal. Other terms only set its batch aside."""
        fresh = cls(subject=fingerprint(subject), terms=fingerprint(terms), goal=fingerprint(goal))
        if home is None:
            return fresh
        path = home / _NAME
        try:
            kept = cls.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return fresh
        except ValidationError:
            raise PolyfidError(f"{path} is damaged. Delete it: the campaign goes on from the recorded runs.") from None
        if kept.subject != fresh.subject:
            return fresh
        if kept.terms != fresh.terms:
            rounds = [step if kept.goal == fresh.goal else step | {"best": None} for step in kept.rounds]
            return fresh.model_copy(update={"rounds": rounds, "elapsed": kept.elapsed})
        return kept.model_copy(update={"goal": fresh.goal})

    def save(self, home: Path) -> None:
        with atomic_write(home / _NAME) as stream:
            stream.write(self.model_dump_json().encode())
