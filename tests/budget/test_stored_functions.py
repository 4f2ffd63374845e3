"""build with a store."""

import os
import shutil
import signal
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest

import polyfid as pf


@pytest.mark.parametrize("stop_at", [2, 15])
def test_an_interrupted_campaign_ends_as_an_unbroken_one(pair, built, tmp_path, stop_at):
    levels = pair.levels()
    levels[0].function.stop_at = stop_at
    with pytest.raises(KeyboardInterrupt):
        pf.build(levels, pair.inputs, budget=12, store=tmp_path / "runs")
    model = pf.build(levels, pair.inputs, budget=12, store=tmp_path / "runs")
    for resumed, unbroken in zip(levels, built[1], strict=True):
        assert np.array_equal(resumed.function.points, unbroken.function.points)
    assert model.campaign_ == built[0].campaign_


def test_a_larger_budget_keeps_the_runs_and_another_name_does_not(pair, tmp_path):
    (level,) = levels = pair.levels(fine=lambda X: np.where(X[:, :1] < 0.13, np.nan, X**2))[1:]
    for budget in (8, 8, 11):
        model = pf.build(levels, pair.inputs, budget=budget, store=tmp_path)
        assert pair.spent(levels) == budget == model.campaign_.spent
    assert model.n_failed_ > 0 and model.predict(pair.X).shape == (256, 2)
    pf.build([replace(level, name="mended")], pair.inputs, budget=5, store=tmp_path)
    assert pair.spent(levels) == 16


def test_a_store_of_the_first_release_is_reused(pair, tmp_path):
    store = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "build-store-format-1", tmp_path / "runs")
    coarse, fine = pair.levels()
    levels = [coarse, replace(fine, name="fine")]
    model = pf.build(levels, pair.inputs, budget=6, store=store)
    assert pair.spent(levels) == 0 and model.campaign_.failed == (2, 0) and model.output_names_ == ("lift",)
    model = pf.build(levels, pair.inputs, budget=9, store=store)
    assert 2 < pair.spent(levels) < 3.2 and pair.error(model) < 0.05


def in_another_process(function, *arguments):
    process = get_context("fork").Process(target=function, args=arguments)
    process.start()
    process.join()
    return process.exitcode


@pytest.mark.parametrize("threads", [0, 2])
def test_a_kill_in_the_middle_of_a_batch_loses_no_finished_run(pair, tmp_path, threads):
    made = tmp_path / "made"
    made.touch()

    def build(kill_at, store="runs"):
        def coarse(X):
            if len(made.read_text().splitlines()) == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)
            with made.open("a") as stream:
                print(X.tolist(), file=stream)
            return pair.coarse(X)

        def fine(X):
            # The cheap runs end while the first run of the batch is still out.
            if threads and kill_at and first.acquire(blocking=False):
                time.sleep(60)
            return pair.fine(X)

        first, levels = threading.Lock(), [pf.Level(coarse, cost=0.1), pf.Level(fine, cost=1)]
        executor = ThreadPoolExecutor(threads) if threads else None
        return pf.build(levels, pair.inputs, budget=6, store=tmp_path / store, executor=executor)

    assert in_another_process(build, 3) == -signal.SIGKILL
    resumed, calls = build(None), made.read_text().splitlines()
    assert len(calls) == len(set(calls)) == resumed.campaign_.runs[0]
    assert resumed.campaign_ == build(None, "unbroken").campaign_


def crashing(X):
    return os._exit(9) if X[0, 0] > 0.75 else X[:, 0] + X[:, 1]


@pytest.mark.filterwarnings("ignore::polyfid.PolyfidWarning")
def test_a_run_that_kills_its_pool_costs_only_itself(pair):
    with ProcessPoolExecutor(3, get_context("fork")) as pool:
        model = pf.build([pf.Level(crashing, cost=1)], pair.inputs, budget=8, executor=pool)
    reference = pf.Level(lambda X: np.where(X[:, 0] > 0.75, np.nan, X[:, 0] + X[:, 1]), cost=1)
    with ThreadPoolExecutor(3) as threads:
        expected = pf.build([reference], pair.inputs, budget=8, executor=threads).campaign_
    assert model.campaign_ == expected and expected.failed[0] > 0


@pytest.mark.filterwarnings("ignore::polyfid.PolyfidWarning")
def test_a_run_that_kills_the_program_does_so_only_once(pair, tmp_path):
    def build():
        level = pf.Level(lambda X: os._exit(9) if np.array_equal(X, fatal) else pair.fine(X), cost=1)
        return pf.build([level], pair.inputs, budget=6, store=tmp_path)

    fatal = pair.inputs.sample(4)[2:3]
    assert [in_another_process(build), in_another_process(build)] == [9, 0]
    assert build().campaign_.failed == (1,)


def test_an_exit_fails_the_run_unless_a_signal_asked_for_it(pair):
    with pytest.raises(pf.PolyfidError, match="SystemExit: no licence"):
        pf.build([pf.Level(lambda X: sys.exit("no licence"), cost=1)], pair.inputs, budget=4)
    before = signal.signal(signal.SIGUSR1, lambda *_: sys.exit(3))
    try:
        with pytest.raises(SystemExit):
            pf.build([pf.Level(lambda X: signal.raise_signal(signal.SIGUSR1), cost=1)], pair.inputs, budget=4)
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_a_store_of_nothing_but_failures_is_tried_again(pair, tmp_path):
    with pytest.raises(pf.PolyfidError, match="ZeroDivisionError"):
        pf.build([pf.Level(lambda X: 1 / 0, cost=1)], pair.inputs, budget=5, store=tmp_path)
    assert pf.build([pf.Level(pair.fine, cost=1)], pair.inputs, budget=5, store=tmp_path).campaign_.failed == (0,)
