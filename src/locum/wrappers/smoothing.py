"""Smoothing any technique's fit: a local linear filter is run over it, and the technique fits the result."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from locum.data.runs import Runs
from locum.errors import LocumError
from locum.forms import Form, chain, summed
from locum.forms.elementwise import SQUARE, elementwise
from locum.numerics.arrays import Matrix, Vector, span, varies
from locum.training.job import Job
from locum.training.technique import Fit, Trainer

_PROBES = 128
_BLOCK_NUMBERS = 2**20


def train_smoothed(rough: Trainer, refit: Trainer, levels: Vector, runs: Runs, job: Job) -> Fit:
    """`rough` fits the runs, and `refit` fits its filtered values. The change between the two counts as error."""
    first = rough(runs, job.within(0.5))
    targets = replace(runs, y=filtered(first.form, runs, levels), noise_variance=None, gradients=None)
    same_sign = (targets.y * runs.y > 0).all(axis=0)
    logs = job.transform and replace(job.transform, outputs=tuple(o for o in job.transform.outputs if same_sign[o]))
    second = refit(targets, replace(job, exact=False, start={}, transform=logs))
    moved = chain(summed([second.form, first.form], [1, -1]), elementwise(len(runs.outputs), SQUARE))
    smoothing = {each.name: float(level) for each, level in zip(runs.inputs, levels, strict=True)}
    return replace(
        second,
        variance=summed([first.variance, moved]) if first.variance else moved,
        noise=first.noise,
        details=second.details | {"smoothing": smoothing},
        outliers=first.outliers,
        lone_runs=first.lone_runs,
        state=first.state,
        notices=first.notices,
    )


def filtered(form: Form, runs: Runs, levels: Vector) -> Matrix:
    """At each run, the value of the plane that best fits `form` under a Gaussian window, cut to the data's
    box. The window's width along an input runs from nothing at level 0 to the whole range at 1."""
    values = form(runs.x)
    usable = varies(runs.x) & [not (each.categories or each.gaps) for each in runs.inputs]
    if not len(along := np.flatnonzero(usable & (levels > 0))):
        return values
    low, high = (side[along] for side in span(runs.x))
    widths = 0.3 * levels[along] ** 1.5 / (1.001 - levels[along])  # in ranges
    shares = _even_shares(len(along), _PROBES if len(runs) < 20_000 else _PROBES // 4)
    least, most = span(values)
    smooth = np.empty(values.shape)
    size = max(_BLOCK_NUMBERS // (len(shares) * max(form.n_in, form.n_out)), 1)
    for start in range(0, len(runs), size):
        x = runs.x[start : start + size]
        place = ((x[:, along] - low) / (high - low))[:, None]
        below, above = ndtr(-place / widths), ndtr((1 - place) / widths)
        steps = ndtri(below + (above - below) * shares)
        probes = np.repeat(x[:, None], len(shares), axis=1)
        probes[:, :, along] += steps * widths * (high - low)
        seen = form(probes.reshape(-1, form.n_in)).reshape(len(x), len(shares), -1)
        if not np.isfinite(seen).all():
            raise LocumError("This model has no values between its runs, so there is nothing to smooth.")
        # In the box's empty corners a fit may run wild.
        smooth[start : start + size] = _intercepts(steps, np.clip(seen, 2 * least - most, 2 * most - least))
    return smooth + _plane(runs.x[:, usable], values - smooth)


def _even_shares(inputs: int, least: int) -> Matrix:
    """Evenly spread points in the unit cube, each with its mirror image."""
    from scipy.stats import qmc

    power = int(np.ceil(np.log2(max(least // 2, 2 * inputs))))
    half = qmc.Sobol(inputs, scramble=inputs > 1, seed=0).random_base2(power)
    half = (half.argsort(axis=0).argsort(axis=0) + 0.25) / len(half)
    return np.vstack([half, 1 - half])


def _intercepts(steps: np.ndarray, seen: np.ndarray) -> Matrix:
    """For each run, the least-squares plane through what its probes saw, at no step."""
    steps = steps / steps.std(axis=1, keepdims=True)
    centre = steps.mean(axis=1, keepdims=True)
    steps -= centre
    across = steps.transpose(0, 2, 1)
    return seen.mean(axis=1) - (centre @ np.linalg.solve(across @ steps, across @ seen))[:, 0]


def _plane(x: Matrix, y: Matrix) -> Matrix:
    """The linear part of y. Smoothing gives it back, so that the limit is the runs' own best plane."""
    z = (x - x.mean(axis=0)) / np.ptp(x, axis=0)
    if len(z) < 2 * z.shape[1]:  # so few runs would give everything back
        return np.broadcast_to(y.mean(axis=0), y.shape)
    return y.mean(axis=0) + z @ np.linalg.lstsq(z, y - y.mean(axis=0))[0]
