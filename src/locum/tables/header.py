"""Finding the column names, and their units, among the lines above a table's first run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from locum.tables.rows import DELIMITERS, Row, spellings_of_names
from locum.tables.spelling import is_number, is_unit, is_word

_NEAREST_COMMENTS = 3  # a header in a comment may be followed by a line of units and a remark
_NO_ROW = Row(0, ())


class Match(IntEnum):
    """How well a line serves as the header of a run."""

    NONE = 0
    WRONG_COUNT = 1  # it reads like a header, but has too many names or too few
    EXACT = 2


@dataclass(frozen=True)
class Header:
    row: Row = _NO_ROW
    names: Sequence[str] = ()
    match: Match = Match.NONE
    units: Sequence[str] = ()
    rival_line: int = 0  # the line right above, if it would serve as well


def find_header(above: Sequence[Row], run: Row, separator: str) -> Header:
    """The nearest of the rows `above` that names the cells of `run`. A comment serves only if it matches better."""
    plain = _nearest([row for row in above if not row.is_comment], run, separator)
    comment = _nearest([row for row in above if row.is_comment][-_NEAREST_COMMENTS:], run, separator)
    may_be_prose = comment.match < Match.EXACT and separator not in DELIMITERS
    return comment if comment.match > plain.match and not may_be_prose else plain


def _nearest(rows: Sequence[Row], run: Row, separator: str) -> Header:
    last = best = Header()
    for row in rows:
        names = max(spellings_of_names(row, separator), key=lambda names: _match(names, run))
        if last.match and not last.units and _are_units(row.cells, last.names, run):
            last = replace(last, units=row.cells)
        elif match := _match(names, run):
            serves_too = last.match == Match.EXACT and len(set(last.names) - {""}) == len(names) > 2
            adjacent = last.row.line == row.line - 1
            last = Header(row, names, match, rival_line=last.row.line if serves_too and adjacent else 0)
        if last.match >= best.match:
            best = last
    return best


def _match(names: Sequence[str], run: Row) -> Match:
    filled = [name for name in names if name]
    if 2 * len(filled) < sum(map(bool, run.cells)) or any(map(is_number, filled)):
        return Match.NONE
    if not any(map(is_word, _over_numbers(names, run))):
        return Match.NONE  # a failed run: it has labels, and gaps where the others have numbers
    if len(names) == 1:
        unsplit = "," in names[0] or any(map(is_number, names[0].split()))
        return Match.EXACT if len(run.cells) == 1 and not unsplit else Match.NONE
    exact = len(names) == len(run.cells) or (len(filled) == run.width and all(names[: run.width]))
    return Match.EXACT if exact else Match.WRONG_COUNT


def _are_units(cells: Sequence[str], names: Sequence[str], run: Row) -> bool:
    """Whether `cells` are the units of `names`. If not, they may be the names, under a row of group titles."""
    filled = [cell for cell in cells if cell]
    if len(cells) > len(names) or (any(map(is_number, filled)) and not all(map(is_unit, filled))):
        return False
    if set(filled) <= {"1"}:
        return False
    if not any(is_word(cell) or cell in ("-", "1") for cell in _over_numbers(cells, run)):  # a failed run
        return False
    if _blanks_and_repeats(names) != _blanks_and_repeats(cells):  # names are distinct, and units seldom are
        return _blanks_and_repeats(names) < _blanks_and_repeats(cells)
    return 2 * sum(map(is_unit, filled)) >= len(filled)


def _over_numbers(cells: Sequence[str], run: Row) -> list[str]:
    return [cell for cell, below in zip(cells, run.cells, strict=False) if not is_word(below)]


def _blanks_and_repeats(cells: Sequence[str]) -> int:
    return len(cells) - len(set(cells) - {""})
