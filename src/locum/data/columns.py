"""Arrays, lists, mappings and data frames as one kind of table, which keeps their names and their index."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Protocol, runtime_checkable

import numpy as np

from locum.data.matching import row_order
from locum.data.values import as_codes, as_numbers
from locum.errors import LocumError, find_name, listing
from locum.inputs import Input
from locum.inputs.names import is_pandas
from locum.numerics.arrays import Matrix


@runtime_checkable
class _OtherFrame(Protocol):
    """A table from Polars, PyArrow or xarray."""

    def to_pandas(self) -> Any: ...


@runtime_checkable
class _NamedTuple(Protocol):
    def _asdict(self) -> dict[str, Any]: ...


def as_mapping(value: Any) -> Any:
    """A named tuple, or a Series that is labelled by names, as a dict. Anything else is returned as it is."""
    if is_pandas(value, "Series") and value.index.inferred_type == "string":
        return value.to_dict()
    return value._asdict() if isinstance(value, tuple) and isinstance(value, _NamedTuple) else value


@dataclass(frozen=True, eq=False)
class Table:
    """Columns as the user gave them.

    Attributes:
        what: The argument's name, for messages.
        names: The columns' names, if they have any.
        numbers: The whole table as a matrix, if it holds only numbers.
        flat: Whether it was given with one axis.
        index: The rows' pandas index, if they have one.
    """

    what: str
    columns: Sequence[Any]
    rows: int
    names: list[str] | None = None
    numbers: Matrix | None = None
    flat: bool = False
    index: Any = None

    @staticmethod
    def of(data: Any, what: str) -> Table:
        if type(data) is np.ndarray:
            return _of_array(data, what)
        if is_pandas(data, "DataFrame"):
            return _of_frame(data, what)
        if is_pandas(data, "Series"):
            names = None if data.name in (None, "") or isinstance(data.name, Integral) else [str(data.name)]
            return Table(what, [data], len(data), names, flat=True, index=data.index)
        if isinstance(data := as_mapping(data), Mapping):
            return _of_mapping(data, what)
        if isinstance(data, _OtherFrame):
            return Table.of(data.to_pandas(), what)
        if isinstance(data, list) and data and all(isinstance(as_mapping(row), Mapping) for row in data):
            rows = [as_mapping(row) for row in data]
            keys = dict.fromkeys(key for row in rows for key in row)
            return _of_mapping({key: [row.get(key) for row in rows] for key in keys}, what)
        return _of_array(data, what)

    def positions(self, names: Sequence[str], by_name: bool) -> list[int]:
        """Where the wanted columns are: found by name if both sides have names, and otherwise in order."""
        if self.names is not None:
            known = {name: j for j, name in enumerate(self.names)}
            unique = len(known) == len(self.names)
            if by_name or known.keys() >= set(names):
                return [known[name] if unique and name in known else find_name(name, self.names) for name in names]
            if known.keys() == set(numbered := [str(j) for j in range(len(names))]):  # pandas' own labels
                return [known[label] for label in numbered]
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
        """The columns at `positions` as values of `inputs`, with each category as its position."""
        if not any(each.categories for each in inputs):
            return self.matrix([each.name for each in inputs], positions)
        columns = [
            as_codes(self.columns[j], each) if each.categories else as_numbers(self.columns[j], each.name)
            for each, j in zip(inputs, positions, strict=True)
        ]
        return np.column_stack(columns)

    def aligned_with(self, other: Table) -> Table:
        """This table with its rows in the order of `other`, if both have an index and as many rows."""
        if self.index is None or other.index is None or self.rows != other.rows:
            return self
        if (order := row_order(self.index, other.index, self.what, other.what)) is None:
            return self
        numbers = None if self.numbers is None else self.numbers[order]
        return replace(self, columns=[each.take(order) for each in self.columns], numbers=numbers, index=other.index)


def _of_frame(frame: Any, what: str) -> Table:
    names = [str(name) for name in frame.columns]
    unnamed = names == [str(j) for j in range(len(names))] and frame.columns.dtype.kind == "i"
    numeric = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in frame.dtypes)
    numbers = frame.to_numpy(float) if numeric else None
    columns = [column for _, column in frame.items()] if numbers is None else numbers.T
    return Table(what, columns, len(frame), None if unnamed else names, numbers, index=frame.index)


def _of_mapping(data: Mapping[Any, Any], what: str) -> Table:
    columns: list[Any] = [v if is_pandas(v, "Series") else np.atleast_1d(_as_array(v, what)) for v in data.values()]
    names, index = [str(name) for name in data], None
    rows = max((len(column) for column in columns), default=0)
    if any(column.ndim != 1 or len(column) not in (1, rows) for column in columns):
        raise LocumError(f"The columns of {what} differ in length: {listing(c.shape for c in columns)}.")
    for j, column in enumerate(columns):
        if len(column) != rows:
            columns[j] = np.repeat(np.asarray(column), rows)
        elif is_pandas(column, "Series"):
            index = column.index if index is None else index
            order = row_order(column.index, index, f"{what}[{names[j]!r}]", "the columns before it")
            columns[j] = column if order is None else column.take(order)
    return Table(what, columns, rows, names, index=index)


def _of_array(data: Any, what: str) -> Table:
    array = _as_array(data, what)
    if array.dtype.names:
        return _of_mapping({name: array[name] for name in array.dtype.names}, what)
    if array.ndim > 2:
        raise LocumError(f"{what} has shape {array.shape}. Give a row for each run: one or two axes.")
    matrix = array if array.ndim == 2 else array.reshape(-1, 1)
    numbers = np.asarray(matrix, float) if matrix.dtype.kind in "biuf" else None
    return Table(what, matrix.T, len(matrix), None, numbers, array.ndim < 2)  # type: ignore[arg-type]


def _as_array(data: Any, what: str) -> np.ndarray:
    if np.ma.isMaskedArray(data):
        return np.ma.filled(data.astype(float), np.nan)
    try:
        array = np.asarray(data)
    except ValueError:
        raise LocumError(f"The rows of {what} differ in length. Give each run the same columns.") from None
    # NumPy would turn the numbers of a mixed list into text.
    return np.array(data, dtype=object) if array.dtype.kind == "U" else array
