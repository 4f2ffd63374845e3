import io
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars
import pyarrow
import pytest
from scipy.io import savemat

from polyfid import read_table, write_table
from polyfid.errors import PolyfidError
from polyfid.files.tables import limits

VALUES = np.array([[0.1, 2.0, 1e-300], [1.25, 4.0, np.nan]])


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_sheet_with_a_title_units_and_an_offset(tmp_path):
    rows = [[], [None, "Wing"], [], [None, "x", "kind", "y"], [None, "m", None, "N"], [None, 0.1, "a", "#N/A"]]
    frame = read_table(workbook(tmp_path / "a.xlsx", notes=[["Read me"]], runs=[*rows, [None, "2.5", "b", 7]]))
    pd.testing.assert_frame_equal(frame, pd.DataFrame({"x": [0.1, 2.5], "kind": ["a", "b"], "y": [np.nan, 7.0]}))
    assert frame.attrs["units"] == {"x": "m", "y": "N"}


def test_a_stray_word_in_a_sheet_has_its_row(tmp_path):
    path = workbook(tmp_path / "a.xlsx", runs=[[], [], ["x", "y"], [1, 2], [], [3, "oops"], [4, 5]])
    with pytest.raises(PolyfidError, match='row 6, column "y": "oops"'):
        read_table(path)


def test_one_of_several_sheets_must_be_named(tmp_path):
    path = workbook(tmp_path / "a.xlsx", coarse=[["x", "y"], [1, 2]], fine=[["x", "y"], [3, 4]])
    with pytest.raises(PolyfidError, match="Name the sheet"):
        read_table(path)
    assert read_table(f"{path}:Fine").to_numpy().tolist() == [[3, 4]]
    with pytest.raises(PolyfidError, match='Did you mean "fine"'):
        read_table(f"{path}:fin")


def test_arrays(tmp_path):
    np.save(tmp_path / "plain.npy", np.asfortranarray(VALUES).astype(">f8"))
    np.save(tmp_path / "fields.npy", np.array([(1, "a"), (2, "b")], dtype=[("n", "i4"), ("kind", "U3")]))
    np.savez_compressed(tmp_path / "pair.npz", X=VALUES[:, :2], y=VALUES[:, 2], seed=3)
    np.testing.assert_array_equal(read_table(tmp_path / "plain.npy"), VALUES)
    assert read_table(tmp_path / "fields.npy").to_dict("list") == {"n": [1, 2], "kind": ["a", "b"]}
    pd.testing.assert_frame_equal(read_table(tmp_path / "pair.npz"), pd.DataFrame(VALUES, columns=["X1", "X2", "y"]))


def test_parquet(tmp_path):
    frame = pd.DataFrame(VALUES, columns=["a", "b", "c"]).assign(kind=["u", "v"])
    frame.astype({"b": int, "kind": "category"}).to_parquet(tmp_path / "named.anything")
    pd.testing.assert_frame_equal(read_table(tmp_path / "named.anything"), frame)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": np.array([{}, {}])}, "pickled"),
        ({"a": np.zeros((2, 2, 2))}, "Reshape"),
        ({"a": np.zeros(2, complex)}, "real numbers"),
        ({"a": np.zeros(2), "b": np.zeros(3)}, '"a" has 2, "b" has 3'),
        ({"a": np.zeros((0, 2))}, "no rows"),
    ],
)
def test_arrays_that_are_not_tables(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(PolyfidError, match=message):
        read_table(tmp_path / "a.npz")


def test_an_array_is_refused_by_its_header(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**4)})
    (tmp_path / "a.npy").write_bytes(header.getvalue())
    with pytest.raises(PolyfidError, match="limit is 100,000,000"):
        read_table(tmp_path / "a.npy")


def test_an_archive_is_refused_by_its_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1 << 20)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", bytes(3 << 20))
    with pytest.raises(PolyfidError, match="unpacks to 3 MB"):
        read_table(tmp_path / "a.xlsx")


def test_a_cell_in_the_far_corner_of_a_sheet_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = 1, 2
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(PolyfidError, match="limit is 20,000,000"):
        read_table(tmp_path / "a.xlsx")


