"""Tables in NumPy and Parquet files."""

import io
import math
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyfid.arrays import Array
from polyfid.errors import PolyfidError
from polyfid.files.tables.cells import Cells, empty_as_null
from polyfid.files.tables.limits import check_shape, check_unpacked


def _place(row: int) -> str:
    return f"row {row + 1}"


def npy_cells(data: bytes, source: str) -> Cells:
    """The cells of one array: plain, or structured with a field for each column."""
    return _array_cells({"": _load(io.BytesIO(data), source)}, source)


def npz_cells(archive: ZipFile, source: str) -> Cells:
    """The cells of an archive's arrays."""
    arrays = {}
    for name in archive.namelist():
        with archive.open(name) as stream:
            arrays[name.removesuffix(".npy")] = _load(stream, source)
    return named_array_cells(arrays, source)


def named_array_cells(arrays: dict[str, Array], source: str) -> Cells:
    """The cells of arrays with a row for each run. Scalars beside them are left out."""
    arrays = {name: array for name, array in arrays.items() if array.ndim}
    if len(arrays) == 1 and ((only := next(iter(arrays.values()))).ndim > 1 or only.dtype.names):
        arrays = {"": only}
    return _array_cells(arrays, source)


def _load(stream: io.BufferedIOBase | pa.NativeFile, source: str) -> Array:
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise PolyfidError(f"{source} holds pickled Python objects, which can run code. Save numbers or strings only.")
    rows, columns = math.prod(shape[:1]), math.prod(shape[1:])
    check_shape(source, rows, columns * len(dtype.names or "x"))
    check_unpacked(source, rows * columns * dtype.itemsize)
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)


def _array_cells(arrays: dict[str, Array], source: str) -> Cells:
    if len(arrays) == 1 and (whole := next(iter(arrays.values()))).dtype.names:
        arrays = {field: whole[field] for field in whole.dtype.names}
    arrays = {name: np.atleast_1d(array) for name, array in arrays.items()}
    if shapes := [array.shape for array in arrays.values() if array.ndim > 2]:
        raise PolyfidError(f"{source} holds an array of shape {shapes[0]}. Reshape it to (runs, columns).")
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f'"{name}" has {len(array)}' for name, array in list(arrays.items())[:8])
        raise PolyfidError(f"{source}: the arrays need a row for each run, but {lengths}. Save only those that do.")
    blocks = {name: array[:, None] if array.ndim == 1 else array for name, array in arrays.items()}
    check_shape(source, max(map(len, blocks.values()), default=0), sum(block.shape[1] for block in blocks.values()))
    names, columns = [], []
    for name, block in blocks.items():
        if block.dtype.kind not in "fiubUS":
            raise PolyfidError(f"{source} holds values of type {block.dtype}. Save real numbers or strings only.")
        names += [name] if block.shape[1] == 1 else [f"{name}{j + 1}" for j in range(block.shape[1])]
        kind = block.dtype.newbyteorder("=") if block.dtype.kind in "iu" else float
        values = np.strings.strip(block.astype(str)) if block.dtype.kind in "US" else block.astype(kind, order="F")
        columns += [_cells(pa.chunked_array([pa.array(column)])) for column in values.T]
    return Cells(source, columns, None if "" in arrays else names, _place)


def parquet_cells(data: bytes, source: str) -> Cells:
    """The cells of a Parquet file."""
    from pyarrow import parquet

    file = parquet.ParquetFile(pa.BufferReader(data))
    metadata = file.metadata
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    check_shape(source, max(metadata.num_rows, sum(group.num_rows for group in groups)), metadata.num_columns)
    check_unpacked(source, sum(group.total_byte_size for group in groups))
    for field in file.schema_arrow:
        if pa.types.is_nested(field.type):
            raise PolyfidError(f'{source}, column "{field.name}" holds {field.type}. Give each value its own column.')
    batches, size = [], 0
    # Repeated strings are stored once, so the stated size is no bound on them.
    for batch in file.iter_batches(batch_size=16_384):
        batches.append(batch)
        check_unpacked(source, size := size + batch.nbytes)
    table = pa.Table.from_batches(batches, file.schema_arrow)
    table.validate(full=True)
    return Cells(source, [_cells(column) for column in table.columns], table.column_names, _place)


def _cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_decimal(column.type):
        return column.cast(pa.string()).cast(pa.float64())
    # A whole number too long for a float is an identifier, whose digits are kept as text.
    is_long = pa.types.is_integer(column.type) and (pc.max(column).as_py() or 0) >= 10**15
    if pa.types.is_floating(column.type) or (pa.types.is_integer(column.type) and not is_long):
        return column.cast(pa.float64(), safe=False)
    return empty_as_null(column.cast(pa.string()))
