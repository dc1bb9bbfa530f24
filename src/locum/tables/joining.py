"""Which of a file's blocks make up the table that is read, and joining them by name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np
import pyarrow as pa

from locum.errors import LocumError, listing
from locum.tables.blocks import Block
from locum.tables.rows import SPACES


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
    # A message with as many cells as there are columns looks like a header. One row of CSV is rather the settings.
    sentence = len(theirs) == len(ours) and not theirs & ours and (table.separator == SPACES or len(other.lines) > 1)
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
    taken = {name for block in blocks for name in block.names}
    conditions = [name for name in _distinguishing(blocks) if name not in taken]
    table = pa.concat_tables(map(_as_arrow, blocks), promote_options="default")
    stated = [
        pa.chunked_array([pa.repeat(block.conditions.get(name, ""), len(block.lines)) for block in blocks])
        for name in conditions
    ]
    return replace(
        blocks[-1],
        names=[key.partition(" ")[2] for key in table.column_names] + conditions,
        cells=[cells.fill_null("") for cells in table.columns] + stated,
        lines=np.concatenate([block.lines for block in blocks]),
        units=units,
        conditions=dict.fromkeys(conditions, ""),
        unread=[line for block in blocks for line in block.unread],
        notices=list(dict.fromkeys(notice for block in blocks for notice in block.notices)),
    )


def _as_arrow(block: Block) -> pa.Table:
    """Arrow needs distinct names, so each is preceded by how often it has occurred."""
    seen = defaultdict[str, Iterator[int]](count)
    return pa.table(list(block.cells), names=[f"{next(seen[name])} {name}" for name in block.names])


def _distinguishing(blocks: Sequence[Block]) -> list[str]:
    """The conditions, in order, each of which tells blocks apart that those before it do not."""
    chosen: list[str] = []
    groups = 1
    for name in dict.fromkeys(name for block in blocks for name in block.conditions):
        distinct = len({tuple(map(block.conditions.get, [*chosen, name])) for block in blocks})
        if distinct > groups:
            chosen, groups = [*chosen, name], distinct
    return chosen
