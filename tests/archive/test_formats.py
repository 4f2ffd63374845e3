"""Models that an earlier release saved still open, and give the answers that they gave then."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import polyfid as pf
from polyfid.archive.codec import _CLASSES, Encoder

WRITER = runpy.run_path(str(Path(__file__).parents[1] / "fixtures" / "write_models.py"))
PATHS = sorted(WRITER["FOLDER"].parent.glob("models-format-*/*.polyfid"))


def stored_answers(path):
    return json.loads(path.with_suffix(".json").read_text())


def assert_close(found, stored, model):
    # Gaussian processes sum terms that cancel, so their last digits depend on the processor.
    np.testing.assert_allclose(found, stored, rtol=1e-6, atol=1e-6 * model.fit_.runs.spread.max())


@pytest.mark.parametrize("path", PATHS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_the_answers_are_reproduced(path, tmp_path):
    model, stored = pf.load(path), stored_answers(path)
    found = WRITER["answers"](model, stored["points"])
    for name, values in found.items():
        assert_close(values, stored[name], model)

    model.save(tmp_path / "again.polyfid")
    again = pf.load(tmp_path / "again.polyfid")
    assert WRITER["answers"](again, stored["points"]) == found
    assert str(again.summary()) == str(model.summary())


IN_A_FRESH_PROCESS = """
import json, pathlib, sys
import polyfid as pf

for path in map(pathlib.Path, sys.argv[1:]):
    print(pf.load(path).predict(json.loads(path.with_suffix(".json").read_text())["points"]).tolist())
"""


def test_a_fresh_process_knows_every_class():
    lines = subprocess.check_output([sys.executable, "-c", IN_A_FRESH_PROCESS, *PATHS], text=True).splitlines()
    for path, line in zip(PATHS, lines, strict=True):
        assert_close(json.loads(line), stored_answers(path)["mean"], pf.load(path))


def test_every_storable_class_is_in_a_fixture():
    encoder = Encoder()
    encoder.encode([pf.load(path) for path in PATHS])
    stored = {entry["type"] for entry in encoder.objects}
    # A function is registered only to refuse being saved, and a distribution with no name comes back as a table.
    assert set(_CLASSES) - stored == {"function", "unnamed_law"}
