"""Bisection of a sorted table, as a loop and as an array expression."""

import numpy as np

from locum.forms.expression import Expr, apply, lookup
from locum.numerics.arrays import Vector
from locum.numerics.jit import inlined

_SHORT = 32  # up to here, comparing with every entry makes the smaller expression


@inlined
def bisect(table: Vector, start: int, stop: int, value: float) -> int:
    """How many entries of `table[start:stop]` are at most `value`, or 0 for NaN. The range must not be empty."""
    low = start
    count = stop - start
    while count > 1:
        half = count // 2
        low += half if table[low + half - 1] <= value else 0
        count -= half
    return low - start + (1 if table[low] <= value else 0)


def express_bisect(table: Vector, value: Expr) -> Expr:
    """`bisect` for a column of values."""
    if len(table) <= _SHORT:
        return (value >= table).row_sum()
    half = 1 << (len(table).bit_length() - 1)
    found = (value >= table[half - 1]) * float(half)
    while half := half // 2:
        tried = apply("minimum", found + float(half), float(len(table)))
        found = apply("where", value >= lookup(np.append(0.0, table), tried), tried, found)
    return found
