"""CalculiX and ngspice, against closed forms."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from polyfid.cli.app import app
from polyfid.errors import PolyfidError
from polyfid.study.study import Study

calculix = pytest.mark.skipif(not shutil.which("ccx"), reason="needs CalculiX: apt install calculix-ccx")
ngspice = pytest.mark.skipif(not shutil.which("ngspice"), reason="needs ngspice: apt install ngspice")


@pytest.fixture
def example(tmp_path):
    source = Path(__file__).parents[2] / "examples" / "calculix"
    return shutil.copytree(source, tmp_path / "calculix", ignore=shutil.ignore_patterns("study.runs"))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@calculix
def test_the_cantilever_goes_from_runs_to_a_report(example, monkeypatch):
    from polyfid.models import load

    monkeypatch.chdir(example)
    edit(example / "study.toml", "runs = 60", "runs = 24")
    edit(example / "study.toml", "runs = 12", "runs = 8")
    deck = example / "job.inp"
    deck.write_text(deck.read_text(), "utf-8-sig", newline="\r\n")
    app(["run", "-j", "2"], standalone_mode=False)
    app(["report", "study.polyfid", "-o", "study.html"], standalone_mode=False)
    assert "deflection" in (example / "study.html").read_text()

    model = load("study.polyfid")
    E, density, pressure, width, height = point = [205e3, 7.8e-9, 0.16, 30.5, 41.0]
    predicted = dict(zip(model.output_names_, model.predict([point])[0], strict=True))
    assert predicted["tip"] == pytest.approx(1.5 * pressure * 1000**4 / (E * height**3), rel=0.04)
    assert predicted["deflection[500]"] == pytest.approx(17 / 48 * predicted["tip"], rel=0.03)
    frequency = 1.8751**2 / (2 * np.pi * 1000**2) * width * np.sqrt(E / (12 * density))
    assert predicted["frequency"] == pytest.approx(frequency, rel=0.02)


@calculix
def test_the_bracket_is_sized_for_its_reliability(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "examples" / "bracket", tmp_path / "bracket")
    edit(folder / "study.toml", "cost = 12", "cost = 10")
    campaign = Study(folder).run(jobs=1).campaign_
    assert campaign.spent <= 10 and campaign.best_value == pytest.approx(campaign.best_outputs["mass"])

    # The deflection goes as load / E, which is lognormal. The last run has both at their medians.
    deviation = np.sqrt(np.log(1 + 0.15**2) + np.log(1 + (10 / 210) ** 2))
    factor = np.exp(stats.norm.isf(1e-3) * deviation)
    assert 1.95 < factor * campaign.best_outputs["deflection"] < 2.005

    # Beam theory, with shear, gives the least mass over all tapers.
    x, load = (np.arange(400) + 0.5)[:, None, None], factor * 4000 / np.hypot(1, 0.15) * np.hypot(1, 10 / 210) / 210e3
    root, tip = np.meshgrid(np.linspace(80, 120, 161), np.linspace(10, 50, 41))
    depth = tip + (root - tip) * x / 400
    deflection = load * (12 * x**2 / (10 * depth**3) + 3.12 / (10 * depth)).sum(axis=0)
    assert campaign.best_value == pytest.approx((7.85e-6 * 2000 * (root + tip))[deflection <= 2].min(), rel=0.02)


@calculix
@pytest.mark.parametrize(
    ("file", "old", "new", "reason"),
    [("job.inp", "*DLOAD", "*DLAOD", r"\*WARNING|\*ERROR|exit status"), ("study.toml", "-i job", "-i jab", r"\*ERROR")],
)
def test_calculix_exiting_0_on_a_bad_deck_is_a_failure(example, file, old, new, reason):
    edit(example / file, old, new)
    edit(example / "study.toml", "timeout =", "give_up_after = 1\ntimeout =")
    with pytest.raises(PolyfidError, match=f"reason: .*({reason})"):
        Study(example).simulate()


@ngspice
def test_an_rc_circuit_with_uneven_steps_and_no_quit(tmp_path):
    (tmp_path / "deck.cir").write_text(
        "RC\nV1 in 0 1\nR1 in out {{ R }}\nC1 out 0 {{ C }} ic=0\n.control\ntran 2u 2m uic\n"
        "meas tran half when v(out)=0.5\nwrdata out.txt v(out)\n.endc\n.end\n"
    )
    (tmp_path / "study.toml").write_text(r"""
        [inputs]
        R = { dist = "uniform", low = 900, high = 1100 }
        C = { dist = "lognormal", mean = 1e-6, sd = 1e-7 }
        [simulator]
        templates = ["deck.cir"]
        command = "ngspice -b deck.cir"
        exit_status = [0, 1]
        forbid = "singular matrix"
        runs = 3
        [outputs.half]
        regex = 'half\s*=\s*(\S+)'
        [outputs.v]
        file = "out.txt"
        along = 1
        column = 2
        grid = [0.5e-3, 2e-3]
    """)
    study = Study(tmp_path)
    assert study.simulate().done == 3
    runs = study.runs()
    np.testing.assert_allclose(runs.half, np.log(2) * runs.R * runs.C, rtol=1e-3)
    np.testing.assert_allclose(runs["v[0.002]"], 1 - np.exp(-2e-3 / (runs.R * runs.C)), rtol=1e-3)
