"""The general reader of text tables. Arrow splits a regular table quickly, and Python any other, line by line."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from locum.tables.blocks import Block
from locum.tables.layout import SUMMARY_LABEL, choose_separator, find_blocks
from locum.tables.rows import COMMENT_MARKS, DELIMITERS, SPACES, split_rows

PROBE_CELLS = 64  # are tried first, since Arrow is slow to fail on a whole column
_HEAD_RUNS = 24  # the layout is judged by the file's start, down to this many lines of mostly digits


def delimited_blocks(content: bytes, separator: str | None = None, offset: int = 0) -> list[Block]:
    """The blocks in UTF-8 text that begins `offset` lines into its file. The separator is found if not given."""
    head, complete = _head(content)
    separator = separator or choose_separator(head)
    if not complete and (block := _regular_block(content, head, separator, offset)):
        return [block]
    return find_blocks(split_rows(content.decode().split("\n"), separator, offset), separator)


def _head(content: bytes) -> tuple[list[str], bool]:
    """The lines down to well within the first table, and whether they are the whole file."""
    lines: list[str] = []
    start = runs = 0
    while start < len(content) and runs < _HEAD_RUNS and len(lines) < 5000:
        end = content.find(b"\n", start) % (len(content) + 1)
        lines.append(line := content[start:end].decode())
        digits = sum(map(str.isdigit, line[:200]))
        runs += 3 * digits > sum(map(str.isalpha, line[:200])) and not line.startswith(COMMENT_MARKS)
        start = end + 1
    return lines, start >= len(content)


def _regular_block(content: bytes, head: list[str], separator: str, offset: int) -> Block | None:
    """The file's one block, if every line from the first run on is a run with a cell for each name."""
    blocks = find_blocks(split_rows(head, separator, offset), separator) if separator in (*DELIMITERS, SPACES) else []
    if len(blocks) != 1 or blocks[0].fault or blocks[0].unread:
        return None
    width, first = len(blocks[0].names), blocks[0].lines[0]
    start = sum(len(line.encode()) + 1 for line in head[: first - offset - 1])
    end = len(content) - (len(content[-1000:]) - len(content[-1000:].rstrip(b"\n")))
    quoted = content.find(b'"', start) >= 0
    if quoted and (f'{separator} "'.encode() in content or b'\n "' in content or separator == SPACES):
        return None  # Arrow would keep these quotes
    body = pa.py_buffer(content)[start:end]
    columns = spaced_columns(arrow_lines(body), width) if separator == SPACES else _split(body, width, separator)
    if not columns or not _all_runs(columns):
        return None
    count = len(columns[0])
    if quoted and count != content.count(b"\n", start, end) + 1:
        return None
    return replace(blocks[0], cells=columns, lines=np.arange(first, first + count))


def _split(body: pa.Buffer, width: int, separator: str, quote: str | bool = '"') -> list[pa.ChunkedArray]:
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
    columns = _split(text, 1, "\x1f", quote=False)  # fails on a line of megabytes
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


def _all_runs(columns: list[pa.ChunkedArray]) -> bool:
    """Whether no row is a comment, a total, a blank or another header."""
    if _all_numbers(columns[0]):
        return True
    starts = pc.utf8_ltrim_whitespace(columns[0])
    if any(pc.any(pc.starts_with(starts, mark)).as_py() for mark in COMMENT_MARKS):
        return False
    label = next(filter(None, (column[-1].as_py().strip() for column in columns)), "")
    return not SUMMARY_LABEL.fullmatch(label) and any(map(_all_numbers, columns[1:]))


def _all_numbers(cells: pa.ChunkedArray) -> bool:
    if cast_or_none(cells, pa.float64()) is not None:
        return True
    return pc.all(pc.match_substring_regex(cells, r"^\s*[-+]?[\d.,]+([eEdD][-+]?\d+)?\s*$")).as_py()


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
