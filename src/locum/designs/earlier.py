"""The runs that were made before a design: which of them count, and how near new points are to them."""

from collections.abc import Callable, Sized
from typing import Any

import numpy as np

from locum.data.columns import Table
from locum.data.queries import table_for
from locum.errors import LocumError, named_rows
from locum.inputs import InputSpace, Marginal
from locum.inputs.marginal import nearest
from locum.numerics.arrays import Matrix, Vector

_ROUNDING = 1e-5  # relative; points may have passed through a file with six digits


def read_points(space: InputSpace, given: Any, what: str) -> Matrix:
    """The user's points, from any kind of table. Its columns are matched by name if both sides have names."""
    if given is None or (isinstance(given, Sized) and len(given) == 0):
        return np.empty((0, len(space.names)))
    table, positions = table_for(given, what, space.names, space.named)
    return encode_points(space, table, positions)


def encode_points(space: InputSpace, table: Table, positions: list[int]) -> Matrix:
    """The columns at `positions` as values of the inputs. Every point must be complete."""
    points = table.encoded([variable.as_input() for variable in space.variables], positions)
    for name, column in zip(space.names, points.T, strict=True):
        if len(rows := np.flatnonzero(~np.isfinite(column))):
            raise LocumError(f"In {table.what}, {name!r} has no finite value in {named_rows(rows)}. Leave those out.")
    return points


def within(space: InputSpace, points: Matrix) -> Matrix:
    """The points that the inputs can take, with the rounding of a file undone.

    The others, such as runs from a range that has since been narrowed, fill no part of the space.
    """
    possible = _by_input(_nearest_possible, space, points)
    sizes = np.abs(possible).max(axis=0, initial=0)
    return possible[np.isclose(points, possible, rtol=_ROUNDING, atol=1e-12 * sizes).all(axis=1)]


def distances(space: InputSpace, points: Matrix, old: Matrix) -> Vector:
    """Each point's distance to the nearest old one: the largest difference in any input's rank, from 0 to 1."""
    from scipy.spatial import KDTree

    if len(old) == 0:
        return np.full(len(points), np.inf)
    return KDTree(_by_input(_ranks, space, old)).query(_by_input(_ranks, space, points), p=np.inf)[0]


def _nearest_possible(marginal: Marginal, x: Vector) -> Vector:
    return nearest(marginal.masses()[0], x) if marginal.discrete else np.clip(x, *marginal.support)


def _ranks(marginal: Marginal, x: Vector) -> Vector:
    """A discrete value is ranked by its place in the list, so that two rare values stay apart."""
    if not marginal.discrete:
        return marginal.cdf(x)
    values = marginal.masses()[0]
    return np.searchsorted(values, x) / len(values)


def _by_input(function: Callable[[Marginal, Vector], Vector], space: InputSpace, points: Matrix) -> Matrix:
    return np.column_stack([function(marginal, x) for marginal, x in zip(space.marginals, points.T, strict=True)])
