import contextlib
import io
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings, strategies as st

from polyfid import read_table, write_table
from polyfid.errors import PolyfidError, PolyfidWarning

SEEDED = settings(max_examples=100, derandomize=True, deadline=None, database=None)
FRAME = pd.DataFrame(
    {"span": [1.5, 2.25, 3.0, 4.5], "kind": ["a", "b b", "a", "c,d"], "drag": [1e-9, np.nan, 3.0, -7.25]}
)
MATRICES = st.integers(1, 5).flatmap(
    lambda width: st.lists(
        st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=width, max_size=width),
        min_size=1,
        max_size=8,
    )
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table"


def named(rows):
    return pd.DataFrame(rows, columns=[f"v{j}" for j in range(len(rows[0]))], dtype=float)


@SEEDED
@given(MATRICES)
def test_written_floats_read_back_exactly(path, rows):
    write_table(named(rows), path)
    pd.testing.assert_frame_equal(read_table(path), named(rows), check_exact=True)


@SEEDED
@given(
    MATRICES,
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), ("   ", "."), (" | ", ".")]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["", "# Exported 2024-01-05\n", "The results of the wing study in March\n\n"]),
)
@example(rows=[[0.5], [1.25]], marks=(";", ","), newline="\n", encoding="utf-8", preamble="The wing study\n\n")
def test_any_dialect_reads_back_exactly(path, rows, marks, newline, encoding, preamble):
    separator, decimal = marks
    lines = [named(rows).columns, *([f"{value:.17e}".replace(".", decimal) for value in row] for row in rows)]
    path.write_bytes((preamble + newline.join(map(separator.join, lines))).encode(encoding))
    pd.testing.assert_frame_equal(read_table(path), named(rows), check_exact=True)


@pytest.mark.parametrize("text", ["=1+1", "+a", "-x", "@SUM(A1)", "'=a", "'a", '=a,"b"', "#tag", "!a", "a\nb", "a;b"])
def test_text_stays_text_and_comes_back(path, text):
    frame = pd.DataFrame({text: [text, "plain", text], "y": [-1.5, 2.0, 3.0]})
    write_table(frame, path)
    cells = pd.read_csv(path, header=None, dtype=str)[0]
    assert not cells.str.match(r"[=+\-@]").any()
    pd.testing.assert_frame_equal(read_table(path), frame)


def saved(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


WHOLE_FILES = {
    "csv": FRAME.to_csv().encode(),
    "german": FRAME.to_csv(sep=";", decimal=",").encode("utf-16"),
    "spaces": b"Title 1\n# x y z\n# m s N\n1.5D0 (2 3)\n4 (5 6)\n7 (8 9)\n",
    "xlsx": saved(lambda stream: FRAME.to_excel(stream, engine="openpyxl")),
    "npy": saved(lambda stream: np.save(stream, np.eye(3))),
    "npz": saved(lambda stream: np.savez_compressed(stream, X=np.eye(3), y=np.ones(3))),
    "parquet": saved(FRAME.to_parquet),
}
SCRAPS = st.one_of(st.binary(max_size=3), st.text(',;\t\n\r "#.-e0(', max_size=4).map(str.encode))


@pytest.mark.parametrize("kind", WHOLE_FILES)
@SEEDED
@given(
    edits=st.lists(
        st.tuples(st.integers(0, 1000), st.sampled_from([0, 1, 2, 3, 10**6]), SCRAPS), min_size=1, max_size=4
    )
)
def test_a_damaged_file_is_read_or_refused_by_name(path, kind, edits):
    data = bytearray(WHOLE_FILES[kind])
    for place, length, scrap in edits:
        start = len(data) * place // 1000
        data[start : start + length] = scrap
    path.write_bytes(data)
    try:
        with warnings.catch_warnings(action="ignore", category=PolyfidWarning):
            assert len(read_table(path))
    except PolyfidError as error:
        assert str(path) in str(error)


@SEEDED
@given(st.text(',;\t\n\n "#.-e015ax(|', max_size=40))
def test_scribbles_never_crash_the_reader(path, text):
    path.write_text(text)
    with contextlib.suppress(PolyfidError), warnings.catch_warnings(action="ignore", category=PolyfidWarning):
        assert read_table(path).columns.is_unique
