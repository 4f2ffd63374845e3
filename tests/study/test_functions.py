"""A Python function as the simulator."""

import numpy as np
import pytest

from polyfid.errors import PolyfidWarning
from polyfid.study.study import Study

MODEL = """
import os, time
import factor

def simulate(x, trouble):
    print("called in", os.getcwd())
    if x > 0.75:
        exec(trouble)
    return {"y": factor.value * x, "pid": os.getpid(), "curve": [x, 2 * x]}

def bare(x, trouble):
    return x
"""


def write(folder, trouble="pass", function="simulate", outputs=""):
    (folder / "model.py").write_text(MODEL)
    (folder / "factor.py").write_text("value = 3")
    (folder / "study.toml").write_text(f"""
        [inputs]
        x = {{ dist = "uniform", low = 0, high = 1 }}
        [simulator]
        function = "model.py:{function}"
        vars = {{ trouble = "{trouble}" }}
        timeout = 3
        runs = 4
        [outputs.y]
        {outputs}
    """)
    return Study(folder)


def test_one_process_serves_all_calls_and_what_they_return_is_kept(tmp_path):
    write(tmp_path).simulate()
    study = write(tmp_path, outputs="[outputs.pid]\n[outputs.curve]\ngrid = [0.25, 1]")
    study.simulate()
    runs = study.runs()
    assert len(list(tmp_path.glob("study.runs/main/*"))) == 4 and runs.pid.nunique() == 1
    np.testing.assert_array_equal(runs[["y", "curve[0.25]", "curve[1]"]], np.outer(runs.x, [3, 1, 2]))
    assert all(folder in (tmp_path / folder / "stdout.txt").read_text() for folder in runs.folder)


def test_a_change_in_an_imported_file_sets_the_runs_aside(tmp_path):
    write(tmp_path).simulate()
    (tmp_path / "factor.py").write_text("value = 40")
    study = Study(tmp_path)
    with pytest.warns(PolyfidWarning, match=r"factor\.py"):
        study.simulate()
    assert (study.runs().y == 40 * study.runs().x).all()


def test_a_bare_number_is_the_only_output(tmp_path):
    study = write(tmp_path, function="bare")
    study.simulate()
    assert (study.runs().y == study.runs().x).all()


def test_a_misspelt_function_is_named(tmp_path):
    assert 'Did you mean "simulate"' in str(write(tmp_path, function="simulat").check())


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [("1 / 0", "ZeroDivisionError"), ("os._exit(7)", "exit status 7"), ("time.sleep(300)", "timed out after 3 s")],
)
def test_an_error_a_crash_or_a_hang_fails_only_that_run(tmp_path, trouble, reason):
    status = write(tmp_path, trouble).simulate()
    assert (status.done, status.failed) == (3, 1) and reason in str(status)
