"""The blocks of rows that a reader finds in a file, and which of them make up the table that is read."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from locum.errors import LocumError, listing
from locum.tables.rows import DELIMITERS, SPACES, Row
from locum.tables.spelling import is_fused, is_number, to_number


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
    elif short and any(is_number(cell) for row in rows for cell in row.cells[len(short[0].cells) :]):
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
    """The short rows whose last number is outside the range of its own column, and within that of a later one."""

    def numbers(cells: Sequence[str]) -> list[float]:
        return [value if isinstance(value := to_number(cell, "."), float) else np.nan for cell in cells]

    values = np.array([numbers(row.cells[:width]) for row in full])
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    for row in short:
        last = numbers(row.cells)[-1]
        fits_own, *fits_later = ((low <= last) & (last <= high))[len(row.cells) - 1 :]
        if not fits_own and any(fits_later):
            yield row


def left_out(unread: Sequence[int]) -> list[str]:
    return [f"lines {listing(unread)} are free text or comments, and are left out."] if unread else []


def wrong_width(line: int, cells: int, names: int) -> str:
    return (
        f"line {line} has {cells} cells where the header has {names} names, so it is not certain which is which. "
        "Look for a missing name or cell, or for a separator inside a cell."
    )


def starts_over(first: Sequence[str], later: Sequence[str]) -> bool:
    """Whether two columns begin with the same two different values, as two sweeps of one variable do."""
    return len(set(first[:2])) == 2 and list(first[:2]) == list(later[:2])


def chosen_block(blocks: Sequence[Block], choice: int | str | None) -> Block:
    """The block with the number `choice`, or all of them joined, or by default the file's main table."""
    if not blocks:
        raise LocumError("the file holds no table. It needs a row of column names, then a row for each run.")
    if choice is None:
        return _main_table(blocks)
    if choice == "all":
        return _joined(blocks)
    numbers = [str(number + 1) for number in range(len(blocks))]
    if str(choice) not in numbers:
        raise LocumError(f"there is no block {choice}. Choose from: {listing(numbers)}, all.")
    return _joined([blocks[int(choice) - 1]])


def _main_table(blocks: Sequence[Block]) -> Block:
    """The last block, joined with all that have the same names. Where that could be wrong, the user is asked."""
    valid, notices = _without_invalidated(blocks)
    parts = [block for block in valid if sorted(block.names) == sorted(valid[-1].names)]
    others = [block for block in valid if sorted(block.names) != sorted(valid[-1].names)]
    table = _joined(parts)
    found = listing(f"{i + 1}: {len(block.lines)} rows from line {block.lines[0]}" for i, block in enumerate(blocks))
    remedy = f"Choose one by its number ({found}), or 'all', with block= (--block)."
    if repeat := next((part for part in parts[1:] if _is_another_case(parts[0], part)), None):
        raise LocumError(
            f"the first column starts over in line {repeat.lines[0]}, and no column says how these rows differ "
            f"from the earlier ones. The file may hold several tables. {remedy}"
        )
    if rival := next((other for other in others if _could_be_meant(other, table)), None):
        raise LocumError(
            f"the file holds several tables: the header changes from {listing(rival.names)} to "
            f"{listing(table.names)} above line {parts[-1].lines[0]}. {remedy}"
        )
    if others:
        notices.append(f"the file holds {len(blocks)} tables, and the last is read. {remedy}")
    return replace(table, notices=[*notices, *table.notices])


def _is_another_case(first: Block, later: Block) -> bool:
    """Whether `later` repeats the sweep of `first` under conditions that only the text between them states."""
    if first.conditions != later.conditions or first.names != later.names:
        return False
    if not starts_over(first.cells[0][:2].to_pylist(), later.cells[0][:2].to_pylist()):
        return False
    distinct = ((one.unique(), other.unique()) for one, other in zip(first.cells, later.cells, strict=True))
    return not any(len(one) == len(other) == 1 and one != other for one, other in distinct)


