"""Outputs that belong together: fitted jointly, or so that the linear relations among them hold."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import svd

from locum.data.runs import Runs
from locum.forms import Affine, chain, stack
from locum.forms.elementwise import constant, elementwise
from locum.numerics.arrays import Mask, Matrix, varies
from locum.training.job import Job
from locum.training.pipeline import CANNOT_FIT, train
from locum.training.scaling import Scaling, Transform
from locum.training.tasks import run_tasks
from locum.training.technique import Fit, Request, Technique

_FEW = 12  # up to so many outputs are fitted as they are, by a technique that takes several
_COMPONENTS = 48  # more would cost more than the technique's own work on them
_RESOLUTION = 1e-7  # the RRMS that dropped components may add to an output
_SLIGHT = 1e-3  # components that hold less than this share of the first one's squared error are dropped
_HARMLESS = 1.2  # times an output's held-out error when it is fitted alone
_RELATED = 1e-5  # a relation's RRMS, which allows for a table printed to six digits


def train_joint(technique: Technique, runs: Runs, job: Job) -> Fit:
    """One fit to all outputs. A few outputs are also fitted separately, and kept so if sharing a fit harms one."""
    if not varies(runs.y).any() or not varies(runs.x).any():
        return train(technique, runs, job)
    if len(runs.outputs) > _FEW:
        return _fit_together(technique, runs, replace(job, held_out=False))
    job = replace(job, held_out=True)
    try:
        joint = _fit_together(technique, runs, job.within(1 / (1 + len(runs.outputs))))
        separate = _fit_each(technique, runs, range(len(runs.outputs)), job)
    except CANNOT_FIT:  # too few runs to hold some out, say
        return _fit_together(technique, runs, replace(job, held_out=False))
    apart = _side_by_side(separate)
    errors = [np.sqrt(np.nanmean((fit.held_out - runs.y) ** 2, axis=0)) for fit in (joint, apart)]
    if (errors[0] <= _HARMLESS * errors[1] + _RESOLUTION * abs(runs.y).max(axis=0)).all():
        return joint
    return replace(
        apart,
        technique=" or ".join(dict.fromkeys(fit.technique for fit in separate)),
        transform=Transform(
            apart.transform.inputs, tuple(o for o, fit in enumerate(separate) if fit.transform.outputs)
        ),
        details={"fitted_separately": dict(zip(runs.outputs, (fit.details for fit in separate), strict=True))},
        notices=(
            "The outputs are predicted better by a fit each than by a joint one, so each has its own.",
            *apart.notices,
        ),
    )


def _fit_together(technique: Technique, runs: Runs, job: Job) -> Fit:
    """A fit to the outputs as they are; or to their principal components, if they are many or the technique takes
    one output at a time."""
    together = technique.can(Request.JOINT)
    if together and len(runs.outputs) <= _FEW and varies(runs.y).all():
        return train(technique, runs, job)
    scaling = Scaling.of(runs, job.transform or Transform())

    standard = scaling.standardised(runs.y)
    axes = _principal_axes(standard, job.exact)
    inner = replace(job, transform=job.transform and Transform(job.transform.inputs))
    if together:
        axes = _evenly_mixed(axes)
        fit = train(technique, _projected(runs, scaling, axes), inner)
    else:
        fit = _fit_leading(technique, _projected(runs, scaling, axes), inner)
        axes = axes[:, : fit.form.n_out]
    lost = ((standard - standard @ axes @ axes.T) ** 2).mean(axis=0)
    to_outputs = chain(Affine(axes, np.zeros(len(axes))), scaling.output_form)
    form = chain(fit.form, to_outputs)
    return replace(
        fit,
        form=form,
        variance=fit.variance and scaling.in_user_units(chain(fit.variance, Affine(axes**2, lost)), form),
        noise=fit.noise and scaling.in_user_units(chain(fit.noise, Affine(axes**2, 0 * lost)), form),
        held_out=to_outputs(fit.held_out) if job.held_out and fit.held_out is not None else None,
        transform=Transform(fit.transform.inputs, tuple(np.flatnonzero(scaling.sign).tolist())),
        details=fit.details | {"components": axes.shape[1]},
    )


def _principal_axes(y: Matrix, exact: bool) -> Matrix:
    """The leading axes, (outputs, components)."""
    _, sizes, axes = svd(y, full_matrices=False, check_finite=False)
    left = np.cumsum(((sizes[:, None] * axes) ** 2 / len(y))[::-1], axis=0)[::-1]
    count = int((left.max(axis=1) > (1e-12 if exact else _RESOLUTION) ** 2).sum())
    if not exact and count > _COMPONENTS:  # past the usual number, a component must carry some weight
        count = max(_COMPONENTS, int((left.mean(axis=1) > 1e-6).sum()))
    signs = np.sign(axes[np.arange(count), abs(axes[:count]).argmax(axis=1)])
    return axes[:count].T * signs


def _evenly_mixed(axes: Matrix) -> Matrix:
    """The axes rotated so that each has a like share of every component. Techniques standardise their
    outputs, and minor components, mostly noise, would otherwise count as much as the first."""
    count = axes.shape[1]
    angles = 2 * np.pi * np.outer(np.arange(count), np.arange(count)) / count
    return axes @ (np.cos(angles) + np.sin(angles)) / np.sqrt(count)  # Hartley's transform


def _projected(runs: Runs, scaling: Scaling, axes: Matrix) -> Runs:
    slopes = scaling.output_slopes(runs.y)
    return replace(
        runs,
        outputs=tuple(f"component {k + 1}" for k in range(axes.shape[1])),
        y=scaling.standardised(runs.y) @ axes,
        noise_variance=None if runs.noise_variance is None else (runs.noise_variance / slopes**2) @ axes**2,
        gradients=None if runs.gradients is None else axes.T @ (runs.gradients / slopes[:, :, None]),
    )


def _fit_leading(technique: Technique, scores: Runs, job: Job) -> Fit:
    """Fit the components one by one, until the rest are negligible beside the error of the first one's fit."""
    fits = _fit_each(technique, scores, [0], job.within(2 / (1 + len(scores.outputs))))
    missed = np.mean((fits[0].form(scores.x) - scores.y[:, :1]) ** 2)
    left = np.cumsum(scores.y.var(axis=0)[::-1])[::-1]
    count = len(left) if job.exact else int((left > _SLIGHT * missed).sum())
    return _side_by_side(fits + _fit_each(technique, scores, range(1, count), job))


