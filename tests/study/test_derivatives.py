"""Gradients, noise, bounds and mesh sizes, from a study file to its model."""

import numpy as np
import pytest

import polyfid as pf
from polyfid.errors import PolyfidError, PolyfidWarning

MODEL = """
import math

def run(a, b, h=0.0, adjoint=True):
    found = {"y": a * a + math.sin(b) + h * h * (1 + a), "spread": 0.001 * (1 + a)}
    if adjoint and a < 0.8:
        slopes = {"a": 2 * a + h * h, "b": math.cos(b)}
        found |= {"dy_da": slopes["a"], "dy/db": slopes["b"], "named": slopes, "backwards": [slopes["b"], slopes["a"]]}
    return found
"""
HEAD = """
[inputs]
a = { dist = "uniform", low = 0, high = 1 }
b = { dist = "uniform", low = 0, high = 2 }
[simulator]
function = "model.py:run"
"""
MESHES = "".join(
    f"[levels.{name}]\nvars = {{ h = {h} }}\nmesh_size = {h}\n{{{name}}}\n"
    for name, h in (("coarse", 0.4), ("medium", 0.2), ("fine", 0.1))
)


def study_in(folder, text, top=""):
    (folder / "model.py").write_text(MODEL)
    (folder / "study.toml").write_text(top + HEAD + text)
    return pf.Study(folder / "study.toml")


def on_meshes(**lines):
    text = MESHES
    for name, line in lines.items():
        text = text.replace(f"{{{name}}}", line)
    return text


def assert_has_slopes(runs, h=0.0):
    a, b = runs.X.T
    exact = np.where(a[:, None] < 0.8, np.column_stack([2 * a + h * h, np.cos(b)]), np.nan)
    np.testing.assert_allclose(runs.gradients[:, 0], exact)


@pytest.mark.parametrize(
    "outputs",
    [
        '[outputs.dy_da]\n[outputs."dy/db"]',
        '[outputs.named]\ngradient_of = "y"',
        '[outputs.backwards]\ngradient_of = "y"\nby = ["b", "a"]',
    ],
)
def test_derivatives_reach_the_model_and_a_run_may_lack_them(tmp_path, outputs):
    model = study_in(tmp_path, f"runs = 8\n[outputs.y]\n{outputs}").run()
    assert (model.output_names_, model.n_failed_) == (("y",), 0)
    assert_has_slopes(model.fit_.runs)


def test_a_solvers_printed_gradient_is_read_from_runs_made_before_it_was_asked_for(bench):
    before = 'echo "sens 1"; echo "sens 5"; echo "sens 1"; echo "sens $gain"'
    bench.study(6, before=before).simulate()
    study = bench.study(6, before=before, outputs="[outputs.adjoint]\ngradient_of = 'y'\nregex = 'sens (\\S+)'")
    assert "adjoint = 1, 1" in str(study.check())
    np.testing.assert_array_equal(study.run().fit_.runs.gradients, np.ones((6, 1, 2)))
    assert len(bench.calls) == 6


def test_derivatives_and_noise_go_through_a_table_into_another_study(tmp_path):
    outputs = '[outputs.y]\n[outputs.named]\ngradient_of = "y"\n[outputs.spread]\nnoise_of = "y"'
    first = study_in(tmp_path, f"runs = 8\n{outputs}")
    first.simulate()
    table = first.runs(level="main")
    assert list(table) == ["a", "b", "y", "dy/da", "dy/db", "y_std"]
    (tmp_path / "other").mkdir()
    second = study_in(tmp_path / "other", f"runs = 0\n{outputs}")
    assert second.import_runs(table) == 8
    runs = second.run().fit_.runs
    assert_has_slopes(runs)
    np.testing.assert_allclose(runs.noise[:, 0], 0.001 * (1 + runs.X[:, 0]))


def test_mesh_sizes_and_bounds_reach_the_model_and_keep_the_runs(tmp_path):
    levels = on_meshes(coarse="runs = 20", medium="runs = 12", fine="runs = 8")
    study_in(tmp_path, levels.replace("mesh_size", "#") + "[outputs.y]").simulate()
    study = study_in(tmp_path, levels + "[outputs.y]\nbounds = [0, inf]")
    assert len(study.runs()) == 40
    model = study.run()
    assert model.predict([[0.5, 1.0]])[0] == pytest.approx(0.25 + np.sin(1), abs=2e-3)
    assert model.fit_.extras["bounds"].tolist() == [[0], [np.inf]]


def test_a_campaigns_model_has_them_too(tmp_path):
    levels = on_meshes(coarse="cost = 1", medium="cost = 2", fine="cost = 6")
    model = study_in(tmp_path, levels + '[outputs.y]\n[outputs.named]\ngradient_of = "y"', "budget = 70").run()
    assert_has_slopes(model.fit_.runs, 0.1)
    assert model.mesh_sizes == [0.4, 0.2, 0.1]
    assert model.campaign_.rounds


def test_a_derivative_that_no_run_gives_is_pointed_out(tmp_path):
    study = study_in(tmp_path, 'runs = 4\n[outputs.y]\n[outputs.nmaed]\ngradient_of = "y"')
    assert 'not given: nmaed, from returned.json: there is no key "nmaed"' in str(study.check())
    with pytest.warns(PolyfidWarning, match='No run gives "nmaed"'):
        study.run()


def test_a_derivative_can_be_an_output_of_its_own(tmp_path):
    study = study_in(tmp_path, "runs = 4\n[outputs.y]\n[outputs.dy_da]\ngradient_of = false")
    assert study.definition.levels["main"].reading.columns == ["y", "dy_da"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('runs = 4\n[outputs.y]\n[outputs.g]\ngradient_of = "z"', '"z" is not an output'),
        ('runs = 4\n[outputs.y]\n[outputs.g]\ngradient_of = "y"\nby = "c"', '"c" is not a numeric input'),
        ('runs = 4\n[outputs.y]\n[outputs.dy_da]\n[outputs.g]\ngradient_of = "y"', "Keep one"),
        ("runs = 4\n[outputs.y]\nbounds = [1, 0]", "lowest, highest"),
        ("runs = 4\n[levels.a]\nmesh_size = 1\n[levels.b]\nmesh_size = 2\n[outputs.y]", "must fall"),
        ("runs = 4\n[levels.a]\nmesh_size = 1\n[levels.b]\n[outputs.y]", "for the last level"),
    ],
)
def test_mistakes_are_found_before_any_run(tmp_path, text, message):
    with pytest.raises(PolyfidError, match=message):
        study_in(tmp_path, text)


@pytest.mark.parametrize(("top", "runs"), [("", "runs = 12"), ("budget = 14", "")])
def test_a_study_may_have_a_periodic_input(tmp_path, top, runs):
    (tmp_path / "model.py").write_text(MODEL)
    head = HEAD.replace('"uniform", low = 0, high = 2', '"periodic", low = 0, high = 6.283185307179586')
    (tmp_path / "study.toml").write_text(f"{top}{head}{runs}\n[outputs.y]")
    model = pf.Study(tmp_path / "study.toml").run()
    assert model.predict([[0.5, -20.0]])[0] == pytest.approx(0.25 + np.sin(-20), abs=1e-2)
