"""The folds of the outer cross-validation, which follow the layout of the runs."""

from typing import NamedTuple

import numpy as np

from locum.data.groups import Groups
from locum.data.levels import dense_levels, level_folds
from locum.errors import LocumError, listing
from locum.numerics.arrays import IntVector, varies
from locum.training import Job, Runs, Technique
from locum.training.folds import random_folds, spread_folds

_FOLDS = 5
_SMALL_SAMPLE = 25  # up to here, a fifth of the rows is too much to go without
_SMALL_FOLDS = 10
_QUICK_ROWS = 500  # up to here, a few groups of rows get the folds of a small sample


class Folds(NamedTuple):
    """The `rows` that each fold holds out, what the user should know of them, and whether they are whole levels."""

    rows: list[IntVector]
    notice: str = ""
    by_level: bool = False


def outer_folds(technique: Technique, runs: Runs, groups: Groups | None, cv: int | str | None, job: Job) -> Folds:
    """The folds for the option `cv`. The user's group labels are in `runs`; `groups` are those that were found."""
    if cv is None or len(runs) < 2:
        return Folds([])
    least = technique.least_rows(int(varies(runs.x).sum())) if varies(runs.y).any() else 0
    count = _fold_count(cv, len(runs), least)
    folds = Folds([])
    if runs.groups is None:
        own = technique.folds(runs, count, job) if varies(runs.y).any() else None
        folds = Folds(own, by_level=True) if own else _by_level(runs, groups, least) if cv == "auto" else folds
    if not folds.rows or (cv != "loo" and not _tests_new_groups(folds, groups)):
        folds = _by_group(runs, None if cv == "loo" else groups, cv, count, job)
    left = len(runs) - max(map(len, folds.rows))
    if 1 < left < least <= len(runs):
        raise LocumError(
            f"{technique.name} needs {least} distinct runs, and a validation fold leaves it {left} of "
            f"{len(runs)}. Add runs, use more folds, pass cv=None, or use 'auto', which fits from two runs on."
        )
    return folds


def _fold_count(cv: int | str, rows: int, least: int) -> int:
    """By default there are five folds, or more where that leaves the technique too few rows."""
    if not isinstance(cv, str):
        return cv
    if cv == "auto":
        for count in (_FOLDS, _SMALL_FOLDS)[rows <= _SMALL_SAMPLE :]:
            if rows - -(-rows // count) >= least:
                return count
    return rows


def _by_level(runs: Runs, groups: Groups | None, least: int) -> Folds:
    """Folds of whole levels; or none, if the runs do not lie on levels or too few runs would be left."""
    grid = dense_levels(runs)
    if grid is None or (groups and not (grid.size == len(runs) and len(grid.factors) > 1)):
        return Folds([])
    folds = level_folds(runs, _FOLDS, grid)
    if not folds or len(runs) - max(map(len, folds)) < least:
        return Folds([])
    if len(runs) <= grid.size:  # on a grid, the user expects it
        return Folds(folds, by_level=True)
    names = listing(runs.inputs[each.columns[0]].name for each in grid.factors if each.size > 2)
    notice = (
        f"The runs lie on a few levels of {names}, which are held out whole, so the errors are those between "
        "the levels. If only the levels matter, pass cv=5."
    )
    return Folds(folds, notice, by_level=True)


def _tests_new_groups(folds: Folds, groups: Groups | None) -> bool:
    """Whether folds of levels hold out half of the groups whole. They spare each design that is extreme in an input,
    which in a small set of designs is nearly all of them."""
    if groups is None or groups.labels is None:
        return True
    sizes = np.bincount(groups.labels)
    whole = [np.bincount(groups.labels[rows], minlength=len(sizes)) == sizes for rows in folds.rows]
    return bool(np.any(whole, axis=0).mean() >= 0.5)


def _by_group(runs: Runs, groups: Groups | None, cv: int | str, count: int, job: Job) -> Folds:
    """Folds of whole groups, or of single rows where there are no groups."""
    labels, notice = (groups.labels, groups.notice) if groups else (runs.groups, "")
    if labels is None:
        return Folds(spread_folds(runs.x, count, job.random(0)), notice)
    if cv == "auto" and len(runs) <= _QUICK_ROWS and len(np.unique(labels)) <= _SMALL_SAMPLE:
        count = max(count, _SMALL_FOLDS)
    return Folds(random_folds(len(runs), labels, count, job.random(0)), notice)
