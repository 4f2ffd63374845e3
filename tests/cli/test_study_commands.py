"""init, check, run, status and runs."""

import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from typer.testing import CliRunner

from polyfid.cli.app import app
from polyfid.errors import PolyfidError


def polyfid(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def edit(name, old, new):
    assert old in Path(name).read_text()
    Path(name).write_text(Path(name).read_text().replace(old, new))


@pytest.fixture(autouse=True)
def starter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    polyfid("init")
    edit("study.toml", "runs = 40", "runs = 20")


def test_the_starter_runs_to_a_model():
    from polyfid.models import load

    assert json.loads(polyfid("status", "--json"))["pending"] == 30 and not Path("study.runs").exists()
    assert "tip = 7.38" in polyfid("check", "study.toml")
    assert "Wrote study.polyfid" in polyfid("run", "study.toml", "-j", "2")
    counts = json.loads(polyfid("status", "study.toml", "--json"))
    assert (counts["done"], counts["failed"], counts["pending"]) == (30, 0, 0)
    # The closed form for a height that falls linearly to half.
    tip = 1700 * 1000**3 / (210e3 * 30 * 60**3 / 12) * 8 * (0.693147 - 0.625)
    assert load("study.polyfid").predict([[210e3, 1700, 0.5]]) == pytest.approx([tip], rel=0.02)

    text = Path("study.toml").read_text()
    head, _, curve = text.partition("# [outputs.deflection]")
    Path("study.toml").write_text(head + "[outputs.deflection]" + curve.replace("# ", ""))
    polyfid("run", "--no-fit")
    polyfid("runs", "--level", "fine", "-o", "fine.csv")
    lines = Path("fine.csv").read_text().splitlines()
    assert lines[0] == "E,load,taper,tip,deflection[0.25],deflection[0.5],deflection[0.75],deflection[1]"
    assert len(lines) == 11 and len(list(Path("study.runs").glob("*/0*"))) == 30
    assert "Imported 0 new runs" in polyfid("runs", "--import", "fine.csv", "--level", "fine")


def test_nothing_of_the_users_is_overwritten():
    for command in (["init"], ["runs", "-o", "study.toml"]):
        with pytest.raises(PolyfidError, match=r"study\.toml"):
            polyfid(*command)
    assert "runs = 20" in Path("study.toml").read_text()


def test_a_failed_trial_is_an_error():
    edit("beam.inp", "modulus", "modulos")
    with pytest.raises(PolyfidError, match=r"failed at level coarse \(exit status 1"):
        polyfid("check")


def test_status_loads_no_heavy_library():
    code = "import sys; from polyfid.cli.app import app; app(['status'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "sqlite3" in loaded and not {"scipy", "pandas", "sklearn", "numba"} & set(loaded)


def test_ctrl_c_ends_quietly_and_keeps_the_finished_runs():
    edit("beam_solver.py", "step = ", "if segments > 3:\n    __import__('time').sleep(300)\nstep = ")
    with subprocess.Popen(
        [sys.executable, "-m", "polyfid", "run"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as runner:
        while not list(Path().glob("study.runs/fine/*/stdout.txt")) and runner.poll() is None:
            time.sleep(0.02)
        runner.send_signal(signal.SIGINT)
        errors = runner.communicate(timeout=60)[1]
    assert runner.returncode == 130 and "Interrupted" in errors and "Traceback" not in errors
    counts = json.loads(polyfid("status", "--json"))
    assert (counts["done"], counts["failed"]) == (1, 0)


def test_the_starter_takes_a_budget():
    edit("study.toml", "# budget = 20", "budget = 6")
    edit("study.toml", "runs = 20", "cost = 0.2")
    edit("study.toml", "runs = 10", "cost = 1")
    assert "tip = 7.38" in polyfid("check")
    assert re.search(r"Budget: \S+ of 6 spent.*Finished", polyfid("run", "-j", "2"))
    status = json.loads(polyfid("status", "--json"))
    assert status["pending"] == 0 and 5 < status["budget"]["spent"] <= 6
