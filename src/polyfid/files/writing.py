"""Writing tables, and checking beforehand that a result has somewhere safe to go."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from polyfid.archive.atomic import atomic_write
from polyfid.arrays import row_blocks
from polyfid.errors import PolyfidError
from polyfid.files.spreadsheet_text import guard
from polyfid.files.tables.spellings import PLAIN
from polyfid.inputs.columns import as_pandas


def write_table(frame: Any, path: str | os.PathLike[str] | None = None) -> None:
    """Write a data frame of any library as UTF-8 CSV, to standard output when there is no ``path``.

    Floats read back exactly, a missing value is an empty cell, and text that a spreadsheet would run as a formula
    goes behind an apostrophe, which ``read_table`` removes.
    """
    frame = as_pandas(frame)
    if path is None:
        sys.stdout.flush()
        sys.stdout.buffer.writelines(_csv_blocks(frame))
        sys.stdout.buffer.flush()
        return
    if Path(path).suffix.lower() in (".xlsx", ".xls", ".parquet", ".npy", ".npz", ".polyfid"):
        raise PolyfidError(f"{path}: the table is written as CSV. Give it a name that ends in .csv.")
    with atomic_write(path) as stream:
        stream.writelines(_csv_blocks(frame))


def check_destination(path: str | os.PathLike[str], sources: Iterable[str | os.PathLike[str]] = ()) -> None:
    """Refuse a ``path`` that cannot be written, or that is one of the files being read."""
    target = Path(path)
    if target.is_dir():
        raise PolyfidError(f"{path} is a folder. Give a file name.")
    if target.is_file() and any(Path(source).exists() and target.samefile(source) for source in sources):
        raise PolyfidError(f"{path} is also being read, and would be overwritten. Give -o another name.")
    folder = target.resolve().parent
    if target.exists() and not target.is_file():
        return
    if not folder.is_dir():
        raise PolyfidError(f"{path}: the folder {folder} does not exist. Create it, or write elsewhere.")
    if not os.access(folder, os.W_OK | os.X_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise PolyfidError(f"{path} cannot be written: permission denied. Write elsewhere.")


def check_results_destination(path: Path, sources: Iterable[str | os.PathLike[str]], *, force: bool) -> None:
    """For a table of runs to make. People type their results into it, so it is replaced only by force."""
    check_destination(path, sources)
    if path.is_file() and not force:
        raise PolyfidError(f"{path} exists, and may hold results. Give -o another name, or add --force.")


def _field(value: object) -> str:
    text = guard(value) if isinstance(value, str) else str(value)
    plain = not any(mark in text for mark in ',;"\t\n\r|#%!/`') and text == text.strip()
    return text if plain else '"' + text.replace('"', '""') + '"'


def _cells(column: pd.Series) -> pa.Array:
    if column.dtype == object:
        column = column.infer_objects()
    if column.dtype.kind in "fiu":
        return pa.array(column.astype(float) if column.dtype.kind == "f" else column).cast(pa.string())
    codes, labels = pd.factorize(column)
    texts = pa.array(map(str, labels.tolist()), pa.string())
    # A signed number is no formula, and a column of them may be long.
    others = pc.invert(pc.match_substring_regex(texts, f"^{PLAIN}$", ignore_case=True))
    fields = pa.array([_field(text) for text in texts.filter(others).to_pylist()], pa.string())
    return pc.replace_with_mask(texts, others, fields).take(pa.array(codes, mask=codes < 0))


def _csv_blocks(frame: pd.DataFrame) -> Iterator[bytes]:
    yield (",".join(_field(name) for name in frame.columns) + "\n").encode()
    for rows in row_blocks(*frame.shape):
        cells = [_cells(column) for _, column in frame.iloc[rows].items()]
        lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
        yield ("\n".join(lines.to_pylist()) + "\n").encode()
