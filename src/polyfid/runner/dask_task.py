"""A run as a Dask worker makes it. Batch jobs load this module before they connect."""

import os
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

import psutil

from polyfid.runner.batch_systems import JOB_CLOCK, THREAD_VARIABLES, dask_module
from polyfid.runner.job import Job, SolverJob
from polyfid.runner.processes import OutOfTime
from polyfid.runner.record import Record
from polyfid.runner.workers import Postponed, WorkerLost

_LOADED = time.time()
_CONNECT_SECONDS = 5.0
_first_run: float | None = None
_has_ended_a_run = False


def perform_on_worker(job: Job, token: str, postponed: bool) -> Record:
    """Dask hands a dead worker's run to one worker after another. The second reports the loss instead."""
    global _has_ended_a_run
    distributed = dask_module("distributed")
    worker, begun = distributed.get_worker(), distributed.Event(token, distributed.get_client())
    if begun.is_set():
        begun.clear()
        raise WorkerLost(shared=worker.state.nthreads > 1)
    clock = _JobClock.of_this_job(postponed)
    if clock:
        clock.leave_if_over()
    begun.set()
    try:
        if not isinstance(job, SolverJob):
            return job.perform()
        job = replace(job, env=_threads_before_nanny() if worker.nanny else {})
        return clock.perform(job, worker) if clock else job.perform()
    finally:
        _has_ended_a_run = True
        begun.clear()


def _threads_before_nanny() -> dict[str, str | None]:
    """The nanny sets these to 1 for Dask's own threads. A solver gets what the worker was started with."""
    imposed = dask_module("dask").config.get("distributed.nanny.pre-spawn-environ")
    names = [name for name in THREAD_VARIABLES if imposed.get(name) == 1 and os.environ.get(name) == "1"]
    with suppress(psutil.Error):
        # This is the environment as the nanny got it, without what it has set since.
        original = psutil.Process(os.getppid()).environ()
        return {name: original.get(name) for name in names}
    return {}


class _JobClock:
    """Runs are ended just before the batch system would kill them, while it can still be told why."""

    def __init__(self, start: float, wall: float, postponed: bool) -> None:
        global _first_run
        slack, now = max(0.02 * wall, 2.0), time.time()
        self._end = start + wall
        self._deadline = self._end - min(slack, 0.1 * wall, 60.0)
        _first_run = _first_run or min(now, _LOADED + _CONNECT_SECONDS)
        # Whether no job could give the run much more time than this one does.
        self._is_new = now - _first_run < slack or (postponed and not _has_ended_a_run)

    @classmethod
    def of_this_job(cls, postponed: bool) -> "_JobClock | None":
        start, wall = map(float, os.environ.get(JOB_CLOCK, "0 0").split())
        return cls(start, wall, postponed) if wall else None

    def leave_if_over(self) -> None:
        """Dask then gives the run to another worker. Until the end, other runs may be sending their results."""
        if time.time() >= self._deadline and not self._is_new:
            time.sleep(max(self._end - time.time(), 0))
            os._exit(0)

    def perform(self, job: SolverJob, worker: Any) -> Record:
        started = time.time()
        try:
            return replace(job, deadline=self._deadline).perform()
        except OutOfTime:
            if not self._is_new:
                raise Postponed(next(iter(worker.state.total_resources))) from None
            return job.failed(
                "it takes longer than the wall time of a cluster job. Raise walltime, and use --retry-failed",
                time.time() - started,
            )
