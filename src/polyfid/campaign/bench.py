"""What a campaign needs of the place where its runs are made, and what it remembers beside them."""

from dataclasses import dataclass, field, replace
from typing import Protocol

from polyfid.arrays import Array
from polyfid.campaign.closing import Design
from polyfid.campaign.journal import Journal
from polyfid.models.campaign import Round
from polyfid.models.runs import Runs


@dataclass
class Progress:
    """All that a campaign remembers beside its runs."""

    rounds: list[Round] = field(default_factory=list)
    dropped: list[int] = field(default_factory=list)
    elapsed: float = 0.0
    planner: str = "pilot"
    """What chose the latest batch."""
    designs: list[Design] = field(default_factory=list)
    """Those of the closing runs."""

    @classmethod
    def of(cls, journal: Journal) -> "Progress":
        rounds = [replace(Round(**step), runs=tuple(step["runs"])) for step in journal.rounds]
        return cls(rounds, list(journal.dropped), journal.elapsed, journal.planner, journal.designs)


class Bench(Protocol):
    """Where the runs are made and kept. Levels are listed cheapest first."""

    names: list[str]
    costs: list[float | None]
    progress: Progress

    @property
    def output_names(self) -> list[str]: ...

    @property
    def flat(self) -> bool: ...

    def workers(self) -> int: ...

    def as_run(self, X: Array) -> Array:
        """Coded points as the top level's simulator would get them."""

    def resume(self) -> None:
        """Make what is left of an interrupted batch."""

    def run(self, points: list[Array]) -> None:
        """Note these runs, with ``progress``, and make them."""

    def remember(self) -> None:
        """Keep ``progress`` as it is now."""

    def tables(self) -> list[Runs]:
        """Every run so far, with NaN for those that failed."""

    def seconds(self) -> list[Array]:
        """How long each run took that counts against the budget."""

    def failure(self, level: int) -> str:
        """Why one of the level's runs failed."""
