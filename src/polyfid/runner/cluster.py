"""Runs on a Dask cluster: one that exists, or one started through a batch system."""

import math
import secrets
import shutil
import time
import warnings
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.runner.batch_jobs import Arrivals, BatchJobs
from polyfid.runner.batch_systems import STATUS_PAGES, cluster_class, dask_module, job_options
from polyfid.runner.dask_task import perform_on_worker
from polyfid.runner.fingerprints import fingerprint
from polyfid.runner.job import Job
from polyfid.runner.processes import end_runs
from polyfid.runner.record import Record
from polyfid.runner.settings import ClusterSettings
from polyfid.runner.workers import Postponed, Workers, checked_jobs

_CONNECT_SECONDS = 15
_CENSUS_SECONDS = 2.0
_PATIENCE_SECONDS = 30.0
_JOB_FOLDER = ".cluster"


def workers_on(executor: Any, jobs: int | None = None) -> Workers:
    """The workers of the caller's executor, which may be a Dask client's."""
    if not type(executor).__module__.startswith("distributed."):
        return Workers(executor, jobs)
    return _DaskExecutor(executor.get_executor() if hasattr(executor, "get_executor") else executor, jobs)


class _DaskExecutor(Workers):
    def submit(self, job: Job, slot: str | None = None) -> Future[Record]:
        """With a ``slot``, the run waits for the batch job there, and goes before any other."""
        token = f"polyfid-{secrets.token_hex(8)}"
        options: dict[str, Any] = {"key": token} | ({"resources": {slot: 1}, "priority": 1} if slot else {})
        return self._executor.submit(perform_on_worker, job, token, slot is not None, **options)


class DaskWorkers(_DaskExecutor):
    """The scheduler at an address. Nothing is contacted until a run needs it."""

    _hint = ""

    def __init__(self, address: str, jobs: int | None = None) -> None:
        self._address = address
        self._limit = None if jobs is None else checked_jobs(jobs)
        self._opened = ExitStack()
        self._threads, self._counted = 0, -math.inf
        self._idle_since: float | None = None

    def _target(self) -> Any:
        return self._address

    @cached_property
    def _client(self) -> Any:
        target = self._target()
        try:
            client = dask_module("distributed").Client(target, timeout=_CONNECT_SECONDS, set_as_default=False)
        except PolyfidError:
            raise
        except (OSError, ValueError) as error:
            raise PolyfidError(
                f"No Dask scheduler answers at {target} ({error}). Check the address, as in tcp://host:8786."
            ) from None
        self._opened.callback(client.close)
        return client

    def capacity(self) -> int:
        if time.monotonic() - self._counted > _CENSUS_SECONDS:
            self._take_census()
        return self._limit or max(1, self._threads)

    def _take_census(self) -> None:
        self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        if self._threads or self._idle_since is None:
            self._idle_since = self._counted
        elif self._counted - self._idle_since > _PATIENCE_SECONDS:
            warnings.warn(f"The cluster has no workers; still waiting.{self._hint}", PolyfidWarning, stacklevel=1)
            self._idle_since = math.inf

    @cached_property
    def _executor(self) -> Any:  # type: ignore[override]
        return self._client.get_executor()

    def stop(self, futures: list[Future[Record]], home: Path | None) -> None:
        for future in futures:
            future.cancel()
        if futures and home:
            with suppress(OSError):
                self._client.run(end_runs, home, on_error="ignore")

    def close(self) -> None:
        self._opened.close()


class BatchWorkers(DaskWorkers):
    """A scheduler in this process, with workers in batch jobs."""

    _hint = " Its jobs are in the queue."

    def __init__(self, settings: ClusterSettings, home: Path, jobs: int | None = None) -> None:
        super().__init__("", settings.jobs * settings.runs_per_job if jobs is None else jobs)
        self._settings, self._folder = settings, home / _JOB_FOLDER
        self._slot_of: dict[str, str] = {}

    def _target(self) -> Any:
        kind = cluster_class(self._settings)
        if not shutil.which(submit := kind.job_cls.submit_command):
            raise PolyfidError(f"{submit} was not found. Run this on the cluster's login node, or use --local.")
        dask_module("cryptography")
        self._folder.mkdir(mode=0o700, exist_ok=True)
        try:
            # Without keys, anyone who could reach the scheduler's port could run code as this user.
            cluster = kind(
                **job_options(self._settings),
                security=True,
                shared_temp_directory=str(self._folder),
                log_directory=str(self._folder),
                # The dispatcher, and not Dask, decides when a run is to blame for the end of its workers.
                scheduler_options={"dashboard": False, "dashboard_address": STATUS_PAGES, "allowed_failures": 10**9},
            )
        except (RuntimeError, ValueError) as error:
            raise PolyfidError(f"The cluster could not be started. Check the [cluster] table.\n{error}") from None
        self._opened.callback(cluster.close)
        arrivals = type("Arrivals", (Arrivals, dask_module("distributed").SchedulerPlugin), {})()
        cluster.scheduler.add_plugin(arrivals)
        self._batch_jobs = BatchJobs(self._settings, self._folder, partial(_batch_job, cluster), arrivals)
        self._opened.callback(self._batch_jobs.close)
        return cluster

    def _take_census(self) -> None:
        super()._take_census()
        self._batch_jobs.keep_submitted()

    def submit(self, job: Job, slot: str | None = None) -> Future[Record]:
        """A run that came too late in one job is the first of the job that replaces it."""
        key = fingerprint([job.recipe, job.point])
        future = super().submit(job, self._slot_of.pop(key, slot))
        future.add_done_callback(partial(self._note_postponed, key))
        return future

    def _note_postponed(self, key: str, future: Future[Record]) -> None:
        if not future.cancelled() and isinstance(error := future.exception(), Postponed):
            self._slot_of[key] = error.args[0]


def _batch_job(cluster: Any, worker: str, slot: str, first_lines: list[str]) -> Any:
    options = dict(cluster.new_spec["options"])
    options["job_script_prologue"] = first_lines + options["job_script_prologue"]
    options["worker_extra_args"] = [*options["worker_extra_args"], "--resources", f"{slot}={options['cores']}"]
    return cluster.job_cls(cluster.scheduler_address, name=worker, **options)