def _fit_each(technique: Technique, runs: Runs, outputs: Sequence[int], job: Job) -> list[Fit]:
    starts, logs, tasks = dict(enumerate(job.start.get("each", []))), job.transform, []
    for turn, o in enumerate(outputs):
        transform = logs and Transform(logs.inputs, (0,) * (o in logs.outputs))
        own = replace(job, start=starts.get(o, {}), transform=transform, executor=None)
        tasks.append(partial(_train_within, technique, runs.only([o]), own, 1 / (len(outputs) - turn)))
    return run_tasks(tasks, job.executor)


def _side_by_side(fits: list[Fit]) -> Fit:
    """The fits as one of several outputs, which is described as the first fit is."""
    zero, held_out = constant(fits[0].form.n_in, 0.0), [fit.held_out for fit in fits if fit.held_out is not None]
    return Fit(
        form=stack([fit.form for fit in fits]),
        variance=stack([fit.variance or zero for fit in fits]),
        noise=stack([fit.noise or zero for fit in fits]),
        held_out=np.hstack(held_out) if len(held_out) == len(fits) else None,
        technique=fits[0].technique,
        transform=Transform(fits[0].transform.inputs),
        details=fits[0].details,
        state={"each": [fit.state for fit in fits]},
        notices=tuple(dict.fromkeys(notice for fit in fits for notice in fit.notices)),
    )


def _train_within(technique: Technique, runs: Runs, job: Job, share: float) -> Fit:
    return train(technique, runs, job.within(share))


def related_outputs(runs: Runs) -> Mask:
    """Which outputs take part in a linear relation that holds in all the runs that finished."""
    y = runs.informative().y
    y = y[np.isfinite(y).all(axis=1)]
    related = varies(y) if len(y) else np.zeros(len(runs.outputs), bool)
    if related.any():
        related[related.copy()] = _relations(y[:, related]).diagonal() > 1e-10
    return related


def _relations(y: Matrix) -> Matrix:
    """The projector, (outputs, outputs), onto the linear relations among standardised outputs that vary."""
    _, sizes, axes = svd((y - y.mean(axis=0)) / y.std(axis=0), full_matrices=False, check_finite=False)
    spanned = axes[sizes > _RELATED * np.sqrt(len(y))]
    if len(spanned) > len(y) - 2:  # any outputs are related on so few rows
        return np.zeros((y.shape[1], y.shape[1]))
    return np.eye(y.shape[1]) - spanned.T @ spanned


def train_linear(technique: Technique, runs: Runs, job: Job) -> Fit:
    """A fit to each output, then the least change that makes the runs' linear relations hold."""
    if job.transform is None and not job.try_transforms:
        job = replace(job, transform=Transform())
    fit = _side_by_side(_fit_each(technique, runs, range(len(runs.outputs)), job))
    moving = np.flatnonzero(varies(runs.y))
    if not len(moving):
        return fit
    projector, spread = _relations(runs.y[:, moving]), runs.y[:, moving].std(axis=0)
    correction = np.eye(len(runs.outputs))
    correction[np.ix_(moving, moving)] -= projector * spread[:, None] / spread
    mean = runs.y.mean(axis=0)
    return replace(
        fit,
        form=chain(fit.form, elementwise(len(mean), shift=mean), Affine(correction, mean)),
        held_out=None,
        details=fit.details | {"linear_relations": round(float(np.trace(projector)))},
    )
