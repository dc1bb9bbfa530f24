"""Where the tables lie among a file's rows: titles, names, units, runs, and later blocks."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from locum.tables.rows import DELIMITERS, SEPARATORS, Row, declares_names, spellings_of_names, split_rows
from locum.tables.spelling import is_number, is_unit, is_word

_SPACE = re.compile(r"[^\S\n]")
_SAMPLE = 200  # rows enough to tell which columns hold numbers


@dataclass(frozen=True)
class Heading:
    """Column names. `fit` is 2 if there is one for each cell, 1 if nearly so, and 0 if none were found."""

    names: Sequence[str]
    fit: int
    line: int = 0
    units: Sequence[str] = ()
    in_comment: bool = False


@dataclass
class Block:
    """One table: its heading, the rows above it since the block before, and the rows below it."""

    heading: Heading
    preamble: list[Row]
    rows: list[Row] = field(default_factory=list)
    asides: list[Row] = field(default_factory=list)  # comments and prose among the rows or after them


@dataclass(frozen=True)
class _Pattern:
    """What the file's commonest rows look like."""

    width: int
    numeric: tuple[int, ...]
    count: int

    @staticmethod
    def of(rows: Sequence[Row]) -> _Pattern:
        runs = [row for row in rows if not row.is_comment and row.has_values]
        if not runs:
            return _Pattern(0, (), 0)
        # Ties go to the later width: what precedes a table is longer than what follows it.
        width, count = Counter(len(row.cells) for row in reversed(runs)).most_common(1)[0]
        typical = [row.cells for row in runs if len(row.cells) == width][-_SAMPLE:]
        columns = enumerate(zip(*typical, strict=True))
        numeric = tuple(i for i, cells in columns if sum(map(is_number, cells)) >= sum(map(is_word, cells)))
        return _Pattern(width, numeric, count)

    def is_run(self, row: Row) -> bool:
        """Whether the row has more numbers than words where the commonest rows have numbers."""
        if row.is_comment or not row.has_values:
            return False
        cells = [row.cells[i] for i in self.numeric if i < len(row.cells)]
        words = sum(map(is_word, cells))
        units = words > 0 and all(is_unit(cell) for cell in cells if cell)  # where 1 means no dimension
        return sum(map(is_number, cells)) > words and not units


def choose_separator(lines: Sequence[str]) -> str:
    """The separator under which most rows agree in width and a row of names fits them."""
    text = "\n".join(lines)
    # Under a separator that never occurs, the table has one column. The first of those stands for all.
    absent = [each for each in SEPARATORS if each not in text and (each in DELIMITERS or not _SPACE.search(text))]
    trials = {each: split_rows(lines, each) for each in SEPARATORS if each not in absent[1:] or each == ","}
    patterns = {separator: _Pattern.of(rows) for separator, rows in trials.items()}
    most = max(pattern.count for pattern in patterns.values())

    def merit(separator: str) -> tuple[int, ...]:
        rows, pattern = trials[separator], patterns[separator]
        if most == 0:  # a table of words only
            return (len({len(row.cells) for row in rows}) == 1 and len(rows[0].cells) > 1, separator == ",")
        blocks = _blocks(rows, separator, pattern) if 2 * pattern.count >= most else []
        fit = max(blocks, key=lambda block: len(block.rows)).heading.fit if blocks else -1
        return (fit, pattern.width > 1)

    return max(trials, key=merit)


def find_blocks(rows: Sequence[Row], separator: str) -> list[Block]:
    """The tables among `rows`, in order. There are none if no row lies under a heading."""
    pattern = _Pattern.of(rows)
    blocks = _blocks(rows, separator, pattern)
    plain = [row for row in rows if not row.is_comment]
    if not blocks and len(plain) > 1 and len({len(row.cells) for row in plain}) == 1:
        return [Block(Heading(plain[0].cells, 2, plain[0].line), [], plain[1:])]  # words only
    return blocks


def _blocks(rows: Sequence[Row], separator: str, pattern: _Pattern) -> list[Block]:
    blocks: list[Block] = []
    above: list[Row] = []
    for row in rows:
        if blocks and not above and _continues(blocks[-1], row):
            blocks[-1].rows.append(row)
        elif not pattern.is_run(row):
            above.append(row)
        else:
            heading = _heading(above, row, separator)
            if blocks and not _starts_block(heading, above, blocks[-1]):
                _extend(blocks[-1], above)
            else:
                if blocks:
                    _extend(blocks[-1], [line for line in above if line.line < heading.line])
                blocks.append(_open(heading, above, row))
            blocks[-1].rows.append(row)
            above = []
    if blocks:
        _extend(blocks[-1], above)
    return [_with_numeric_names(block, pattern) for block in _without_preambles(blocks)]


