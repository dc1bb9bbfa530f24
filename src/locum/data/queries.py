"""Evaluating a model at a user's points: the table is encoded, taken in blocks, and the results labelled."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from locum.data.columns import Table, as_mapping
from locum.inputs import Input
from locum.inputs.names import is_pandas
from locum.numerics.arrays import Cube, Mask, Matrix

_BLOCK_NUMBERS = 2**19


def table_for(data: Any, what: str, names: Sequence[str], named: bool) -> tuple[Table, list[int]]:
    """`data` as a table of a model's inputs or outputs, and the position of each of their `names` in it.

    Where there are several names, data with one axis is one row.
    """
    if _is_one_row(data, names):
        data = as_mapping(data) if named else data.to_numpy()
    table = Table.of(data, what)
    if table.flat and len(names) > 1 and table.rows in (0, len(names)):
        table = Table.of(np.asarray(table.columns).reshape(-1, len(names)), what)
    return table, table.positions(names, named)


def _is_one_row(data: Any, names: Sequence[str]) -> bool:
    """Whether `data` is a Series that holds one row of a DataFrame, rather than one column."""
    return is_pandas(data, "Series") and (len(names) > 1 or names[0] in data.index)


def encoded(x: Any, inputs: Sequence[Input], named: bool) -> Matrix:
    """The points as forms take them: floats in the inputs' order, with each category as its position."""
    table, positions = table_for(x, "x", [each.name for each in inputs], named)
    return table.encoded(inputs, positions)


def decoded(points: Matrix, inputs: Sequence[Input]) -> Any:
    """Encoded points as a DataFrame with the inputs' names and categories."""
    import pandas as pd

    columns = {
        each.name: np.array(each.categories, object)[column.astype(int)] if each.categories else column
        for each, column in zip(inputs, points.T, strict=True)
    }
    return pd.DataFrame(columns)


def unusable_rows(points: Matrix, inputs: Sequence[Input]) -> Mask | None:
    """The rows with an infinity, or with NaN in an input that no run lacked; None if there are no such rows."""
    with np.errstate(all="ignore"):
        if np.isfinite(points.sum()):
            return None
    allowed = np.isnan(points) & [each.gaps for each in inputs]
    unusable = ~(np.isfinite(points) | allowed).all(axis=1)
    return unusable if unusable.any() else None


def evaluated(
    function: Callable[[Matrix], np.ndarray], points: Matrix, inputs: Sequence[Input], width: int
) -> np.ndarray:
    """`function` at the points, and NaN at unusable ones. It gives `width` numbers for each point.

    The points are taken in blocks, so that only the result grows with their number.
    """

    def block(some: Matrix) -> np.ndarray:
        unusable = unusable_rows(some, inputs)
        with np.errstate(all="ignore"):
            if unusable is None:
                return function(some)
            values = function(np.where(unusable[:, None], [each.low for each in inputs], some))
        values[unusable] = False if values.dtype == bool else np.nan
        return values

    size = max(_BLOCK_NUMBERS // max(len(inputs), width), 256)
    first = block(points[:size])
    if len(points) <= size:
        return first
    values = np.empty((len(points), *first.shape[1:]), first.dtype)
    values[:size] = first
    for start in range(size, len(points), size):
        values[start : start + size] = block(points[start : start + size])
    return values


def labelled(values: Matrix, x: Any, inputs: Sequence[Input], names: Sequence[str], flat: bool) -> Any:
    """Results as an array, or as a pandas object with the index of `x`. `flat` results have one axis."""
    if not _has_index(x, inputs):
        return values[:, 0] if flat else values
    import pandas as pd

    if flat:
        return pd.Series(values[:, 0], x.index, name=names[0], copy=False)
    return pd.DataFrame(values, x.index, list(names), copy=False)


def labelled_gradients(slopes: Cube, x: Any, inputs: Sequence[Input], names: Sequence[str], flat: bool) -> Any:
    """The same for derivatives, which are NaN by a category."""
    slopes[:, :, [j for j, each in enumerate(inputs) if each.categories]] = np.nan
    if not _has_index(x, inputs):
        return slopes[:, 0] if flat else slopes
    import pandas as pd

    by = [each.name for each in inputs]
    labels = by if flat else pd.MultiIndex.from_product([names, by], names=["output", "input"])
    return pd.DataFrame(slopes.reshape(len(x), len(labels)), x.index, labels, copy=False)


def _has_index(x: Any, inputs: Sequence[Input]) -> bool:
    if is_pandas(x, "Series"):
        return not _is_one_row(x, [each.name for each in inputs])
    return is_pandas(x, "DataFrame")
