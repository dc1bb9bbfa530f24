"""Finding the Cartesian product that a table's rows lie on, and working along one axis of it at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from locum.numerics.arrays import IntVector, Mask, Matrix, Vector

# Shares of an input's range. Rows may be 1e-4 off a node on either side.
_LOOSE = 2.1e-4
_TIGHT = 1e-12

# Empirical. Inputs form one factor if they show under this share of the pairs of levels that chance would give.
_DEPENDENT = 0.8
_ROWS_PER_LEVEL = 1.5


class Factor(NamedTuple):
    """Columns that vary together. They take `size` combinations of values, or levels, numbered in rising order;
    `levels` has each row's number."""

    columns: tuple[int, ...]
    levels: IntVector
    size: int

    def reach(self, lines: Factor) -> int:
        """How many rows there would be if each of the `lines` had every level from its first to its last."""
        first, last = np.full(lines.size, self.size), np.zeros(lines.size, int)
        np.minimum.at(first, lines.levels, self.levels)
        np.maximum.at(last, lines.levels, self.levels)
        return int((last - first + 1).sum())


@dataclass(frozen=True, eq=False)
class Grid:
    """The Cartesian product of the factors' levels, with each row at a node of its own. A node without a row is a
    hole. `inputs` are the factors that single inputs would make."""

    factors: tuple[Factor, ...]
    inputs: tuple[Factor, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(factor.size for factor in self.factors)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def holes(self) -> int:
        return self.size - len(self.factors[0].levels)

    @property
    def fill(self) -> float:
        """The share of the nodes that have a row."""
        return len(self.factors[0].levels) / self.size

    @cached_property
    def cells(self) -> IntVector:
        """Each row's position in the flattened grid."""
        return np.ravel_multi_index([factor.levels for factor in self.factors], self.shape)

    @cached_property
    def seen(self) -> Mask:
        """Which nodes have a row."""
        return self.table(np.ones(len(self.cells), bool))

    def table(self, values: np.ndarray) -> np.ndarray:
        """The rows' values with an axis for each factor in front, and zero in the holes."""
        table = np.zeros((self.size, *values.shape[1:]), values.dtype)
        table[self.cells] = values
        return table.reshape(self.shape + values.shape[1:])

    def nodes(self, x: Matrix) -> list[Matrix]:
        """For each factor, (levels, columns): the mean of each level's rows in x, in any units."""
        return [np.column_stack([_means(x[:, j].copy(), factor) for j in factor.columns]) for factor in self.factors]

    def take(self, rows: IntVector) -> Grid:
        """The same factors on some of the rows, less the levels that they do not use."""

        def taken(factor: Factor) -> Factor:
            kept, levels = np.unique(factor.levels[rows], return_inverse=True)
            return Factor(factor.columns, levels, len(kept))

        return Grid(tuple(map(taken, self.factors)), tuple(map(taken, self.inputs)))

    def parts(self, factor: Factor) -> list[Factor]:
        """A factor's single inputs."""
        return [each for each in self.inputs if each.columns[0] in factor.columns]

    def split(self, wanted: Callable[[Factor], bool]) -> Grid:
        """The same rows, with each input of the `wanted` factors as a factor of its own."""
        parts = [part for each in self.factors for part in (self.parts(each) if wanted(each) else [each])]
        return _grid(parts, self.inputs)


def find_grid(x: Matrix, sources: Sequence[int] | None = None, least_fill: float = 0.2) -> Grid | None:
    """The grid that the distinct rows of x lie on, if they fill `least_fill` of it; a full one is preferred.

    Columns that share a number in `sources` are one input, and constant columns belong to no factor. A single
    input is a grid of one factor. Scattered rows are dismissed after one column has been sorted.
    """
    sources = range(x.shape[1]) if sources is None else sources
    varying = [j for j, column in enumerate(x.T) if column[0] != column[-1] or (column != column[0]).any()]
    alone = len({sources[j] for j in varying}) == 1
    candidates = []
    for j in varying:
        candidates.append(_candidate_levels(x[:, j].copy(), j, len(x) / (1 if alone else _ROWS_PER_LEVEL)))
        if not candidates[-1]:
            return None
    if not candidates or not np.isfinite(x).all():
        return None
    for columns in _combinations_to_try(candidates):
        by_source = [[c for c in columns if sources[c.columns[0]] == s] for s in dict.fromkeys(sources)]
        inputs = [joined(group) for group in by_source if group]
        if joined(inputs).size < len(x):
            continue  # levels that differ were taken for one
        grid = _grid(inputs if alone else _full(inputs) or merge_dependent(inputs), inputs)
        if alone or (grid.fill >= least_fill and max(grid.shape) * _ROWS_PER_LEVEL <= len(x)):
            return grid
    return None


def repeated_levels(x: Matrix, columns: Sequence[int]) -> list[Factor]:
    """The levels of those of the varying `columns` that have two rows or more for each, on average."""
    candidates = (_candidate_levels(x[:, j].copy(), j, len(x) / 2) for j in columns)
    return [each[-1] for each in candidates if each]


def along(matrix: Any, table: np.ndarray, axis: int) -> np.ndarray:
    """`matrix`, dense or sparse, applied to each line of `table` along `axis`."""
    before, after = table.shape[:axis], table.shape[axis + 1 :]
    if isinstance(matrix, np.ndarray) and math.prod(after) >= 8:  # needs no transposed copy
        lines = matrix @ table.reshape(math.prod(before), table.shape[axis], -1)
        return lines.reshape(*before, -1, *after)
    return each_line(lambda lines: matrix @ lines, table, axis)


def each_line(work: Callable[[Matrix], Matrix], table: np.ndarray, axis: int) -> np.ndarray:
    """`work` applied to the unfolded table, and its result folded back."""
    others = table.shape[:axis] + table.shape[axis + 1 :]
    return np.moveaxis(work(unfolded(table, axis)).reshape(-1, *others), 0, axis)


def along_all(matrices: Sequence[Any], table: np.ndarray) -> np.ndarray:
    """The Kronecker product of `matrices` applied to the leading axes of `table`."""
    for axis, matrix in enumerate(matrices):
        table = along(matrix, table, axis)
    return table


def unfolded(table: np.ndarray, axis: int) -> Matrix:
    """The matrix whose columns are the lines of `table` along `axis`."""
    return np.moveaxis(table, axis, 0).reshape(table.shape[axis], -1)


def outer(vectors: Sequence[Vector]) -> np.ndarray:
    return reduce(np.multiply.outer, vectors)


def _grid(factors: Sequence[Factor], inputs: Sequence[Factor]) -> Grid:
    return Grid(tuple(sorted(factors, key=lambda factor: factor.columns)), tuple(inputs))


def _means(values: Vector, factor: Factor) -> Vector:
    some = np.empty(factor.size)
    some[factor.levels] = values  # offsets from one row of each level leave exact nodes exact
    offsets = values - some[factor.levels]
    return some + np.bincount(factor.levels, offsets) / np.bincount(factor.levels) if offsets.any() else some


def _candidate_levels(values: Vector, column: int, most: float) -> list[Factor]:
    """The ways to group a column's values into at most `most` levels: first allowing rows to be slightly off their
    nodes, and then allowing only for rounding."""
    distinct = np.unique(values)
    gaps, reach = np.diff(distinct), distinct[-1] - distinct[0]
    candidates: list[Factor] = []
    if np.count_nonzero(gaps > _LOOSE * reach) >= most:
        return candidates
    for tolerance in (_LOOSE * reach, _TIGHT * reach):
        parted = gaps > tolerance
        lows, highs = distinct[np.append(True, parted)], distinct[np.append(parted, True)]
        chained = tolerance > _TIGHT * reach and (highs - lows).max() > tolerance
        if len(lows) <= most and not chained and not (candidates and candidates[0].size == len(lows)):
            candidates.append(Factor((column,), np.searchsorted(lows, values, "right") - 1, len(lows)))
    return candidates


def _combinations_to_try(candidates: list[list[Factor]]) -> Iterator[list[Factor]]:
    """One candidate for each column. Values that crowd together are one level or, as on a log axis, several."""
    yield [each[0] for each in candidates]
    if any(len(each) > 1 for each in candidates):
        yield [each[-1] if np.bincount(each[-1].levels).min() > 1 else each[0] for each in candidates]
        yield [each[-1] for each in candidates]


def joined(factors: Sequence[Factor]) -> Factor:
    """One factor, whose levels are the combinations of theirs that occur."""

    def pair(a: Factor, b: Factor) -> Factor:
        codes = a.levels * b.size + b.levels
        if a.size * b.size > 8 * len(codes):
            levels = np.unique(codes, return_inverse=True)[1]
        else:
            levels = (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
        return Factor(tuple(sorted(a.columns + b.columns)), levels, int(levels.max()) + 1)

    return reduce(pair, factors)


def _full(inputs: list[Factor]) -> list[Factor] | None:
    """The finest two or more factors whose every combination is a row."""
    rows = len(inputs[0].levels)
    if math.prod(each.size for each in inputs) == rows:
        return inputs
    groups: list[Factor] = []
    for each in inputs:
        crossed = [joined([group, each]).size == group.size * each.size for group in groups]
        dependent = [group for group, free in zip(groups, crossed, strict=True) if not free]
        groups = [group for group, free in zip(groups, crossed, strict=True) if free]
        groups.append(joined([*dependent, each]))
    if len(groups) < 2:
        return None
    # Inputs may cross in pairs and yet not all together, as in a fractional factorial.
    free = [group.size * joined(groups[:k] + groups[k + 1 :]).size == rows for k, group in enumerate(groups)]
    rest = [group for group, apart in zip(groups, free, strict=True) if not apart]
    factors = [group for group, apart in zip(groups, free, strict=True) if apart]
    return [*factors, joined(rest)] if factors and rest else factors or None


def merge_dependent(inputs: list[Factor], least: int = 2) -> list[Factor]:
    """The factors of an incomplete grid. The two that depend most on each other are merged, for as long as any
    do and `least` factors would remain."""
    factors = {each.columns: each for each in inputs}
    shares: dict[tuple[tuple[int, ...], ...], float] = {}
    while len(factors) > least:
        pairs = list(combinations(factors, 2))
        for a, b in pairs:
            if (a, b) not in shares:
                rows, possible = len(factors[a].levels), factors[a].size * factors[b].size
                by_chance = -possible * math.expm1(-rows / possible)
                shares[a, b] = joined([factors[a], factors[b]]).size / by_chance
        closest = min(pairs, key=shares.__getitem__)
        if shares[closest] >= _DEPENDENT:
            break
        merged = joined([factors.pop(columns) for columns in closest])
        factors[merged.columns] = merged
    return list(factors.values())