def _continues(block: Block, row: Row) -> bool:
    """The quick test that settles nearly every row."""
    return not row.is_comment and len(row.cells) == len(block.rows[-1].cells) and row.has_values


def _open(heading: Heading, above: list[Row], first: Row) -> Block:
    """A block with the rows that lie between its names and its first sound run, such as failed runs."""
    block = Block(heading, above)
    below = [row for row in above if row.line > heading.line and not row.is_comment]
    if heading.fit == 0:
        below = [row for row in below[-1:] if row.has_values and len(row.cells) == len(first.cells)]
    block.rows += [row for row in below if row.has_values and row.cells != heading.units]
    return block


def _extend(block: Block, rows: Sequence[Row]) -> None:
    """Add rows that are no sound runs. Those of the table's width stay, so that their words are named."""
    for row in rows:
        if row.cells in (block.heading.names, block.heading.units):
            continue
        fits = not row.is_comment and len(row.cells) == len(block.rows[-1].cells)
        (block.rows if fits and (row.has_values or row.width > 1) else block.asides).append(row)


def _starts_block(heading: Heading, above: Sequence[Row], last: Block) -> bool:
    if heading.fit == 0 or (heading.in_comment and last.heading.fit and not last.heading.in_comment):
        return False
    if list(heading.names) == list(last.heading.names):  # files joined end to end are one table
        return any(row.line < heading.line for row in above)
    set_apart = heading.line > last.rows[-1].line + 1 and not heading.in_comment and heading.fit == 2
    return set_apart or last.heading.fit == 0 or bool(set(heading.names) & set(last.heading.names) - {""})


def _without_preambles(blocks: list[Block]) -> list[Block]:
    """A few numbers without names, above a table that has them, describe that table."""
    if len(blocks) > 1 and blocks[0].heading.fit == 0 and len(blocks[0].rows) < len(blocks[1].rows):
        return blocks[1:]
    return blocks


def _with_numeric_names(block: Block, pattern: _Pattern) -> Block:
    """Take a first row such as `mach, 100, 200` for names: it has words where later rows have numbers."""
    first = block.rows[0]
    words = any(is_word(first.cells[i]) for i in pattern.numeric if i < len(first.cells))
    if block.heading.fit or len(block.rows) == 1 or not words:
        return block
    return Block(Heading(first.cells, 2, first.line), block.preamble, block.rows[1:], block.asides)


def _heading(above: Sequence[Row], run: Row, separator: str) -> Heading:
    """The nearest row above `run` that names its cells. One that is no comment is preferred."""
    declared = [row for row in above if declares_names(row)]
    plain = [row for row in above if not row.is_comment]
    comments = [row for row in above if row.is_comment][-3:]
    options = [_nearest_heading(rows, run, separator) for rows in (declared, plain, comments)]
    return max(options, key=lambda heading: heading.fit)


def _nearest_heading(rows: Sequence[Row], run: Row, separator: str) -> Heading:
    headings = [Heading((), 0)]
    for row in rows:
        names = max(spellings_of_names(row, separator), key=lambda names: _fit(names, run))
        fit = _fit(names, run)
        last = headings[-1]
        if last.fit and not last.units and _are_units_of(row.cells, last.names):
            headings[-1] = Heading(last.names, last.fit, last.line, row.cells, last.in_comment)
        elif fit:
            headings.append(Heading(names, fit, row.line, in_comment=row.is_comment))
    return max(reversed(headings), key=lambda heading: heading.fit)


def _fit(names: Sequence[str], run: Row) -> int:
    filled = [name for name in names if name]
    if 2 * len(filled) < sum(map(bool, run.cells)) or any(map(is_number, filled)) or not any(map(is_word, filled)):
        return 0
    if len(names) == 1:
        return 2 if len(run.cells) == 1 and "," not in names[0] else 0
    if len(names) == len(run.cells) or (len(filled) == run.width and all(names[: run.width])):
        return 2
    return 1 if len(names) >= run.width - 1 else 0


def _are_units_of(cells: Sequence[str], names: Sequence[str]) -> bool:
    """Whether a row under `names` gives their units, and not the names under a row of group titles."""
    filled = [cell for cell in cells if cell]
    if len(cells) > len(names) or (any(map(is_number, filled)) and not all(map(is_unit, filled))):
        return False
    if not any(is_word(cell) or cell == "-" for cell in filled):  # a run whose values are all missing
        return False
    if _blanks_and_repeats(names) != _blanks_and_repeats(cells):
        return _blanks_and_repeats(names) < _blanks_and_repeats(cells)
    return 2 * sum(map(is_unit, filled)) >= len(filled)


def _blanks_and_repeats(cells: Sequence[str]) -> int:
    return len(cells) - len(set(cells) - {""})
