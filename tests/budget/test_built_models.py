"""A built model is a model like any other."""

import runpy
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

import polyfid as pf


def test_it_loads_in_a_new_process(pair, built, tmp_path):
    model = built[0]
    model.save(tmp_path / "built.polyfid")
    code = "import polyfid as pf; m = pf.load('built.polyfid'); print(m.campaign_, m.predict([[0.2, 0.4]], True))"
    printed = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True).stdout
    assert printed == f"{model.campaign_} {model.predict([[0.2, 0.4]], True)}\n"


def test_it_exports(pair, built, tmp_path):
    pf.export(built[0], tmp_path / "built.py")
    assert runpy.run_path(tmp_path / "built.py")["predict"](pair.X) == pytest.approx(built[0].predict(pair.X), abs=1e-6)


def test_gradients_bands_and_moments(pair, built):
    model, X, step = built[0], 0.1 + 0.8 * pair.X, 1e-4 * np.eye(2)
    differences = np.column_stack([(model.predict(X + h) - model.predict(X - h)) / 2e-4 for h in step])
    assert model.gradient(X) == pytest.approx(differences, abs=1e-3)
    lower, upper = model.predict_interval(pair.X)
    assert 0.5 < np.mean(upper - lower) / (pair.error(model) * pair.fine(pair.X).std()) < 50
    assert pf.moments(model).mean == pytest.approx(1.3179022 + (1 - np.cos(5)) / 5, abs=2e-3)


def test_the_report_shows_the_campaign(built):
    model, report = built[0], pf.make_report(built[0])
    assert "How the budget was spent" in report.to_html()
    assert len(report.to_dict()["campaign"]["rounds"]) == len(model.campaign_.rounds)
    planned, final = pf.plot_spending(model, ax=Figure().subplots()).lines
    assert planned.get_xdata()[-1] == model.campaign_.spent
    assert final.get_ydata()[0] == pytest.approx(model.error_, rel=1e-12, abs=0)
    lines = pf.plot_runs_by_level(model, ax=Figure().subplots()).lines
    assert tuple(line.get_ydata()[-1] for line in lines) == model.campaign_.runs


def test_other_models_have_no_campaign_to_plot(pair):
    with pytest.raises(pf.PolyfidError, match="given runs"):
        pf.plot_spending(pf.PolynomialChaos().fit(pair.X[:9], pair.X[:9, 0]))
