"""What the readers of solvers' formats share: cutting a file at its headers, and the rows below one into cells."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from locum.errors import LocumError
from locum.tables.arrow import arrow_lines, spaced_columns
from locum.tables.blocks import Block, block_of, left_out, wrong_width
from locum.tables.rows import SPACES, Row, split_at_spaces

_ROW = r"(?i)^\s*([-+]?(\.?\d|nan\b|inf\b)|\*+\s*[-+.\d])"  # Fortran fills a field that overflows with asterisks
_BLANK_OR_COMMENT = r"^\s*(#|$)"
_PHRASE = re.compile(r"\S+(?: \S+)*")


@dataclass(frozen=True)
class Section:
    """A header line and the rows of numbers below it."""

    above: Sequence[str]  # the lines between the previous section's rows and the header
    header: str
    line: int  # the header's
    below: Sequence[str]  # the lines between the header and the first row, without comments
    rows: pa.ChunkedArray
    lines: np.ndarray  # the rows'
    unread: Sequence[int]  # lines of other text among the rows

    @property
    def first_row(self) -> str:
        return self.rows[0].as_py()

    def stated(self, **patterns: str) -> dict[str, str]:
        """What the text above the header states: for each pattern that occurs, the last value of its group."""
        text = "\n".join(self.above)
        found = {name: re.findall(pattern, text, re.MULTILINE) for name, pattern in patterns.items()}
        return {name: values[-1].strip() for name, values in found.items() if values}

    def block(self, names: Sequence[str], **about: Any) -> Block:
        """The rows, split at white space. `about` holds further fields of the block."""
        if cells := spaced_columns(self.rows, len(names)):
            notices = left_out(self.unread)
            return Block(names=names, cells=cells, lines=self.lines, unread=self.unread, notices=notices, **about)
        rows = list(map(Row, self.lines.tolist(), map(split_at_spaces, self.rows.to_pylist()), strict=True))
        return block_of(names, rows, SPACES, self.unread, **about)

    def aligned_names(self, header: Sequence[str]) -> list[str]:
        """The names in a fixed-width header of several lines. Each phrase goes to the cell nearest below it."""
        cells = [cell.span() for cell in re.finditer(r"\S+", self.first_row)]
        names: list[list[str]] = [[] for _ in cells]
        for line in header:
            phrases = list(_PHRASE.finditer(line))
            for position, phrase in enumerate(phrases):
                gaps = [max(start - phrase.end(), phrase.start() - end) for start, end in cells]
                names[position if len(phrases) == len(cells) else gaps.index(min(gaps))].append(phrase[0])
        if not all(names):
            raise LocumError(wrong_width(self.lines[0], len(cells), sum(map(bool, names))))
        return [" ".join(phrases) for phrases in names]


def sections(content: bytes, header: str, end: str | None = None, *, keep_empty: bool = False) -> Iterator[Section]:
    """A section for each line that matches `header`. Its rows reach to the next header or a line that matches `end`.

    The patterns are in the syntax of RE2, which has no lookaround. Sections without rows are left out by default.
    """
    lines = arrow_lines(pa.py_buffer(content))
    is_row = _matching(lines, _ROW)
    others = np.flatnonzero(~is_row)
    texts = lines.filter(~is_row)
    starts, notes = others[_matching(texts, header)], others[~_matching(texts, _BLANK_OR_COMMENT)]
    stops = np.union1d([*starts, len(lines)], others[_matching(texts, end)] if end else starts)
    position = 0
    for start in starts.tolist():
        stop = int(stops[np.searchsorted(stops, start, side="right")])
        rows = start + 1 + np.flatnonzero(is_row[start + 1 : stop])
        first, last = (rows[0], rows[-1] + 1) if len(rows) else (stop, stop)
        below = notes[slice(*np.searchsorted(notes, [start + 1, first]))]
        unread = notes[slice(*np.searchsorted(notes, [first, stop]))]
        if len(rows) or keep_empty:
            body = lines[first:last]
            yield Section(
                above=lines[position:start].to_pylist(),
                header=lines[start].as_py(),
                line=start + 1,
                below=[lines[i].as_py() for i in below.tolist()],
                rows=body if len(body) == len(rows) else body.filter(is_row[first:last]),
                lines=rows + 1,
                unread=(unread + 1).tolist(),
            )
            position = last


def _matching(lines: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(lines, pattern).to_numpy().astype(bool)
