"""Outer cross-validation: the folds, and what is predicted for the rows that they hold out."""

from typing import NamedTuple

import numpy as np

from locum.data.groups import Kin
from locum.data.levels import dense_levels, level_folds, two_level_inputs
from locum.errors import LocumError, listing
from locum.numerics.arrays import IntVector, varies
from locum.training import Job, Runs, Technique
from locum.training.folds import split, spread

_FOLDS = 5
_SMALL_SAMPLE = 25  # up to here, a fifth of the rows is too much to go without
_SMALL_FOLDS = 10
_QUICK_ROWS = 500  # up to here, a few groups of rows get the folds of a small sample


class Folds(NamedTuple):
    """The rows that each fold holds out, and what the user should know of them."""

    rows: list[IntVector]
    notice: str = ""
    by_level: bool = False


def outer_folds(technique: Technique, runs: Runs, kin: Kin, cv: int | str | None, job: Job) -> Folds:
    rows = len(runs)
    if cv is None or rows < 2:
        return Folds([])
    least = technique.least_rows(int(varies(runs.x).sum())) if varies(runs.y).any() else 0
    count = rows if cv == "loo" else _FOLDS if isinstance(cv, str) else cv
    if cv == "auto" and (rows <= _SMALL_SAMPLE or rows - -(-rows // count) < least):
        count = _SMALL_FOLDS if rows - -(-rows // _SMALL_FOLDS) >= least else rows
    own = technique.folds(runs, count, job) if runs.groups is None and varies(runs.y).any() else None
    folds = Folds(own or [], by_level=True)
    if not own and cv == "auto" and runs.groups is None:
        folds = _between_levels(runs, least, kin)
    if not folds.rows:
        kin = Kin() if cv == "loo" else kin
        groups = kin.labels if runs.groups is None else runs.groups
        if cv == "auto" and groups is not None and rows <= _QUICK_ROWS and len(np.unique(groups)) <= _SMALL_SAMPLE:
            count = max(count, _SMALL_FOLDS)
        held = spread(runs.x, count, job.random(0)) if groups is None else split(rows, groups, count, job.random(0))
        folds = Folds(held, kin.notice or folds.notice)
    left = rows - max(map(len, folds.rows))
    if 1 < left < least <= rows:
        raise LocumError(
            f"{technique.name} needs {least} distinct runs, and a validation fold leaves it {left} of "
            f"{rows}. Add runs, use more folds, pass cv=None, or use 'auto', which fits from two runs on."
        )
    return folds


def _between_levels(runs: Runs, least: int, kin: Kin) -> Folds:
    """No folds, if the runs do not lie on levels or too few would be left. Kin go before all but a full grid."""
    grid = dense_levels(runs)
    if grid is None or (kin.notice and not (grid.size == len(runs) and len(grid.factors) > 1)):
        return Folds([])
    folds = level_folds(runs, _FOLDS, grid) or []
    folds = folds if len(runs) - max(map(len, folds), default=0) >= least else []
    notice = ""
    if folds and len(runs) > grid.size:  # no grid, so the user may not expect it
        names = listing(runs.inputs[each.columns[0]].name for each in grid.factors if each.size > 2)
        notice = (
            f"The runs lie on a few levels of {names}, which are held out whole, so the errors are those between "
            "the levels. If only the levels matter, pass cv=5."
        )
    elif untested := two_level_inputs(grid, runs):
        notice = f"The runs have only two values of {listing(untested)}, and the errors hold only at those."
    return Folds(folds, notice, by_level=True)
