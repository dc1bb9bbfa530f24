"""What a study reports: why it stopped, its history of errors, its failures and its best run."""

from dataclasses import replace
from enum import StrEnum
from typing import Any

import numpy as np

from locum.data.failure_markers import refuse_doubtful_markers
from locum.errors import LocumError, notify
from locum.execution.journal import Journal
from locum.execution.outcome import finite_or_none
from locum.execution.simulator import user_values
from locum.model import Model
from locum.studies.history import RunHistory
from locum.studies.settings import Settings

_HISTORY_KEYS = ("runs", "technique", "rrms", "best")


class Stop(StrEnum):
    """Why a study ended."""

    TOLERANCE = "tolerance"
    ACQUISITION = "acquisition"  # the rule has its answer
    BUDGET = "budget"
    EXHAUSTED = "exhausted"  # no new point is left
    FAILURES = "failures"


def history_entry(settings: Settings, history: RunHistory, model: Model) -> dict[str, Any]:
    entry: dict[str, Any] = {"runs": len(history.runs), "technique": model.recipe.method.name}
    if model.errors is not None:
        entry["rrms"] = dict(zip(model.outputs, map(finite_or_none, np.ravel(model.errors.rrms)), strict=True))
    if len(objectives := settings.goal.named(history.runs.outputs).objectives) == 1:
        best = _best_run(settings, history)
        entry["best"] = best and best["outputs"][objectives[0].output]
    return entry


def with_summary(
    model: Model, settings: Settings, journal: Journal, history: RunHistory, stop: Stop, notice: str = ""
) -> Model:
    """The model with `details["study"]`. Its notices and the study's are issued."""
    goal, notices = settings.goal.named(model.outputs), [notice] if notice else []
    earlier = [entry for runs, entry in sorted(journal.fits.items()) if runs < len(history.runs)]
    earlier = [{key: entry[key] for key in _HISTORY_KEYS if key in entry} for entry in earlier]
    study: dict[str, Any] = {
        "stopped": stop.value,
        "tolerance": settings.tolerance,
        "budget": settings.budget,
        "runs": history.made,
        "failed": [{"row": history.numbers.index(n), "run": n, "error": why} for n, why in history.errors.items()],
        "history": [*earlier, history_entry(settings, history, model)],
    }
    if len(goal.objectives) == 1:
        study["best"] = _best_run(settings, history)
    if stop is Stop.EXHAUSTED:
        notices.append("The study stopped because every point that the inputs allow has been run.")
    if stop is Stop.BUDGET and settings.tolerance is not None:
        notices.append(
            f"The budget of {settings.budget} runs was spent before the tolerance of {settings.tolerance:g} "
            "was shown to be met. With a journal, a larger budget goes on from here."
        )
    if goal.limits and goal.objectives and not goal.feasible(history.runs.y, history.runs.outputs).any():
        notices.append(f"No run met {goal.limits_text}. It may be that no point can.")
    notices = [*model.notices, *notices, *_doubtful_markers(settings, history)]
    for each in notices:
        notify(each)
    return replace(model, details=model.details | {"notices": notices, "study": study})


def _doubtful_markers(settings: Settings, history: RunHistory) -> list[str]:
    """What `fit` would refuse. The same call with `failed_value` gives the right model from the journal."""
    try:
        if settings.failed_value == "auto":
            refuse_doubtful_markers(history.runs)
    except LocumError as doubt:
        return [str(doubt)]
    return []


def _best_run(settings: Settings, history: RunHistory) -> dict[str, Any] | None:
    """The best of the runs that met the limits."""
    runs, goal = history.runs, settings.goal.named(history.runs.outputs)
    if not len(rows := np.flatnonzero(goal.feasible(runs.y, runs.outputs))):
        return None
    objective = goal.only_objective()
    row = int(rows[(objective.sign * runs.y[rows, runs.outputs.index(objective.output)]).argmin()])
    return {
        "row": row,
        "run": history.numbers[row],
        "inputs": user_values(settings.space, runs.x[row]),
        "outputs": dict(zip(runs.outputs, map(finite_or_none, runs.y[row]), strict=True)),
    }
