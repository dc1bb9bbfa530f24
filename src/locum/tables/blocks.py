"""The blocks of rows that a reader finds in a file, and the check that each row has a cell for each name."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from locum.errors import listing
from locum.tables.rows import DELIMITERS, SPACES, Row
from locum.tables.spelling import is_fused, is_number, real_number


@dataclass(frozen=True, kw_only=True)
class Block:
    """Consecutive rows under one header, with what the file says about them. Cells are still text."""

    names: Sequence[str]
    cells: Sequence[pa.ChunkedArray]  # column by column
    lines: np.ndarray  # the line of each row in the file, counted from 1
    separator: str = SPACES  # empty if the file is not text
    units: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    conditions: Mapping[str, str] = field(default_factory=dict)  # what holds for every row, such as a zone's time
    results: Collection[str] = ()  # the columns that the format defines as the solver's results
    identifiers: Collection[str] = ()  # the columns that the format defines as names or numbers of rows
    invalidations: Sequence[int] = ()  # lines which say that all results above them are out of date
    unread: Sequence[int] = ()  # lines below the header that are left out
    notices: Sequence[str] = ()
    fault: str = ""  # why the block cannot be read, which matters only if it is chosen


def block_of(
    names: Sequence[str],
    rows: Sequence[Row],
    separator: str,
    unread: Sequence[int] = (),
    notices: Sequence[str] = (),
    **about: Any,
) -> Block:
    """The rows under these names. A row whose cells cannot be matched with the names becomes the block's fault."""
    notices = [*notices, *left_out(unread)]
    needed = Row(0, names).width or len(names)
    short = [row for row in rows if len(row.cells) < needed]
    if len(rows) > 1 and short == [rows[-1]] and not any(map(is_fused, rows[-1].cells)):
        notices.append(f"the last row (line {rows[-1].line}) is cut short, and is left out.")
        rows, short, unread = rows[:-1], [], [*unread, rows[-1].line]
    padded = [row.cells if len(row.cells) >= len(names) else [*row.cells, *[""] * len(names)] for row in rows]
    columns = [[cells[i] for cells in padded] for i in range(len(names))]
    wrong = [row for row in rows if len(row.cells) > len(names) and row.width > len(names)]
    if separator not in DELIMITERS or len(short) == len(rows):  # nothing shows which cells are absent
        wrong += short
    elif short and any(is_number(cell) for each in columns[min(len(row.cells) for row in short) :] for cell in each):
        wrong += _lacking_inner_cells(short, [row for row in rows if len(row.cells) >= needed], needed)
        notices.append(f"lines {listing(row.line for row in short)} lack their last cells, which count as missing.")
    return Block(
        names=names,
        cells=[pa.chunked_array([column], pa.string()) for column in columns],
        lines=np.array([row.line for row in rows]),
        separator=separator,
        unread=unread,
        notices=notices,
        fault=wrong_width(wrong[0].line, wrong[0].width, len(names)) if wrong else "",
        **about,
    )


def _lacking_inner_cells(short: Sequence[Row], full: Sequence[Row], width: int) -> Iterator[Row]:
    """The short rows whose last number is far outside its own column's range, and within a later column's."""
    values = np.array([list(map(real_number, row.cells[:width])) for row in full])
    values[np.isinf(values)] = np.nan
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    for row in short:
        last, own = real_number(row.cells[-1]), len(row.cells) - 1
        excess = np.maximum(low - last, last - high)
        if excess[own] > high[own] - low[own] > 0 and (excess[own + 1 :] <= 0).any():
            yield row


def left_out(unread: Sequence[int]) -> list[str]:
    return [f"lines {listing(unread)} are free text or comments, and are left out."] if unread else []


def wrong_width(line: int, cells: int, names: int) -> str:
    return (
        f"line {line} has {cells} cells where the header has {names} names, so it is not certain which is which. "
        "Look for a missing name or cell, or for a separator inside a cell."
    )
