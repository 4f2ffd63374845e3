"""A runner that is killed, interrupted or out of disk space loses no run, and stores no wrong one."""

import os
import random
import signal
import sqlite3
import time
from contextlib import closing

import numpy as np
import pandas as pd
import psutil
import pytest

from polyfid.errors import PolyfidError, PolyfidWarning

# Writes half a number first, as a solver that is killed would leave it.
SLOW = 'echo "y = 1"; sleep 0.03; [ "$large" = 1 ] && exit 1'
HANG = '[ -e "$study/go" ] || [ $(wc -l < "$study/calls") -le 3 ] || { echo $$ >> "$study/pids"; exec sleep 300; }'


@pytest.mark.filterwarnings("ignore:Ended", "ignore:The failed runs")
def test_sigkill_at_random_moments_changes_nothing(bench, other_bench):
    study = bench.study(16, coarse=48, before=SLOW)
    rng, recorded, kills = random.Random(0), {}, 0
    while study.status().pending and kills < 15:
        calls = len(bench.calls)
        runner = bench.start()
        bench.wait_for(lambda runner=runner, calls=calls: len(bench.calls) > calls or not runner.is_alive())
        time.sleep(rng.uniform(0, 0.15))
        runner.kill()
        runner.join()
        kills += 1
        runs = study.runs()
        now = {f"{run.a} {1 if run.level == 'fine' else 0.9}": run.folder for run in runs.itertuples()}
        assert all(now[call] == folder for call, folder in recorded.items())
        assert not recorded.keys() & set(bench.calls[calls:])
        # Good runs only, since a level that has none yet tries its failures again.
        recorded = {call: now[call] for call, done in zip(now, runs.status == "done", strict=True) if done}
    assert kills > 3
    model = study.run(jobs=2)
    reference = other_bench.study(16, coarse=48, before=SLOW.replace("sleep 0.03;", ""))
    undisturbed = reference.run()
    pd.testing.assert_frame_equal(bench.results(study), bench.results(reference))
    points = study.inputs.sample(20, seed=1) * [0.7, 1]
    np.testing.assert_array_equal(model.predict(points), undisturbed.predict(points))
    np.testing.assert_allclose(model.predict(points), points.sum(axis=1), rtol=1e-3)
    assert model.n_failed_ >= 4


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_runner_takes_its_solvers_along_and_resumes(bench, number):
    study = bench.study(8, before=HANG)
    runner = bench.start("import signal; signal.signal(2, signal.default_int_handler); study.simulate(jobs=2)")
    bench.wait_for(lambda: len(bench.lines("pids")) == 2)
    assert study.status().running
    with pytest.raises(PolyfidError, match="already running"):
        study.simulate()
    assert len(bench.alive()) == 2
    os.kill(runner.pid, number)
    runner.join()
    bench.wait_for(lambda: not bench.alive(), 20)
    assert not study.status().running and not study.status().failed
    (bench.folder / "go").touch()
    assert study.simulate().done == 8 and len(bench.calls) == 10


def test_solvers_that_outlive_their_guardian_are_ended_by_the_next_runner(bench):
    study = bench.study(6, before=HANG)
    runner = bench.start("study.simulate()")
    bench.wait_for(bench.alive)
    (guardian,) = (child for child in psutil.Process(runner.pid).children() if "guardian" in child.cmdline()[-1])
    guardian.kill()
    runner.kill()
    runner.join()
    (folder,) = (bench.folder / "study.runs" / "fine").glob("00004-*")
    with psutil.Popen(["sleep", "300"], cwd=folder) as viewer:
        try:
            assert bench.alive()
            (bench.folder / "go").touch()
            with pytest.warns(PolyfidWarning, match="Ended 1 solver"):
                assert study.simulate().done == 6
            assert not bench.alive() and viewer.poll() is None
        finally:
            viewer.kill()


def test_a_solver_killed_from_outside_is_run_again(bench):
    study = bench.study(4, before='[ $(wc -l < "$study/calls") = 2 ] && kill -9 $$')
    assert study.simulate().done == 4 and len(bench.calls) == 5


def test_a_full_store_loses_no_finished_run(bench):
    study = bench.study(60)
    with study.session(jobs=2) as session:
        session.plan("fine")
        # SQLite raises the limit to the present size.
        session.store._connection.execute("PRAGMA max_page_count = 1")
        with pytest.raises(PolyfidError, match=r"disk is full\. Recorded runs are safe"):
            session.run_plan()
    finished = {path.parent.name for path in bench.folder.glob("study.runs/fine/*/polyfid-run.json")}
    assert study.status().done < len(finished) < 60
    assert study.simulate().done == 60
    assert finished <= {folder.rpartition("/")[2] for folder in study.runs().folder}


def test_a_solver_that_runs_out_of_space_is_not_recorded(bench):
    study = bench.study(8, before='echo "y = 1"; [ "$large" = 1 ] && exec head -c 300000 /dev/zero > big')
    runner = bench.start(
        "import resource, pytest\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))\n"
        "pytest.raises(ValueError, study.simulate).match('ran out of disk space')"
    )
    runner.join()
    assert runner.exitcode == 0
    runs = study.runs()
    assert (runs.a <= 0.75).all() and (runs.y == runs.a + runs.b).all()
    assert study.status().failed == 0 < study.status().pending


def test_a_lost_store_is_rebuilt_from_the_folders(bench):
    study = bench.study(8, before=SLOW.replace("sleep 0.03;", ""))
    study.simulate()
    before = bench.results(study)
    (study.definition.home / "store.sqlite").unlink()
    study.simulate()
    pd.testing.assert_frame_equal(bench.results(study), before)
    assert len(bench.calls) == 8


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("PRAGMA user_version = 2", "format 2, from a newer polyfid"),
        ("PRAGMA application_id = 7", "not a run store"),
        ("DROP TABLE runs", "is damaged"),
        ("UPDATE runs SET outputs = '{\"y\":1.0}' WHERE id = 2", "run 2 does not match its checksum"),
        (lambda data: data[: len(data) // 2], "is damaged"),
        (lambda data: b"a,b,y\n" * 100, "is damaged"),
        (lambda data: data[:8192] + bytes(len(data) - 8192), "is damaged"),
    ],
)
def test_a_newer_or_damaged_store_is_refused_before_any_run(bench, damage, message):
    study = bench.study(3)
    study.simulate()
    path = study.definition.home / "store.sqlite"
    if callable(damage):
        path.write_bytes(damage(path.read_bytes()))
    else:
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute(damage)
    runs = study.definition.home / "fine"
    for action in (study.runs, study.simulate):
        with pytest.raises(PolyfidError, match=message):
            action()
    assert len(bench.calls) == len(list(runs.iterdir())) == 3
