"""How far a study has come."""

from dataclasses import asdict, dataclass
from typing import Any

from polyfid.runner.store import RunStore, is_running
from polyfid.study.definition import Definition

_REASONS_SHOWN = 3


def duration(seconds: float | None) -> str:
    """A time in the unit that suits it."""
    if seconds is None:
        return "-"
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 1.5 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.2g} s"


@dataclass(frozen=True)
class Failure:
    """A reason for failure, how many runs had it, and the folder of one."""

    reason: str
    count: int
    folder: str


@dataclass(frozen=True)
class LevelStatus:
    """``done``, ``failed`` and ``pending`` count the planned runs; ``extra`` counts other good runs, as imported."""

    name: str
    done: int
    failed: int
    pending: int
    extra: int
    seconds_per_run: float | None
    failures: tuple[Failure, ...]


@dataclass(frozen=True)
class StudyStatus:
    """The counts over all levels. ``outdated`` runs were made with a deck or command that has changed since."""

    done: int
    failed: int
    pending: int
    outdated: int
    running: bool
    levels: tuple[LevelStatus, ...]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        width = max(len("level"), *(len(level.name) for level in self.levels))
        rows = [("level", "done", "failed", "pending", "extra", "time a run")] + [
            (level.name, level.done, level.failed, level.pending, level.extra, duration(level.seconds_per_run))
            for level in self.levels
        ]
        lines = [
            f"{name:<{width}}" + "".join(f"{cell:>9}" for cell in cells) + f"{time:>12}" for name, *cells, time in rows
        ]
        for level in self.levels:
            for failure in level.failures:
                example = f" (see {failure.folder})" if failure.folder else ""
                lines.append(f"{level.name}: {failure.count} failed: {failure.reason}{example}")
        if self.outdated:
            lines.append(f"{self.outdated} runs of an earlier deck or command are kept, but not used.")
        if self.running:
            lines.append("The study is running.")
        return "\n".join(lines)


def read_status(definition: Definition) -> StudyStatus:
    """The counts as the store has them. It can be asked while the study runs."""
    levels = []
    with RunStore(definition.home) as store:
        tally = store.tally()
        for level in definition.levels.values():
            recipe = level.simulator.recipe
            all_done, all_failed, seconds = tally.pop(recipe, (0, 0, None))
            done, failed = store.planned_tally(recipe, level.design, level.runs)
            failures = tuple(
                Failure(reason, count, folder and f"{definition.home.name}/{folder}")
                for reason, count, folder in (store.failures(recipe, _REASONS_SHOWN) if all_failed else ())
            )
            pending, extra = level.runs - done - failed, max(0, all_done - done)
            levels.append(LevelStatus(level.name, done, failed, pending, extra, seconds, failures))
    return StudyStatus(
        done=sum(level.done for level in levels),
        failed=sum(level.failed for level in levels),
        pending=sum(level.pending for level in levels),
        outdated=sum(done + failed for done, failed, _ in tally.values()),
        running=is_running(definition.home),
        levels=tuple(levels),
    )
