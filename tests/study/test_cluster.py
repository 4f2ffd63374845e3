"""Real Dask schedulers and workers, all on the loopback interface."""

import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pandas as pd
import psutil
import pytest
from scipy import stats

import polyfid as pf
from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.runner import batch_jobs, batch_systems, cluster
from polyfid.runner.settings import ClusterSettings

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


def test_the_job_scripts_of_lsf_and_sge(bench):
    lsf = bench.study(outputs=CLUSTER.replace("slurm", "lsf")).job_script().splitlines()
    assert {f"#BSUB {line}" for line in ("-q short", '-P "wing"', "-n 8", '-R "span[hosts=1]"', "-W 02:00")} < set(lsf)
    sge = bench.study(outputs=CLUSTER.replace("slurm", "sge")).job_script().splitlines()
    assert {f"#$ {line}" for line in ("-P wing", "-pe smp 8", "-l h_rt=02:00:00", "-l mem_free=1908M")} < set(sge)


def test_an_mpi_solver_gets_a_slot_for_each_core_or_task(bench):
    def script(before, table):
        return bench.study(before=before, outputs=table.replace("runs_per_job = 2", "")).job_script()

    slurm = script("mpirun -np 8 solver", CLUSTER)
    assert all(text in slurm for text in ("-N 1\n", "-n 8\n", "--cpus-per-task=1\n", "OMP_NUM_THREADS=1"))
    assert "#SBATCH -n 1\n" not in slurm and "#SBATCH -n 1\n" in script("# no mpirun; srun solver", CLUSTER)
    hybrid = script("", CLUSTER + "tasks = 2")
    assert all(text in hybrid for text in ("-n 2\n", "--cpus-per-task=4\n", "OMP_NUM_THREADS=4"))
    assert "ncpus=8:mpiprocs=8:" in script("srun -n 8 solver", CLUSTER.replace("slurm", "pbs"))
    with pytest.raises(PolyfidError, match="multiple of tasks"):
        script("", CLUSTER + "tasks = 3")


@pytest.mark.parametrize(
    ("kind", "walltime", "seconds"),
    [
        ("slurm", "90", 5400),
        ("slurm", "10:30", 630),
        ("slurm", "1-02", 93600),
        ("lsf", "2:30", 9000),
        ("pbs", "90", 90),
    ],
)
def test_a_wall_time_means_what_it_does_to_the_batch_system(kind, walltime, seconds):
    assert batch_systems.wall_seconds(ClusterSettings(kind=kind, jobs=1, memory="1G", walltime=walltime)) == seconds


def test_finished_and_stuck_jobs_do_not_count_as_listed():
    listing = (
        "Job ID  Name\n------\n11.head me batch polyfid R 00:01\n12.head me batch polyfid C --\n  13 0.5 me Eqw\n14\n"
    )
    assert batch_systems.listed_jobs(listing) == {"11", "14"}


@pytest.fixture
def queue(tmp_path, monkeypatch):
    """Stand-ins that start each job on this machine. The nth line of `faults` is run before the nth submission."""
    submit = f"""
        cd {tmp_path}
        cat "$@" > job.sh
        grep -q nobody job.sh && echo "invalid account" >&2 && exit 1
        echo >> submissions
        eval "$(sed -n "$(wc -l < submissions)p" faults)"
        tasks=$(sed -n 's/^#SBATCH -n //p' job.sh)
        export SLURM_JOBID=1 SLURM_NODELIST=localhost SLURM_TASKS_PER_NODE=$tasks
        setsid bash -c "$(cat job.sh)" > job.log 2>&1 &
        echo $! >> jobs
        echo "Job <$!> is submitted"
    """
    cancel = f'grep -qx "$1" {tmp_path}/jobs && kill -9 -"$1" && touch {tmp_path}/cancelled'
    listing = f"cat {tmp_path}/jobs"
    (tmp_path / "faults").touch()
    (tmp_path / "jobs").touch()
    for names, script in [
        ("sbatch bsub qsub", submit),
        ("scancel bkill qdel", cancel),
        ("squeue bjobs qstat", listing),
    ]:
        for name in names.split():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    for module, name in [(cluster, "_CENSUS_SECONDS"), (batch_jobs, "_FIRST_PAUSE"), (batch_jobs, "_SHORTEST_POLL")]:
        monkeypatch.setattr(module, name, 0.001)
    monkeypatch.setattr("polyfid.runner.dispatch._WAKE_SECONDS", 0.05)
    yield tmp_path
    for job in (tmp_path / "jobs").read_text().split():
        with suppress(ProcessLookupError):
            os.killpg(int(job), 9)


def simulated(study):
    deadline = time.monotonic() + 90
    return study.simulate(progress=lambda _: time.monotonic() < deadline or pytest.fail("no worker came"))


