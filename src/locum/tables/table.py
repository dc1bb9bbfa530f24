"""A table's cells as the file holds them, and their values, column by column."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from locum.errors import LocumError, NameIndex, notify, numbered_rows
from locum.tables import spelling
from locum.tables.arrow import PROBE_CELLS, cast_or_none, map_in_threads
from locum.tables.blocks import Block
from locum.tables.joining import chosen_block

_THREADED_ROWS = 20_000
_SWAP_MARKS = bytes.maketrans(b",.", b".,")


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
        if self.separator == r"\t":  # as a shell passes it on
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and self.separator not in [*"\t ,;:|&~^@/"]:
            raise LocumError(f"The separator must be a tab, a space or one of ,;:|&~^@/ and not {self.separator!r}.")


@dataclass(frozen=True, kw_only=True)
class Table(Block):
    """The block that is read from a file.

    Cells stay text until their column is asked for, so a fault in a column that nobody uses stops nothing.
    """

    source: str
    reading: Reading

    @staticmethod
    def of(blocks: Sequence[Block], source: str, reading: Reading) -> Table:
        """The table that `reading` chooses. A column without a name is numbered, or dropped if it is empty."""
        block = chosen_block(blocks, reading.block)
        columns = [
            (_tidy(name) or f"column{i + 1}", cells)
            for i, (name, cells) in enumerate(zip(block.names, block.cells, strict=True))
            if name or any(cell.strip() for cell in cells.unique().to_pylist())
        ]
        block = replace(
            block,
            names=[name for name, _ in columns],
            cells=[cells for _, cells in columns],
            units={_tidy(name): unit for name, unit in block.units.items()},
            notices=[f"{source}: {notice}" for notice in block.notices],
        )
        return Table(**vars(block), source=source, reading=reading)

    def numbered_rows(self) -> AbstractContextManager[None]:
        """Within this block, messages number this table's rows as its file does."""
        return numbered_rows(cast("Sequence[int]", self.lines), self.row_word)

    def find(self, names: Iterable[str]) -> list[str]:
        """The table's own spelling of each name."""
        with naming_file(self.source):
            return [self.names[self._index.find(name)] for name in names]

    def frame(self, names: Iterable[str] | None = None) -> pd.DataFrame:
        """The values of the named columns, or of all."""
        found = self.find(self.names if names is None else names)
        columns = map_in_threads(self.values, found, len(self.lines) > _THREADED_ROWS)
        frame = pd.DataFrame({name: column.array for name, column in zip(found, columns, strict=True)}, copy=False)
        frame.attrs = {key: dict(value) for key, value in [("units", self.units), ("labels", self.labels)] if value}
        return frame

    def real_frame(self, names: Iterable[str]) -> pd.DataFrame:
        """Like `frame`, for columns that a model is to use. Complex numbers are refused."""
        frame = self.frame(names)
        for name in frame.columns[[dtype.kind == "c" for dtype in frame.dtypes]]:
            row = int(np.argmax(frame[name].to_numpy().imag != 0))
            raise LocumError(
                f"{self._place(name, row)} holds complex numbers, such as {frame[name].iloc[row]:.6g}. Save the real "
                "part, imaginary part or magnitude as a column of its own, or choose other columns."
            )
        return frame

    def number_frame(self, names: Iterable[str]) -> pd.DataFrame:
        """Like `frame`, for columns that must hold real numbers, as floats."""
        frame = self.real_frame(names)
        for name in frame.columns[[dtype.kind not in "biuf" for dtype in frame.dtypes]]:
            row = int(np.argmax([spelling.is_word(str(cell)) for cell in frame[name]]))
            raise LocumError(
                f"{self._place(name, row)}: {str(frame[name].iloc[row])[:80]!r} is not a number. Correct the cell, "
                "or declare it a missing value with --missing."
            )
        return pd.DataFrame(frame.to_numpy(dtype=float), frame.index, frame.columns)

    def values(self, name: str) -> pd.Series:
        """A column as integers, floats, complex numbers, booleans or text."""
        cells = self.cells[self._index.find(name)]
        if cells.type != pa.string():
            return cells.to_pandas()
        if name in self._text_columns:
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
        if self._decimal_marks == {","}:
            return pc.replace_substring_regex(cells, r"^([-+]?\d+),(\d+([eE][-+]?\d+)?)$", r"\1.\2")
        return cells

    @cached_property
    def _index(self) -> NameIndex:
        return NameIndex(self.names)

    @cached_property
    def _text_columns(self) -> set[str]:
        return set(self.find(self.reading.text))

    @property
    def row_word(self) -> str:
        return "line" if self.separator else "row"

    @cached_property
    def _missing(self) -> Collection[str]:
        return spelling.MISSING | {word.strip().lower() for word in self.reading.missing}

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The decimal marks that the user states, or else those that the first rows clearly use."""
        if self.reading.decimal:
            return {self.reading.decimal}
        heads = [cells[:PROBE_CELLS].drop_null() for cells in self.cells if cells.type == pa.string()]
        return _evident_marks(cell.strip(spelling.PADDING) for head in heads for cell in head.to_pylist())

    def _plain_numbers(self, cells: pa.ChunkedArray) -> np.ndarray | None:
        """The numbers, if Arrow can convert every cell. That is fast, and rounds correctly."""
        if "," in self._decimal_marks:
            if "." in self._decimal_marks:
                return None
            cells = pa.chunked_array(map(_with_points, cells.chunks), cells.type)
        floats = cast_or_none(cells, pa.float64())
        if floats is None:
            return None
        values = floats.to_numpy()
        whole = all(np.array_equal(part, np.trunc(part)) for part in (values[:PROBE_CELLS], values))
        integers = cast_or_none(cells, pa.int64()) if whole else None
        return values if integers is None else integers.to_numpy()

    def _spelled_numbers(self, name: str, cells: pa.ChunkedArray) -> np.ndarray | None:
        """Numbers in any spelling, or None for a column of text. Each distinct cell is read once."""
        encoded = cells.combine_chunks().dictionary_encode()
        distinct = encoded.dictionary.to_pylist()
        codes = encoded.indices.fill_null(-1).to_numpy()
        words = np.array([not spelling.is_number(cell) for cell in distinct], dtype=bool)
        present = codes[codes >= 0]
        # Categories may be whole numbers, such as the alloy 6061, but are hardly ever several fractions.
        fractions = sum(bool(spelling.decimal_mark(cell.strip("(),;"))) for cell in distinct)
        if words.mean() >= 0.5 and words[present].mean() >= 0.5 and fractions < 3:
            return None
        if words.any():
            raise self._stray_cell_error(name, codes, distinct, int(words.argmax()))
        bare, units = zip(*map(spelling.split_unit, distinct), strict=True)
        if len(set(units)) > 1:
            usual = max(set(units), key=lambda unit: (units.count(unit), not unit))
            raise self._stray_cell_error(name, codes, distinct, next(i for i, u in enumerate(units) if u != usual))
        decimal = self._decimal(name, codes, bare)
        values = [spelling.to_number(cell, decimal) for cell in bare]
        if None in values:
            raise self._stray_cell_error(name, codes, distinct, values.index(None))
        if units[0]:
            notify(f"{self.source}: column {name!r} is read as numbers in {units[0]}.")
        numbers = np.array([*values, np.nan])[codes]
        return numbers if numbers.imag.any() else numbers.real

    def _decimal(self, name: str, codes: np.ndarray, distinct: Sequence[str]) -> str:
        """The column's decimal mark. If `1,234` leaves it open, the user is asked: a guess could be 1000 times off."""
        if self.reading.decimal:
            return self.reading.decimal
        if grouped := _evident_marks(cell for cell in distinct if "." in cell and "," in cell):
            return min(grouped)
        usual = "," if self.separator == ";" and any("," in cell for cell in distinct) else "."
        marks = _evident_marks(distinct) or self._decimal_marks or {usual}
        for code, cell in enumerate(distinct):
            if spelling.reads_two_ways(cell) and marks != {cell[-4]}:
                raise LocumError(
                    f"{self._place(name, np.argmax(codes == code))}: {cell!r} could be {cell.replace(',', '.')} or "
                    f"{cell[:-4]}{cell[-3:]}. State the decimal mark with decimal='.' or ',' (--decimal)."
                )
        return min(marks)

    def _without_declared(self, numbers: np.ndarray) -> np.ndarray:
        """NaN for the numbers that the user declares missing. They match by value, so -999 is also -9.99E+02."""
        declared = [spelling.to_number(word, ".") for word in self.reading.missing]
        absent = np.isin(numbers, [value for value in declared if value is not None]) if declared else False
        return np.where(absent, np.nan, numbers) if np.any(absent) else numbers

    def _text(self, cells: pa.ChunkedArray) -> pd.Series:
        """Text or booleans. Here `None` and `NA` are not missing values, since they may be categories."""
        absent = {"", *spelling.SPREADSHEET_ERRORS, *(word.lower() for word in self.reading.missing)}
        encoded = cells.combine_chunks().dictionary_encode()
        distinct = [_tidy(cell) for cell in encoded.dictionary.to_pylist()]
        codes = encoded.indices.fill_null(-1).to_numpy()
        if {cell.lower() for cell in distinct} <= {"true", "false"} and not cells.null_count:
            return pd.Series(np.array([cell.lower() == "true" for cell in distinct], dtype=bool)[codes])
        values = [None if cell.lower() in absent else cell for cell in distinct]
        return pd.Series(np.array([*values, None], dtype=object)[codes])

    def _place(self, name: str, row: int | np.integer) -> str:
        return f"{self.source}, {self.row_word} {self.lines[row]}, column {name!r}"

    def _stray_cell_error(self, name: str, codes: np.ndarray, distinct: Sequence[str], code: int) -> LocumError:
        return LocumError(
            f"{self._place(name, np.argmax(codes == code))}: {distinct[code][:80]!r} is not a number like the rest of "
            "the column. Correct the cell, declare it a missing value with missing= (--missing), or "
            "declare the column to be categories with text= (--text)."
        )


@contextmanager
def naming_file(source: str) -> Iterator[None]:
    """Start the message of any `LocumError` with the file's name."""
    try:
        yield
    except LocumError as error:
        raise LocumError(f"{source}: {error}") from None


def _with_points(cells: pa.Array) -> pa.Array:
    """Commas and points swapped, in the text of all cells at once."""
    validity, offsets, text = cells.buffers()
    swapped = pa.py_buffer(text.to_pybytes().translate(_SWAP_MARKS))
    return pa.Array.from_buffers(cells.type, len(cells), [validity, offsets, swapped], offset=cells.offset)


def _evident_marks(cells: Iterable[str]) -> set[str]:
    return {spelling.decimal_mark(cell) for cell in cells} - {""}


def _tidy(cell: str) -> str:
    """Text without padding or the apostrophe that keeps a spreadsheet from running it, accents composed."""
    cell = unicodedata.normalize("NFC", cell.strip(spelling.PADDING))
    return cell[1:] if cell[:2] in ("'=", "'+", "'-", "'@") else cell
