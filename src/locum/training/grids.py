"""For the techniques that need a grid: finding a sample's, describing it, and moving rows onto its nodes."""

from typing import Any

import numpy as np

from locum.data.levels import LEAST_FILL
from locum.errors import LocumError
from locum.forms import Form
from locum.numerics.arrays import Matrix
from locum.numerics.grids import Factor, Grid, find_grid
from locum.training import Sample

_ON_NODE = 1e-11


def grid_of(sample: Sample, technique: str) -> Grid:
    """The sample's grid, looked for in the user's units: a log would stretch the rows' offsets unevenly."""
    x = sample.x.copy()
    for j, column in enumerate(sample.columns):
        if column.log:
            x[:, j] = np.exp((x[:, j] - 1) * column.half_width)
    grid = find_grid(x, [column.source for column in sample.columns], LEAST_FILL)
    if grid is None:
        raise LocumError(
            f"{technique} needs runs on a grid: combinations of a few levels of each input, or group of "
            f"inputs. These {len(sample)} runs are scattered, or over 1e-4 of a range off their nodes. "
            "Round the inputs to their levels, or use 'gp' or 'auto'."
        )
    return grid


def input_names(factor: Factor, sample: Sample) -> list[str]:
    """The names of a factor's inputs."""
    return list(dict.fromkeys(sample.columns[j].input.name for j in factor.columns))


def described(grid: Grid, sample: Sample, **per_factor: list[Any]) -> dict[str, Any]:
    """The grid as `details` shows it."""
    factors = [
        {"inputs": input_names(factor, sample), "levels": factor.size}
        | {key: values[k] for key, values in per_factor.items()}
        for k, factor in enumerate(grid.factors)
    ]
    return {"grid": list(grid.shape), "factors": factors, "missing_nodes": grid.holes}


def snapped(grid: Grid, x: Matrix) -> Matrix | None:
    """The rows' nodes, or None if the rows are on them."""
    nodes = x.copy()
    for factor, levels in zip(grid.factors, grid.nodes(x), strict=True):
        nodes[:, factor.columns] = levels[factor.levels]
    return nodes if abs(nodes - x).max() > _ON_NODE else None


def moved(sample: Sample, nodes: Matrix, form: Form) -> Matrix:
    """The outputs carried from the rows to their nodes, along a fit."""
    return sample.y + form(nodes) - form(sample.x)
