"""Splitting lines of text into rows of cells."""

import csv
import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from locum.tables.spelling import MISSING, PADDING, SPREADSHEET_ERRORS, is_number

SPACES, WIDE_SPACES = " ", "  "
DELIMITERS = ("\t", ";", "|", ",")
SEPARATORS = (*DELIMITERS, SPACES, WIDE_SPACES)  # the likeliest first, where several fit
COMMENT_MARKS = ("#", "%", "!", "//", "```")

_COMMENT_START = re.compile(r"^[#%!/`]+ *((columns|fields|variables) *[:=] *)?", re.IGNORECASE)
_REMARK = re.compile(r"(?<=\d)\s+#\s.*")
_QUOTED_OR_BARE = re.compile(r'"([^"]*)"|(\S+)')
_NAME_WITH_UNIT = re.compile(r"\S+(?: [(\[][^)\]]*[)\]])?")
_DECIMAL = r"\d*\.\d+(?:[eEdD][-+]?\d+)?"
_TOUCHING = re.compile(rf"(?<!\S)[-+]?(?:\d+\.?|{_DECIMAL})(?:[-+]{_DECIMAL})+(?!\S)")
_SIGN_AFTER_DIGIT = re.compile(r"[-+](?<=[\d.].)")


@dataclass(frozen=True)
class Row:
    """A row that is not blank. `line` counts from 1. A comment's text is without its mark."""

    line: int
    cells: Sequence[str]
    text: str = ""
    is_comment: bool = False
    rule: str = ""  # the ruled line below it

    @cached_property
    def has_values(self) -> bool:
        """Whether the row holds a number, or nothing but missing values. A setting, `mach = 0.8`, does not count."""
        if any(map(is_number, self.cells)):
            return "=" not in self.cells
        return all(cell.lower() in MISSING for cell in self.cells)

    @cached_property
    def width(self) -> int:
        """The number of cells, up to the last that is filled."""
        return next((i for i in range(len(self.cells), 0, -1) if self.cells[i - 1]), 0)

    @property
    def label(self) -> str:
        """The first cell that is filled."""
        return next(filter(None, self.cells), "")


def split_rows(lines: Sequence[str], separator: str, offset: int = 0) -> list[Row]:
    """The rows in `lines`, without blank lines and ruled lines."""
    rows: list[Row] = []
    position = 0
    while position < len(lines):
        text, used = lines[position].lstrip("\ufeff"), 1
        comment = _comment(text, separator)
        if comment is not None:
            cells = _split_line(comment, separator)
        elif '"' in text and separator in DELIMITERS:
            cells, used = _split_quoted(lines, position, separator)
        else:
            cells = _split_line(text, separator)
        if _is_rule(text):
            rows[-1:] = [replace(row, rule=text) for row in rows[-1:]]
        elif any(cells):
            line = offset + position + 1
            rows.append(Row(line, cells, text if comment is None else comment, comment is not None))
        position += used
    return rows


def spellings_of_names(row: Row, separator: str) -> Iterator[Sequence[str]]:
    """The ways to read a row as column names, which may hold the separator themselves."""
    if separator in DELIMITERS and '"' not in row.text and re.search(r"[(\[]", row.text):
        outside_brackets = rf"{re.escape(separator)}(?![^()\[\]]*[)\]])"  # as in `Altitude (ft, input)`
        yield [name.strip(PADDING) for name in re.split(outside_brackets, row.text)]
    if separator == SPACES and "," in row.text:
        yield _split_line(row.text, ",")
    yield row.cells
    if separator == SPACES:
        yield _split_line(row.text, WIDE_SPACES)
        yield _NAME_WITH_UNIT.findall(row.text)
        if not row.is_comment and len(ends := [dashes.end() for dashes in re.finditer(r"\S+", row.rule)]) > 1:
            by_column = groupby(re.finditer(r"\S+", row.text), lambda word: bisect(ends, word.start()))
            yield [" ".join(word[0] for word in words) for _, words in by_column]


def split_at_spaces(text: str) -> list[str]:
    """The cells of a line. In fixed-width output a sign may fill the gap, as in `1.50E+00-2.25E-01`."""
    if '"' in text:
        return [quoted or bare for quoted, bare in _QUOTED_OR_BARE.findall(text)]
    if _SIGN_AFTER_DIGIT.search(text):
        text = _TOUCHING.sub(lambda numbers: _SIGN_AFTER_DIGIT.sub(r" \g<0>", numbers[0]), text)
    return (_REMARK.sub("", text) if "#" in text else text).split()


def _is_rule(text: str) -> bool:
    return not text.strip("-=_+:| \t") and any(mark * 3 in text for mark in "-=_")


def _comment(text: str, separator: str) -> str | None:
    text = text.lstrip(" \t")
    if not text.startswith(COMMENT_MARKS) or _split_line(text, separator)[0].lower() in SPREADSHEET_ERRORS:
        return None
    return _COMMENT_START.sub("", text)


def _split_line(text: str, separator: str) -> list[str]:
    if separator == WIDE_SPACES:
        phrases = re.split(r"\s{2,}|\t", text.strip(PADDING))
        return [cell for each in phrases for cell in (each.split() if all(map(is_number, each.split(" "))) else [each])]
    if separator == SPACES:
        return split_at_spaces(text.strip(PADDING))
    if '"' in text:
        return _split_quoted([text], 0, separator)[0]
    return [cell.strip(PADDING) for cell in text.split(separator)]


def _split_quoted(lines: Sequence[str], start: int, separator: str) -> tuple[list[str], int]:
    """The cells of the row at `start`, and the number of lines that it spans."""
    padding = re.compile(rf'" +(?={re.escape(separator)}|$)')
    rest = (padding.sub('"', lines[i]) + "\n" for i in range(start, len(lines)))
    reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells, used = next(reader), reader.line_num
    except csv.Error:  # a lone quote is an inch sign or a slip, and must not swallow the rows below
        cells, used = lines[start].split(separator), 1
    return [cell.strip(PADDING) for cell in cells], used
