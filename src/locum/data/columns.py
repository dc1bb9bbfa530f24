"""Arrays, lists, mappings and DataFrames as named columns of numbers or of category codes."""

import sys
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from locum import limits
from locum.errors import LocumError, find_name, listing, notify
from locum.inputs import Input
from locum.numerics.arrays import Matrix, Vector


def is_pandas(value: object, kind: str) -> bool:
    """Whether `value` is a pandas "DataFrame" or "Series", without importing pandas to find out."""
    return (pandas := sys.modules.get("pandas")) is not None and isinstance(value, getattr(pandas, kind))


@dataclass(frozen=True, eq=False)
class Table:
    """Columns as the user gave them. `numbers` is the whole table where that is plainly numeric."""

    what: str
    columns: Sequence[Any]
    rows: int
    names: list[str] | None = None
    numbers: Matrix | None = None
    flat: bool = False

    @staticmethod
    def of(data: Any, what: str) -> Table:
        if isinstance(data, Mapping):
            return Table._of_mapping(data, what)
        if is_pandas(data, "DataFrame"):
            names = [str(name) for name in data.columns]
            unnamed = names == [str(j) for j in range(len(names))] and data.columns.dtype.kind == "i"
            plain = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in data.dtypes)
            numbers = data.to_numpy(float) if plain else None
            columns = [column for _, column in data.items()] if numbers is None else numbers.T
            return Table(what, columns, len(data), None if unnamed else names, numbers)
        if is_pandas(data, "Series"):
            return Table(what, [data], len(data), None if data.name is None else [str(data.name)], flat=True)
        if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
            names = list(dict.fromkeys(name for row in data for name in row))
            return Table._of_mapping({name: [row.get(name) for row in data] for name in names}, what)
        array = _as_array(data, what)
        if array.dtype.names:
            return Table._of_mapping({name: array[name] for name in array.dtype.names}, what)
        if array.ndim > 2:
            raise LocumError(f"{what} has shape {array.shape}. Give a row for each run: one or two axes.")
        matrix = array if array.ndim == 2 else array.reshape(-1, 1)
        numbers = np.asarray(matrix, float) if matrix.dtype.kind in "biuf" else None
        return Table(what, matrix.T, len(matrix), None, numbers, array.ndim < 2)  # type: ignore[arg-type]

    @staticmethod
    def _of_mapping(data: Mapping[Any, Any], what: str) -> Table:
        columns = [v if is_pandas(v, "Series") else np.atleast_1d(_as_array(v, what)) for v in data.values()]
        rows = max((len(column) for column in columns), default=0)
        if any(column.ndim != 1 or len(column) not in (1, rows) for column in columns):
            raise LocumError(f"The columns of {what} differ in length: {listing(c.shape for c in columns)}.")
        columns = [column if len(column) == rows else np.repeat(np.asarray(column), rows) for column in columns]
        return Table(what, columns, rows, [str(name) for name in data])

    def positions(self, names: Sequence[str], by_name: bool) -> list[int]:
        """Where the wanted columns are: by name if both sides have names, else in order."""
        if self.names is not None and (by_name or set(names) <= set(self.names)):
            known = {name: j for j, name in enumerate(self.names)}
            unique = len(known) == len(self.names)
            return [known[n] if unique and n in known else find_name(n, self.names) for n in names]
        if len(self.columns) != len(names):
            raise LocumError(
                f"{self.what} has {len(self.columns)} column{'s' * (len(self.columns) != 1)}, and the model "
                f"has {len(names)}: {listing(names)}. Rows are points."
            )
        return list(range(len(names)))

    def matrix(self, names: Sequence[str], positions: list[int]) -> Matrix:
        """The columns at `positions`, which must hold numbers."""
        if self.numbers is not None:
            return self.numbers if positions == list(range(len(self.columns))) else self.numbers[:, positions]
        return np.column_stack([as_numbers(self.columns[j], n) for n, j in zip(names, positions, strict=True)])

    def encoded(self, inputs: Sequence[Input], positions: list[int]) -> Matrix:
        """The columns at `positions` as values of `inputs`."""
        if not any(each.categories for each in inputs):
            return self.matrix([each.name for each in inputs], positions)
        columns = [
            as_codes(self.columns[j], each) if each.categories else as_numbers(self.columns[j], each.name)
            for each, j in zip(inputs, positions, strict=True)
        ]
        return np.column_stack(columns)


