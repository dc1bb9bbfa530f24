"""Training one technique: the check on size, the choice of logs, scaling, and held-out predictions."""

from dataclasses import replace
from functools import partial

import numpy as np

from locum.data.runs import Runs
from locum.errors import LocumError
from locum.forms import chain
from locum.forms.elementwise import constant
from locum.inputs import Input
from locum.numerics.arrays import IntVector, Matrix, Vector, varies
from locum.training.distance import distance_variance
from locum.training.job import Job
from locum.training.scaling import Scaling, Transform
from locum.training.stacking import scaled_residuals, stacked
from locum.training.tasks import run_tasks
from locum.training.technique import Fit, Request, Strategy, Technique

# How a technique says that a sample is beyond it. Any other exception is a bug, and is never caught.
CANNOT_FIT = (LocumError, np.linalg.LinAlgError)

_SCOUT_ROWS = 160  # on which quick fits compare the choices of logs


def train(technique: Technique, runs: Runs, job: Job) -> Fit:
    """Fit distinct, finite runs. The result is in the user's units; it has a `variance` for each output,
    and `held_out` if the job asks for it."""
    if not varies(runs.x).any() or not varies(runs.y).any():
        return _constant_fit(runs)
    fit = stacked(candidate_fits(technique, runs, job), runs)
    return fit if fit.variance else replace(fit, variance=distance_variance(runs, job))


def candidate_fits(technique: Technique, runs: Runs, job: Job) -> list[Fit]:
    """The fits that a technique offers, in the user's units, before they are blended."""
    _check_size(technique, runs)
    runs = _with_usable_weights(technique, runs)
    if isinstance(technique, Strategy):
        fit = technique.combine(runs, job)
        fits = [replace(fit, technique=fit.technique or technique.name).described(runs)]
    else:
        job = job if job.transform is not None else ranked_transforms(technique, runs, job)[0][1]
        scaling = Scaling.of(runs, transform := job.transform or Transform())
        fits = technique.candidates(scaling.sample(runs), job)
        fits = [_in_user_units(fit, technique.name, scaling, transform, runs) for fit in fits]
    if job.held_out and fits[0].held_out is None:
        return [replace(fits[0], held_out=_cross_validated(technique, runs, job))]
    return fits


def _with_usable_weights(technique: Technique, runs: Runs) -> Runs:
    """The runs without weights if the technique takes none. Only those of averaged replicates get this far."""
    return runs if runs.weights is None or technique.can(Request.WEIGHTS) else replace(runs, weights=None)


def requests_of(runs: Runs, job: Job) -> list[Request]:
    """What these runs and this job ask of a technique."""
    asked = {
        Request.WEIGHTS: runs.weights is not None,
        Request.NOISE_VARIANCE: runs.noise_variance is not None,
        Request.GRADIENTS: runs.gradients is not None,
        Request.EXACT: job.exact,
        Request.MONOTONE: any(job.monotone),
        Request.GAPS: any(each.gaps for each in runs.inputs),
    }
    return [request for request, made in asked.items() if made]


def _constant_fit(runs: Runs) -> Fit:
    """The fit when nothing varies."""
    level = np.where(varies(runs.y), np.average(runs.y, axis=0, weights=runs.weights), runs.y[0])
    return Fit(
        form=constant(len(runs.inputs), level),
        variance=constant(len(runs.inputs), np.where(varies(runs.y), runs.y.var(axis=0), 0.0)),
        held_out=np.tile(level, (len(runs), 1)),
        technique="constant",
    )


def _check_size(technique: Technique, runs: Runs) -> None:
    inputs = int(varies(runs.x).sum())
    if len(runs) < (least := technique.least_rows(inputs)):
        raise LocumError(
            f"{technique.name} needs {least} distinct runs for {inputs} varying input{'s' * (inputs > 1)}, "
            f"and has {len(runs)}. Add runs, or use 'auto', which fits from two runs on."
        )


