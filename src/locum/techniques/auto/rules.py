"""Which techniques `Auto` tries, and when. All of its rules are here; the thresholds are empirical."""

import sys
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from locum.numerics.arrays import varies
from locum.numerics.grids import Grid, find_grid
from locum.techniques import technique_class
from locum.techniques.auto.selection import ModelSelection
from locum.techniques.gp import GP
from locum.training import Job, Runs, Technique, Transform
from locum.training.distillation import Distilled
from locum.training.pipeline import ranked_transforms

_EXACT_GP_ROWS = 2500  # above this the sparse process takes over
_GRID_ROWS = 1000  # from here on, a grid's structure is what makes the fit affordable
_MANY_ROWS = 1000  # from here on, networks and trees are worth their full effort
_SECOND_TRANSFORM = 2.0  # how far behind in score another choice of logs may be, and still be searched
_TIED_TRANSFORM = 0.5  # within this, the quick fits cannot tell two choices apart
_NETWORK_ERROR = 0.01  # neither is accurate enough to help a candidate with less error than this
_TREES_ERROR = 0.03
_MIXTURE_ERROR = 0.12  # a jump leaves at least this much
_IMPORT_SECONDS = 2.0

USUAL_REASONS = {
    "gp": f"too many rows: above {_EXACT_GP_ROWS}, sparse_gp or a grid technique stands in",
    "sparse_gp": "the exact process, or a grid technique, was affordable",
    "tensor_gp": "no large, nearly full grid; on a small one, gp's product kernel covers it",
    "tensor": "no large grid",
    "pce": "sparse_pce covers it",
    "function_train": "tried from effort=4",
    "network_gp": "tried from effort=4",
    "mixture": "no large error hinted at a jump, or the effort was too low for these rows",
    "response_surface": "with this many rows, sparse_pce covers it",
    "sparse_pce": "too few rows, or a large grid",
    "tension_spline": "it takes one input",
    "network": "the best candidate was already more accurate than a network gets, or the rows too few",
    "boosted_trees": "the best candidate was already more accurate than trees get",
    "piecewise_linear": "it has no gradient, and is seldom the most accurate",
    "lookup": "it does not predict new points",
}


def _technique(name: str, **options: object) -> Technique:
    return technique_class(name)(**options)  # imported only if it is tried


def _large_grid(runs: Runs) -> Grid | None:
    gapless = not any(each.gaps for each in runs.inputs)
    grid = find_grid(runs.x, least_fill=0.6) if len(runs) >= _GRID_ROWS and gapless else None
    return grid if grid and len(grid.factors) > 1 else None


def shortlist(runs: Runs) -> Iterator[tuple[Technique, str]]:
    """Without a search: techniques in order of preference, each with its reason."""
    inputs = int(varies(runs.x).sum())
    if _large_grid(runs):
        yield _technique("tensor_gp"), "the runs lie on a large grid"
        yield _technique("tensor"), "the runs lie on a large grid"
    if len(runs) <= 3:
        yield _technique("response_surface", terms="linear"), "there are too few runs to show any curvature"
    if len(runs) > _EXACT_GP_ROWS:
        yield _technique("sparse_gp"), "there are many scattered runs"
    yield GP(), "an exact Gaussian process is affordable"
    first = "it is the first that can do what was asked"
    for name in ["tension_spline"] * (inputs == 1) + ["tensor"]:
        yield _technique(name), first
    yield _monotone_copy(runs), first
    yield _technique("boosted_trees"), first


def _process(runs: Runs) -> Technique:
    return GP() if len(runs) <= _EXACT_GP_ROWS else _technique("sparse_gp")


def _monotone_copy(runs: Runs) -> Technique:
    return Distilled(teacher=_process(runs), student=_technique("tensor", smoothing=None))


