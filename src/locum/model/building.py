"""Following a recipe on checked runs: plan, train, assess, and put the parts together as a model."""

import time
from dataclasses import fields, replace
from typing import Any

import numpy as np

from locum.data.cleaning import cleanup_notices
from locum.data.collinearity import find_collinear_inputs
from locum.data.monotonicity import monotone_notices
from locum.data.runs import informative
from locum.domain.failures import learn_failures
from locum.errors import listing, notify
from locum.forms import Form, selected, stack
from locum.model.assessment import Assessed, assess
from locum.model.model import Model
from locum.model.plan import Part, plan
from locum.model.progress import Progress
from locum.model.recipe import Recipe
from locum.model.schedule import run_parts
from locum.numerics.threads import blas_for
from locum.training import Job, Runs
from locum.training.tasks import as_executor
from locum.validation.error_bars import ErrorBars
from locum.wrappers.bounds import bound_notices

_SECONDS_PER_VALUE = 1e-6  # kept back from a time limit, to assess the fits


def build(runs: Runs, recipe: Recipe, job: Job, progress: Progress = False) -> Model:
    """The model, with its notices issued as warnings. Of `job`, only the executor and start time count."""
    model = build_quietly(runs, recipe, job, progress)
    for notice in model.details["notices"]:
        notify(notice)
    return model


def build_quietly(runs: Runs, recipe: Recipe, job: Job, progress: Progress = False) -> Model:
    technique, options = recipe.technique(), recipe.options
    job = replace(
        job,
        seed=int(options.seed),
        effort=int(options.effort),
        exact=bool(options.exact),
        try_transforms=options.transform == "try",
        deadline=job.began + (options.time_limit or np.inf) - _SECONDS_PER_VALUE * runs.y.size,
        executor=None if job.executor is None else as_executor(job.executor),
    )
    details: dict[str, Any] = {"technique": technique.name, "rows": len(runs)}
    with blas_for(len(runs)):
        parts = plan(technique, runs, recipe, job)
        nested = any(part.folds and part.base and len(part.base.points) for part in parts)
        if nested and recipe.base.held_out is None:
            recipe = replace(recipe, base=_validated(recipe.base, job))
            parts = plan(technique, runs, recipe, job)
        notices = _data_notices(runs, recipe, parts)
        failures = None
        if options.failed == "predict":
            failures, details["failure"] = learn_failures(runs, job.within(0.3), options.cv is not None)
        outcomes = run_parts(parts, job, progress)
        results = [assess(runs, part, *outcome) for part, outcome in zip(parts, outcomes, strict=True)]
    order = np.argsort([o for part in parts for o in part.outputs]).tolist()
    entries = {name: entry for result in results for name, entry in result.details.items()}
    details["notices"] = notices + _fit_notices(results)
    details["outputs"] = {name: entries[name] for name in runs.outputs}
    validated = any(part.folds for part in parts)
    return Model(
        inputs=runs.inputs,
        outputs=runs.outputs,
        form=selected(stack([result.fit.form for result in results]), order),
        error_bars=_reordered(ErrorBars.side_by_side([result.bars for result in results]), order),
        recipe=replace(recipe, states=tuple(result.fit.state for result in results)),
        details=details,
        error_table=np.vstack([result.errors for result in results])[order] if validated else None,
        runs=runs,
        held_out=np.hstack([result.held_out for result in results])[:, order] if validated else None,
        failures=failures,
    )


def _validated(base: Model, job: Job) -> Model:
    """An unvalidated base model's error is unknown at the points that it shares with the runs."""
    seconds = max(job.deadline - time.time(), 1e-3) / 2
    options = replace(base.recipe.options, cv="auto", failed="drop", time_limit=seconds)
    recipe, runs = replace(base.recipe, options=options), base.training_runs("Validation")
    judged = build_quietly(runs, recipe, Job(executor=job.executor))
    return replace(base, held_out=judged.held_out, error_bars=judged.error_bars)


def _reordered(bars: ErrorBars, order: list[int]) -> ErrorBars:
    """Every field of error bars has an entry for each output."""
    if order == sorted(order):
        return bars
    parts = (getattr(bars, field.name) for field in fields(bars))
    moved: list[Any] = [selected(part, order) if isinstance(part, Form) else part[order] for part in parts]
    return ErrorBars(*moved)


def _data_notices(runs: Runs, recipe: Recipe, parts: list[Part]) -> list[str]:
    notices = cleanup_notices(runs, [part.cleaned for part in parts])
    notices += dict.fromkeys(part.notice for part in parts if part.notice)
    if ties := find_collinear_inputs(runs.inputs, runs.x[informative(runs)]):
        equations = listing(tie.equation([each.name for each in runs.inputs]) for tie in ties)
        notices.append(f"Inputs are tied in every run, so the model holds only where {equations}.")
    if recipe.bounds is not None:
        notices += bound_notices(runs, recipe.bounds, recipe.options.exact)
    if recipe.monotone is not None:
        notices += monotone_notices(runs, recipe.monotone)
    if recipe.options.output_mode == "linear":
        related = [o for part in parts if len(part.outputs) > 1 for o in part.outputs]
        if not related:
            notices.append("The runs show no linear relation among the outputs, so each is fitted alone.")
        elif recipe.bounds and np.isfinite([recipe.bounds.low[related], recipe.bounds.high[related]]).any():
            notices.append("Where a bound clips a related output, the linear relation gives way to it.")
    return notices


def _fit_notices(results: list[Assessed]) -> list[str]:
    outputs: dict[str, list[str]] = {}
    for result in results:
        for notice in result.notices:
            outputs.setdefault(notice, []).extend(result.details)
    return [f"{listing(names)}: {text}" if len(results) > 1 else text for text, names in outputs.items()]
