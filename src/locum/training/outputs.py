"""Outputs that belong together: fitted jointly, or so that the linear relations among them hold."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import svd

from locum.forms import Affine, Form, chain, stack
from locum.forms.elementwise import constant, elementwise
from locum.numerics.arrays import Matrix, Vector
from locum.training.job import Job
from locum.training.pipeline import train
from locum.training.runs import Runs, varies
from locum.training.scaling import Scaling, Transform
from locum.training.tasks import run_tasks
from locum.training.technique import Fit, Request, Technique

_FEW = 12  # outputs, which a technique that can takes as they are
_COMPONENTS = 48  # more would cost more than the technique's own work on them
_RESOLUTION = 1e-7  # the RRMS that dropped components may add to an output
_RELATED = 1e-5  # a relation's RRMS, which allows for a table printed to six digits


def train_joint(technique: Technique, runs: Runs, job: Job) -> Fit:
    """One fit to all outputs; to their principal components if they are many, or the technique takes one."""
    if not varies(runs.y).any() or not varies(runs.x).any():
        return train(technique, runs, job)
    together = technique.can(Request.JOINT)
    if together and len(runs.outputs) <= _FEW and varies(runs.y).all():
        return train(technique, runs, job)
    scaling = Scaling.of(runs, job.transform or Transform())

    axes, lost = _principal_axes(scaling.standardised(runs.y), job.exact)
    if together:
        axes = _evenly_mixed(axes)
    inner = replace(job, transform=job.transform and Transform(job.transform.inputs))
    scores = _projected(runs, scaling, axes)
    fit = train(technique, scores, inner) if together else _one_by_one(technique, scores, inner)
    form = chain(fit.form, Affine(axes, np.zeros(len(axes))), scaling.output_form)
    logs = [*fit.details.get("logs", []), *Transform((), tuple(np.flatnonzero(scaling.sign))).names(runs)]
    return replace(
        fit,
        form=form,
        variance=scaling.in_user_units(chain(_given(fit.variance, scores), Affine(axes**2, lost)), form),
        noise=fit.noise and scaling.in_user_units(chain(fit.noise, Affine(axes**2, 0 * lost)), form),
        held_out=None,
        details=fit.details | {"logs": logs, "components": axes.shape[1]},
    )


def _principal_axes(y: Matrix, exact: bool) -> tuple[Matrix, Vector]:
    """The leading axes, (outputs, components), and the variance of each output that they leave out."""
    _, sizes, axes = svd(y, full_matrices=False, check_finite=False)
    left = np.cumsum(((sizes[:, None] * axes) ** 2 / len(y))[::-1], axis=0)[::-1]
    count = int((left.max(axis=1) > (1e-12 if exact else _RESOLUTION) ** 2).sum())
    if not exact and count > _COMPONENTS:  # past the usual number, a component must carry some weight
        count = max(_COMPONENTS, int((left.mean(axis=1) > 1e-6).sum()))
    signs = np.sign(axes[np.arange(count), abs(axes[:count]).argmax(axis=1)])
    return axes[:count].T * signs, left[count] if count < len(left) else np.zeros(y.shape[1])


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


def _given(variance: Form | None, runs: Runs) -> Form:
    return variance or constant(len(runs.inputs), np.zeros(len(runs.outputs)))


def _one_by_one(technique: Technique, runs: Runs, job: Job) -> Fit:
    """A fit to each output, side by side. The details are the first's."""
    count = len(runs.outputs)
    earlier = job.start.get("each", [])
    starts = earlier if len(earlier) == count else [{}] * count
    logs = job.transform
    tasks = []
    for o, start in enumerate(starts):
        transform = logs and Transform(logs.inputs, (0,) * (o in logs.outputs))
        own = replace(job, start=start, transform=transform, executor=None)
        tasks.append(partial(_within, technique, runs.only([o]), own, 1 / (count - o)))
    fits = run_tasks(tasks, job.executor)
    return Fit(
        form=stack([fit.form for fit in fits]),
        variance=stack([_given(fit.variance, runs.only([0])) for fit in fits]),
        noise=stack([_given(fit.noise, runs.only([0])) for fit in fits]),
        details=fits[0].details,
        state={"each": [fit.state for fit in fits]},
        notices=tuple(dict.fromkeys(notice for fit in fits for notice in fit.notices)),
    )


def _within(technique: Technique, runs: Runs, job: Job, share: float) -> Fit:
    return train(technique, runs, job.within(share))


def relations(y: Matrix) -> Matrix:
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
    fit = _one_by_one(technique, runs, job)
    moving = np.flatnonzero(varies(runs.y))
    if not len(moving):
        return fit
    broken, spread = relations(runs.y[:, moving]), runs.y[:, moving].std(axis=0)
    mend = np.eye(len(runs.outputs))
    mend[np.ix_(moving, moving)] -= broken * spread[:, None] / spread
    mean = runs.y.mean(axis=0)
    inputs = [name for name in fit.details.get("logs", []) if name not in runs.outputs]
    return replace(
        fit,
        form=chain(fit.form, elementwise(len(mean), shift=mean), Affine(mend, mean)),
        details=fit.details | {"logs": inputs, "linear_relations": round(float(np.trace(broken)))},
    )
