"""A file with a sound checksum, whose arrays do not fit together, is refused before any of them is used."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import polyfid as pf
from polyfid.archive.codec import decode
from polyfid.archive.container import FORMAT_VERSION, write_archive

PATHS = sorted((Path(__file__).parents[1] / "fixtures" / f"models-format-{FORMAT_VERSION}").glob("*.polyfid"))
# The rank of a factor is free.
ANY_WIDTH = {("coefficient_uncertainty", "root"), ("process", "extra"), ("index_set", "factors")}
# Nothing else counts the failed runs, the cheap level's labels, or scores of which only some are used.
ANY_LENGTH = {("fit", "failed"), ("rewired", "codes"), ("pod_scores", "duals"), ("draws", "rows")}


def stored(path):
    pf.load(path)
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read("model.json"))
        return manifest, [np.load(archive.open(f"{number}.npy")) for number in range(manifest["arrays"])]


def array_fields(manifest):
    for entry in manifest["objects"]:
        for name, value in entry["fields"].items():
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, dict) and "array" in item:
                    yield (entry["type"], name), item["array"]


def spoilt(field, array):
    yield array[None]
    for axis in range(array.ndim):
        if field not in (ANY_WIDTH if axis else ANY_LENGTH):
            yield np.pad(array, [(0, place == axis) for place in range(array.ndim)])
            if array.shape[axis]:
                yield np.delete(array, -1, axis)
    if array.dtype.kind == "i" and array.size:
        yield from (array + 100_000, -1 - array, array + 0.5)


def test_every_array_of_every_class_is_checked():
    seen = set()
    for path in PATHS:
        manifest, arrays = stored(path)
        for field, number in array_fields(manifest):
            for array in spoilt(field, arrays[number]) if field not in seen else ():
                with pytest.raises(ValueError):
                    decode(manifest["root"], manifest["objects"], [*arrays[:number], array, *arrays[number + 1 :]])
                    pytest.fail(f"{path.name}: {field} loaded with shape {array.shape}, for {arrays[number].shape}")
            seen.add(field)
    assert len(seen) > 50


def test_a_term_that_repeats_an_input_is_refused(tmp_path):
    X = np.random.default_rng(0).random((20, 2))
    model = pf.PolynomialChaos(index_set=pf.total_degree(2, 2)).fit(X, X.prod(axis=1))
    factors = model.fit_.predictor.as_expansion().basis.index_set.factors
    factors[factors[:, 1] > 0] = 1
    write_archive(tmp_path / "m.polyfid", model)
    with pytest.raises(pf.PolyfidError, match=r"m\.polyfid is damaged.*not in form"):
        pf.load(tmp_path / "m.polyfid")


def test_parts_for_other_inputs_are_refused(tmp_path):
    X = np.random.default_rng(0).random((12, 3))
    narrow, wide = (pf.Kriging().fit(X[:, :d], X[:, :d].sum(axis=1) ** 2) for d in (2, 3))
    object.__setattr__(narrow.fit_, "outcome", wide.fit_.outcome)
    narrow.save(tmp_path / "m.polyfid")
    with pytest.raises(pf.PolyfidError, match=r'damaged.*"outcome" of a fit needs 3 for d, which is 2'):
        pf.load(tmp_path / "m.polyfid")
