"""The general reader of text tables. Arrow splits a regular table quickly, and Python any other, line by line."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from locum.tables import arrow
from locum.tables.blocks import Block
from locum.tables.layout import choose_separator, find_blocks
from locum.tables.rows import COMMENT_MARKS, DELIMITERS, SPACES, split_rows
from locum.tables.spelling import SUMMARY_LABEL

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
    if separator == SPACES:
        columns = arrow.spaced_columns(arrow.arrow_lines(body), width)
    else:
        columns = arrow.delimited_columns(body, width, separator)
    if not columns or not _all_runs(columns):
        return None
    count = len(columns[0])
    if quoted and count != content.count(b"\n", start, end) + 1:
        return None
    return replace(blocks[0], cells=columns, lines=np.arange(first, first + count))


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
    if arrow.cast_or_none(cells, pa.float64()) is not None:
        return True
    return pc.all(pc.match_substring_regex(cells, r"^\s*[-+]?[\d.,]+([eEdD][-+]?\d+)?\s*$")).as_py()
