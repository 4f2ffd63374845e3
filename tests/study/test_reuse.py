"""Which runs are made, reused, read again or set aside."""

import shutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest

from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.study.study import Study

OUTPUT_Z = "[outputs.z]\nregex = 'b = (\\S+)'"


def test_runs_hold_the_right_values_and_levels_are_nested(bench):
    study = bench.study(4, coarse=8)
    status = study.simulate(jobs=3)
    assert (status.done, status.failed, status.pending) == (12, 0, 0)
    fine, coarse = study.runs(level="fine"), study.runs(level="coarse")
    assert list(fine.columns) == ["a", "b", "y"]
    assert (fine.y == fine.a + fine.b).all() and (coarse.y == coarse.a + 0.9 * coarse.b).all()
    assert set(fine.a) < set(coarse.a)
    np.testing.assert_allclose(coarse[["a", "b"]], study.inputs.sample(8), rtol=1e-12)


def test_a_grown_study_makes_only_the_new_runs(bench):
    bench.study(4).simulate()
    study = bench.study(9, simulator="timeout = 99")
    assert (study.status().done, study.status().pending) == (4, 5)
    study.simulate()
    study.simulate()
    assert len(bench.calls) == len(set(bench.calls)) == 9


def test_a_trial_run_is_reused(bench):
    study = bench.study(3, coarse=4)
    result = study.check()
    assert result.ok and len(bench.calls) == 2
    fine = result.trials[1]
    assert fine.outputs == {"y": fine.record.inputs["a"] + fine.record.inputs["b"]}
    study.simulate()
    assert len(bench.calls) == 7


def test_a_new_output_is_read_from_the_kept_files(bench):
    bench.study(4).simulate()
    study = bench.study(4, outputs=OUTPUT_Z)
    study.simulate()
    runs = study.runs()
    assert len(bench.calls) == 4 and (runs.z == runs.b).all()


def test_a_mistyped_new_output_costs_no_run(bench):
    bench.study(4).simulate()
    with pytest.raises(PolyfidError, match=r"(?s)cannot be read from any recorded run.*nothing matches 'c = "):
        bench.study(4, outputs=OUTPUT_Z.replace("b =", "c =")).simulate()
    assert bench.study(4).status().done == len(bench.calls) == 4


def test_runs_outlive_their_folders_until_an_output_needs_them(bench):
    bench.study(4, outputs=OUTPUT_Z).simulate()
    shutil.rmtree(bench.folder / "study.runs" / "fine")
    assert bench.study(4, outputs="range = [-99, 99]").simulate().done == len(bench.calls) == 4
    study = bench.study(4, outputs="[outputs.w]\nregex = 'b = (.*)'")
    with pytest.warns(PolyfidWarning, match="4 runs lack one of the outputs"):
        assert study.simulate().done == 4
    assert len(bench.calls) == len(study.runs(history=True)) == 8


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("deck.txt", "gain={{ gain }}", "gain=2", "deck.txt"),
        ("solver.sh", "$gain * $b", "2 * $b", "solver.sh"),
        ("study.toml", "gain = 1", "gain = 2", "vars"),
    ],
)
def test_runs_of_a_changed_simulator_are_neither_mixed_nor_deleted(bench, file, old, new, named):
    bench.study(4).simulate()
    bench.edit(file, old, new)
    study = Study(bench.path)
    assert (study.status().pending, study.status().outdated) == (4, 4)
    with pytest.warns(PolyfidWarning, match=f"has changed .{named}."):
        study.simulate()
    runs = study.runs()
    assert len(runs) == 4 and (runs.y == runs.a + 2 * runs.b).all()
    assert study.runs(history=True).status.value_counts().to_dict() == {"done": 4, "outdated": 4}
    bench.edit(file, new, old)
    assert Study(bench.path).simulate().done == 4 and len(bench.calls) == 8


def test_editing_a_support_file_mid_study_stops_it(bench):
    study = bench.study(4, before='echo "# edited" >> "$study/solver.sh"')
    with pytest.raises(PolyfidError, match=r"solver\.sh changed while the study was running"):
        study.simulate()
    assert len(bench.calls) == 1


def test_a_study_can_be_moved_renamed_and_saved_by_windows(bench, tmp_path):
    bench.study(4).simulate()
    bench.edit("study.toml", "levels.fine", "levels.best")
    bench.edit("study.toml", "sd = 0.5", 'sd = 0.5, unit = "°C"')
    moved = shutil.move(bench.folder, tmp_path / "moved")
    for name, encoding in (("study.toml", "cp1252"), ("deck.txt", "utf-16")):
        (moved / name).write_text((moved / name).read_text(), encoding, newline="\r\n")
    assert Study(moved).status().done == 4
    (moved / "study.toml").write_text((moved / "study.toml").read_text("cp1252").replace("runs = 4", "runs = 5"))
    assert Study(moved).simulate().done == len((moved / "calls").read_text().splitlines()) == 5


def test_earlier_runs_count_only_where_the_new_distribution_reaches(bench):
    bench.study(8).simulate()
    bench.edit("study.toml", "low = 0,", "low = 0.5,")
    with Study(bench.path).session() as session:
        session.run_plan()
        runs = session.recorded("fine")
    assert len(runs.X) == 8 + 4 and runs.X[:, 0].min() >= 0.5


def test_a_batch_gives_outputs_and_seconds_in_order(bench):
    study = bench.study(0, coarse=1, before='[ "$large" = 1 ] && exit 1')
    X = np.array([[0.25, 1.0], [0.9, 1.0], [0.25, 1.0], [1 / 3, 2.0]])
    with study.session(jobs=2) as session:
        fine, coarse = session.evaluate([("fine", X), ("coarse", X[:1])])
        (again,) = session.evaluate([("fine", X[::-1])])
    np.testing.assert_array_equal(fine.y[:, 0], [1.25, np.nan, 1.25, 2.3333333333333])
    np.testing.assert_array_equal(again.y[::-1], fine.y)
    assert fine.X[3, 0] == 0.3333333333333 and coarse.y[0, 0] == 1.15
    assert (fine.seconds > 0).all() and len(bench.calls) == 4


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, lambda n: ProcessPoolExecutor(n, get_context("spawn"))])
def test_any_executor_gives_the_same_runs(bench, other_bench, pool):
    study, reference = bench.study(6), other_bench.study(6)
    with pool(2) as executor:
        study.simulate(executor=executor)
    reference.simulate()
    pd.testing.assert_frame_equal(bench.results(study), bench.results(reference))


def test_runs_overlap_and_progress_is_reported(bench):
    # No run can end before three have started.
    study = bench.study(6, before='until [ $(wc -l < "$study/calls") -ge 3 ]; do sleep 0.01; done')
    seen = []
    study.simulate(jobs=3, progress=seen.append)
    assert (seen[0].done, seen[0].seconds_left) == (0, None)
    assert (seen[-1].done, seen[-1].total, seen[-1].seconds_left) == (6, 6, 0)
    assert all(step.seconds_left > 0 for step in seen if 0 < step.done < 6)