def test_a_study_starts_an_encrypted_cluster_replaces_an_ended_job_and_gives_it_back(bench, queue, monkeypatch):
    before = f"""
        [ "$SOLVER_HOME $OMP_NUM_THREADS $MKL_NUM_THREADS $OPENBLAS_NUM_THREADS" = "/opt/solver 4 4 4" ] || exit 1
        [ "$large" = 1 ] && mkdir "$study/once" && kill -9 -$(cat {queue}/jobs)
    """
    study = bench.study(4, before=before, outputs=CLUSTER)
    monkeypatch.setattr(cluster, "_PATIENCE_SECONDS", 0)
    with pytest.warns(PolyfidWarning, match="no workers; still waiting"):
        assert simulated(study).done == 4
    script = (queue / "job.sh").read_text()
    assert "tls://127.0.0.1:" in script and "--tls-key" in script and (queue / "cancelled").exists()
    study.simulate()
    assert len((queue / "jobs").read_text().split()) == 2


@pytest.mark.parametrize("kind", ["lsf", "sge"])
def test_jobs_that_are_refused_vanish_or_die_before_they_connect_are_replaced(bench, queue, kind):
    faults = ["echo busy >&2; exit 1", "echo 99999999; exit", "sed -i 's/^export SOLVER.*/exit 1/' job.sh"]
    (queue / "faults").write_text("\n".join(faults) + "\n")
    assert simulated(bench.study(2, outputs=CLUSTER.replace("slurm", kind))).done == 2
    assert (queue / "submissions").read_text().count("\n") == 4


def test_jobs_that_always_die_stop_the_study(bench, queue):
    with pytest.raises(PolyfidError, match=r"(?s)4 jobs in a row failed.*before its worker connected"):
        simulated(bench.study(outputs=CLUSTER.replace("export SOLVER_HOME=/opt/solver", "exit 1")))


def test_a_refusal_from_the_queue_is_shown(bench, queue):
    study = bench.study(4, outputs=CLUSTER.replace("wing", "nobody"))
    with pytest.raises(PolyfidError, match="invalid account"):
        study.simulate()
    assert study.simulate(local=True).done == 4


@pytest.mark.skipif(not shutil.which("orterun"), reason="needs Open MPI")
def test_mpirun_finds_its_slots(bench, queue):
    before = (
        "[ $(mpirun --allow-run-as-root --bind-to none --mca oob_tcp_if_include lo -np 3 echo | wc -l) = 3 ] || exit 1"
    )
    assert simulated(bench.study(1, before=before, outputs=CLUSTER)).done == 1


def test_a_run_longer_than_the_wall_time_fails_once_and_one_begun_too_late_gets_a_new_job(bench, queue):
    # Jobs are told to end a few seconds after their worker is ready, however long that took.
    (queue / "short.py").write_text(
        "import os, time, polyfid.runner.dask_task\nos.environ['POLYFID_JOB_CLOCK'] = f'{time.time()} 4.5'"
    )
    (queue / "faults").write_text(f"sed -i 's|--preload|--preload {queue}/short.py &|' job.sh\n" * 3)
    before = 'case $(wc -l < "$study/calls") in 1) sleep 2.1;; *) sleep 300;; esac'
    status = simulated(bench.study(2, before=before, outputs=CLUSTER.replace("runs_per_job = 2", "")))
    assert (status.done, status.failed) == (1, 1) and "longer than the wall time" in str(status)
    assert len(bench.calls) == 3 and len((queue / "jobs").read_text().split()) == 2


@pytest.fixture(scope="module")
def nannied():
    """A client of one worker with two threads, which its nanny restarts."""
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with pytest.MonkeyPatch.context() as patch:
        # The nanny changes these in this process too.
        for name in batch_systems.THREAD_VARIABLES:
            patch.setenv(name, os.environ.get(name, "1"))
        with (
            distributed.LocalCluster(n_workers=1, threads_per_worker=2, scheduler_port=0, **local) as dask,
            distributed.Client(dask, set_as_default=False) as client,
        ):
            yield client


def test_the_nanny_does_not_take_the_solvers_threads(bench, nannied):
    original = psutil.Process().environ().get("MKL_NUM_THREADS", "")
    study = bench.study(1, before=f'[ "$MKL_NUM_THREADS" = "{original}" ] || exit 1')
    assert study.simulate(scheduler=nannied.scheduler.address).done == 1


@pytest.mark.filterwarnings("ignore::polyfid.PolyfidWarning")
def test_a_run_that_kills_its_dask_worker_costs_only_itself(nannied):
    inputs = pf.Inputs({"x": stats.uniform()})
    fatal = inputs.sample(2)[1, 0]
    level = pf.Level(lambda X: os._exit(1) if X[0, 0] == fatal else X[:, 0], cost=1)
    campaign = pf.build([level], inputs, budget=5, executor=nannied.get_executor()).campaign_
    assert (campaign.runs, campaign.failed) == ((5,), (1,))
