"""Running a plan's fits and folds as tasks, within the time limit."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from locum.errors import LocumError, listing
from locum.model.plan import Part
from locum.model.progress import Progress, reporter
from locum.numerics.threads import cores
from locum.training import Fit, Job, run_tasks
from locum.validation.held_out import HeldOut


@dataclass
class _Pace:
    """The shortest time that one of a part's fits has taken in this process."""

    seconds: float = 0.0

    def note(self, began: float) -> None:
        self.seconds = min(self.seconds or np.inf, time.time() - began)


def run_parts(parts: list[Part], job: Job, progress: Progress) -> list[tuple[Fit, list[HeldOut | None]]]:
    """For each part, its fit and what each fold predicted; None for a fold that there was no time for.

    The fits come first, then every part's first fold, and so on, so that all parts go without equally.
    """
    turns = sorted((fold, p) for p, part in enumerate(parts) for fold in range(-1, len(part.folds)))
    workers, paces = cores(), [_Pace() for _ in parts]
    if len(turns) > 1:  # an executor cannot travel with a task; a lone one runs here, and may use it
        parts = [replace(part, job=replace(part.job, executor=None)) for part in parts]
    tasks: list[Callable[[], Any]] = []
    for turn, (fold, p) in enumerate(turns):
        arguments = parts[p], min(workers / (len(turns) - turn), 1.0), paces[p]
        tasks.append(partial(_fit, *arguments) if fold < 0 else partial(_validate, fold, *arguments))
    with reporter(progress, len(tasks)) as advance:
        results = dict(zip(turns, run_tasks(tasks, job.executor, advance), strict=True))
    return [(results[-1, p], [results[k, p] for k in range(len(part.folds))]) for p, part in enumerate(parts)]


def _fit(part: Part, share: float, pace: _Pace) -> Fit:
    began = time.time()
    fit = part.trainer(part.cleaned.runs, part.job.within(share))
    pace.note(began)
    return fit


def _validate(fold: int, part: Part, share: float, pace: _Pace) -> HeldOut | None:
    began, runs, rows = time.time(), part.cleaned.runs, part.folds[fold]
    if fold > 0 and replace(part.job, deadline=part.job.deadline - pace.seconds / 2).out_of_time():
        return None
    try:  # never from a warm start, which has seen the held-out rows
        fit = part.trainer(runs.without(rows), replace(part.job.within(share), start={}))
    except LocumError as error:
        raise LocumError(
            f"Validating {listing(map(repr, runs.outputs))} on {len(runs) - len(rows)} of its {len(runs)} "
            f"runs failed: {error} (cv=None skips the validation.)"
        ) from error
    held = HeldOut.of(fit, runs.x[rows])
    if part.base is not None:
        lapses = np.array(fit.details["base_scale"]) * part.base.lapses_at(runs.x[rows])
        typical = (lapses**2).sum(axis=0) / np.maximum((lapses != 0).sum(axis=0), 1)
        held = replace(held, predicted=held.predicted + lapses, variance=held.variance + typical * (lapses != 0))
    pace.note(began)
    return held
