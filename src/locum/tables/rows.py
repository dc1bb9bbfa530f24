"""Lines of text as rows of cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from locum.tables.spelling import MISSING, PADDING, SPREADSHEET_ERRORS, is_number

SPACES, WIDE_SPACES = " ", "  "
DELIMITERS = ("\t", ";", "|", ",")
SEPARATORS = (*DELIMITERS, SPACES, WIDE_SPACES)  # the likeliest first, where several fit
COMMENT_MARKS = ("#", "%", "!", "//", "```")

_QUOTED_OR_BARE = re.compile(r'"([^"]*)"|(\S+)')
_NAME_WITH_UNIT = re.compile(r"\S+(?: [(\[][^)\]]*[)\]])?")
_TECPLOT = re.compile(r"\s*variables\s*=", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    """A row that is not blank. `line` counts from 1. A comment's text is without its mark."""

    line: int
    cells: Sequence[str]
    text: str = ""
    is_comment: bool = False

    @cached_property
    def has_values(self) -> bool:
        """Whether it could be a run: there is a number in it, or nothing but missing values."""
        return any(map(is_number, self.cells)) or all(cell.lower() in MISSING for cell in self.cells)

    @cached_property
    def width(self) -> int:
        """The number of cells, up to the last that is filled."""
        return next((i for i in range(len(self.cells), 0, -1) if self.cells[i - 1]), 0)


def split_rows(lines: Sequence[str], separator: str, offset: int = 0) -> list[Row]:
    """The rows in `lines`, without blank lines and ruled lines."""
    rows, position = [], 0
    while position < len(lines):
        text, used = lines[position].lstrip("\ufeff"), 1
        comment = _comment(text, separator)
        if comment is not None:
            cells = _split_line(comment, separator)
        elif '"' in text and separator in DELIMITERS:
            cells, used = _split_quoted(lines, position, separator)
        else:
            cells = _split_line(text, separator)
        if any(cells) and not _is_rule(text):
            line = offset + position + 1
            rows.append(Row(line, cells, text if comment is None else comment, comment is not None))
        position += used
    return rows


def spellings_of_names(row: Row, separator: str) -> Iterator[Sequence[str]]:
    """The ways to read a row as column names, which may hold the separator themselves."""
    if _TECPLOT.match(row.text):
        yield _split_line(row.text.partition("=")[2].replace(",", " "), SPACES)
        return
    if separator in DELIMITERS and row.text.count("(") + row.text.count("[") > 0:
        yield _split_outside_brackets(row, separator)
    yield row.cells
    if separator == SPACES:
        yield _split_line(row.text, WIDE_SPACES)
        yield _NAME_WITH_UNIT.findall(row.text)


def declares_names(row: Row) -> bool:
    return _TECPLOT.match(row.text) is not None


def _is_rule(text: str) -> bool:
    return not text.strip("-=_+:| \t") and any(mark * 3 in text for mark in "-=_")


def _comment(text: str, separator: str) -> str | None:
    text = text.lstrip(" \t")
    if not text.startswith(COMMENT_MARKS) or _split_line(text, separator)[0].lower() in SPREADSHEET_ERRORS:
        return None
    return text.lstrip("#%!/`").lstrip(" ")


def _split_line(text: str, separator: str) -> list[str]:
    if separator == WIDE_SPACES:
        return re.split(r"\s{2,}|\t", text.strip(PADDING))
    if separator == SPACES:
        text = text.strip(PADDING)
        return [a or b for a, b in _QUOTED_OR_BARE.findall(text)] if '"' in text else text.split()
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


def _split_outside_brackets(row: Row, separator: str) -> Sequence[str]:
    """Names such as `Altitude (ft, input)`, whose separator is not quoted."""
    if '"' in row.text:
        return row.cells
    names: list[str] = []
    depth = 0
    for part in row.text.split(separator):
        if depth > 0:
            names[-1] += separator + part
        else:
            names.append(part)
        depth += part.count("(") + part.count("[") - part.count(")") - part.count("]")
    return [name.strip(PADDING) for name in names] if depth == 0 else row.cells
