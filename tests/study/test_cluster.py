"""Real Dask schedulers and workers, all on the loopback interface."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pandas as pd
import psutil
import pytest

from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.runner import cluster

distributed = pytest.importorskip("distributed", reason="needs the dask extra")

LOOPBACK = next(name for name in psutil.net_if_addrs() if name.startswith("lo"))
CLUSTER = f"""
[cluster]
kind = "slurm"
jobs = 1
cores = 8
runs_per_job = 2
memory = "16 GB"
walltime = "02:00:00"
queue = "short"
account = "wing"
interface = "{LOOPBACK}"
directives = ["--constraint=avx2"]
prologue = ["export SOLVER_HOME=/opt/solver"]
"""


def test_losing_a_worker_mid_study_changes_nothing(bench, other_bench):
    # The fifth run kills the worker that started it, and is left running.
    kill = 'if [ $(wc -l < "$study/calls") -ge 5 ] && mkdir "$study/once"; then'
    kill += ' echo $$ > "$study/pids"; kill -9 $PPID; exec sleep 300; fi'
    study, reference = bench.study(6, coarse=12, before=kill), other_bench.study(6, coarse=12)
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=0, scheduler_port=0, **local) as dask, distributed.Client(dask) as client:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", dask.scheduler_address, "--nthreads", "1"]
        command += ["--no-nanny", "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=60)
            assert study.simulate(scheduler=dask.scheduler_address).done == 18
            assert sorted(str(worker.poll()) for worker in workers) == ["-9", "None"]
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    reference.simulate()
    pd.testing.assert_frame_equal(bench.results(study), bench.results(reference))
    bench.wait_for(lambda: not bench.alive(), 20)


def test_an_absent_scheduler_is_named(bench, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(PolyfidError, match=f"No Dask scheduler answers at {address}"):
            bench.study().simulate(scheduler=address)


def test_a_broken_executor_leaves_its_runs_pending(bench):
    class Broken(ThreadPoolExecutor):
        def submit(self, function, job):
            return super().submit(function if job.number < 3 else float, job)

    study = bench.study()
    with Broken(1) as executor, pytest.raises(PolyfidError, match="The executor lost a run"):
        study.simulate(executor=executor)
    assert (study.status().done, study.status().pending) == (2, 6)


def test_the_job_scripts(bench):
    slurm = bench.study(outputs=CLUSTER).job_script().splitlines()
    directives = ["-p short", "-A wing", "--cpus-per-task=8", "--mem=15G", "-t 02:00:00", "--constraint=avx2"]
    assert {f"#SBATCH {directive}" for directive in directives} < set(slurm)
    assert slurm[-2] == "export SOLVER_HOME=/opt/solver"
    assert slurm[-1].startswith(f"{sys.executable} -m distributed.cli.dask_worker") and "--nthreads 2" in slurm[-1]
    pbs = bench.study(outputs=CLUSTER.replace("slurm", "pbs")).job_script().splitlines()
    assert {"#PBS -q short", "#PBS -l select=1:ncpus=8:mem=15259MB", "#PBS -l walltime=02:00:00"} < set(pbs)


@pytest.fixture
def queue(tmp_path, monkeypatch):
    """A stand-in for SLURM that starts each job on this machine, unless it asks for the account "nobody"."""
    scripts = {
        "sbatch": f"""
            grep -q nobody "$1" && echo "invalid account" >&2 && exit 1
            cp "$1" {tmp_path}/job.sh
            setsid bash {tmp_path}/job.sh > {tmp_path}/job.log 2>&1 &
            echo $! | tee -a {tmp_path}/jobs
        """,
        "scancel": f'grep -qx "$1" {tmp_path}/jobs && kill -9 -"$1" && touch {tmp_path}/cancelled',
    }
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    yield tmp_path
    if (tmp_path / "jobs").exists() and not (tmp_path / "cancelled").exists():
        for job in (tmp_path / "jobs").read_text().split():
            with suppress(ProcessLookupError):
                os.killpg(int(job), 9)


def test_a_study_starts_an_encrypted_cluster_replaces_an_ended_job_and_gives_it_back(bench, queue, monkeypatch):
    before = f"""
        [ "$SOLVER_HOME" = /opt/solver ] || exit 1
        [ "$large" = 1 ] && mkdir "$study/once" && kill -9 -$(cat {queue}/jobs)
    """
    study = bench.study(4, before=before, outputs=CLUSTER)
    monkeypatch.setattr(cluster, "_CENSUS_SECONDS", 0.1)
    monkeypatch.setattr(cluster, "_PATIENCE_SECONDS", 0)
    deadline = time.monotonic() + 90
    with (
        pytest.importorskip("dask").config.set({"distributed.deploy.lost-worker-timeout": "0.1s"}),
        pytest.warns(PolyfidWarning, match="no workers; still waiting"),
    ):
        assert study.simulate(progress=lambda _: time.monotonic() < deadline or pytest.fail("no worker came")).done == 4
    script = (queue / "job.sh").read_text()
    assert "tls://127.0.0.1:" in script and "--tls-key" in script and (queue / "cancelled").exists()
    study.simulate()
    assert len((queue / "jobs").read_text().split()) == 2


def test_a_refusal_from_the_queue_is_shown(bench, queue):
    study = bench.study(4, outputs=CLUSTER.replace("wing", "nobody"))
    with pytest.raises(PolyfidError, match="invalid account"):
        study.simulate()
    assert study.simulate(local=True).done == 4
