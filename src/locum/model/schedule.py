"""Running the plans' fits and validation folds as tasks, within the time limit."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from locum.errors import LocumError, listing
from locum.model.plan import Plan
from locum.model.progress import Progress, reporter
from locum.numerics.threads import cores
from locum.training import Fit, Job, run_tasks
from locum.validation.held_out import HeldOut

_FINAL = -1  # in place of a fold's number, the fit to all runs


@dataclass
class _Fastest:
    """The shortest time that one of a plan's fits has taken in this process."""

    seconds: float = 0.0

    def note(self, began: float) -> None:
        self.seconds = min(self.seconds or np.inf, time.time() - began)


def train_and_validate(plans: list[Plan], job: Job, progress: Progress) -> list[tuple[Fit, list[HeldOut | None]]]:
    """For each plan, its fit and what each fold predicted; None for a fold that there was no time for.

    The final fits come first, then every plan's first fold, and so on, so that a time limit cuts all plans alike.
    """
    turns = sorted((fold, p) for p, plan in enumerate(plans) for fold in range(_FINAL, len(plan.folds.rows)))
    workers, fastest = cores(), [_Fastest() for _ in plans]
    if len(turns) > 1:  # an executor cannot travel with a task; a lone task runs here, and may use it
        plans = [replace(plan, job=replace(plan.job, executor=None)) for plan in plans]
    tasks: list[Callable[[], Any]] = []
    for turn, (fold, p) in enumerate(turns):
        arguments = plans[p], min(workers / (len(turns) - turn), 1.0), fastest[p]
        tasks.append(partial(_fit, *arguments) if fold == _FINAL else partial(_validate, fold, *arguments))
    with reporter(progress, len(tasks)) as advance:
        results = dict(zip(turns, run_tasks(tasks, job.executor, advance), strict=True))
    return [(results[_FINAL, p], [results[k, p] for k in range(len(plan.folds.rows))]) for p, plan in enumerate(plans)]


def _fit(plan: Plan, share: float, fastest: _Fastest) -> Fit:
    began = time.time()
    fit = plan.trainer(plan.cleaned.runs, plan.job.within(share))
    fastest.note(began)
    return fit


def _validate(fold: int, plan: Plan, share: float, fastest: _Fastest) -> HeldOut | None:
    began, runs, rows = time.time(), plan.cleaned.runs, plan.folds.rows[fold]
    if fold > 0 and replace(plan.job, deadline=plan.job.deadline - fastest.seconds / 2).out_of_time():
        return None
    try:  # never from a warm start, which has seen the held-out rows
        fit = plan.trainer(runs.without(rows), replace(plan.job.within(share), start={}))
    except LocumError as error:
        raise LocumError(
            f"Validating {listing(map(repr, runs.outputs))} on {len(runs) - len(rows)} of its {len(runs)} "
            f"runs failed: {error} (cv=None skips the validation.)"
        ) from error
    held = HeldOut.of(fit, runs.x[rows])
    if plan.base is not None:  # the base model's own error counts as if it had not seen these points either
        errors = fit.base_scale * plan.base.held_out_errors_at(runs.x[rows])
        mean_square = (errors**2).sum(axis=0) / np.maximum((errors != 0).sum(axis=0), 1)
        held = replace(held, predicted=held.predicted + errors, variance=held.variance + mean_square * (errors != 0))
    fastest.note(began)
    return held
