"""The array that a Python simulator receives."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from locum.errors import find_name
from locum.numerics.arrays import Mask


class Point(np.ndarray):
    """An array of inputs that their names index too: `x[0]`, `x["mach"]` and `solve(**x)` all work.

    It holds floats, so that NumPy's functions take it. A whole-number input becomes an integer when it is taken
    out, so that it can count and index.
    """

    names: tuple[str, ...] = ()
    whole: Mask | bool = False

    @staticmethod
    def of(values: np.ndarray, names: Sequence[str], whole: Any) -> Point:
        """`whole` marks the entries that are whole numbers, and is broadcast to the shape of `values`."""
        point = values.view(Point)
        point.names, point.whole = tuple(names), whole
        return point

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            column = find_name(key, self.names, "input")
            key = column if self.ndim == 1 else (..., column)
        values, whole = self.view(np.ndarray)[key], np.broadcast_to(self.whole, self.shape)[key]
        if not isinstance(values, np.ndarray):
            return int(values) if whole and not values % 1 else values
        if values.ndim < self.ndim:
            if whole.all() and not np.any(values % 1):
                return values.astype(int)
            if isinstance(key, int | np.integer):  # one row of several, or one column of their transpose
                return Point.of(values, self.names, whole)
        return Point.of(values, (), whole) if whole.any() else values

    @property
    def T(self) -> Any:
        return Point.of(self.view(np.ndarray).T, (), np.broadcast_to(self.whole, self.shape).T)

    def keys(self) -> tuple[str, ...]:
        return self.names

    def tolist(self) -> Any:
        return [each.tolist() if isinstance(each, np.ndarray | np.generic) else each for each in self]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)

    def __reduce__(self) -> Any:
        return Point.of, (self.view(np.ndarray), self.names, self.whole)
