import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.svm import SVR

import polyfid as pf
from polyfid.archive import container

X = np.linspace(0, 1, 12)[:, None]
Y = np.exp(X[:, 0])


@pytest.fixture(scope="module")
def model():
    return pf.PolynomialChaos(index_set=pf.total_degree(1, 3)).fit(X, Y)


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("archive") / "model.polyfid"
    model.save(path)
    return path


def rewritten(saved, tmp_path, name, change):
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(tmp_path / "changed.polyfid", "w") as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return tmp_path / "changed.polyfid"


@settings(max_examples=150, deadline=None, derandomize=True)
@given(data=st.data())
def test_damage_is_refused_or_harmless(data, saved, model):
    content = bytearray(saved.read_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    content[place : place + data.draw(st.sampled_from([0, 1, 9, len(content)]))] = data.draw(st.binary(max_size=9))
    damaged = saved.with_name("damaged.polyfid")
    damaged.write_bytes(content)
    try:
        loaded = pf.load(damaged)
    except pf.PolyfidError as error:
        assert "damaged.polyfid" in str(error)
    else:
        np.testing.assert_array_equal(loaded.predict(X, return_std=True), model.predict(X, return_std=True))


def test_a_newer_format_is_refused(saved, tmp_path):
    newer = rewritten(saved, tmp_path, "model.json", lambda text: json.dumps(json.loads(text) | {"version": 2}))
    with pytest.raises(pf.PolyfidError, match="newer polyfid"):
        pf.load(newer)


def test_only_registered_classes_and_plain_arrays_load(saved, tmp_path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}], dtype=object))
    changes = {"model.json": lambda text: text.replace(b'"basis"', b'"pathlib.Path"'), "0.npy": lambda _: pickled.getvalue()}
    for name, change in changes.items():
        with pytest.raises(pf.PolyfidError, match="damaged"):
            pf.load(rewritten(saved, tmp_path, name, change))


def test_an_archive_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(container, "MAX_BYTES", 1000)
    with pytest.raises(pf.PolyfidError, match="limit"):
        pf.load(saved)


@pytest.mark.parametrize(
    "options", [{"low": [lambda X: X[:, 0] ** 3]}, {"low": [(X, Y**2)], "discrepancy": SVR(), "correction": "additive"}]
)
def test_code_is_refused_and_the_old_file_stays(options, tmp_path):
    path = tmp_path / "model.polyfid"
    path.write_text("earlier")
    with pytest.raises(pf.PolyfidError, match=r"is code.*\(X, function\(X\)\)"):
        pf.MultiFidelity(**options).fit(X, Y).save(path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


def test_saving_twice_gives_the_same_bytes(saved, tmp_path):
    pf.load(saved).save(tmp_path / "again.polyfid")
    assert (tmp_path / "again.polyfid").read_bytes() == saved.read_bytes()
