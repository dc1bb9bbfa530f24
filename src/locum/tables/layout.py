"""The general reader's view of a file: which rows are titles, headers and runs.

Every row below a header becomes a run, or is a comment, or is reported as left out.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from locum.errors import listing
from locum.tables.blocks import Block, block_of
from locum.tables.header import Header, Match, find_header
from locum.tables.joining import starts_over
from locum.tables.rows import SEPARATORS, SPACES, Row, split_rows
from locum.tables.spelling import (
    COUNT_NAME,
    STEP_NAME,
    SUMMARY_LABEL,
    is_fused,
    is_number,
    is_unit,
    is_word,
    real_number,
)

_COUNTED_ROWS = 5000  # enough to tell the commonest width
_SAMPLE_ROWS = 200  # enough to tell which columns hold numbers


def choose_separator(lines: Sequence[str]) -> str:
    """The separator under which most rows agree in width and a header matches them."""
    text = "\n".join(lines).replace("\t", " ")
    trials = {each: split_rows(lines, each) for each in SEPARATORS if each in text or each in "\t,"}
    typical = {separator: _TypicalRow.of(rows) for separator, rows in trials.items()}
    most = max(each.count for each in typical.values())

    def merit(separator: str) -> tuple[int, ...]:
        rows = trials[separator]
        if most == 0:  # a table of words only
            return len({len(row.cells) for row in rows}) == 1 and len(rows[0].cells) > 1, separator == ","
        parts = _parts(rows, separator, typical[separator]) if 2 * typical[separator].count >= most else []
        match = max(parts, key=lambda part: len(part.rows)).header.match if parts else -1
        return match, typical[separator].width > 1

    return max(trials, key=merit)


def find_blocks(rows: Sequence[Row], separator: str) -> list[Block]:
    """The blocks among `rows`, in order."""
    parts = _parts(rows, separator, _TypicalRow.of(rows))
    plain = [row for row in rows if not row.is_comment]
    if not parts and len(plain) > 1 and len({len(row.cells) for row in plain}) == 1:  # words only
        return [block_of(plain[0].cells, plain[1:], separator)]
    return [_block(part, separator) for part in parts]


@dataclass(frozen=True)
class _TypicalRow:
    """The commonest width among the rows with numbers, how many have it, and which columns hold the numbers."""

    width: int
    count: int
    numeric: tuple[int, ...]

    @staticmethod
    def of(rows: Sequence[Row]) -> _TypicalRow:
        runs = [row for row in rows[:: 1 + len(rows) // _COUNTED_ROWS] if not row.is_comment and row.has_values]
        if not runs:
            return _TypicalRow(0, 0, ())
        # Ties go to the later width, since more text precedes a table than follows it.
        width, count = Counter(len(row.cells) for row in reversed(runs)).most_common(1)[0]
        sample = [row.cells for row in runs if len(row.cells) == width][-_SAMPLE_ROWS:]
        columns = enumerate(zip(*sample, strict=True))
        numeric = tuple(i for i, cells in columns if sum(map(is_number, cells)) >= sum(map(is_word, cells)))
        return _TypicalRow(width, count, numeric)

    def numeric_cells(self, row: Row) -> list[str]:
        return [row.cells[i] for i in self.numeric if i < len(row.cells)]

    def is_run(self, row: Row) -> bool:
        """Whether the row has more numbers than words in the columns of numbers."""
        if row.is_comment or not row.has_values:
            return False
        cells = self.numeric_cells(row)
        words = sum(map(is_word, cells))
        units = words > 0 and all(is_unit(cell) for cell in cells if cell)  # among units, 1 means no dimension
        return sum(map(is_number, cells)) > words and not units


@dataclass
class _Part:
    """A header, and the rows below it that have been collected so far."""

    header: Header
    width: int
    rows: list[Row] = field(default_factory=list)
    unread: list[int] = field(default_factory=list)

    def without_repeats(self, rows: Sequence[Row]) -> list[Row]:
        """The rows that do not repeat the header or its units."""
        return [row for row in rows if row.cells not in (self.header.row.cells, self.header.units)]

    def add_others(self, rows: Sequence[Row], titles: bool = False) -> None:
        """Take in rows that are not plainly runs. A spoilt run is kept, so that its fault is named later.

        `titles` says that a header follows, so that a line of words is more likely a title than a failed run.
        """
        for row in self.without_repeats(rows):
            full = len(row.cells) == self.width
            may_have_failed = full and not titles and (row.has_values or row.width > 1 or self.width == 1)
            if row.is_comment:
                self.unread += [row.line] if full and row.has_values else []  # a run that was commented out
            elif may_have_failed or _is_mostly_numbers(row):
                self.rows.append(row)
            else:
                self.unread.append(row.line)

    def is_ended_by(self, header: Header, run: Row) -> bool:
        """Whether `header` heads a new part, and is not a remark or a spoilt run that only looks like one."""
        if header.match < Match.EXACT:
            return False
        if not self.header.match or len(run.cells) != self.width:
            return True
        if header.row.is_comment and not self.header.row.is_comment:
            return set(header.names) == set(self.header.names)
        steps = np.diff([real_number(row.cells[0]) for row in [*self.rows[-2:], run]])
        counts_on = len(steps) == 2 and steps[0] != 0 and math.isclose(steps[0], steps[1], rel_tol=1e-6)
        set_apart = header.row.line > self.rows[-1].line + 1 and not counts_on
        return set_apart or bool(set(header.names) & set(self.header.names) - {""})


def _parts(rows: Sequence[Row], separator: str, typical: _TypicalRow) -> list[_Part]:
    parts: list[_Part] = []
    above: list[Row] = []  # the rows since the last run
    for position, row in enumerate(rows):
        follows_run = parts and not above and not row.is_comment and len(row.cells) == parts[-1].width
        if follows_run and (is_number(row.cells[0]) or typical.is_run(row)):
            parts[-1].rows.append(row)
        elif typical.is_run(row):
            _place(parts, above, rows[position : position + 2], separator)
            above = []
        else:
            above.append(row)
    if parts:
        parts[-1].add_others(above)
    while len(parts) > 1 and _is_preamble(parts[0], parts[1]):
        del parts[0]
    for part in parts:  # a first row such as `mach, 100, 200` is a header: it has a word above numbers
        first = part.rows[0]
        nameless = part.header.match < Match.EXACT and len(part.rows) > 1 and len(first.cells) == part.width
        if nameless and any(map(is_word, typical.numeric_cells(first))):
            part.header = Header(part.rows.pop(0), first.cells, Match.EXACT)
    return parts


def _place(parts: list[_Part], above: Sequence[Row], runs: Sequence[Row], separator: str) -> None:
    """Add the first of `runs`, and the text `above` it, to the last part or to a new one."""
    run, last = runs[0], parts[-1] if parts else None
    repeated = max((i for i, row in enumerate(above) if last and row.cells == last.header.row.cells), default=0)
    header = find_header(above[repeated:], run, separator)
    if last is None and not header.match and all(map(is_number, run.cells)):  # `# x y z` above CSV
        header = spaced if (spaced := find_header(above[-1:], run, SPACES)).match == Match.EXACT else header
    if last is None or (last.without_repeats(above) and last.is_ended_by(header, run)):
        if last:
            last.add_others([row for row in above if row.line < header.row.line], titles=True)
        parts.append(_Part(header, len(run.cells)))
        if header.match:
            parts[-1].add_others([row for row in above if row.line > header.row.line])
        else:  # the row above may be a failed run, or a header with numbers for names
            parts[-1].add_others([row for row in above[-1:] if row.has_values and len(row.cells) == len(run.cells)])
    elif last.without_repeats(above):
        count = len(last.rows)
        last.add_others(above)
        first_cells = ([row.cells[0] for row in rows] for rows in (last.rows[:2], runs))
        if len(last.rows) == count and is_number(run.cells[0]) and starts_over(*first_cells):
            parts.append(_Part(last.header, last.width))
    parts[-1].rows.append(run)


def _is_mostly_numbers(row: Row) -> bool:
    return is_number(row.cells[0]) or is_fused(row.cells[0]) or 2 * sum(map(is_number, row.cells)) > row.width


def _is_preamble(first: _Part, second: _Part) -> bool:
    """A few numbers without names, above a table that has them, describe that table."""
    like_runs = first.width == second.width and not any(map(is_word, first.rows[0].cells))
    nameless = first.header.match < Match.EXACT <= second.header.match
    return nameless and len(first.rows) <= len(second.rows) and not like_runs


def _block(part: _Part, separator: str) -> Block:
    header, notices = part.header, []
    rows = _without_summaries(part.rows)
    if summaries := listing(f"{row.label!r} (line {row.line})" for row in part.rows[len(rows) :]):
        notices.append(f"the closing rows {summaries} are taken for summaries and left out.")
    if header.rival_line:
        notices.append(
            f"line {header.row.line} is taken for the header. Line {header.rival_line} has a name for each "
            "column too: if that is the header, delete the other."
        )
    if not header.match:
        notices.append(
            f"no row above line {rows[0].line} has one name for each of its {part.width} cells, so the columns "
            "are called column1, column2 and so on."
        )
    elif _have_row_labels(rows, header):
        notices.append("each row has one cell more than the header. The first is taken for a label.")
        rows = [replace(row, cells=row.cells[1:]) for row in rows]
    units = {name: unit for name, unit in zip(header.names, header.units, strict=False) if unit}
    return block_of(header.names or [""] * part.width, rows, separator, part.unread, notices, units=units)


def _without_summaries(rows: list[Row]) -> list[Row]:
    """The runs, without a spreadsheet's closing rows of totals and averages."""
    end = len(rows)
    while end > 0 and SUMMARY_LABEL.fullmatch(rows[end - 1].label):
        end -= 1
    if end in (0, len(rows)) or {row.label for row in rows[:end]} & {row.label for row in rows[end:]}:
        return rows
    return rows[:end]


def _have_row_labels(rows: Sequence[Row], header: Header) -> bool:
    """Whether each row starts with a label that has no name, as R and pandas write them.

    The header could as well lack its last name, so plain numbers pass only as these two programs write them.
    """
    labels, first = [row.cells[0] for row in rows], header.names[0]
    if any(len(row.cells) != len(header.names) + 1 for row in rows) or not any(row.cells[-1] for row in rows):
        return False
    if len(set(labels)) < len(rows):
        return False
    if all(row.text.startswith('"') or is_word(row.cells[0]) for row in rows):
        return True
    if not all(map(str.isdecimal, labels)):
        return False
    if all(row.text[0] != " " and header.row.text[: len(row.cells[0]) + 1].isspace() for row in rows):
        return True  # pandas leaves the space above them blank
    if (COUNT_NAME.fullmatch(first) or STEP_NAME.fullmatch(first)) and not all(
        row.cells[1].isdecimal() for row in rows
    ):
        return False  # the first name is theirs
    return int(labels[0]) > 0 and labels[1:2] == [str(int(labels[0]) + 1)]
