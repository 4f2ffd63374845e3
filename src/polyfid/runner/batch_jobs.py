"""Keeping a number of batch jobs submitted, each with a Dask worker."""

import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polyfid.errors import PolyfidError
from polyfid.runner.batch_systems import listed_jobs, listing_command, other_cluster
from polyfid.runner.settings import ClusterSettings

# Failures in a row at which a slot is hopeless. Once some job has worked, the trouble is more likely to pass.
_TRIES_AT_FIRST, _TRIES_LATER = 4, 11
# The pause before a slot's next job doubles with each failure.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 300.0
_SHORTEST_POLL, _LONGEST_POLL = 2.0, 60.0
_COMMAND_SECONDS = 120
# For a job that is running to get its worker connected, and for one that the queue cannot be asked about to start.
_CONNECT_SECONDS, _UNSEEN_SECONDS = 1800.0, 45.0


@dataclass
class _Slot:
    """A place for one job at a time."""

    name: str
    submissions: int = 0
    job_id: str = ""
    submitted: float = 0.0
    started: float | None = None
    times_unlisted: int = 0
    failures: int = 0
    next_try: float = 0.0

    @property
    def worker(self) -> str:
        return f"{self.name}-{self.submissions}"


class Arrivals:
    """A plugin for the scheduler, which misses no worker however soon it dies."""

    def __init__(self) -> None:
        self.addresses: dict[str, str] = {}
        self.gone: set[str] = set()

    def add_worker(self, scheduler: Any, worker: str) -> None:
        self.addresses[worker] = scheduler.workers[worker].name

    def remove_worker(self, scheduler: Any, worker: str, **_: Any) -> None:
        self.gone.add(self.addresses.get(worker, ""))


class BatchJobs:
    """dask-jobqueue writes the scripts, but never learns of a job that fails before its worker connects. This does.

    ``job`` gives dask-jobqueue's job for the names of a worker and its slot, and lines to run first.
    """

    def __init__(
        self, settings: ClusterSettings, folder: Path, job: Callable[[str, str, list[str]], Any], arrivals: Arrivals
    ) -> None:
        self._settings, self._folder, self._job, self._arrivals = settings, folder, job, arrivals
        self._slots = [_Slot(f"slot{number}") for number in range(settings.jobs)]
        self._cancel_command: list[str] = []
        self._polled = 0.0
        self._trouble = ""

    def keep_submitted(self) -> None:
        """Replace the jobs that have ended. Raise once there is no hope of a worker."""
        joined = set(self._arrivals.addresses.copy().values())
        self._poll([slot for slot in self._slots if slot.job_id and slot.worker not in joined])
        for slot in self._slots:
            if slot.job_id and slot.worker in joined:
                slot.failures = 0
                if slot.worker in self._arrivals.gone:
                    self._cancel([slot])
            elif slot.job_id and self._has_died(slot):
                self._fail(slot, f"Job {slot.job_id} ended before its worker connected. {self._log(slot)}")
                self._cancel([slot])
            if not slot.job_id and time.monotonic() >= slot.next_try:
                self._submit(slot)
        tries = _TRIES_LATER if joined else _TRIES_AT_FIRST
        if all(slot.failures >= tries for slot in self._slots):
            raise PolyfidError(
                f"The cluster gives no workers: {tries} jobs in a row failed. Recorded runs are safe. Check the "
                f"[cluster] table, and run again.\n{self._trouble}"
            )

    def _submit(self, slot: _Slot) -> None:
        slot.submissions += 1
        state = self._state_file(slot)
        state.unlink(missing_ok=True)
        marks = [f"polyfid_state={state}", ': > "$polyfid_state"', """trap 'echo ended > "$polyfid_state"' EXIT"""]
        job = self._job(slot.worker, slot.name, marks)
        # dask-jobqueue quotes no path.
        text = re.sub(re.escape(str(self._folder)) + r"\S*", lambda path: shlex.quote(path[0]), job.job_script())
        script = state.with_suffix(".sh")
        script.write_text(text)
        self._cancel_command = [*shlex.split(job.cancel_command), *other_cluster(self._settings)]
        # bsub reads a script's directives only from its standard input.
        reads_input = self._settings.kind == "lsf"
        done = _call([*shlex.split(job.submit_command), *([] if reads_input else [str(script)])], text * reads_input)
        script.unlink()
        if not done.returncode and (found := re.search(job.job_id_regexp, done.stdout)):
            slot.job_id, slot.submitted, slot.started, slot.times_unlisted = found["job_id"], time.monotonic(), None, 0
        else:
            self._fail(slot, f"{job.submit_command} said: {(done.stderr + done.stdout).strip()}")

    def _fail(self, slot: _Slot, trouble: str) -> None:
        slot.next_try = time.monotonic() + min(_FIRST_PAUSE * 2 ** min(slot.failures, 20), _LONGEST_PAUSE)
        slot.failures += 1
        self._trouble = trouble

    def _state_file(self, slot: _Slot) -> Path:
        """The job makes it when it starts, and writes in it when it ends."""
        return self._folder / f"{slot.worker}.state"

    def _has_died(self, slot: _Slot) -> bool:
        if (state := self._state_file(slot)).exists():
            slot.started = slot.started or time.monotonic()
            if state.stat().st_size or time.monotonic() - slot.started > _CONNECT_SECONDS:
                return True
        # A queue can take a moment to list a new job.
        return slot.times_unlisted > 1

    def _poll(self, awaited: list[_Slot]) -> None:
        """Ask the queue about the jobs, less often the longer they have waited."""
        now = time.monotonic()
        wait = now - max((slot.submitted for slot in awaited), default=now)
        if not awaited or now - self._polled < min(max(wait / 4, _SHORTEST_POLL), _LONGEST_POLL):
            return
        self._polled, command = now, listing_command(self._settings)
        if shutil.which(command[0]):
            done = _call(command)
            if done.returncode and "No unfinished job" not in done.stderr:
                return
            listed = listed_jobs(done.stdout)
        else:
            listed = {slot.job_id for slot in awaited if now - (slot.started or slot.submitted) < _UNSEEN_SECONDS}
        for slot in awaited:
            slot.times_unlisted = 0 if slot.job_id in listed else slot.times_unlisted + 1

    def _log(self, slot: _Slot) -> str:
        name = re.compile(rf"(?<!\d){slot.job_id}\..*(err|out|ER|OU)$|\.[eo]{slot.job_id}$")
        logs = [path for path in self._folder.iterdir() if name.search(path.name)]
        lines = [line for path in sorted(logs) for line in path.read_text(errors="replace").splitlines()[-10:]]
        return "\n  | ".join([f"The logs are in {self._folder}.", *lines])

    def _cancel(self, slots: list[_Slot]) -> None:
        for slot in slots:
            if slot.job_id:
                _call([*self._cancel_command, slot.job_id])
                slot.job_id = ""
                self._state_file(slot).unlink(missing_ok=True)

    def close(self) -> None:
        self._cancel(self._slots)


def _call(command: list[str], text: str = "") -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(
            command, input=text, capture_output=True, text=True, errors="replace", timeout=_COMMAND_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))
