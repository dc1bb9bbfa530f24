"""A table's cells as the file holds them, and their values, column by column."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from locum.errors import LocumError, find_name, notify
from locum.tables import spelling

_THREADED_ROWS = 20_000
_SWAP_MARKS = bytes.maketrans(b",.", b".,")
_PROBE = 64  # cells that are tried first: Arrow is slow to fail on a whole column


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The user's answers to what a file leaves open. `read_table` describes each."""

    block: int | str | None = None
    sheet: int | str | None = None
    separator: str | None = None
    decimal: str | None = None
    missing: Sequence[str] = ()
    text: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise LocumError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if self.separator is not None and self.separator not in [*"\t ,;:|&~^@/"]:
            raise LocumError(f"The separator must be a tab, a space or one of ,;:|&~^@/ and not {self.separator!r}.")


@dataclass(frozen=True)
class Table:
    """Cells stay text until a column is asked for, so a fault in a column that nobody uses stops nothing."""

    source: str
    names: Sequence[str]
    cells: Sequence[pa.ChunkedArray]
    lines: np.ndarray  # where each row is in the file
    reading: Reading
    separator: str = ""
    units: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    notices: Sequence[str] = ()
    blocks: int = 1  # how many tables the file holds

    def find(self, names: Iterable[str]) -> list[str]:
        """The table's own spelling of each name."""
        unique = {name for name, count in Counter(self.names).items() if count == 1}
        try:
            return [name if name in unique else self.names[find_name(name, self.names)] for name in names]
        except LocumError as error:
            raise LocumError(f"{self.source}: {error}") from None

    def frame(self, names: Iterable[str] | None = None) -> pd.DataFrame:
        """The values of the named columns, or of all."""
        found = self.find(self.names if names is None else names)
        columns = in_arrow_threads(self.values, found, len(self.lines) > _THREADED_ROWS)
        frame = pd.DataFrame(dict(zip(found, columns, strict=True)), copy=False)
        frame.attrs = {key: dict(value) for key, value in [("units", self.units), ("labels", self.labels)] if value}
        return frame

    def values(self, name: str) -> pd.Series:
        """A column as integers, floats, complex numbers, booleans or text."""
        cells = self.cells[self.names.index(name)]
        if cells.type != pa.string():
            return cells.to_pandas()
        if self.reading.text and name in self.find(self.reading.text):
            return self._text(cells)
        numbers = self._plain_numbers(cells)
        if numbers is None:
            cells = pc.utf8_trim(cells, spelling.PADDING)
            absent = pc.is_in(pc.utf8_lower(cells), pa.array(sorted(self._missing)))
            present = pc.if_else(absent, None, cells)
            numbers = self._plain_numbers(present)
            if numbers is None:
                numbers = self._spelled_numbers(name, present)
        if numbers is None:
            return self._text(cells)
        return pd.Series(np.require(self._without_declared(numbers), requirements="W"), copy=False)

    def as_written(self, position: int) -> pa.ChunkedArray:
        """A column for copying to another table: unchanged, except that decimal commas become points."""
        cells = self.cells[position]
        if cells.type != pa.string():
            return cells
        cells = pc.utf8_trim(cells, spelling.PADDING)
        if self._marks == {","}:
            return pc.replace_substring_regex(cells, r"^([-+]?\d+),(\d+([eE][-+]?\d+)?)$", r"\1.\2")
        return cells

    @cached_property
    def _missing(self) -> Collection[str]:
        return spelling.MISSING | {word.strip().lower() for word in self.reading.missing}

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that the user states, or else that the first rows prove."""
        if self.reading.decimal:
            return {self.reading.decimal}
        heads = [cells[:_PROBE].drop_null() for cells in self.cells if cells.type == pa.string()]
        return _proven_marks(cell.strip(spelling.PADDING) for head in heads for cell in head.to_pylist())

    def _plain_numbers(self, cells: pa.ChunkedArray) -> np.ndarray | None:
        """The fast way, for a column in which Arrow understands every cell. It rounds correctly."""
        if "," in self._marks:
            if "." in self._marks:
                return None
            cells = pa.chunked_array(map(_with_points, cells.chunks), cells.type)
        floats = cast_or_none(cells, pa.float64())
        if floats is None:
            return None
        values = floats.to_numpy()
        whole = all(np.array_equal(part, np.trunc(part)) for part in (values[:_PROBE], values))
        integers = cast_or_none(cells, pa.int64()) if whole else None
        return values if integers is None else integers.to_numpy()

    def _spelled_numbers(self, name: str, cells: pa.ChunkedArray) -> np.ndarray | None:
        """Numbers in any spelling, or None for a column of text. Each distinct cell is read once."""
        encoded = cells.combine_chunks().dictionary_encode()
        distinct = encoded.dictionary.to_pylist()
        codes = encoded.indices.fill_null(-1).to_numpy()
        words = np.array([not spelling.is_number(cell) for cell in distinct], dtype=bool)
        present = codes[codes >= 0]
        if words.mean() >= 0.5 and words[present].mean() >= 0.5:
            return None
        if words.any():
            raise self._stray(name, codes, distinct, int(words.argmax()))
        bare, units = zip(*map(spelling.split_unit, distinct), strict=True)
        if len(set(units)) > 1:
            usual = max(set(units), key=lambda unit: (units.count(unit), not unit))
            raise self._stray(name, codes, distinct, next(i for i, u in enumerate(units) if u != usual))
        decimal = self._decimal(name, codes, bare)
        values = [spelling.to_number(cell, decimal) for cell in bare]
        if None in values:
            raise self._stray(name, codes, distinct, values.index(None))
        if units[0]:
            notify(f"{self.source}: column {name!r} is read as numbers in {units[0]}.")
        numbers = np.array([*values, np.nan])[codes]
        return numbers if numbers.imag.any() else numbers.real

    def _decimal(self, name: str, codes: np.ndarray, distinct: Sequence[str]) -> str:
        """The mark by which to read cells such as `1,234`. A guess could be wrong by a factor of 1000."""
        if self.reading.decimal:
            return self.reading.decimal
        if grouped := _proven_marks(cell for cell in distinct if "." in cell and "," in cell):
            return min(grouped)
        usual = "," if self.separator == ";" and any("," in cell for cell in distinct) else "."
        marks = _proven_marks(distinct) or self._marks or {usual}
        for code, cell in enumerate(distinct):
            if spelling.reads_two_ways(cell) and marks != {cell[-4]}:
                raise LocumError(
                    f"{self._place(name, codes, code)}: {cell!r} could be {cell.replace(',', '.')} or "
                    f"{cell[:-4]}{cell[-3:]}. State the decimal mark with decimal='.' or ',' (--decimal)."
                )
        return min(marks)

    def _without_declared(self, numbers: np.ndarray) -> np.ndarray:
        """Numbers that the user declares missing match by value, so that -999 is also -9.99E+02."""
        declared = [spelling.to_number(word, ".") for word in self.reading.missing]
        absent = np.isin(numbers, [value for value in declared if value is not None]) if declared else False
        return np.where(absent, np.nan, numbers) if np.any(absent) else numbers

    def _text(self, cells: pa.ChunkedArray) -> pd.Series:
        """Only a blank, a spreadsheet's error or a declared word is missing: `None` can be a category."""
        absent = {"", *spelling.SPREADSHEET_ERRORS, *(word.lower() for word in self.reading.missing)}
        encoded = cells.combine_chunks().dictionary_encode()
        distinct = [tidy_text(cell) for cell in encoded.dictionary.to_pylist()]
        codes = encoded.indices.fill_null(-1).to_numpy()
        if {cell.lower() for cell in distinct} <= {"true", "false"} and not cells.null_count:
            return pd.Series(np.array([cell.lower() == "true" for cell in distinct], dtype=bool)[codes])
        values = [None if cell.lower() in absent else cell for cell in distinct]
        return pd.Series(np.array([*values, None], dtype=object)[codes])

    def _place(self, name: str, codes: np.ndarray, code: int) -> str:
        word = "line" if self.separator else "row"
        return f"{self.source}, {word} {self.lines[np.argmax(codes == code)]}, column {name!r}"

    def _stray(self, name: str, codes: np.ndarray, distinct: Sequence[str], code: int) -> LocumError:
        return LocumError(
            f"{self._place(name, codes, code)}: {distinct[code][:80]!r} is not a number like the rest of "
            "the column. Correct the cell, declare it a missing value with missing= (--missing), or "
            "declare the column to be categories with text= (--text)."
        )


def in_arrow_threads(work: Callable[[Any], Any], items: Iterable[Any], worthwhile: bool) -> list[Any]:
    """Arrow releases the GIL."""
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        return list((threads.map if worthwhile else map)(work, items))


def _with_points(cells: pa.Array) -> pa.Array:
    """Commas and points swapped, in the text of all cells at once."""
    validity, offsets, text = cells.buffers()
    swapped = pa.py_buffer(text.to_pybytes().translate(_SWAP_MARKS))
    return pa.Array.from_buffers(cells.type, len(cells), [validity, offsets, swapped], offset=cells.offset)


def cast_or_none(cells: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    with suppress(pa.ArrowInvalid):
        cells[:_PROBE].cast(kind)
        return cells.cast(kind)
    return None


def _proven_marks(cells: Iterable[str]) -> set[str]:
    return {spelling.decimal_mark(cell) for cell in cells} - {""}


def tidy_text(cell: str) -> str:
    """Text without padding or the apostrophe that keeps a spreadsheet from running it, accents composed."""
    cell = unicodedata.normalize("NFC", cell.strip(spelling.PADDING))
    return cell[1:] if cell[:2] in ("'=", "'+", "'-", "'@") else cell
