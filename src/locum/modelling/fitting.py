"""`fit`: from a table of runs to a validated model."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from locum.errors import LocumError, listing, notify
from locum.forms import stack
from locum.modelling.calibration import calibrate, uncalibrated
from locum.modelling.cleanup import Cleaned, clean, cleanup_notices
from locum.modelling.columns import Table
from locum.modelling.error_bars import ErrorBars
from locum.modelling.intake import check_aligned, read_runs, with_extras
from locum.modelling.metrics import METRICS, measure
from locum.modelling.model import Model
from locum.modelling.options import Options
from locum.modelling.progress import Progress, reporter
from locum.modelling.recipe import Recipe
from locum.modelling.validation import HeldOut, fit_fold, fit_whole, outer_folds
from locum.numerics.arrays import IntVector, Matrix
from locum.numerics.threads import cores, serial_blas
from locum.techniques import as_technique, require_honoured
from locum.training import Fit, Job, Request, Runs, Technique, run_tasks
from locum.training.job import DEFAULT_EFFORT
from locum.training.pipeline import requests_of
from locum.training.runs import varies
from locum.training.tasks import as_executor

_EXACT = 1e-8  # of an output's spread
_THREADED_BLAS_ROWS = 800  # below this, BLAS's threads cost more than they gain


def fit(
    x: Any,
    y: Any,
    technique: str | Technique = "auto",
    *,
    inputs: Any = None,
    weights: Any = None,
    noise_variance: Any = None,
    gradients: Any = None,
    exact: bool = False,
    transform: Any = "auto",
    cv: Any = "auto",
    effort: int = DEFAULT_EFFORT,
    time_limit: float | None = None,
    seed: int = 0,
    executor: Any = None,
    progress: Progress = False,
) -> Model:
    """Build a validated model of the outputs `y` from the inputs `x`. Rows are runs.

    Args:
        x: An array, list, mapping or DataFrame. Text and categorical columns are categorical inputs.
        y: The same; a 1-D `y` gives 1-D results.
        technique: A name such as "gp", or an object such as `locum.GP(kernel="matern52")`.
        inputs: SciPy distributions or `(low, high)` pairs, in a list or by name.
        weights: How much each row counts, in the fit and in the errors.
        noise_variance: The known variance of the outputs: one number, one for each row, or shaped like `y`.
        gradients: Derivatives as further data, (rows, inputs) or (rows, outputs, inputs); NaN if unknown.
        exact: Pass through every run, to 1e-8 of the output's spread.
        transform: Which columns to fit as logs: "auto" (the technique's default), "try", None, "log",
            "log_inputs", "log_outputs", or a list of names.
        cv: The validation behind `model.errors`: a fold count, "loo", a group label for each row, or None.
        effort: From 1 to 5; more takes longer and searches further.
        time_limit: Seconds after which the best model so far is kept. Results then depend on the machine.
        seed: Decides every random choice.
        executor: A `concurrent.futures` executor or a Dask client; by default, this machine's cores.
        progress: True for a bar on standard error, or a function of (tasks done, tasks in all).
    """
    began = time.time()
    chosen = as_technique(technique)
    grouped = cv is not None and not np.isscalar(cv)
    options = Options(
        exact=exact,
        transform=transform,
        cv="auto" if grouped else cv,
        effort=effort,
        time_limit=time_limit,
        seed=seed,
    )
    check_aligned(x, y, weights, noise_variance, gradients, cv)
    x_table, y_table = Table.of(x, "x"), Table.of(y, "y")
    runs = with_extras(
        read_runs(x_table, y_table, inputs), weights, noise_variance, gradients, cv if grouped else None
    )
    named = x_table.names is not None or runs.inputs[0].name != "x0"
    recipe = Recipe(chosen, options, named, y_table.names is not None, y_table.flat)
    return build(runs, recipe, Job(executor=executor, began=began), progress)


@dataclass(frozen=True, eq=False)
class _Part:
    """The outputs that are fitted together."""

    outputs: list[int]
    cleaned: Cleaned
    job: Job
    folds: list[IntVector]


@dataclass(frozen=True, eq=False)
class _Result:
    fit: Fit
    bars: ErrorBars
    errors: Matrix
    held_out: Matrix
    details: dict[str, Any]


def build(runs: Runs, recipe: Recipe, job: Job, progress: Progress = False) -> Model:
    """Follow a recipe on checked runs."""
    technique, options = recipe.technique(), recipe.options
    job = replace(
        job,
        seed=int(options.seed),
        effort=int(options.effort),
        exact=bool(options.exact),
        try_transforms=options.transform == "try",
        deadline=job.began + (options.time_limit or np.inf),
        executor=job.executor and as_executor(job.executor),
    )
    _check_requests(technique, runs, job)
    parts = [_plan(technique, runs, [o], recipe, job) for o in range(len(runs.outputs))]
    with serial_blas() if len(runs) < _THREADED_BLAS_ROWS else nullcontext():
        outcomes = iter(_run(technique, parts, job, progress))
        results = [
            _conclude(runs, part, next(outcomes), [next(outcomes) for _ in part.folds]) for part in parts
        ]
    notices = cleanup_notices(runs, [part.cleaned for part in parts]) + _fit_notices(parts, results)
    for notice in notices:
        notify(notice)
    validated = options.cv is not None
    return Model(
        inputs=runs.inputs,
        outputs=runs.outputs,
        form=stack([result.fit.form for result in results]),
        error_bars=ErrorBars.side_by_side([result.bars for result in results]),
        recipe=replace(recipe, states=tuple(result.fit.state for result in results)),
        details={
            "technique": technique.name,
            "rows": len(runs),
            "notices": notices,
            "outputs": {name: entry for result in results for name, entry in result.details.items()},
        },
        error_table=np.vstack([result.errors for result in results]) if validated else None,
        runs=runs,
        held_out=np.hstack([result.held_out for result in results]) if validated else None,
    )


def _check_requests(technique: Technique, runs: Runs, job: Job) -> None:
    requests = requests_of(runs, job)
    if Request.GAPS in requests and not technique.can(Request.GAPS):
        j = next(j for j, each in enumerate(runs.inputs) if each.gaps)
        raise LocumError(
            f"Input {runs.inputs[j].name!r} has no value in row(s) {listing(np.flatnonzero(np.isnan(runs.x[:, j])))}. "
            "Fill or drop those rows, or use 'boosted_trees', which takes missing inputs."
        )
    require_honoured(technique, requests)
    if job.exact and runs.noise_variance is not None and runs.noise_variance.any():
        raise LocumError(
            "exact=True passes through every run, so it cannot go with a noise_variance above zero."
        )


def _plan(technique: Technique, runs: Runs, outputs: list[int], recipe: Recipe, job: Job) -> _Part:
    cleaned = clean(runs.only(outputs), job.exact)
    if len(cleaned.runs) < 2:
        raise LocumError(
            f"There is one distinct run of {listing(map(repr, cleaned.runs.outputs))}, and a model needs two or "
            "more. Rows are runs: check that x is not transposed, and that its inputs vary."
        )
    job = replace(job, transform=recipe.options.transform_for(cleaned.runs, runs.outputs))
    return _Part(outputs, cleaned, job, outer_folds(technique, cleaned.runs, recipe.options.cv, job))


def _run(technique: Technique, parts: list[_Part], job: Job, progress: Progress) -> list[Any]:
    """For each part, its fit and then its folds' predictions. Each task has an equal share of the time."""
    count = sum(1 + len(part.folds) for part in parts)
    rounds = -(-count // cores())
    seconds = (job.deadline - time.time()) / rounds
    tasks: list[Callable[[], Any]] = []
    for part in parts:
        arguments = (
            technique,
            part.cleaned.runs,
            part.job if count == 1 else replace(part.job, executor=None),
            seconds,
        )
        tasks += [
            partial(fit_whole, *arguments),
            *(partial(fit_fold, *arguments, rows) for rows in part.folds),
        ]
    with reporter(progress, count) as advance:
        return run_tasks(tasks, job.executor, advance)


def _conclude(runs: Runs, part: _Part, fit: Fit, fold_results: list[HeldOut]) -> _Result:
    cleaned = part.cleaned
    observed = runs.only(part.outputs).take(cleaned.rows)
    training = measure(observed.y, fit.form(cleaned.runs.x)[cleaned.points], observed.weights)
    _check_fit(fit, cleaned.runs, training, part.job.exact)
    held_out = np.full((len(runs), len(part.outputs)), np.nan)
    bars, errors = uncalibrated(fit, observed), measure(observed.y[:0], observed.y[:0], None)
    if part.folds:
        whole = HeldOut.joined(part.folds, fold_results, cleaned.runs.y.shape)
        judged = np.flatnonzero(np.isin(cleaned.points, np.concatenate(part.folds)))
        points, observed = cleaned.points[judged], observed.take(judged)
        held = HeldOut(whole.predicted[points], whole.variance[points], whole.noise[points])
        bars, covered = calibrate(fit, observed, held)
        errors = measure(observed.y, held.predicted, observed.weights, covered)
        held_out[cleaned.rows[judged]] = held.predicted
    shared = fit.details | {
        "distinct_rows": len(cleaned.runs),
        "varying_inputs": [
            each.name for each, used in zip(runs.inputs, varies(cleaned.runs.x), strict=True) if used
        ],
        "folds": len(part.folds),
    }
    details = {
        name: shared
        | {"training_errors": {k: v for k, v in zip(METRICS, row, strict=True) if k != "coverage"}}
        for name, row in zip(observed.outputs, training.tolist(), strict=True)
    }
    return _Result(fit, bars, errors, held_out, details)


def _check_fit(fit: Fit, runs: Runs, training: Matrix, exact: bool) -> None:
    worst = training[:, METRICS.index("max")]
    name = fit.details["technique"]
    if not np.isfinite(worst).all():
        raise LocumError(f"{name} broke down on {listing(map(repr, runs.outputs))}. Try another technique.")
    allowed = _EXACT * runs.y.std(axis=0) + 32 * np.finfo(float).eps * abs(runs.y).max(axis=0)
    if exact and (worst > allowed).any():
        o = int(np.argmax(worst - allowed))
        raise LocumError(
            f"{name} misses a run of {runs.outputs[o]!r} by {worst[o]:.3g}, so the fit is not exact. Some runs "
            "may be nearly repeated with different outputs. Leave out exact=True, or try another technique."
        )


def _fit_notices(parts: list[_Part], results: list[_Result]) -> list[str]:
    outputs: dict[str, list[str]] = {}
    for part, result in zip(parts, results, strict=True):
        for notice in result.fit.notices:
            outputs.setdefault(notice, []).extend(part.cleaned.runs.outputs)
    return [f"{listing(names)}: {notice}" if len(parts) > 1 else notice for notice, names in outputs.items()]
