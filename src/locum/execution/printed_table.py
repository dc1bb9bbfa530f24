"""The last row of a table in a solver's printout, where messages may come before, between and after the rows."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from locum.errors import LocumError, find_name
from locum.tables import Reading, spelling
from locum.tables.text import text_table

_HEADING_LINES = 4  # the names, and below them such lines as units and rules
_MOST_HEADERS = 30  # a long log may mention an output at every step
_SPOILT_NUMBER = re.compile(r"\*+|[-+]?(?:nan|inf)\w*", re.IGNORECASE)


@dataclass(frozen=True)
class Found:
    """An output's value as it was printed, on line number `line` from 0. `word` is None if it cannot be read."""

    line: int
    word: str | None


def in_last_row(lines: Sequence[str], name: str, source: str, numbers_only: bool) -> Found | None:
    """The value in the last table that has this column. With `numbers_only`, rows with words make no table.

    Raises:
        LocumError: The last step is spoilt or missing. The step before it is not the result.
    """
    mention = re.compile(rf"(?i)(?<![\w./-]){re.escape(name)}(?![\w-])(?![\"']?\s*[=:])")
    headers = [k for k, line in enumerate(lines) if mention.search(line) and not any(_numeric(line))]
    for header in reversed(headers[-_MOST_HEADERS:]):
        below = range(header + 1, min(header + 1 + _HEADING_LINES, len(lines)))
        first = next((k for k in below if _may_be_row(lines[k], numbers_only)), None)
        if first is None or any(k in headers for k in range(header + 1, first)):
            continue
        rows, spoilt = _rows(lines, first)
        word = _cell(lines, header, rows, name, source)
        if word is None and sum(map(is_numeric, cells(lines[first]))) < 2:
            continue  # a sentence that happens to come before a number
        if spoilt is not None:
            raise LocumError(f"The last row of the table in {source} is spoilt or cut: {lines[spoilt].strip()!r:.200}.")
        if any(k > header and lines[k] == lines[header] for k in headers):
            raise LocumError(f"{source} begins its table again, and has no row in it.")
        if word is not None and rows[-1] == len(lines) - 1:
            ends = [cells(lines[k])[-1] for k in rows[-4:]]
            require_whole(ends, source)
        return Found(rows[-1], word)
    return None


def require_whole(words: Sequence[str], source: str) -> None:
    """Refuse a last number that ends the text, without a line end, and is shorter than the like ones before it."""
    *earlier, last = (re.sub(r"\d", "0", word.partition(".")[2]).replace("-", "+") for word in words)
    if len(earlier) > 1 and len(set(earlier)) == 1 and earlier[0] != last and earlier[0].startswith(last):
        raise LocumError(f"{source} breaks off within a number: {words[-1]!r}.")


def cells(line: str) -> list[str]:
    """A rough split of a line, which is enough to tell rows from messages."""
    line = re.sub(r'[()\[\]"]', " ", line).strip(" |")
    for separator in ";|":
        if separator in line:
            return [cell.strip() for cell in line.split(separator)]
    words = line.split()
    if "," in line and not (len(words) > 1 and all(is_numeric(word) for word in words if "," in word)):
        return [cell.strip() for cell in line.split(",")]  # these commas are not decimal marks
    if "\t" in line:
        return re.split(r"\s*\t\s*", line.strip())
    return re.sub(r"(?<=\d)(?=-\d*\.\d)", " ", line).split()  # fixed columns may touch


def is_numeric(cell: str) -> bool:
    """Whether the cell is a number, or what a solver prints in place of one."""
    return spelling.is_number(cell) or _SPOILT_NUMBER.fullmatch(cell) is not None


def _numeric(line: str) -> list[bool]:
    return [is_numeric(cell) and set(cell) != {"*"} for cell in cells(line)]


def _may_be_row(line: str, numbers_only: bool) -> bool:
    if not any(_numeric(line)) or "=" in line or line.lstrip().startswith(("#", "%")):
        return False
    numeric = list(map(is_numeric, cells(line)))
    return 2 * sum(numeric) > len(numeric) or bool(re.search(r"[,;|]\S", line)) or not numbers_only


def _rows(lines: Sequence[str], first: int) -> tuple[list[int], int | None]:
    """The lines that are whole rows like the first, and the line of a damaged row after the last of them."""
    layout, rows, spoilt, other_header = _numeric(lines[first]), [first], None, False
    for k in range(first + 1, len(lines)):
        row = cells(lines[k])
        if not row:
            continue
        if len(row) == len(layout) and all(is_numeric(c) or not c for c, n in zip(row, layout, strict=True) if n):
            if other_header and not _step(lines[k]) > _step(lines[rows[-1]]):
                break
            rows.append(k)
            spoilt, other_header = None, False
        elif _is_next_row(lines, rows, k, layout):
            spoilt = k
        elif len(row) == len(layout) and not any(_numeric(lines[k])):
            other_header = True
    return rows, spoilt


def _is_next_row(lines: Sequence[str], rows: list[int], k: int, layout: list[bool]) -> bool:
    """Whether a line that is no whole row was meant as the next one, and is not a message."""
    row, step, last = cells(lines[k]), _step(lines[k]), _step(lines[rows[-1]])
    stride = last - _step(lines[rows[-2]]) if len(rows) > 1 else 1.0
    if abs(step - last - stride) < 0.5 * stride:
        return True
    if k > rows[-1] + 1:  # after a gap, it may as well belong to something else
        ends_the_text = not any(map(str.strip, lines[k + 1 : k + 3])) and all(map(is_numeric, row))
        return step > last and (ends_the_text or any(map(_SPOILT_NUMBER.fullmatch, row)))
    if re.fullmatch(r"\*{26,}", lines[k].strip()):  # a rule, which is wider than any number
        return False
    if not layout[0]:  # rows begin with a label
        delimited = re.search(r"[,;]\S", lines[k]) is not None
        return delimited or (1 < len(row) < len(layout) and is_numeric(row[1]))
    return is_numeric(row[0]) and (step > last or len(row) == 1 or is_numeric(row[1]) or not stride > 0)


def _step(line: str) -> float:
    """The first number of a row, which usually counts iterations or time; NaN if there is none."""
    number = spelling.to_number(cells(line)[0], ".")
    return number if isinstance(number, float) else float("nan")


def _column(name: str, names: Sequence[str]) -> int:
    """The position of the column with this name, which may be followed by a unit in brackets."""
    return find_name(name, names if name in names else [re.sub(r" ?\[.*\]$| \(.*\)$", "", each) for each in names])


def _cell(lines: Sequence[str], header: int, rows: list[int], name: str, source: str) -> str | None:
    """The reader of tables pairs names with columns. It is given the table without the messages around it, and
    if that fails all of the text, which some solvers' formats need."""
    excerpt = [*lines[header : rows[0]], *(lines[k] for k in dict.fromkeys([rows[0], rows[-1]]))]
    first_row = cells(lines[rows[0]])
    if lines[header].startswith(" ") and first_row[0] == "0" and len(first_row) == len(cells(lines[header])) + 1:
        excerpt[0] = f"index {excerpt[0]}"  # pandas prints its index without a name
    for text in (excerpt, lines[: rows[-1] + 1]):
        with suppress(LocumError):
            table = text_table("\n".join([*text, ""]).encode(), source, Reading(block="all"))
            if table.lines[-1] == len(text):
                return str(table.as_written(_column(name, table.names))[-1].as_py())
    return None
