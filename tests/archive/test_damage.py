"""A damaged or edited file is refused by name, or gives the model that was saved."""

import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import polyfid as pf
from polyfid.archive import container

X = np.random.default_rng(0).random((14, 2))
Y = np.exp(X[:, 0]) + X[:, 1]
MODELS = {
    "polynomial": pf.PolynomialChaos(index_set=pf.total_degree(2, 2)),
    "two levels": pf.CoKriging(low=[(X, Y**2)]),
}
JSON_VALUES = st.sampled_from(
    [None, True, -1, 0, 1, 10**12, 0.5, "", "basis", [], [0], {}, {"array": 0}, {"object": 0}]
)
seeded = settings(max_examples=100, deadline=None, derandomize=True)


@pytest.fixture(scope="module", params=MODELS)
def saved(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("archive") / "model.polyfid"
    MODELS[request.param].fit(X, Y).save(path)
    return path


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members, compression=zipfile.ZIP_STORED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", compression) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def as_npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def with_new_checksum(members):
    manifest = json.loads(members["model.json"])
    manifest["checksum"] = container.checksum(manifest, zipfile.ZipFile(io.BytesIO(zipped(members))))
    return members | {"model.json": json.dumps(manifest)}


def load_bytes(content, beside):
    changed = beside.with_name("changed.polyfid")
    changed.write_bytes(content)
    return pf.load(changed)


def assert_same(model, saved):
    np.testing.assert_array_equal(model.predict(X, return_std=True), pf.load(saved).predict(X, return_std=True))


def assert_refused_or_harmless(content, saved):
    try:
        model = load_bytes(content, saved)
    except pf.PolyfidError as error:
        assert "changed.polyfid" in str(error)
    else:
        assert_same(model, saved)


def places_in(value):
    """Each (container, key) of nested JSON."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places_in(value[key])


@seeded
@given(share=st.floats(0, 1, exclude_max=True))
def test_a_truncated_file_is_refused(share, saved):
    content = saved.read_bytes()
    with pytest.raises(pf.PolyfidError, match=r"changed\.polyfid is damaged"):
        load_bytes(content[: int(share * len(content))], saved)


@seeded
@given(seed=st.integers(0, 2**32), flips=st.integers(1, 4))
def test_flipped_bits(seed, flips, saved):
    content, random = bytearray(saved.read_bytes()), np.random.default_rng(seed)
    for place in random.integers(len(content), size=flips):
        content[place] ^= 1 << int(random.integers(8))
    assert_refused_or_harmless(content, saved)


@seeded
@given(data=st.data(), removed=st.sampled_from([0, 1, 9, 512]), added=st.binary(max_size=9))
def test_bytes_lost_or_added(data, removed, added, saved):
    content = bytearray(saved.read_bytes())
    place = data.draw(st.integers(0, len(content)))
    content[place : place + removed] = added
    assert_refused_or_harmless(content, saved)


@seeded
@given(data=st.data(), value=JSON_VALUES, delete=st.booleans())
def test_an_edited_manifest(data, value, delete, saved):
    members = members_of(saved)
    manifest = json.loads(members["model.json"])
    places = list(places_in(manifest))
    holder, key = places[data.draw(st.integers(0, len(places) - 1))]
    if delete:
        del holder[key]
    else:
        holder[key] = value
    assert_refused_or_harmless(zipped(members | {"model.json": json.dumps(manifest)}), saved)


@seeded
@given(
    data=st.data(),
    change=st.sampled_from(
        [np.ravel, np.transpose, np.negative, lambda a: a[:-1], lambda a: a[..., :1], lambda a: a.astype(np.int8), None]
    ),
)
def test_an_array_edited_or_missing(data, change, saved):
    members = members_of(saved)
    name = data.draw(st.sampled_from([name for name in members if name.endswith(".npy")]))
    array = np.load(io.BytesIO(members.pop(name)))
    if change is not None:
        members[name] = as_npy(change(np.nan_to_num(np.atleast_1d(array) * 1.0).clip(-100, 100)))
    assert_refused_or_harmless(zipped(members), saved)


def test_a_file_that_was_unpacked_and_zipped_again_loads(saved):
    members = members_of(saved)
    members["model.json"] = json.dumps(json.loads(members["model.json"]), indent=2)
    assert_same(load_bytes(zipped(dict(sorted(members.items())), zipfile.ZIP_DEFLATED), saved), saved)


def test_a_newer_format_is_refused(saved):
    members = {"model.json": json.dumps({"format": "polyfid", "version": container.FORMAT_VERSION + 1})}
    with pytest.raises(pf.PolyfidError, match="newer polyfid"):
        load_bytes(zipped(members), saved)


def test_only_registered_classes_load(saved):
    members = members_of(saved)
    members["model.json"] = members["model.json"].replace(b'"type": "inputs"', b'"type": "pathlib.Path"')
    with pytest.raises(pf.PolyfidError, match=r"damaged.*pathlib\.Path"):
        load_bytes(zipped(with_new_checksum(members)), saved)


@pytest.mark.parametrize(("array", "reason"), [([{}], "allow_pickle"), (["text"], "not an array of numbers")])
def test_only_arrays_of_numbers_load(array, reason, saved):
    members = members_of(saved) | {"0.npy": as_npy(np.array(array))}
    with pytest.raises(pf.PolyfidError, match=f"damaged.*{reason}"):
        load_bytes(zipped(with_new_checksum(members)), saved)


UNDER_A_MEMORY_CAP = """
import resource, sys
import numpy as np, psutil
from polyfid.archive.container import MAX_BYTES, read_archive, write_archive
from polyfid.errors import PolyfidError

cap = psutil.Process().memory_info().vms + (64 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
too_large = np.broadcast_to(0.0, MAX_BYTES // 8 + 1)
for attempt in [lambda: write_archive("new.polyfid", too_large), *(lambda p=p: read_archive(p) for p in sys.argv[1:])]:
    try:
        attempt()
    except PolyfidError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_sizes_past_the_limit_are_refused_under_a_memory_cap(tmp_path):
    with zipfile.ZipFile(tmp_path / "large.polyfid", "w") as archive:
        archive.writestr("0.npy", b"")
        archive.getinfo("0.npy").file_size = container.MAX_BYTES + 1
    (tmp_path / "packed.polyfid").write_bytes(zipped({"model.json": bytes(100 << 20)}, zipfile.ZIP_DEFLATED))

    command = [sys.executable, "-c", UNDER_A_MEMORY_CAP, "large.polyfid", "packed.polyfid"]
    written, large, packed = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    assert "new.polyfid" in written and "the limit is 16 GiB" in written
    assert "large.polyfid" in large and "the limit is 16 GiB" in large
    assert "packed.polyfid" in packed and "unpacks to 104,857,600 bytes" in packed
    assert not (tmp_path / "new.polyfid").exists()
