import json
import shlex
import sys
import warnings
from pathlib import Path

import pandas as pd
import pytest
from scipy import stats
from scipy.special import ndtr

import polyfid as pf
from polyfid.cli.app import main


@pytest.fixture
def polyfid(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    inputs = pf.Inputs({"t": stats.uniform(1, 4), "load": stats.norm(1, 0.4)})
    t, load = (X := inputs.sample(12)).T
    model = pf.PolynomialChaos(inputs, index_set=pf.total_degree(2, 1))
    model.fit(X, pd.DataFrame({"mass": 2 * t, "margin": t - load})).save("part.polyfid")

    def run(command, status=0):
        name, *arguments = shlex.split(command)
        monkeypatch.setattr(sys, "argv", ["polyfid", name, "part.polyfid", "--effort", "0.1", *arguments])
        with warnings.catch_warnings(), pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return printed.err if status else printed.out

    return run


def test_a_reliable_optimum_with_scatter(polyfid):
    command = f"optimize --output mass --design t=1:4 --scatter t=0.3 --constraint 'P(margin < 0) <= {ndtr(-3)}'"
    found = json.loads(polyfid(f"{command} --json -o part.html"))
    assert found["point"] == {"t": pytest.approx(2.5, abs=0.01)} and found["constraints"][0]["active"]
    assert "Find the minimum of mass" in Path("part.html").read_text(encoding="utf-8")


def test_a_front_as_a_table(polyfid):
    assert "The front holds" in polyfid(
        "optimize --output mass --output -margin --design t --design load=1 -o front.csv"
    )
    front = pd.read_csv("front.csv")
    assert list(front.margin) == pytest.approx(list(front.t - 1), abs=1e-9) and len(front) > 5


def test_the_yield_of_a_design(polyfid):
    found = json.loads(polyfid("reliability --spec 'margin > 0' --at t=2 --scatter t=15% --json -o part.html"))
    assert found["yield"] == pytest.approx(ndtr(2), abs=5e-4)
    assert "Design point" in Path("part.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("optimize", "minimum of what"),
        ("optimize --output mass --constraint 'margn > 0'", "Did you mean margin?"),
        ("optimize --output mass --design t=1:x", "--design t=1:4"),
        ("optimize --output mass --scatter t", "--scatter t=0.05"),
        ("optimize --output mass -o part.polyfid", "ends in .html"),
        ("reliability", "--spec"),
        ("reliability --spec 'margin > 0' --at t", "--at t=2.5"),
        ("reliability --spec 'margin > 0' --at t=thick", "thick"),
    ],
)
def test_mistakes_exit_2(polyfid, command, words):
    assert words in polyfid(command, 2)