def _as_array(data: Any, what: str) -> np.ndarray:
    if np.ma.isMaskedArray(data):
        return np.ma.filled(data.astype(float), np.nan)
    try:
        array = np.asarray(data)
    except ValueError:
        raise LocumError(f"The rows of {what} differ in length. Give each run the same columns.") from None
    # NumPy would turn the numbers of a mixed list into text.
    return np.array(data, dtype=object) if array.dtype.kind == "U" else array


def _distinct(column: Any) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the column's distinct values (−1 where it is missing), and those values."""
    import pandas as pd

    try:
        positions, values = pd.factorize(column)
    except TypeError:
        raise LocumError("A column holds lists or other containers. Give each value a column.") from None
    return positions, list(values)


def _number(value: Any) -> float | None:
    try:
        return float(value) if isinstance(value, Real | str | np.bool_) or type(value).__name__ == "Decimal" else None
    except ValueError, OverflowError:
        return None


def as_numbers(column: Any, name: str) -> Vector:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return np.asarray(column, float)
    positions, values = _distinct(column)
    numbers = [_number(value) for value in values]
    if None in numbers:
        row = int(np.argmax(positions == numbers.index(None)))
        raise LocumError(f"Column {name!r} holds {values[positions[row]]!r} in row {row}, which is not a real number.")
    return np.array([*numbers, np.nan])[positions]


def categories_of(column: Any, name: str) -> tuple[str, ...]:
    """The categories of a text or categorical column; none for a numeric one."""
    if column.dtype.kind not in "OUST":  # a categorical's kind is "O"
        return ()
    declared = str(column.dtype) == "category"
    positions, values = _distinct(column)
    if not declared:
        if not any(isinstance(value, str) for value in values):
            return ()
        words = [k for k, value in enumerate(values) if _number(value) is None]
        lone = len(words) == 1 and (positions == words[0]).sum() == 1 and 4 < 2 * len(values) < len(positions)
        if words and (lone or len(values) > max(4, 2 * len(words)) + len(words)):
            return ()  # numbers with a stray word, which `as_numbers` then names
        if len(values) > max(10, 0.9 * len(positions)):
            raise LocumError(
                f"Column {name!r} is text that differs in nearly every row, so it cannot be a category. "
                + ("Leave it out of the inputs." if words else "Convert it to numbers.")
            )
    _check_count(name, len(values))
    return _labels(values)


def _labels(values: list[Any]) -> tuple[str, ...]:
    """One spelling of each category."""
    spellings = sorted({str(value).strip() for value in values}, reverse=True)
    return tuple(sorted({_as_seen(label): label for label in spellings}.values()))


def _as_seen(label: str) -> str:
    """Spaces of any kind and number look alike, and so do the two ways to write an accent."""
    return " ".join(unicodedata.normalize("NFC", label).split())


def _codes(values: list[Any], categories: tuple[str, ...]) -> list[int | None]:
    """2, 2.0 and "2" are the same category."""
    by_text = {label: code for code, label in enumerate(categories)}
    by_number = {_number(label): code for label, code in by_text.items() if _number(label) is not None}
    by_look = {_as_seen(label): code for label, code in by_text.items()}
    return [by_text.get(str(v).strip(), by_look.get(_as_seen(str(v)), by_number.get(_number(v)))) for v in values]


def categories_with(column: Any, each: Input) -> tuple[str, ...]:
    """The input's categories, in their places, and then the column's new ones."""
    values = _distinct(column)[1]
    codes = _codes(values, each.categories)
    new = _labels([value for value, code in zip(values, codes, strict=True) if code is None])
    _check_count(each.name, len(each.categories) + len(new))
    return (*each.categories, *new)


def _check_count(name: str, categories: int) -> None:
    if categories > limits.CATEGORIES:
        raise LocumError(f"Column {name!r} has {categories} categories; the limit is {limits.CATEGORIES}.")


def as_codes(column: Any, each: Input) -> Vector:
    """Each row's position among the input's categories."""
    positions, values = _distinct(column)
    codes = _codes(values, each.categories)
    if None in codes:
        row = int(np.argmax(positions == codes.index(None)))
        raise LocumError(
            f"Input {each.name!r} is {str(values[positions[row]])!r} in row {row}, a category that the model "
            f"has not seen. It knows: {listing(each.categories, 20)}."
        )
    if untried := [repr(each.categories[code]) for code in each.untried if code in codes]:
        notify(f"No run had {listing(untried)} as input {each.name!r}, so results there are a guess.")
    return np.array([*codes, np.nan], float)[positions]


def position(key: Any, names: Sequence[str], what: str) -> int:
    """A column from its name or its number."""
    if isinstance(key, Integral) and str(key) not in names and 0 <= int(key) < len(names):
        return int(key)
    return find_name(key, names, what)
