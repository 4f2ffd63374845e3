"""One run, as it is handed to a thread, a process or another machine."""

import re
import secrets
import time
from dataclasses import dataclass
from pathlib import Path

from polyfid.errors import PolyfidError
from polyfid.runner.reading import Reading
from polyfid.runner.record import Point, Record, RunFailed, write_receipt
from polyfid.runner.simulator import Simulator

# Exit statuses for SIGHUP, SIGINT, SIGKILL and SIGTERM, and for SIGXFSZ, directly and as a shell reports them.
_KILLED = {status for number in (1, 2, 9, 15) for status in (-number, 128 + number)}
_FILE_TOO_LARGE = (-25, 128 + 25)
_NO_SPACE = re.compile("No space left on device|Disk quota exceeded|File too large|File size limit exceeded")


def was_killed(record: Record) -> bool:
    """Whether the run was ended from outside, which says nothing about its inputs."""
    return not record.done and record.exit_status in _KILLED


@dataclass(frozen=True)
class Job:
    """A run to make under ``home / level``."""

    simulator: Simulator
    reading: Reading
    point: Point
    home: Path
    level: str
    number: int


def perform(job: Job) -> Record:
    """Make the run and judge it. Trouble that is not the run's own is raised, so that it is never recorded."""
    if not job.home.is_dir():
        raise PolyfidError(
            f"{job.home} is not visible to a worker. Keep the study in a folder that all machines share."
        )
    # Each attempt has a new folder, even when a scheduler repeats the job, so no stale file can pass for a result.
    name = f"{job.level}/{job.number:05d}-{secrets.token_hex(3)}"
    folder = job.home / name
    started = time.perf_counter()
    status: int | None
    try:
        folder.mkdir(parents=True)
        try:
            status, fault = job.simulator.run(job.point, folder), ""
        except RunFailed as failure:
            status, fault = failure.exit_status, str(failure)
        seconds = time.perf_counter() - started
        record = Record(job.simulator.recipe, job.point, name, time.time(), seconds, status, fault)
        record, _ = job.reading.judged(record, folder)
        if status in _FILE_TOO_LARGE or _NO_SPACE.search(record.log):
            raise OSError(0, "the solver ran out of disk space")
        if not was_killed(record):
            write_receipt(record, folder)
    except OSError as error:
        place = error.filename or folder
        raise PolyfidError(
            f"{place}: {error.strerror}. Recorded runs are safe: put this right, and run again."
        ) from None
    return record
