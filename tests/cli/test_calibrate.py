import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polyfid as pf
from polyfid.cli.app import main

MEASURED = "specimen,load,tip\nA1,0.5,1.45\nA2,1,1.7\nA3,1.5,1.95\n"


@pytest.fixture
def polyfid(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    laws = {"offset": stats.uniform(0, 2), "<b>$slope$": stats.uniform(), "load": stats.uniform(0, 2)}
    inputs = pf.Inputs(laws, units={"load": "kN"})
    X = inputs.sample(20)
    model = pf.PolynomialChaos(inputs, index_set=pf.total_degree(3, 2))
    model.fit(X, pd.Series(X[:, 0] + X[:, 1] * X[:, 2], name="tip")).save("beam.polyfid")
    Path("tests.csv").write_text(MEASURED)

    def run(command, status=0):
        monkeypatch.setattr(sys, "argv", ["polyfid", *command.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        assert ended.value.code == status
        return capsys.readouterr()

    return run


def test_from_measurements_to_samples_and_a_page(polyfid):
    printed = polyfid("calibrate beam.polyfid tests.csv --noise tip=0.01 --json -o samples.csv -o page.html")
    found, page = json.loads(printed.out), Path("page.html").read_text(encoding="utf-8")
    np.testing.assert_allclose(list(found["mean"].values()), [1.2, 0.5], atol=0.002)
    assert found["explained"] and found["converged"] and '"specimen"' in printed.err
    assert all(title in page for title in ("Prior and posterior", "Pairs", "calibrated predictions"))
    assert "<b>$slope" not in page

    report = json.loads(polyfid("report beam.polyfid --inputs samples.csv --json").out)
    assert report["outputs"][0]["mean"] == pytest.approx(1.7, abs=0.002)
    suggested = polyfid("suggest beam.polyfid --inputs samples.csv -n 3 -o next.csv")
    assert pf.read_table("next.csv").offset.between(1.1, 1.3).all(), suggested


def test_a_fixed_input_and_a_column_of_noise(polyfid):
    Path("one.csv").write_text("tip,tip_std\n1.7,0.02\n")
    found = json.loads(polyfid("calibrate beam.polyfid one.csv --fix load=2 --fix offset=1 --json").out)
    assert [*found["mean"].values(), *found["std"].values()] == pytest.approx([0.35, 0.01], abs=5e-4)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (MEASURED.replace("load", "lood"), "", 'tests.csv: the column "lood" is neither'),
        (MEASURED.replace("1.7", "1.7x"), "", 'line 3, column "tip"'),
        ("load,tip\nN,mm\n1,1.7\n2,2.2\n", "", "is in N, but the model has it in kN"),
        ("load,tip\n1,1700\n", "", "Check its unit"),
        (MEASURED, "--fix load=1", "have a column"),
        (MEASURED, "--noise tip=a", "must be a standard deviation"),
        (MEASURED, "-o tests.csv", "is also being read"),
        (MEASURED, "-o samples.txt", "ends in .csv"),
    ],
)
def test_bad_input(polyfid, text, options, message):
    Path("tests.csv").write_text(text)
    assert message in polyfid(f"calibrate beam.polyfid tests.csv {options}", 2).err
