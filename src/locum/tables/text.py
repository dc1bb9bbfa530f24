"""Tables in text files, whole or piece by piece."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from io import BufferedReader

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from locum.errors import LocumError
from locum.tables.blocks import SUMMARY_LABELS, chosen_table, named_columns
from locum.tables.layout import choose_separator, find_blocks
from locum.tables.rows import COMMENT_MARKS, DELIMITERS, SPACES, split_rows
from locum.tables.table import Reading, Table, cast_or_none, in_arrow_threads

_HEAD_RUNS = 24  # lines that start like a number, by which the layout is judged
_PIECE_BYTES = 2**24


def text_table(content: bytes, source: str, reading: Reading, offset: int = 0) -> Table:
    """The table in `content`, which begins `offset` lines into its file."""
    content = _as_utf8(content, source)
    head, complete = _head(content)
    separator = reading.separator or choose_separator(head)
    if not complete and (table := _regular_table(content, head, source, separator, reading)):
        return replace(table, lines=table.lines + offset)
    blocks = find_blocks(split_rows(content.decode().split("\n"), separator, offset), separator)
    return chosen_table(blocks, source, separator, reading)


def text_pieces(stream: BufferedReader, source: str, reading: Reading) -> Iterator[Table]:
    """One table as several, so that a file of any length is read in bounded memory."""
    content = stream.read(_PIECE_BYTES)
    if not stream.peek(1) or b"\0" in content[:100]:  # UTF-16 cannot be cut at a byte
        yield text_table(content + stream.read(), source, reading)
        return
    heading, lines_before = b"", 0  # each later piece is read under the first one's heading
    first = None
    while content:
        cut = _last_row_end(content) if stream.peek(1) else len(content)
        table = text_table(heading + content[:cut], source, reading, lines_before - _count_lines(heading))
        if first is None:
            first = table.names
            heading = b"".join(content[:cut].splitlines(keepends=True)[: table.lines[0] - 1])
        if table.names != first or table.blocks > 1:
            raise LocumError(f"{source} holds several tables, and is too long for that. Keep one in it.")
        yield table
        lines_before += _count_lines(content[:cut])
        content = content[cut:] + stream.read(_PIECE_BYTES)


def _count_lines(content: bytes) -> int:
    return content.count(b"\n") or content.count(b"\r")


def _last_row_end(content: bytes) -> int:
    end = b"\n" if b"\n" in content else b"\r"
    cut = content.rfind(end) + 1
    if b'"' in content and content.count(b'"', 0, cut) % 2:  # inside a quoted cell of several lines
        cut = content.rfind(end, 0, content.rfind(b'"', 0, cut)) + 1 or cut
    return cut or len(content)


def _as_utf8(content: bytes, source: str) -> bytes:
    """The file as Arrow takes it: UTF-8, with one kind of line end."""
    if not content:
        raise LocumError(f"{source} is empty.")
    if not content.isascii():
        from bs4 import UnicodeDammit

        text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup
        content = (text or "").encode(errors="replace")
    if b"\0" in content[:1000].partition(b"\n")[0].strip(b"\0"):
        raise LocumError(f"{source} is not a text table. Save it as CSV (UTF-8), xlsx or Parquet.")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def _head(content: bytes) -> tuple[list[str], bool]:
    """The lines down to well within the first table, and whether they are all there is."""
    lines: list[str] = []
    start = runs = 0
    while start < len(content) and runs < _HEAD_RUNS and len(lines) < 5000:
        end = content.find(b"\n", start) % (len(content) + 1)
        lines.append(line := content[start:end].decode())
        digits = sum(map(str.isdigit, line[:200]))
        runs += 3 * digits > sum(map(str.isalpha, line[:200])) and not line.startswith(COMMENT_MARKS)
        start = end + 1
    return lines, start >= len(content)


def _regular_table(content: bytes, head: list[str], source: str, separator: str, reading: Reading) -> Table | None:
    """The fast way: Arrow splits the rows, if every line from the first run on is a run like it."""
    blocks = find_blocks(split_rows(head, separator), separator) if separator in (*DELIMITERS, SPACES) else []
    if len(blocks) != 1 or blocks[0].heading.fit != 2 or blocks[0].asides:
        return None
    names, first = blocks[0].heading.names, blocks[0].rows[0].line
    start = sum(len(line.encode()) + 1 for line in head[: first - 1])
    end = len(content) - (len(content[-1000:]) - len(content[-1000:].rstrip(b"\n")))
    quoted = content.find(b'"', start) >= 0
    if quoted and (f'{separator} "'.encode() in content or b'\n "' in content or separator == SPACES):
        return None  # Arrow would keep these quotes
    body = pa.py_buffer(content)[start:end]
    columns = (
        _split_at_spaces(body, len(names)) if separator == SPACES else _split_by_arrow(body, len(names), separator)
    )
    if not columns or not _all_runs(columns):
        return None
    count = len(columns[0])
    if quoted and count != content.count(b"\n", start, end) + 1:
        return None
    top = chosen_table([replace(blocks[0], rows=blocks[0].rows[:1])], source, separator, reading)
    names, columns = named_columns(names, columns)
    return replace(top, names=names, cells=columns, lines=np.arange(first, first + count))


def _split_by_arrow(body: pa.Buffer, width: int, separator: str) -> list[pa.ChunkedArray]:
    names = [str(i) for i in range(width)]
    with suppress(pa.ArrowInvalid):
        return pa.csv.read_csv(
            body,
            pa.csv.ReadOptions(column_names=names),
            pa.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ).columns
    return []


def _split_at_spaces(body: pa.Buffer, width: int) -> list[pa.ChunkedArray]:
    """Any run of white space parts two cells, which Arrow's reader of CSV cannot be told."""
    chunks = [chunk for lines in _split_by_arrow(body, 1, "\x1f") for chunk in lines.chunks]
    rows = pa.chunked_array(in_arrow_threads(_words_of, chunks, len(chunks) > 1), pa.list_(pa.string()))
    if pc.unique(pc.list_value_length(rows)).to_pylist() != [width]:
        return []
    return in_arrow_threads(partial(pc.list_element, rows), range(width), len(chunks) > 1)


def _words_of(lines: pa.Array) -> pa.Array:
    return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))


def _all_runs(columns: list[pa.ChunkedArray]) -> bool:
    """Whether no row is a comment, a total, a blank or another row of names."""
    if _all_numbers(columns[0]):
        return True
    starts = pc.utf8_ltrim_whitespace(columns[0])
    if any(pc.any(pc.starts_with(starts, mark)).as_py() for mark in COMMENT_MARKS):
        return False
    return starts[-1].as_py().lower().rstrip(": ") not in SUMMARY_LABELS and any(map(_all_numbers, columns[1:]))


def _all_numbers(cells: pa.ChunkedArray) -> bool:
    if cast_or_none(cells, pa.float64()) is not None:
        return True
    return pc.all(pc.match_substring_regex(cells, r"^\s*[-+]?[\d.,]+([eEdD][-+]?\d+)?\s*$")).as_py()
