"""The general reader's view of a file: which rows are titles, headers and runs.

Every row below a header becomes a run, or is a comment, or is reported as left out. A run whose cells do not
match the header's names makes its block unreadable.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from locum.errors import listing
from locum.tables.blocks import Block, columns_of, starts_over, wrong_width
from locum.tables.header import Header, Match, find_header
from locum.tables.rows import DELIMITERS, SEPARATORS, Row, split_rows
from locum.tables.spelling import is_number, is_unit, is_word

SUMMARY_LABEL = re.compile(
    r"(?:(?:grand )?totals?|sum|average|avg|mean|median|min(?:imum)?|max(?:imum)?|st(?:d|d?\.? ?dev))[.:]?", re.I
)
_SPACE = re.compile(r"[^\S\n]")
_FUSED_NUMBERS = re.compile(r"(?=.*\d\.)[-+.*\deEdD]+")  # fixed-width fields that are full, or overflow
_COUNTED_ROWS = 5000  # enough to tell the commonest width
_SAMPLE_ROWS = 200  # enough to tell which columns hold numbers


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

    def is_run(self, row: Row) -> bool:
        """Whether the row has more numbers than words in the columns of numbers."""
        if row.is_comment or not row.has_values:
            return False
        cells = [row.cells[i] for i in self.numeric if i < len(row.cells)]
        words = sum(map(is_word, cells))
        units = words > 0 and all(is_unit(cell) for cell in cells if cell)  # among units, 1 means no dimension
        return sum(map(is_number, cells)) > words and not units


@dataclass
class _Draft:
    """A block whose rows are being collected."""

    header: Header
    width: int
    rows: list[Row] = field(default_factory=list)
    unread: list[int] = field(default_factory=list)

    def sort_in(self, rows: Sequence[Row], titles: bool = False) -> None:
        """Take in rows that are not plainly runs. A spoilt run is kept, so that its fault is named later.

        `titles` says that a header follows, so that a line of words is more likely a title than a failed run.
        """
        for row in rows:
            full = len(row.cells) == self.width
            if row.cells in (self.header.names, self.header.units):
                continue
            if row.is_comment:
                self.unread += [row.line] if full and row.has_values else []  # a run that was commented out
            elif _is_mostly_numbers(row) or (
                full and not titles and (row.has_values or row.width > 1 or self.width == 1)
            ):
                self.rows.append(row)
            else:
                self.unread.append(row.line)

    def is_ended_by(self, header: Header, run: Row) -> bool:
        """Whether `header` heads a new block, and is not a remark or a spoilt run that only looks like one."""
        if header.match < Match.EXACT:
            return False
        if not self.header.match or len(run.cells) != self.width:
            return True
        if header.in_comment and not self.header.in_comment:
            return set(header.names) == set(self.header.names)
        set_apart = header.line > self.rows[-1].line + 1
        return set_apart or bool(set(header.names) & set(self.header.names) - {""})


def choose_separator(lines: Sequence[str]) -> str:
    """The separator under which most rows agree in width and a header matches them."""
    text = "\n".join(lines)
    # Every separator that never occurs gives the same table of one column, so one of them is enough to try.
    absent = [each for each in SEPARATORS if each not in text and (each in DELIMITERS or not _SPACE.search(text))]
    trials = {each: split_rows(lines, each) for each in SEPARATORS if each not in absent[1:] or each == ","}
    typical = {separator: _TypicalRow.of(rows) for separator, rows in trials.items()}
    most = max(each.count for each in typical.values())

    def merit(separator: str) -> tuple[int, ...]:
        rows = trials[separator]
        if most == 0:  # a table of words only
            return len({len(row.cells) for row in rows}) == 1 and len(rows[0].cells) > 1, separator == ","
        drafts = _drafts(rows, separator, typical[separator]) if 2 * typical[separator].count >= most else []
        match = max(drafts, key=lambda draft: len(draft.rows)).header.match if drafts else -1
        return match, typical[separator].width > 1

    return max(trials, key=merit)


def find_blocks(rows: Sequence[Row], separator: str) -> list[Block]:
    """The blocks among `rows`, in order."""
    drafts = _drafts(rows, separator, _TypicalRow.of(rows))
    plain = [row for row in rows if not row.is_comment]
    if not drafts and len(plain) > 1 and len({len(row.cells) for row in plain}) == 1:  # words only
        drafts = [_Draft(Header(plain[0].cells, Match.EXACT, plain[0].line), len(plain[0].cells), plain[1:])]
    return [_block(draft, separator) for draft in drafts]


def _drafts(rows: Sequence[Row], separator: str, typical: _TypicalRow) -> list[_Draft]:
    drafts: list[_Draft] = []
    above: list[Row] = []  # the rows since the last run
    for position, row in enumerate(rows):
        follows_run = drafts and not above and not row.is_comment and len(row.cells) == drafts[-1].width
        if follows_run and (is_number(row.cells[0]) or typical.is_run(row)):
            drafts[-1].rows.append(row)
        elif typical.is_run(row):
            _place(drafts, above, rows[position : position + 2], separator)
            above = []
        else:
            above.append(row)
    if drafts:
        drafts[-1].sort_in(above)
    while len(drafts) > 1 and _is_preamble(drafts[0], drafts[1]):
        del drafts[0]
    return [_with_numeric_names(draft, typical) for draft in drafts]


def _place(drafts: list[_Draft], above: Sequence[Row], runs: Sequence[Row], separator: str) -> None:
    """Add the first of `runs`, and the text `above` it, to the last draft or to a new one."""
    run, last = runs[0], drafts[-1] if drafts else None
    repeated = max((i for i, row in enumerate(above) if last and row.cells == last.header.names), default=0)
    header = find_header(above[repeated:], run, separator)
    text = [row for row in above if not last or row.cells not in (last.header.names, last.header.units)]
    if last is None or (text and last.is_ended_by(header, run)):
        if last:
            last.sort_in([row for row in above if row.line < header.line], titles=True)
        drafts.append(_Draft(header, len(run.cells)))
        if header.match:
            drafts[-1].sort_in([row for row in above if row.line > header.line])
        else:  # the row above may be a failed run, or a header with numbers for names
            drafts[-1].sort_in([row for row in above[-1:] if row.has_values and len(row.cells) == len(run.cells)])
    else:
        count = len(last.rows)
        last.sort_in(above)
        first_cells = ([row.cells[0] for row in rows] for rows in (last.rows[:2], runs))
        if text and len(last.rows) == count and is_number(run.cells[0]) and starts_over(*first_cells):
            drafts.append(_Draft(last.header, last.width))
    drafts[-1].rows.append(run)


def _is_mostly_numbers(row: Row) -> bool:
    starts_with_number = is_number(row.cells[0]) or _FUSED_NUMBERS.fullmatch(row.cells[0]) is not None
    return starts_with_number or 2 * sum(map(is_number, row.cells)) > row.width


def _is_preamble(first: _Draft, second: _Draft) -> bool:
    """A few numbers without names, above a table that has them, describe that table."""
    like_runs = first.width == second.width and not any(map(is_word, first.rows[0].cells))
    nameless = first.header.match < Match.EXACT <= second.header.match
    return nameless and len(first.rows) <= len(second.rows) and not like_runs


def _with_numeric_names(draft: _Draft, typical: _TypicalRow) -> _Draft:
    """Take a first row such as `mach, 100, 200` for the header: it has words where later rows have numbers."""
    first = draft.rows[0]
    words = any(is_word(first.cells[i]) for i in typical.numeric if i < len(first.cells))
    if draft.header.match == Match.EXACT or len(draft.rows) == 1 or not words or len(first.cells) != draft.width:
        return draft
    return replace(draft, header=Header(first.cells, Match.EXACT, first.line), rows=draft.rows[1:])


def _block(draft: _Draft, separator: str) -> Block:
    names, unread, notices = draft.header.names, list(draft.unread), []
    rows, summaries = _split_off_summaries(draft.rows)
    if unread:
        notices.append(f"lines {listing(unread)} are comments or free text, and are left out.")
    if summaries:
        labels = listing(f"{_label(row)!r} (line {row.line})" for row in summaries)
        notices.append(f"the closing rows {labels} are taken for summaries and left out.")
    if draft.header.rival_line:
        notices.append(
            f"line {draft.header.line} is taken for the header. Line {draft.header.rival_line} has a name for each "
            "column too: if that is the header, delete the other."
        )
    if not draft.header.match:
        names = [""] * draft.width
        notices.append(
            f"no row above line {rows[0].line} has one name for each of its {len(names)} cells, so the columns "
            "are called column1, column2 and so on."
        )
    elif _have_row_labels(rows, len(names)):
        notices.append("each row has one cell more than the header. The first is taken for a label.")
        rows = [replace(row, cells=row.cells[1:]) for row in rows]
    wrong = _mismatched(rows, names, separator)
    if len(rows) > 1 and wrong == rows[-1:] and len(wrong[0].cells) < len(names):
        notices.append(f"the last row (line {rows[-1].line}) is cut short, and is left out.")
        rows, wrong, unread = rows[:-1], [], [*unread, rows[-1].line]
    return Block(
        names=names,
        cells=columns_of(rows, len(names)),
        lines=np.array([row.line for row in rows]),
        separator=separator,
        units={name: unit for name, unit in zip(names, draft.header.units, strict=False) if unit},
        unread=unread,
        notices=notices,
        fault=wrong_width(wrong[0].line, wrong[0].width, len(names)) if wrong else "",
    )


def _mismatched(rows: Sequence[Row], names: Sequence[str], separator: str) -> list[Row]:
    """The rows with too many cells or too few. Only last columns of remarks may be left off."""
    needed = Row(0, names).width or len(names)
    uneven = [
        row for row in rows if len(row.cells) < needed or (len(row.cells) > len(names) and row.width > len(names))
    ]
    while uneven and needed > 1 and separator in DELIMITERS:
        last = [row.cells[needed - 1] for row in rows if len(row.cells) >= needed]
        if not last or any(map(is_number, last)):
            break
        needed -= 1
    return [row for row in uneven if not needed <= len(row.cells) <= len(names)]


def _have_row_labels(rows: Sequence[Row], names: int) -> bool:
    """Whether each row starts with a label that has no name, as R writes them.

    The header could as well lack its last name. So unquoted numbers pass only if they count in steps of one, and
    not from 0 or 1, as a named column of iterations or angles might.
    """
    if any(len(row.cells) != names + 1 for row in rows) or not any(row.cells[-1] for row in rows):
        return False
    labels = [row.cells[0] for row in rows]
    if len(set(labels)) < len(rows):
        return False
    if all(row.text.startswith('"') or is_word(row.cells[0]) for row in rows):
        return True
    return all(map(str.isdecimal, labels)) and int(labels[0]) > 1 and labels[1:2] == [str(int(labels[0]) + 1)]


def _split_off_summaries(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """The runs, and a spreadsheet's closing rows of totals and averages."""
    end = len(rows)
    while end > 0 and SUMMARY_LABEL.fullmatch(_label(rows[end - 1])):
        end -= 1
    if end in (0, len(rows)) or set(map(_label, rows[:end])) & set(map(_label, rows[end:])):
        return rows, []
    return rows[:end], rows[end:]


def _label(row: Row) -> str:
    return next(filter(None, row.cells), "")