def _in_user_units(fit: Fit, name: str, scaling: Scaling, transform: Transform, runs: Runs) -> Fit:
    form = chain(scaling.input_form, fit.form, scaling.output_form)
    return replace(
        fit,
        form=form,
        variance=fit.variance and scaling.variance_form(fit.variance, form),
        noise=fit.noise and scaling.variance_form(fit.noise, form),
        held_out=None if fit.held_out is None else scaling.output_form(fit.held_out),
        evidence=None if fit.evidence is None else fit.evidence + scaling.log_jacobian(runs),
        state=fit.state | {"logs": [list(transform.inputs), list(transform.outputs)]},
        technique=name,
        transform=transform,
    ).described(runs)


def _cross_validated(technique: Technique, runs: Runs, job: Job) -> Matrix:
    """Held-out predictions by five real refits, for a technique that has no shortcut."""
    folds = technique.folds(runs, 5, job) or job.folds(len(runs), runs.groups)
    inner = replace(job, held_out=False, start={}, executor=None)
    held_out = np.full(runs.y.shape, np.nan)
    tasks = [partial(_predict_fold, technique, runs, inner, rows) for rows in folds]
    for rows, predicted in zip(folds, run_tasks(tasks, job.executor), strict=True):
        held_out[rows] = predicted
    return held_out


def _predict_fold(technique: Technique, runs: Runs, job: Job, rows: IntVector) -> Matrix:
    return train(technique, runs.without(rows), job).form(runs.x[rows])


def transform_candidates(runs: Runs) -> list[Transform]:
    """No logs, then those of the inputs, of the outputs, and of both, as far as they differ."""
    both = Transform.of_all(runs)
    inputs = tuple(j for j in both.inputs if not _reaches_zero(runs.inputs[j], runs.x[:, j]))
    choices = [Transform(logged, outputs) for outputs in ((), both.outputs) for logged in ((), inputs)]
    return list(dict.fromkeys(choices))


def _reaches_zero(each: Input, values: Vector) -> bool:
    """Whether an evenly spread input only happens to be positive. A new point may then lie much nearer zero
    than any run: close by in the user's units, and far outside the data in logs."""
    if each.marginal and each.marginal.family == "uniform" and each.marginal.support[0] <= 0:
        return True
    low, middle, high = np.nanquantile(values, [0, 0.5, 1])
    return bool(low < (high - low) * min(4 / len(values), 0.3) and middle > high / 5)


def ranked_transforms(technique: Technique, runs: Runs, job: Job) -> list[tuple[float, Job]]:
    """The job with each choice of logs and its score, the best first, as judged by quick fits to a few rows."""
    candidates = transform_candidates(runs) if technique.tries_transforms or job.try_transforms else []
    if len(candidates) < 2 or job.out_of_time():
        return [(0.0, replace(job, transform=technique.default_transform(runs)))]
    scout = technique.scout()
    few = runs.take(job.subsample(len(runs), max(_SCOUT_ROWS, 10 * len(runs.inputs)) // (1 + (job.effort == 1))))
    if any(not scout.can(request) for request in requests_of(few, job)):
        scout = technique
    quick = replace(job.within(0.3), effort=1, held_out=True, start={}, executor=None)
    tasks = [partial(_quick_fit, scout, few, replace(quick, transform=each)) for each in candidates]
    fits = run_tasks(tasks, job.executor)
    warm = scout.name == technique.name and not job.start
    starts = [fit.state if fit and warm else job.start for fit in fits]
    jobs = [replace(job, transform=each, start=start) for each, start in zip(candidates, starts, strict=True)]
    return sorted(zip((_score(fit, few) for fit in fits), jobs, strict=True), key=lambda pair: -pair[0])


def _quick_fit(scout: Technique, runs: Runs, job: Job) -> Fit | None:
    try:
        return train(scout, runs, job)
    except CANNOT_FIT:  # too few rows to hold some out, say; the full fit reports what really stops it
        return None


def _score(fit: Fit | None, runs: Runs) -> float:
    """Minus the log of the held-out error in the user's units. That is noisy, so the evidence per value is added."""
    if fit is None or fit.held_out is None or not (residuals := scaled_residuals([fit.held_out], runs)).size:
        return -np.inf
    score = -0.5 * np.log(max(np.mean(residuals**2), 1e-22))  # at rounding level, no logs wins the tie
    return score if fit.evidence is None else score + fit.evidence / runs.y.size
