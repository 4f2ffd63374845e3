"""Where jobs run: on this machine, on the caller's executor, or on a Dask cluster."""

import os
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from polyfid.errors import PolyfidError
from polyfid.runner.executors import InPlace, LastingPool, pool_class
from polyfid.runner.job import Job, perform
from polyfid.runner.processes import end_runs
from polyfid.runner.record import Record

_STOP_ROUNDS, _STOP_PAUSE = 20, 0.1


class WorkerLost(Exception):
    """The worker died while it had the run. If it was ``shared`` with other runs, any of them may be the cause."""

    def __init__(self, shared: bool) -> None:
        super().__init__(shared)
        self.shared = shared


class Postponed(Exception):
    """The run was ended, through no fault of its own, with the batch job in the slot that this names."""


def checked_jobs(jobs: int) -> int:
    if not isinstance(jobs, int) or jobs < 1:
        raise PolyfidError(f"jobs={jobs!r} is not a count. Give the number of runs to make at once, from 1.")
    return jobs


class Workers:
    """An executor, and how many runs it makes at once. Without one, solvers are processes on this machine."""

    def __init__(self, executor: Executor | None = None, jobs: int | None = None) -> None:
        if executor is not None and not callable(getattr(executor, "submit", None)):
            raise PolyfidError(f"executor must be a concurrent.futures executor, not {type(executor).__name__}.")
        if jobs is None:
            # The interface has no way to ask for the size, but the standard pools all keep it under this name.
            jobs = 1 if executor is None else getattr(executor, "_max_workers", max(64, os.cpu_count() or 1))
        self._jobs = checked_jobs(jobs)
        self.in_this_process = isinstance(executor, InPlace | ThreadPoolExecutor | None)
        self._owned = executor is None
        if executor is not None and pool_class(executor):
            executor, self._owned = LastingPool(executor), True
        # Each thread only waits for its solver.
        self._executor = executor or ThreadPoolExecutor(self._jobs, thread_name_prefix="polyfid-run")

    def capacity(self) -> int:
        return self._jobs

    def submit(self, job: Job) -> Future[Record]:
        return self._executor.submit(perform, job)

    def result(self, future: Future[Record]) -> Record:
        """The record of a job that has ended. Each executor's word for a dead worker becomes ``WorkerLost``."""
        try:
            return future.result()
        except BrokenProcessPool:
            raise WorkerLost(shared=False) from None
        except Exception as error:
            if type(error).__name__ == "KilledWorker":  # Dask's, which need not be installed.
                raise WorkerLost(shared=True) from None
            raise

    def stop(self, futures: list[Future[Record]], home: Path | None) -> None:
        """End the runs in progress, as far as they can be reached: those with folders under ``home``."""
        running = [future for future in futures if not future.cancel()]
        if home is None:
            return
        # A job can be between two of its steps, and start the next after a round has passed.
        for _ in range(_STOP_ROUNDS):
            end_runs(home)
            if not wait(running, _STOP_PAUSE).not_done:
                break

    def close(self) -> None:
        if self._owned:
            self._executor.shutdown(wait=False, cancel_futures=True)
