"""A monotone model of runs that lie on no full grid: a grid technique copies an unconstrained fit."""

import math
from dataclasses import dataclass, replace

import numpy as np

from locum.data.runs import Runs
from locum.errors import LocumError
from locum.numerics.arrays import Matrix, varies
from locum.training.job import Job
from locum.training.pipeline import train
from locum.training.scaling import Transform
from locum.training.technique import Fit, Request, Strategy, Technique

_SIDES = {1: 128, 2: 48, 3: 20, 4: 10, 5: 7}  # nodes along each input, by the number of inputs
_MOST_NODES = 70_000


@dataclass(frozen=True, kw_only=True)
class Distilled(Strategy):
    """`teacher` fits the runs freely. `student` fits its values on a grid, and gives the guarantee."""

    teacher: Technique
    student: Technique

    def can(self, request: Request) -> bool:
        if request in (Request.EXACT, Request.JOINT):
            return False
        return (self.student if request is Request.MONOTONE else self.teacher).can(request)

    def combine(self, runs: Runs, job: Job) -> Fit:
        nodes = _grid(runs)
        free = train(self.teacher, runs, replace(job.within(0.8), monotone=()))
        tabulated = Runs(runs.inputs, runs.outputs, nodes, free.form(nodes))
        copy = train(self.student, tabulated, replace(job, transform=Transform(), held_out=False, start={}))
        moved = copy.form(runs.x) - free.form(runs.x)
        return replace(
            free,
            form=copy.form,
            held_out=None if free.held_out is None else free.held_out + moved,
            evidence=None,
            technique=self.student.name,
            transform=Transform(),
            details={"copied_from": self.teacher.name},
        )


def _grid(runs: Runs) -> Matrix:
    """A full grid over the runs' box, with nodes as dense as the runs' own values, and never far apart."""
    moving = varies(runs.x)
    numeric = moving & [not each.categories for each in runs.inputs]
    if numeric.sum() not in _SIDES:
        raise LocumError(f"Copying a fit onto a grid takes 1 to {max(_SIDES)} numeric inputs.")
    shares = np.linspace(0, 1, _SIDES[int(numeric.sum())])
    axes = [np.unique(column) for column in runs.x.T[moving]]
    for j in np.flatnonzero(numeric[moving]):
        axes[j] = (np.quantile(axes[j], shares) + np.quantile(axes[j][[0, -1]], shares)) / 2
    if (count := math.prod(map(len, axes))) > _MOST_NODES:
        raise LocumError(f"With all its categories, a grid to copy a fit onto would have {count:,} nodes.")
    nodes = np.tile(runs.x[0], (count, 1))
    mesh = np.meshgrid(*axes, indexing="ij")
    nodes[:, moving] = np.column_stack([side.ravel() for side in mesh])
    return nodes
