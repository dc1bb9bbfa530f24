"""What a study leaves in its model's details."""

from dataclasses import replace
from typing import Any

import numpy as np

from locum.errors import notify
from locum.execution.journal import Journal
from locum.execution.outcome import finite_or_none
from locum.execution.simulator import user_values
from locum.model import Model
from locum.studies.history import Ledger
from locum.studies.settings import Settings

_HISTORY = ("runs", "technique", "rrms", "best")


def history_entry(settings: Settings, ledger: Ledger, model: Model) -> dict[str, Any]:
    entry: dict[str, Any] = {"runs": len(ledger.runs), "technique": model.recipe.method.name}
    if model.errors is not None:
        entry["rrms"] = dict(zip(model.outputs, map(finite_or_none, np.ravel(model.errors.rrms)), strict=True))
    if (objective := settings.goal.among(ledger.runs.outputs).objective) is not None:
        best = _best_run(settings, ledger)
        entry["best"] = best and best["outputs"][objective]
    return entry


def with_findings(
    model: Model, settings: Settings, journal: Journal, ledger: Ledger, reason: str, notice: str = ""
) -> Model:
    earlier = [entry for runs, entry in sorted(journal.rounds.items()) if runs < len(ledger.runs)]
    history = [{key: entry[key] for key in _HISTORY if key in entry} for entry in earlier]
    study: dict[str, Any] = {
        "stopped": reason,
        "tolerance": settings.tolerance,
        "budget": settings.budget,
        "runs": ledger.made,
        "failed": [{"row": ledger.numbers.index(n), "run": n, "error": why} for n, why in ledger.errors.items()],
        "history": [*history, history_entry(settings, ledger, model)],
    }
    if settings.goal.objective is not None:
        study["best"] = _best_run(settings, ledger)
    notices = [*model.details["notices"], *filter(None, [notice]), *_shortfalls(settings, model, study)]
    for each in notices:
        notify(each)
    return replace(model, details=model.details | {"notices": notices, "study": study})


def _best_run(settings: Settings, ledger: Ledger) -> dict[str, Any] | None:
    runs = ledger.runs
    costs = settings.goal.among(runs.outputs).costs(runs.y, runs.outputs)
    if not np.isfinite(costs[row := int(costs.argmin())]):
        return None
    values = user_values(settings.space, runs.x[row])
    return {
        "row": row,
        "run": ledger.numbers[row],
        "inputs": {each.name: value for each, value in zip(runs.inputs, values, strict=True)},
        "outputs": dict(zip(runs.outputs, map(finite_or_none, runs.y[row]), strict=True)),
    }


def _shortfalls(settings: Settings, model: Model, study: dict[str, Any]) -> list[str]:
    notices, goal = [], settings.goal.among(model.outputs)
    if study["stopped"] == "exhausted":
        notices.append("The study stopped because every point that the inputs allow has been run.")
    if study["stopped"] == "budget" and settings.tolerance is not None:
        notices.append(
            f"The budget of {study['budget']} runs was spent before the tolerance of {settings.tolerance:g} "
            "was shown to be met. With a journal, a larger budget goes on from here."
        )
    if goal.limits and goal.objective is not None and study["best"] is None:
        notices.append(f"No run met {' and '.join(map(str, goal.limits))}. It may be that no point can.")
    return notices
