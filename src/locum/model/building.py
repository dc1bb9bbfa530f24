"""The stages of a fit, from checked runs to a model."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from locum.domain import Failures, learn_failures
from locum.errors import notify
from locum.forms import selected, stack
from locum.model.assessment import Assessment, assess
from locum.model.model import Model
from locum.model.notices import data_notices, fit_notices
from locum.model.plan import Plan, make_plans
from locum.model.progress import Progress
from locum.model.recipe import Recipe
from locum.model.schedule import train_and_validate
from locum.numerics.threads import blas_for
from locum.training import Job, Runs
from locum.validation import ErrorBars


def build_quietly(runs: Runs, recipe: Recipe, job: Job, progress: Progress = False) -> Model:
    """The model that the recipe makes of these runs. Of `job`, only the executor and the start time count."""
    job = recipe.options.applied_to(job, runs.y.size)
    with blas_for(len(runs)):
        recipe, plans = _planned(runs, recipe, job)
        notices = data_notices(runs, recipe, plans)
        failures, failure_details = _failures(runs, recipe, job)
        outcomes = train_and_validate(plans, job, progress)
        results = [assess(runs, plan, *outcome) for plan, outcome in zip(plans, outcomes, strict=True)]
    return _assembled(
        runs, recipe, plans, results, failures, failure_details | {"notices": notices + fit_notices(results)}
    )


def build(runs: Runs, recipe: Recipe, job: Job, progress: Progress = False) -> Model:
    """The same, with the model's notices issued as warnings."""
    model = build_quietly(runs, recipe, job, progress)
    for notice in model.notices:
        notify(notice)
    return model


def _planned(runs: Runs, recipe: Recipe, job: Job) -> tuple[Recipe, list[Plan]]:
    """The plans. If runs repeat points of an unvalidated base model, its error there is needed, so it is validated."""
    plans = make_plans(runs, recipe, job)
    shares_points = any(plan.folds.rows and plan.base and len(plan.base.points) for plan in plans)
    if not shares_points or recipe.base.held_out is not None:
        return recipe, plans
    base, seconds = recipe.base, max(job.deadline - time.time(), 1e-3) / 2
    options = replace(base.recipe.options, cv="auto", failed="drop", time_limit=seconds)
    judged = build_quietly(base.runs, replace(base.recipe, options=options), Job(executor=job.executor))
    recipe = replace(recipe, base=replace(base, held_out=judged.held_out, error_bars=judged.error_bars))
    return recipe, make_plans(runs, recipe, job)


def _failures(runs: Runs, recipe: Recipe, job: Job) -> tuple[Failures | None, dict[str, Any]]:
    if recipe.options.failed != "predict":
        return None, {}
    failures, details = learn_failures(runs, job.within(0.3), recipe.options.cv is not None)
    return failures, {"failure": details}


def _assembled(
    runs: Runs,
    recipe: Recipe,
    plans: list[Plan],
    results: list[Assessment],
    failures: Failures | None,
    details: dict[str, Any],
) -> Model:
    """The plans' results as one model, with the outputs in the user's order."""
    order = np.argsort([o for plan in plans for o in plan.outputs]).tolist()
    entries = {name: entry for result in results for name, entry in result.details.items()}
    outputs = {name: entries[name] for name in runs.outputs}
    validated = any(plan.folds.rows for plan in plans)
    return Model(
        inputs=runs.inputs,
        outputs=runs.outputs,
        form=selected(stack([result.fit.form for result in results]), order),
        error_bars=ErrorBars.side_by_side([result.bars for result in results], order),
        recipe=replace(recipe, states=tuple(result.fit.state for result in results)),
        details={"technique": recipe.method.name, "rows": len(runs), **details, "outputs": outputs},
        error_table=np.vstack([result.errors for result in results])[order] if validated else None,
        runs=runs,
        held_out=np.hstack([result.held_out for result in results])[:, order] if validated else None,
        failures=failures,
    )
