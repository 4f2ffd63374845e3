"""One run, as it is handed to a thread, a process or another machine."""

import math
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from polyfid.errors import PolyfidError
from polyfid.runner.disk import ran_out_of_space
from polyfid.runner.reading import Reading
from polyfid.runner.record import Point, Record, RunFailed, write_receipt
from polyfid.runner.simulator import Simulator

# Exit statuses for SIGHUP, SIGINT, SIGKILL and SIGTERM, directly and as a shell reports them.
_KILLED = {status for number in (1, 2, 9, 15) for status in (-number, 128 + number)}


def was_killed(record: Record) -> bool:
    """Whether the run was ended from outside, which says nothing about its inputs."""
    return not record.done and record.exit_status in _KILLED


class Job(Protocol):
    """A run to make. It can be pickled, if the user's own function can."""

    @property
    def point(self) -> Point: ...

    @property
    def recipe(self) -> str: ...

    def perform(self) -> Record:
        """Make the run and judge it. Trouble that is not the run's own is raised, so that it is never recorded."""

    def failed(self, reason: str) -> Record:
        """The record of a run that could not give its own."""


def perform(job: Job) -> Record:
    return job.perform()


@dataclass(frozen=True)
class SolverJob:
    """A run to make under ``home / level``."""

    simulator: Simulator
    reading: Reading
    point: Point
    home: Path
    level: str
    number: int
    env: dict[str, str | None] = field(default_factory=dict)
    deadline: float = math.inf

    @property
    def recipe(self) -> str:
        return self.simulator.recipe

    def perform(self) -> Record:
        if not self.home.is_dir():
            raise PolyfidError(
                f"{self.home} is not visible to a worker. Keep the study in a folder that all machines share."
            )
        started = time.perf_counter()
        status: int | None
        with self._in_folder() as folder:
            try:
                status, fault = self.simulator.run(self.point, folder, self.env, self.deadline), ""
            except RunFailed as failure:
                status, fault = failure.exit_status, str(failure)
            return self._recorded(folder, time.perf_counter() - started, status, fault)

    def failed(self, reason: str, seconds: float | None = None) -> Record:
        with self._in_folder(next(self.home.glob(f"{self._prefix}*"), None)) as folder:
            return self._recorded(folder, seconds, None, reason)

    @property
    def _prefix(self) -> str:
        return f"{self.level}/{self.number:05d}-"

    @contextmanager
    def _in_folder(self, existing: Path | None = None) -> Iterator[Path]:
        # Each attempt has a new folder, even when a scheduler repeats the job, so no stale file can pass for a result.
        folder = existing or self.home / f"{self._prefix}{secrets.token_hex(3)}"
        try:
            folder.mkdir(parents=True, exist_ok=bool(existing))
            yield folder
        except OSError as error:
            place = error.filename or folder
            raise PolyfidError(
                f"{place}: {error.strerror}. Recorded runs are safe: put this right, and run again."
            ) from None

    def _recorded(self, folder: Path, seconds: float | None, status: int | None, fault: str) -> Record:
        name = f"{self.level}/{folder.name}"
        record = Record(self.recipe, self.point, name, time.time(), seconds, status, fault)
        record, _ = self.reading.judged(record, folder)
        if ran_out_of_space(record, folder):
            raise OSError(0, "the solver ran out of disk space")
        if not was_killed(record):
            write_receipt(record, folder)
        return record
