"""Writing CSV in which numbers read back exactly and text stays text in a spreadsheet."""

from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from locum.tables.arrow import cast_or_none

_FORMULA = r"^\s*[-+=@]"
_NUMBER = r"(?i)^\s*[-+]?((\d+\.?\d*|\.\d+)([ed][-+]?\d+)?([-+][\d.]+(e[-+]?\d+)?[ij])?|inf|nan)$"
_NEEDS_QUOTES = r'[",;\t\r\n]|^[#%!]|^//'  # some spreadsheets split at ; and tabs, and # starts a comment
_ROWS_AT_ONCE = 2**17


def write_csv(stream: BinaryIO, columns: Mapping[str, Any] | pd.DataFrame, *, header: bool = True) -> None:
    """Write NumPy, pandas or Arrow columns as UTF-8. A missing value is an empty cell."""
    named = list(columns.items())
    if header:
        names = _escaped(pa.array([str(name) for name, _ in named], pa.string()))
        stream.write(",".join(names.to_pylist()).encode() + b"\n")
    arrays = [_to_arrow(column) for _, column in named]
    for start in range(0, len(arrays[0]), _ROWS_AT_ONCE):
        cells = [_cells(array[start : start + _ROWS_AT_ONCE]) for array in arrays]
        rows = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
        stream.write(pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\n")[0].as_buffer())
        stream.write(b"\n")


def _to_arrow(column: Any) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        return column.combine_chunks()
    values = np.asarray(column)
    if values.dtype.kind in "biuf":
        return pa.array(values, from_pandas=True)
    return pa.array([None if pd.isna(value) else str(value) for value in values], pa.string())


def _cells(array: pa.Array) -> pa.Array:
    if pa.types.is_floating(array.type) or pa.types.is_integer(array.type) or pa.types.is_boolean(array.type):
        return array.cast(pa.string())
    if array.type != pa.string():
        array = pa.array([None if value is None else str(value) for value in array.to_pylist()], pa.string())
    return _escaped(array) if cast_or_none(array, pa.float64()) is None else array


def _escaped(text: pa.Array) -> pa.Array:
    """Text as CSV cells. A leading apostrophe, which `read_table` removes, keeps a spreadsheet from running one."""
    formula = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER))
    text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, _NEEDS_QUOTES), quoted, text)
