"""Runs on a Dask cluster: one that exists, or one started through SLURM or PBS."""

import math
import re
import shlex
import shutil
import sys
import time
import warnings
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.runner.processes import end_runs
from polyfid.runner.record import Record
from polyfid.runner.settings import ClusterSettings
from polyfid.runner.workers import Workers, checked_jobs

_CONNECT_SECONDS = 15
_CENSUS_SECONDS = 2.0
_PATIENCE_SECONDS = 30.0
_JOB_FOLDER = ".cluster"
# Dask's status pages cannot be switched off altogether, so they are kept off the network.
_STATUS_PAGES = "127.0.0.1:0"


def _dask_module(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise PolyfidError(f'A cluster needs {name}. In polyfid\'s checkout, run: pip install ".[dask]"') from None


def _job_options(settings: ClusterSettings) -> dict[str, Any]:
    """One Dask worker in each batch job, with a thread for each run; the job's other cores are the solver's."""
    options = {
        "cores": settings.runs_per_job,
        "processes": 1,
        "memory": settings.memory,
        "walltime": settings.walltime,
        "queue": settings.queue,
        "account": settings.account,
        "interface": settings.interface,
        "python": shlex.quote(sys.executable),
        "job_name": "polyfid",
        "job_extra_directives": settings.directives,
        "job_script_prologue": settings.prologue,
        "worker_extra_args": ["--no-dashboard", "--dashboard-address", _STATUS_PAGES],
    }
    cores = max(settings.cores, settings.runs_per_job)
    if settings.kind == "slurm":
        return options | {"job_cpu": cores}
    megabytes = -(-_dask_module("dask.utils").parse_bytes(settings.memory) // 2**20)
    return options | {"resource_spec": f"select=1:ncpus={cores}:mem={megabytes}MB"}


def _cluster_class(settings: ClusterSettings) -> Any:
    return getattr(_dask_module("dask_jobqueue"), f"{settings.kind.upper()}Cluster")


def _mended(job_class: Any, folder: Path) -> Any:
    """``job_class``, able to work in a ``folder`` with spaces in its path, and to close after a refusal."""

    class Job(job_class):
        def job_script(self) -> str:
            return re.sub(re.escape(str(folder)) + r"\S*", lambda path: shlex.quote(path[0]), super().job_script())

        async def close(self) -> None:
            await super().close()
            self.status = _dask_module("distributed.core").Status.closed

    return Job


def job_script(settings: ClusterSettings) -> str:
    """The script of each batch job, but for the scheduler's address, the keys and the log's place."""
    job = _cluster_class(settings).job_cls("tls://SCHEDULER:PORT", name="polyfid-0", **_job_options(settings))
    return str(job.job_script())


class DaskWorkers(Workers):
    """The scheduler at an address, or a cluster to start. Nothing is contacted until a run needs it."""

    def __init__(self, cluster: str | ClusterSettings, home: Path, jobs: int | None = None) -> None:
        self._cluster = cluster
        self._home = home
        self._limit = None if jobs is None else checked_jobs(jobs)
        self._opened = ExitStack()
        self._threads, self._counted = 0, -math.inf
        self._idle_since: float | None = None

    @cached_property
    def _client(self) -> Any:
        target = self._cluster if isinstance(self._cluster, str) else self._started(self._cluster)
        try:
            client = _dask_module("distributed").Client(target, timeout=_CONNECT_SECONDS, set_as_default=False)
        except PolyfidError:
            raise
        except (OSError, ValueError) as error:
            raise PolyfidError(
                f"No Dask scheduler answers at {target} ({error}). Check the address, as in tcp://host:8786."
            ) from None
        self._opened.callback(client.close)
        return client

    def _started(self, settings: ClusterSettings) -> Any:
        cluster_class = _cluster_class(settings)
        if not shutil.which(submit := cluster_class.job_cls.submit_command):
            raise PolyfidError(f"{submit} was not found. Run this on the cluster's login node, or use --local.")
        _dask_module("cryptography")
        folder = self._home / _JOB_FOLDER
        folder.mkdir(mode=0o700, exist_ok=True)
        try:
            # Without keys, anyone who could reach the scheduler's port could run code as this user.
            cluster = cluster_class(
                **_job_options(settings),
                job_cls=_mended(cluster_class.job_cls, folder),
                security=True,
                shared_temp_directory=str(folder),
                log_directory=str(folder),
                scheduler_options={"dashboard": False, "dashboard_address": _STATUS_PAGES},
            )
            self._opened.callback(cluster.close)
            cluster.sync(_submit_jobs, cluster, settings.jobs)
        except (RuntimeError, ValueError) as error:
            raise PolyfidError(f"The cluster could not be started. Check the [cluster] table.\n{error}") from None
        return cluster

    def capacity(self) -> int:
        if time.monotonic() - self._counted > _CENSUS_SECONDS:
            self._take_census()
        cluster = self._cluster
        return self._limit or (
            max(1, self._threads) if isinstance(cluster, str) else cluster.jobs * cluster.runs_per_job
        )

    def _take_census(self) -> None:
        self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        hint = ""
        if not isinstance(self._cluster, str):
            # This replaces any job that has ended, as at its wall time.
            self._client.cluster.scale(jobs=self._cluster.jobs)
            hint = f" If the jobs are no longer queued, their logs in {self._home / _JOB_FOLDER} say why."
        if self._threads or self._idle_since is None:
            self._idle_since = self._counted
        elif self._counted - self._idle_since > _PATIENCE_SECONDS:
            warnings.warn(f"The cluster has no workers; still waiting.{hint}", PolyfidWarning, stacklevel=1)
            self._idle_since = math.inf

    @cached_property
    def _executor(self) -> Any:  # type: ignore[override]
        return self._client.get_executor(pure=False)

    def stop(self, futures: list[Future[Record]], home: Path | None) -> None:
        for future in futures:
            future.cancel()
        if futures and home:
            with suppress(OSError):
                self._client.run(end_runs, home, on_error="ignore")

    def close(self) -> None:
        self._opened.close()


async def _submit_jobs(cluster: Any, count: int) -> None:
    """Wait for each submission, since otherwise a refusal from the queue is only logged."""
    cluster.scale(jobs=count)
    await cluster
    for job in cluster.workers.values():
        await job
