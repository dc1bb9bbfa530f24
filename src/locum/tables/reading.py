"""Opening a table, whatever its format."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import BufferedReader
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa

from locum.errors import LocumError, notify
from locum.limits import require_memory
from locum.tables.table import Reading, Table
from locum.tables.text import text_pieces, text_table
from locum.tables.workbook import workbook_table

_ZIP, _PARQUET, _OLD_EXCEL = b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
_PIECE_ROWS = 2**17


def read_table(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str] | None = None,
    block: int | str | None = None,
    sheet: int | str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    missing: Sequence[str | float] = (),
    text: Sequence[str] = (),
) -> pd.DataFrame:
    """Read a table as a solver or a spreadsheet saved it: CSV or other text, xlsx, or Parquet.

    Titles, comments, a row of units, the separator, the decimal mark and the encoding are recognised, and so
    are the formats of Tecplot, Fluent, Abaqus, OpenFOAM, COMSOL and other solvers.
    What is left out draws a `LocumWarning`, and what is ambiguous is a `LocumError` that names the cell.
    Units and descriptions that the file gives are in the result's `attrs["units"]` and `attrs["labels"]`.

    Args:
        path: The file. Its content decides the format, not its suffix.
        columns: The columns to read, in any letter case. By default, all.
        block: Which of a file's several tables to read, counted from 1, or "all". By default the last, together
            with all that have the same column names.
        sheet: A workbook's sheet, by name or counted from 1. By default, the one with the most rows.
        separator: The character between cells; " " stands for any run of white space.
        decimal: "." or ",", for numbers such as `1,234` that the file leaves in doubt.
        missing: Further words or numbers that stand for no value, such as "failed" or -999.
        text: Columns to keep as text (categories), even where they look like numbers.
    """
    reading = Reading(
        block=block, sheet=sheet, separator=separator, decimal=decimal, missing=_words(missing), text=_words(text)
    )
    return open_table(path, reading).frame(None if columns is None else _words(columns))


def open_table(path: str | os.PathLike[str], reading: Reading) -> Table:
    """The whole table in a file, with its cells not yet turned into values."""
    with _opened(path) as stream:
        size = os.fstat(stream.fileno()).st_size
        require_memory(5 * size, f"Reading {path}", "Use a part of its rows.")
        table = _whole_table(stream, str(path), reading)
    for notice in table.notices:
        notify(notice)
    return table


def table_pieces(path: str | os.PathLike[str], reading: Reading) -> Iterator[Table]:
    """The table in a file as consecutive pieces, each of which fits in memory easily."""
    given: set[str] = set()
    with _opened(path) as stream:
        kind = stream.peek(4)[:4]
        if kind == _PARQUET:
            pieces: Iterable[Table] = _parquet_pieces(stream, str(path), reading, _PIECE_ROWS)
        elif kind == _ZIP:
            pieces = [_whole_table(stream, str(path), reading)]
        else:
            pieces = text_pieces(stream, str(path), reading)
        for piece in pieces:
            for notice in piece.notices:
                if notice not in given:
                    notify(notice)
            given.update(piece.notices)
            yield piece


def _words(values: object) -> list[str]:
    many = isinstance(values, Iterable) and not isinstance(values, str)
    return [str(value) for value in (cast("Iterable[object]", values) if many else [values])]


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[BufferedReader]:
    try:
        with open(path, "rb") as stream:
            if stream.peek(4)[:4] == _OLD_EXCEL:
                raise LocumError(f"{path} is an old or encrypted Excel file. Save it as plain xlsx or CSV.")
            yield stream
    except OSError as error:
        raise LocumError(f"Cannot read {path}: {error.strerror or error}.") from error


def _whole_table(stream: BufferedReader, source: str, reading: Reading) -> Table:
    kind = stream.peek(4)[:4]
    if kind == _PARQUET:
        return next(_parquet_pieces(stream, source, reading, None))
    content = stream.read(os.fstat(stream.fileno()).st_size) + stream.read()  # a bare read() copies twice
    return (workbook_table if kind == _ZIP else text_table)(content, source, reading)


def _parquet_pieces(stream: BufferedReader, source: str, reading: Reading, rows: int | None) -> Iterator[Table]:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(stream)
        if file.metadata.num_rows == 0:
            raise LocumError(f"{source} has no rows.")
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        start = 1
        for part in file.iter_batches(rows, columns=names) if rows else [file.read(names)]:
            cells = [_parquet_column(column) for column in pa.table(part).columns]
            rows_read = np.arange(start, start + part.num_rows)
            yield Table(names=names, cells=cells, lines=rows_read, separator="", source=source, reading=reading)
            start += part.num_rows
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise LocumError(f"{source} is a damaged Parquet file: {error}") from error


def _parquet_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_large_string(column.type):
        return column.cast(pa.string())
    return column.cast(pa.float64()) if pa.types.is_decimal(column.type) else column
