"""Between a user's query tables and the forms: points in, labelled results out, a block at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from locum.data.columns import Table, is_pandas
from locum.inputs import Input
from locum.numerics.arrays import Cube, Matrix

_BLOCK_NUMBERS = 2**19


def as_table(x: Any, inputs: Sequence[Input], named: bool) -> tuple[Table, list[int]]:
    """Points as a table, and where each input is in it."""
    d = len(inputs)
    if d > 1 and is_pandas(x, "Series"):  # one row of a DataFrame
        x = x.to_dict() if named and x.index.dtype.kind != "i" else x.to_numpy()
    table = Table.of(x, "x")
    if table.flat and d > 1 and table.rows in (0, d):
        table = Table.of(np.asarray(table.columns).reshape(-1, d), "x")
    return table, table.positions([each.name for each in inputs], named and not table.flat)


def encoded(x: Any, inputs: Sequence[Input], named: bool) -> Matrix:
    table, positions = as_table(x, inputs, named)
    return table.encoded(inputs, positions)


def decoded(points: Matrix, inputs: Sequence[Input]) -> Any:
    import pandas as pd

    columns = {
        each.name: np.array(each.categories, object)[column.astype(int)] if each.categories else column
        for each, column in zip(inputs, points.T, strict=True)
    }
    return pd.DataFrame(columns)


def unusable_rows(points: Matrix, inputs: Sequence[Input]) -> np.ndarray | None:
    """The rows with an infinity, or with NaN where training had none; None if there are no such rows."""
    with np.errstate(all="ignore"):
        if np.isfinite(points.sum()):
            return None
    allowed = np.isnan(points) & [each.gaps for each in inputs]
    unusable = ~(np.isfinite(points) | allowed).all(axis=1)
    return unusable if unusable.any() else None


def evaluated(
    function: Callable[[Matrix], np.ndarray], points: Matrix, inputs: Sequence[Input], width: int
) -> np.ndarray:
    """`function` at the points, and NaN at unusable ones. It gives `width` numbers for each, and sees so few
    at once that only the result grows with their number."""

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


def labelled(values: Matrix, x: Any, inputs: int, names: Sequence[str], flat: bool) -> Any:
    """Results as an array, or with the index of a pandas `x`. `flat` ones have a single axis."""
    if not _has_index(x, inputs):
        return values[:, 0] if flat else values
    import pandas as pd

    if flat:
        return pd.Series(values[:, 0], x.index, name=names[0], copy=False)
    return pd.DataFrame(values, x.index, list(names), copy=False)


def labelled_slopes(slopes: Cube, x: Any, inputs: Sequence[Input], names: Sequence[str], flat: bool) -> Any:
    slopes[:, :, [j for j, each in enumerate(inputs) if each.categories]] = np.nan
    if not _has_index(x, len(inputs)):
        return slopes[:, 0] if flat else slopes
    import pandas as pd

    by = [each.name for each in inputs]
    labels = by if flat else pd.MultiIndex.from_product([names, by], names=["output", "input"])
    return pd.DataFrame(slopes.reshape(len(x), len(labels)), x.index, labels, copy=False)


def _has_index(x: Any, inputs: int) -> bool:
    return is_pandas(x, "DataFrame") or (inputs == 1 and is_pandas(x, "Series"))
