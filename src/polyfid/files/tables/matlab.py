"""Tables in MATLAB's .mat files."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.io import matlab

from polyfid.arrays import Array
from polyfid.errors import PolyfidError
from polyfid.files.tables.binary import named_array_cells
from polyfid.files.tables.cells import Cells
from polyfid.names import suggestion


def matlab_cells(data: bytes, source: str, variable: str | None) -> Cells:
    """The cells of the file's arrays, or of the one ``variable``. The fields of a struct count as arrays."""
    if matlab.matfile_version(io.BytesIO(data))[0] == 2:
        raise PolyfidError(f"{source} is in MATLAB's HDF5 format. Save it with save(..., '-v7').")
    content = matlab.loadmat(io.BytesIO(data), simplify_cells=True, variable_names=variable and [variable])
    content = {name: value for name, value in content.items() if not name.startswith("__")}
    if variable and not content:
        names = [name for name, _, _ in matlab.whosmat(io.BytesIO(data))]
        raise PolyfidError(f'{source} has no variable "{variable}". {suggestion(variable, names)}')
    found = list(_arrays(content, "", source))
    # A field goes by its own name, unless another has it too.
    own = [path.rpartition(".")[2] for path, _ in found]
    arrays = {name if own.count(name) == 1 else path: array for name, (path, array) in zip(own, found, strict=True)}
    return named_array_cells(arrays, source)


def _arrays(value: Any, path: str, source: str) -> Iterator[tuple[str, Array]]:
    if isinstance(value, list) and value and all(isinstance(run, dict) for run in value):
        value = {field: [run[field] if np.size(run[field]) else np.nan for run in value] for field in value[0]}
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _arrays(item, f"{path}.{name}".lstrip("."), source)
    elif isinstance(value, matlab.MatlabOpaque):
        raise PolyfidError(
            f"{source} holds a table, strings or another object that only MATLAB can read. "
            "Use writetable, or save plain arrays and cell arrays of characters."
        )
    elif (array := np.asarray(value)).size:
        yield path, np.array(array.tolist()) if array.dtype == object else array
