"""Splitting and converting long text with Arrow, which is many times faster than Python."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

PROBE_CELLS = 64  # are tried first, since Arrow is slow to fail on a whole column


def delimited_columns(body: pa.Buffer, width: int, separator: str, quote: str | bool = '"') -> list[pa.ChunkedArray]:
    """The columns, or none if some line has another width."""
    names = [str(i) for i in range(width)]
    with suppress(pa.ArrowInvalid):
        return pa.csv.read_csv(
            body,
            pa.csv.ReadOptions(column_names=names),
            pa.csv.ParseOptions(delimiter=separator, quote_char=quote, ignore_empty_lines=False),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ).columns
    return []


def arrow_lines(text: pa.Buffer) -> pa.ChunkedArray:
    """Every line of the text, blank ones too."""
    columns = delimited_columns(text, 1, "\x1f", quote=False)  # fails on a line of megabytes
    return columns[0] if columns else pa.chunked_array([text.to_pybytes().split(b"\n")], pa.string())


def words_of(lines: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each line as a list of cells, parted by any run of white space."""

    def split(chunk: pa.Array) -> pa.Array:
        return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(chunk))

    return pa.chunked_array(map_in_threads(split, lines.chunks, lines.num_chunks > 1), pa.list_(pa.string()))


def spaced_columns(lines: pa.ChunkedArray, width: int) -> list[pa.ChunkedArray]:
    """The columns of lines that are parted by white space, or none if some line has another width."""
    rows = words_of(lines)
    if pc.unique(pc.list_value_length(rows)).to_pylist() != [width]:
        return []
    return map_in_threads(partial(pc.list_element, rows), range(width), lines.num_chunks > 1)


def cast_or_none(cells: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    """The cells as that type, or None if Arrow cannot convert one of them."""
    with suppress(pa.ArrowInvalid):
        cells[:PROBE_CELLS].cast(kind)
        return cells.cast(kind)
    return None


def map_in_threads[Item, Result](work: Callable[[Item], Result], items: Iterable[Item], large: bool) -> list[Result]:
    """`map`, in several threads if the items are large. That helps because Arrow releases the GIL."""
    if not large:
        return list(map(work, items))
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        return list(threads.map(work, items))
