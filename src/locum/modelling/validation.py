"""Outer cross-validation: the folds, and what is predicted for the rows that they hold out."""

from dataclasses import dataclass

import numpy as np

from locum.errors import LocumError
from locum.numerics.arrays import IntVector, Matrix
from locum.numerics.grids import find_grid
from locum.techniques._grids import level_folds
from locum.training import Fit, Job, Runs, Technique
from locum.training.folds import split, spread
from locum.training.runs import varies

_FOLDS = 5
_SMALL_SAMPLE = 25  # up to here, a fifth of the rows is too much to go without
_SMALL_FOLDS = 10
_FULL_GRID = 0.9


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What a fold's model says of the rows that it has not seen; NaN for rows that no fold held out."""

    predicted: Matrix
    variance: Matrix
    noise: Matrix

    @staticmethod
    def of(fit: Fit, x: Matrix) -> "HeldOut":
        predicted = fit.form(x)
        variance, noise = (form(x) if form else np.zeros(predicted.shape) for form in (fit.variance, fit.noise))
        return HeldOut(predicted, variance, noise)

    @staticmethod
    def joined(folds: list[IntVector], parts: list["HeldOut"], shape: tuple[int, ...]) -> "HeldOut":
        whole = np.full((3, *shape), np.nan)
        for rows, part in zip(folds, parts, strict=True):
            whole[:, rows] = part.predicted, part.variance, part.noise
        return HeldOut(*whole)


def outer_folds(technique: Technique, runs: Runs, cv: int | str | None, job: Job) -> list[IntVector]:
    """The held-out rows of each fold."""
    rows = len(runs)
    if cv is None or rows < 2:
        return []
    least = technique.least_rows(int(varies(runs.x).sum())) if varies(runs.y).any() else 0
    count = rows if cv == "loo" else _FOLDS if isinstance(cv, str) else cv
    if cv == "auto" and (rows <= _SMALL_SAMPLE or rows - -(-rows // count) < least):
        count = _SMALL_FOLDS if rows - -(-rows // _SMALL_FOLDS) >= least else rows
    own = technique.folds(runs, count, job) if runs.groups is None and varies(runs.y).any() else None
    if not own and cv == "auto" and runs.groups is None:
        own = _between_nodes(runs, least)
    if runs.groups is None:
        folds = own or spread(runs.x, count, job.random(0))
    else:
        folds = split(rows, runs.groups, count, job.random(0))
    left = rows - max(map(len, folds))
    if 1 < left < least <= rows:
        raise LocumError(
            f"{technique.name} needs {least} distinct runs, and a validation fold leaves it {left} of "
            f"{rows}. Add runs, use more folds, pass cv=None, or use 'auto', which fits from two runs on."
        )
    return folds


def _between_nodes(runs: Runs, least: int) -> list[IntVector] | None:
    """On a full grid every new point lies between the nodes. A row left out alone is surrounded by its own
    lines of the grid, and can be predicted far better than that, so whole levels are left out."""
    grid = None if np.isnan(runs.x).any() else find_grid(runs.x, least_fill=_FULL_GRID)
    folds = level_folds(runs, _FOLDS) if grid and len(grid.factors) > 1 else None
    return folds if folds and len(runs) - max(map(len, folds)) >= least else None
