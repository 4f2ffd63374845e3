"""``polyfid design``, from an inputs file to a fit."""

import sys
import warnings

import numpy as np
import pandas as pd
import pytest

import polyfid as pf
from polyfid.cli.app import main
from polyfid.errors import PolyfidWarning

INPUTS = """
[inputs]
E = { dist = "lognormal", mean = 210e3, sd = 10.5e3, unit = "MPa" }
width = { dist = "uniform", low = 28.5, high = 31.5 }
steel = ["S235", "=1+1"]
"""


@pytest.fixture
def design(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder with an inputs file; gives its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "inputs.toml").write_text(INPUTS)

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["polyfid", "design", "inputs.toml", *arguments.split()])
        monkeypatch.setattr(warnings, "showwarning", warnings.showwarning)
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_the_default_is_a_sobol_sample_on_standard_output(design, tmp_path):
    status, out, err = design("-n 8")
    assert status == 0 and "8 runs (sobol)" in err and ",=1+1" not in out
    (tmp_path / "out.csv").write_text(out)
    assert pf.read_table("out.csv").to_numpy().tolist() == pf.read_inputs("inputs.toml").sample(8).tolist()


def test_a_degree_gives_an_optimal_design_with_its_weights(design):
    status, out, err = design("--degree 2 -o design.csv")
    table = pf.read_table("design.csv")
    assert (status, out, len(table), list(table)) == (0, "", 18, ["E", "width", "steel", "polyfid_weight"])
    measured = pf.design_condition(pf.read_inputs("inputs.toml"), pf.total_degree(3, 2), table, table["polyfid_weight"])
    assert "9-term space needs about 18 runs" in err and f"condition number: {measured:.3g}" in err and measured < 3


def test_levels_are_nested(design):
    assert design("-n 40 -n 10 --degree 3 --degree 1 -o design.csv")[0] == 0
    cheap, fine = (pf.read_table(f"design.{k}.csv").drop(columns="polyfid_weight") for k in (1, 2))
    assert len(cheap) == 40
    pd.testing.assert_frame_equal(cheap[:10], fine)


@pytest.mark.parametrize(("option", "weighted"), [("", True), ("--degree 3", True), ("--method sobol", False)])
def test_extending_keeps_the_results(design, option, weighted):
    design("--degree 1 -o design.csv")
    table = pf.read_table("design.csv").rename(columns={"width": "WIDTH"}).iloc[:, ::-1]
    table = table.assign(tip=np.arange(8) / 7, remark="checked")
    table.to_csv("runs.csv", sep=";", decimal=",", index=False)
    assert design(f"-n 32 {option} --extend runs.csv -o more.csv")[0] == 0
    more, kept = pf.read_table("more.csv"), ["steel", "WIDTH", "E", "tip", "remark"]
    assert list(more) == kept + ["polyfid_weight"] * weighted
    assert more[kept][:8].to_numpy().tolist() == table[kept].to_numpy().tolist()
    assert more.isna().sum().tolist() == [0, 0, 0, 24, 24] + [0] * weighted


def test_extending_leaves_other_columns_as_typed(design, tmp_path):
    design("-n 4 -o design.csv")
    pf.read_table("design.csv").assign(part="007", zone=["NA", "x", "x", "NA"]).to_csv("runs.csv", index=False)
    assert design("-n 6 --extend runs.csv -o more.csv")[0] == 0
    lines = (tmp_path / "more.csv").read_text().splitlines()
    assert lines[1].endswith(",007,NA") and lines[-1].endswith(",,")


def test_a_file_with_results_is_not_overwritten(design, tmp_path):
    design("-n 4 -o design.2.csv")
    before = (tmp_path / "design.2.csv").read_text()
    for arguments in (
        "-n 9 -o design.2.csv",
        "-n 9 -n 5 -o design.csv",
        "-n 9 --extend design.2.csv -o design.2.csv --force",
    ):
        assert design(arguments)[0] == 2
    assert (tmp_path / "design.2.csv").read_text() == before and not (tmp_path / "design.1.csv").exists()
    assert design("-n 9 -o design.2.csv --force")[0] == 0 and len(pf.read_table("design.2.csv")) == 9


@pytest.mark.parametrize(
    ("arguments", "words"), [("--degree 9 --method lhs", "poorly"), ("--degree 9", '"E" runs from')]
)
def test_warnings(design, arguments, words, monkeypatch):
    seen = []
    monkeypatch.setattr("polyfid.cli.app._show_warning", lambda message, category, *_: seen.append((category, message)))
    assert design(arguments)[0] == 0
    assert any(category is PolyfidWarning and words in str(message) for category, message in seen)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "-n"),
        ("-n 5 --degree 2", "5 runs cannot determine 9 terms"),
        ("--degree 200", "40,401 terms"),
        ("-n 9 -n 4", "-o"),
        ("-n 4 -n 9 -o d.csv", "cheapest level first"),
        ("-n 9 --degree 1 --degree 2", "once for each level"),
        ("-n 1000000 --method optimal", "at most 100,000 runs"),
    ],
)
def test_refusals(design, arguments, words):
    status, out, err = design(arguments)
    assert (status, out) == (2, "") and words in err


def test_fit_takes_the_weights_and_finds_the_same_conditioning(design, monkeypatch):
    err = design("--degree 2 -o design.csv")[2]
    table = pf.read_table("design.csv")
    pf.write_table(table.assign(tip=table["width"] / table["E"]), "runs.csv")
    command = "polyfid fit runs.csv --output tip --inputs inputs.toml --degree 2 -o tip.polyfid"
    monkeypatch.setattr(sys, "argv", command.split())
    with pytest.raises(SystemExit, match="0"):
        main()
    assert f"condition number: {pf.load('tip.polyfid').condition_number_:.3g}" in err