def search(selection: ModelSelection) -> None:
    """The likely winners first, then those that only help where much error is left."""
    runs, job = selection.runs, selection.job
    rows = len(runs)
    if _large_grid(runs):
        selection.try_techniques([(_technique(name), _resumed(job, name)) for name in ("tensor_gp", "tensor")])
        if selection.error < _TREES_ERROR:
            return
    if selection.tolerance and rows >= 10:
        selection.try_techniques([(_technique("sparse_pce"), job)], share=0.2)
    jobs = _process_jobs(selection, process := _process(runs))
    first = [(process, each) for each in jobs] if rows > 3 else []
    if rows >= 6 and not selection.tolerance:
        first.append((_technique("sparse_pce"), replace(job, effort=job.effort if rows < _MANY_ROWS else 1, start={})))
    selection.try_techniques(first, share=0.6 if rows < _MANY_ROWS else 0.4)

    logs = replace(job, transform=jobs[0].transform if jobs else job.transform, start={})
    selection.try_techniques(list(_supporting(selection, process, logs)))
    if not selection.candidates and rows <= 3:
        selection.try_techniques([(process, job)])


def _supporting(selection: ModelSelection, process: Technique, logs: Job) -> Iterator[tuple[Technique, Job]]:
    """The techniques of the second round. `logs` is the job with the best Gaussian process's transform."""
    runs, job, error = selection.runs, selection.job, selection.error
    rows, inputs = len(runs), int(varies(runs.x).sum())
    lighter = job.effort if rows >= _MANY_ROWS else job.effort - 1
    plain = replace(job, effort=lighter, transform=job.transform or Transform(), start={})
    if error > _NETWORK_ERROR and rows >= 20:
        yield _technique("network"), replace(logs, effort=lighter)
    if selection.candidates and "lightgbm" not in sys.modules and job.deadline - time.time() < _IMPORT_SECONDS:
        selection.omitted["boosted_trees"] = "too little time was left to load LightGBM"
    elif error > _TREES_ERROR and (rows >= 12 or not selection.candidates):
        yield _technique("boosted_trees"), plain
    if error > _MIXTURE_ERROR and rows >= 30 and job.effort >= (3 if rows < _MANY_ROWS else 4):
        yield _technique("mixture"), plain
    if rows < 3 * inputs + 10:
        yield _technique("response_surface", terms="linear"), logs if rows > 3 else job
    if inputs == 1:
        yield _technique("tension_spline"), job
    elif any(job.monotone):
        yield _technique("tensor"), job
    if any(job.monotone) and rows > 3:
        yield _monotone_copy(runs), job
    if job.effort >= 4 and rows >= 30:
        yield _technique("function_train"), logs
        if rows <= _MANY_ROWS:
            yield _technique("network_gp"), logs


def _resumed(job: Job, name: str) -> Job:
    return replace(job, start=job.start.get(name, {}))


def _process_jobs(selection: ModelSelection, process: Technique) -> list[Job]:
    """A job for each choice of logs that the Gaussian process is fitted with.

    These are the best choice; the second best, if the two tie; and the best that treats the output the other way,
    if it comes near. The evidence favours relative accuracy and users' errors are absolute, so the blend sees both.
    """
    runs, job = selection.runs, _resumed(selection.job, process.name)
    if not selection.admits(process) or len(runs) <= 3:
        return []
    if job.transform is not None:
        return [job]
    (score, best), *others = ranked_transforms(process, runs, job)
    if job.effort < 3 or len(runs) > _EXACT_GP_ROWS:
        return [best]
    unlike = [(m, other) for m, other in others if _logs_output(other) != _logs_output(best)] or others
    opposite = [
        other for m, other in unlike[:1] if job.effort > 3 or not np.isfinite(score) or m > score - _SECOND_TRANSFORM
    ]
    tied = [other for m, other in others[:1] if other is not unlike[0][1] and m > score - _TIED_TRANSFORM]
    return [best, *tied, *opposite]


def _logs_output(job: Job) -> bool:
    return bool(job.transform and job.transform.outputs)
