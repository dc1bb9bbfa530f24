"""From the blocks found in a file to the one table that is read."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from locum.errors import LocumError, listing
from locum.tables.layout import Block
from locum.tables.rows import SPACES, WIDE_SPACES, Row
from locum.tables.spelling import is_number
from locum.tables.table import Reading, Table, tidy_text

SUMMARY_LABELS = ("total", "totals", "sum", "average", "mean", "min", "max", "std", "stdev")
_INVALIDATED = re.compile("invalidated", re.IGNORECASE)  # the word in ANSYS Workbench's logs


def chosen_table(blocks: Sequence[Block], source: str, separator: str, reading: Reading) -> Table:
    """The block that the user chose, or else the last, without the runs that the file disowns."""
    if not blocks:
        raise LocumError(f"{source} holds no table: it needs a row of column names, then a row for each run.")
    if reading.block == "all":
        return _joined([_table(block, source, separator, reading) for block in blocks])
    choices = [str(number + 1) for number in range(len(blocks))]
    choice = choices[-1] if reading.block is None else str(reading.block)
    if choice not in choices:
        raise LocumError(f"{source} has no block {choice}. Choose from: {listing(choices)}, all.")
    block = blocks[int(choice) - 1]
    notices = []
    if reading.block is None and len(blocks) > 1:
        disowned = any(_invalidation(earlier) for earlier in blocks[:-1])
        notices.append(
            f"{source} holds {len(blocks)} tables, of {listing(len(b.rows) for b in blocks)} rows"
            f"{', and says that earlier results were invalidated' if disowned else ''}. Only the last is "
            "read. Choose another by its number, or 'all', with block= (--block)."
        )
    if line := _invalidation(block):
        later = [row for row in block.rows if row.line > line]
        cut = reading.block is None and bool(later)
        notices.append(
            f"{source}, line {line}, says that the results above it were invalidated. These "
            f"{len(block.rows) - len(later)} rows are {'left out' if cut else 'read all the same'}."
        )
        block = replace(block, rows=later) if cut else block
    table = _table(block, source, separator, reading)
    return replace(table, notices=[*notices, *table.notices], blocks=len(blocks))


def _invalidation(block: Block) -> int:
    """The last line that says that the block's results so far are void, or 0."""
    return max((row.line for row in block.asides if _INVALIDATED.search(row.text)), default=0)


def _table(block: Block, source: str, separator: str, reading: Reading) -> Table:
    notices = _skipped(block, source)
    rows = _without_summaries(block.rows, source, notices)
    names, rows = _aligned(block, rows, source, separator, notices)
    width = len(names)
    padded = [row.cells if len(row.cells) >= width else [*row.cells, *[""] * width] for row in rows]
    columns = [pa.chunked_array([column], pa.string()) for column in _transposed(padded, width)]
    units = {tidy_text(name): unit for name, unit in zip(names, block.heading.units, strict=False) if unit}
    lines = np.array([row.line for row in rows])
    names, columns = named_columns(names, columns)
    return Table(source, names, columns, lines, reading, separator, units, _labels(block), notices)


def _transposed(rows: Sequence[Sequence[str]], width: int) -> list[list[str]]:
    return [[row[i] for row in rows] for i in range(width)]


def named_columns(names: Sequence[str], columns: Sequence[pa.ChunkedArray]) -> tuple[list[str], list[pa.ChunkedArray]]:
    """Drop the columns that have neither a name nor a value, and number the others that have no name."""
    kept = [
        (tidy_text(name) or f"column{i + 1}", cells)
        for i, (name, cells) in enumerate(zip(names, columns, strict=True))
        if name or any(cell.strip() for cell in cells.unique().to_pylist())
    ]
    return [name for name, _ in kept], [cells for _, cells in kept]


def _aligned(
    block: Block, rows: list[Row], source: str, separator: str, notices: list[str]
) -> tuple[Sequence[str], list[Row]]:
    """Names and rows in which every cell lies under its own name."""
    names = block.heading.names
    if block.heading.fit == 0:
        names = [""] * len(rows[0].cells)
        notices.append(
            f"{source}: no row above line {rows[0].line} has one name for each of its {len(names)} cells, "
            "so the columns are called column1, column2 and so on."
        )
    elif all(len(row.cells) == len(names) + 1 for row in rows) and _are_row_labels(rows, len(names)):
        notices.append(f"{source}: each row has one cell more than the header. The first is taken for a label.")
        rows = [replace(row, cells=row.cells[1:]) for row in rows]
    needed = Row(0, names).width or len(names)
    short = [row for row in rows if len(row.cells) < needed]
    if len(rows) > 1 and short == rows[-1:]:
        notices.append(f"{source}: the last row (line {rows[-1].line}) is cut short, and is left out.")
        rows, short = rows[:-1], []
    wrong = [row for row in rows if len(row.cells) > len(names) and row.width > len(names)]
    if separator in (SPACES, WIDE_SPACES):  # nothing shows which cell is absent
        wrong += short
    if wrong:
        raise LocumError(
            f"{source}, line {wrong[0].line}, has {wrong[0].width} cells where the table has {len(names)} "
            "columns. Look for a missing name or cell, or for a separator inside a cell."
        )
    if short:
        notices.append(f"{source}: lines {listing(row.line for row in short)} lack their last cells.")
    return names, rows


def _are_row_labels(rows: Sequence[Row], width: int) -> bool:
    """R and other programs write a first column of distinct labels or row numbers, and give it no name."""
    labels = {row.cells[0] for row in rows}
    plain = all(label.isdigit() or not is_number(label) for label in labels)
    return plain and len(labels) == len(rows) and any(row.cells[width] for row in rows)


def _without_summaries(rows: list[Row], source: str, notices: list[str]) -> list[Row]:
    """Leave out a spreadsheet's closing rows of totals and averages, which are no runs."""
    end = len(rows)
    while end > 0 and rows[end - 1].cells[0].lower().rstrip(":") in SUMMARY_LABELS:
        end -= 1
    if end == len(rows) or end == 0 or {r.cells[0] for r in rows[:end]} & {r.cells[0] for r in rows[end:]}:
        return rows
    labels = listing(f"{row.cells[0]!r} (line {row.line})" for row in rows[end:])
    notices.append(f"{source}: the closing rows {labels} are taken for summaries and left out.")
    return rows[:end]


def _skipped(block: Block, source: str) -> list[str]:
    """Name the lines among the runs that are passed over, unless they are plainly comments."""
    width = len(block.rows[0].cells)
    lines = [row.line for row in block.asides if not row.is_comment or (len(row.cells) == width and row.has_values)]
    return [f"{source}: lines {listing(lines)} are comments or free text, and are left out."] if lines else []


def _labels(block: Block) -> dict[str, str]:
    """Descriptions such as `P1 - height [mm]`, which ANSYS Workbench lists in a comment."""
    pairs = (cell.partition(" - ") for row in block.preamble if row.is_comment for cell in row.cells)
    return {name: label for name, _, label in pairs if label and name in block.heading.names}


def _joined(tables: Sequence[Table]) -> Table:
    """All blocks under the names of the last. A block that lacks a column has blanks there."""

    def column(table: Table, name: str) -> list[str]:
        present = name in table.names
        return table.cells[table.names.index(name)].to_pylist() if present else [""] * len(table.lines)

    names = tables[-1].names
    cells = [pa.chunked_array([column(table, name) for table in tables], pa.string()) for name in names]
    lines = np.concatenate([table.lines for table in tables])
    return replace(tables[-1], cells=cells, lines=lines, notices=[n for t in tables for n in t.notices])