def _could_be_meant(other: Block, table: Block) -> bool:
    """Whether an earlier block may be the table that the user wants, or a part of the last one."""
    theirs, ours = ({name.casefold() for name in block.names} for block in (other, table))
    # Between spaces, any sentence with as many words as there are columns looks like a header.
    sentence = table.separator == SPACES and len(theirs) == len(ours) and not theirs & ours
    return len(other.lines) > len(table.lines) or theirs <= ours or ours <= theirs or sentence


def _without_invalidated(blocks: Sequence[Block]) -> tuple[list[Block], list[str]]:
    """The rows after the last line that declares earlier results out of date, if there are any such rows."""
    lines = [line for block in blocks for line in block.invalidations]
    cut = max((line for line in lines if line < blocks[-1].lines[-1]), default=0)
    kept, notices = [], []
    for block in blocks:
        if (start := int(np.searchsorted(block.lines, cut))) < len(block.lines):
            kept.append(replace(block, cells=[cells[start:] for cells in block.cells], lines=block.lines[start:]))
    if dropped := sum(int((block.lines < cut).sum()) for block in blocks):
        notices.append(
            f"line {cut} says that the results above it were invalidated, so these {dropped} rows are left out. "
            "block='all' (--block all) reads them too."
        )
    if max(lines, default=0) > cut:
        notices.append(f"line {max(lines)} says that even the last results were invalidated. No newer ones follow.")
    return kept, notices


def _joined(blocks: Sequence[Block]) -> Block:
    """One block from several, matched by name. The conditions that tell them apart become further columns."""
    if fault := next((block.fault for block in blocks if block.fault), None):
        raise LocumError(fault)
    units: dict[str, str] = {}
    for block in blocks:
        if changed := [name for name, unit in block.units.items() if units.setdefault(name, unit) != unit]:
            raise LocumError(
                f"the unit of {listing(changed)} changes above line {block.lines[0]}. Convert to one unit."
            )
    columns = [_by_name(block) for block in blocks]
    keys = list(dict.fromkeys(key for each in columns for key in each))
    cells = [[each.get(key) for each in columns] for key in keys]
    conditions = [name for name in _distinguishing(blocks) if (name, 0) not in keys]
    cells += [[_constant(block.conditions.get(name, ""), block) for block in blocks] for name in conditions]
    return replace(
        blocks[-1],
        names=[*(name for name, _ in keys), *conditions],
        cells=[_stacked(pieces, blocks) for pieces in cells],
        lines=np.concatenate([block.lines for block in blocks]),
        units=units,
        conditions=dict.fromkeys(conditions, ""),
        unread=[line for block in blocks for line in block.unread],
        notices=list(dict.fromkeys(notice for block in blocks for notice in block.notices)),
    )


def _by_name(block: Block) -> dict[tuple[str, int], pa.ChunkedArray]:
    """The columns by their name, and by how often that name came before."""
    seen, columns = Counter[str](), {}
    for name, cells in zip(block.names, block.cells, strict=True):
        columns[name, seen[name]] = cells
        seen[name] += 1
    return columns


def _distinguishing(blocks: Sequence[Block]) -> list[str]:
    """The conditions, in order, each of which tells blocks apart that those before it do not."""
    chosen: list[str] = []
    groups = 1
    for name in dict.fromkeys(name for block in blocks for name in block.conditions):
        count = len({tuple(map(block.conditions.get, [*chosen, name])) for block in blocks})
        if count > groups:
            chosen, groups = [*chosen, name], count
    return chosen


def _constant(text: str, block: Block) -> pa.ChunkedArray:
    return pa.chunked_array([pa.repeat(text, len(block.lines))])


def _stacked(pieces: Sequence[pa.ChunkedArray | None], blocks: Sequence[Block]) -> pa.ChunkedArray:
    filled = [_constant("", block) if piece is None else piece for piece, block in zip(pieces, blocks, strict=True)]
    return pa.chunked_array([chunk for piece in filled for chunk in piece.chunks], pa.string())