def test_text_past_the_limits(tmp_path, monkeypatch):
    path = tmp_path / "a.csv"
    with path.open("wb") as stream:
        stream.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(PolyfidError, match="limit of 1,024 MB"):
        read_table(path)
    path.write_text("1," * (limits.MAX_COLUMNS + 1) + "1\n")
    with pytest.raises(PolyfidError, match="columns, and the limit"):
        read_table(path)
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    path.write_text("1,2\n" * 11)
    with pytest.raises(PolyfidError, match="11 rows"):
        read_table(path)


@pytest.mark.parametrize("decimal", [None, ",", "."])
def test_typed_numbers_have_no_decimal_mark(tmp_path, decimal):
    path = workbook(tmp_path / "a.xlsx", runs=[["x", "y", 1.125], [1.375, "2,5", 1], [-12.625, 3.125, 2]])
    assert read_table(path, decimal=decimal).to_dict("list") == {
        "x": [1.375, -12.625],
        "y": [2.5, 3.125],
        "1.125": [1, 2],
    }
    assert list(read_table(path, categories="x")["x"]) == ["1.375", "-12.625"]
    pd.DataFrame({"x": [Decimal("1.375")]}).to_parquet(tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet", decimal=decimal)["x"][0] == 1.375


def test_merged_cells_hold_in_all_their_rows(tmp_path):
    rows = [["Study"], ["grade", "count", "t", "y"], [None, None, "mm", "N"]]
    rows += [["A", 2, 1, 5], [None, None, 2, 6], [None, 4, 3, None], ["B", None, 4, 8]]
    book = openpyxl.load_workbook(workbook(tmp_path / "a.xlsx", runs=[[], *([None, *row] for row in rows)]))
    for cells in ("B2:E2", "B3:B4", "C3:C4", "B5:B7", "C5:C6", "C7:C8"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    frame = read_table(tmp_path / "a.xlsx")
    expected = {"grade": list("AAAB"), "count": [2, 2, 4, 4], "t": [1, 2, 3, 4], "y": [5, 6, np.nan, 8]}
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected), check_dtype=False)
    assert frame.attrs["units"] == {"t": "mm", "y": "N"}


def test_blocks_and_a_later_header_in_a_sheet(tmp_path):
    rows = [["# v = 1"], ["x", "y"], [1, 2], [3, 4], ["v = 2"], ["y", "z", "x"], [6, 7, 5]]
    expected = {"x": [1, 3, 5], "y": [2, 4, 6], "z": [np.nan, np.nan, 7], "v": [1, 1, 2]}
    frame = read_table(workbook(tmp_path / "a.xlsx", runs=rows))
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected, dtype=float))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"X": [[1, 2], [3, 4]], "y": [[5, 6]], "seed": 1, "title": "wing"}, {"X1": [1, 3], "X2": [2, 4], "y": [5, 6]}),
        ({"data": [[1, 2], [3, 4]]}, {"column1": [1, 3], "column2": [2, 4]}),
        ({"s": {"t": [[1.5], [2]], "kind": np.array(["a", "bb"], object)}}, {"t": [1.5, 2], "kind": ["a", "bb"]}),
        ({"runs": np.array([(1, "a"), (2, "b")], [("x", object), ("k", object)])}, {"x": [1, 2], "k": ["a", "b"]}),
        ({"kind": ["a ", "bb"], "x": [1, 2], "none": []}, {"kind": ["a", "bb"], "x": [1, 2]}),
    ],
)
def test_matlab(tmp_path, content, expected):
    savemat(tmp_path / "a.mat", content, do_compression=True)
    assert read_table(tmp_path / "a.mat").to_dict("list") == expected


def test_matlab_files_that_are_not_one_table(tmp_path):
    path = tmp_path / "a.mat"
    savemat(path, {"coarse": {"x": [1, 2, 3]}, "fine": {"x": [4, 5]}})
    with pytest.raises(PolyfidError, match=r'"coarse.x" has 3, "fine.x" has 2'):
        read_table(path)
    assert read_table(f"{path}:fine").to_dict("list") == {"x": [4, 5]}
    with pytest.raises(PolyfidError, match='Did you mean "fine"'):
        read_table(f"{path}:fin")
    path.write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    with pytest.raises(PolyfidError, match="-v7"):
        read_table(path)


@pytest.mark.parametrize("make", [pyarrow.table, polars.DataFrame, polars.LazyFrame])
def test_any_data_frame_is_written(tmp_path, make):
    write_table(make({"n": [1, 2], "kind": ["=a", None], "y": [0.1, None]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "n,kind,y\n1,'=a,0.1\n2,,\n"
