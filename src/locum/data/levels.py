"""Runs that lie densely on a few levels of some inputs, as on a grid or a family of curves.

New points lie between the levels. A row left out alone is surrounded by its own level's runs and can be predicted
far better than that, so whole levels are left out. The thresholds are empirical.
"""

import numpy as np

from locum.data.runs import Runs
from locum.numerics.arrays import IntVector, Matrix, varies
from locum.numerics.grids import Factor, Grid, find_grid, joined, repeated_levels

LEAST_FILL = 0.02  # the share of a grid's nodes that must have a run
_FULL_GRID = 0.75  # with more holes, the runs may be picks from a table, the rest of which is wanted
_UNBROKEN = 0.9  # the same for sweeps of unequal lengths, each between its own ends


def dense_levels(runs: Runs) -> Grid | None:
    """The factors whose levels are to be left out, as a grid; None if the runs do not lie on levels."""
    if np.isnan(runs.x).any():
        return None
    grid = find_grid(runs.x, least_fill=LEAST_FILL)
    if grid and len(grid.factors) > 1:
        return grid if grid.fill >= _FULL_GRID or _unbroken(grid) else None
    columns = np.flatnonzero(varies(runs.x)).tolist()
    repeated = repeated_levels(runs.x, columns)
    if not 0 < len(repeated) < len(columns):
        return None
    spacing = (len(runs) / joined(repeated).size) ** (-1 / (len(columns) - len(repeated)))
    coarse = tuple(
        each
        for each in repeated
        if spacing * (each.size - 1) < 0.7 and _is_continuous(runs, each.columns[0], each.size)
    )
    return Grid(coarse, coarse) if coarse else None


def two_level_inputs(runs: Runs) -> list[int]:
    """The continuous inputs of which the runs have two values alone, so that no fold can test those between."""
    first = runs.x[:64]
    suspects = np.flatnonzero(((first == first.min(axis=0)) | (first == first.max(axis=0))).all(axis=0))
    return [j for j in suspects.tolist() if len(np.unique(runs.x[:, j])) == 2 and _is_continuous(runs, j, 2)]


def _unbroken(grid: Grid) -> bool:
    """Whether the sweeps along the longest factor have few holes between their own ends."""
    *others, swept = sorted(grid.factors, key=lambda factor: factor.size)
    lines = joined(others)
    return len(swept.columns) == 1 and len(swept.levels) >= max(_UNBROKEN * swept.reach(lines), 5 * lines.size)


def _is_continuous(runs: Runs, j: int, levels: int) -> bool:
    """Whether input j has values between its levels. A category, a count and a discrete distribution have none."""
    each, values = runs.inputs[j], runs.x[:, j]
    count = not (values % 1).any() and np.ptp(values) < levels
    return not (each.categories or each.gaps or count or (each.marginal and each.marginal.discrete))


def level_folds(runs: Runs, count: int, grid: Grid | None = None) -> list[IntVector] | None:
    """Folds that each leave out some whole levels of every factor; so they overlap where those cross.

    A row left out alone is surrounded by its own lines of the grid, so its error is optimistic. An end level, or two
    neighbours, would measure extrapolation or a gap three times as wide. A category cannot be predicted.
    """
    grid = grid or find_grid(runs.x, least_fill=LEAST_FILL)
    if grid is None:
        return None
    inner = [_inner_levels(each, nodes, runs) for each, nodes in zip(grid.factors, grid.nodes(runs.x), strict=True)]
    count = min(count, sum(map(len, inner)))
    folds = [np.zeros(len(runs), bool) for _ in range(count)]
    turn = 0
    for factor, levels in zip(grid.factors, inner, strict=True):
        fold = np.full(factor.size, -1)
        fold[levels] = (turn + np.arange(len(levels))) % max(count, 1)
        turn += len(levels)
        for k in np.unique(fold[levels]):
            folds[k] |= (fold == k)[factor.levels]
    return [np.flatnonzero(rows) for rows in folds if 0 < rows.sum() <= len(runs) - 2] or None


def _inner_levels(factor: Factor, nodes: Matrix, runs: Runs) -> IntVector:
    """The levels that the others can predict: one stays for each category and each end of an input."""
    needed = np.zeros(factor.size, bool)
    for j, values in zip(factor.columns, nodes.T, strict=True):
        for value in np.unique(values) if runs.inputs[j].categories else (values.min(), values.max()):
            holders = np.flatnonzero(values == value)
            needed[holders[len(holders) // 2]] = True
    return np.flatnonzero(~needed)
