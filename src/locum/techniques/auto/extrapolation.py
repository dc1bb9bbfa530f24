"""Limits on what the chosen model may predict beyond the runs, where held-out rows cannot judge it."""

from dataclasses import replace

import numpy as np

from locum.data.runs import subsample
from locum.forms import Affine, Form, chain, multiplied, scaled, summed
from locum.forms.elementwise import RECIPROCAL, SOFTPLUS, TANH, constant, elementwise
from locum.numerics.arrays import Matrix, Vector, span, varies
from locum.training import Fit, Job, Runs, Transform

EXACT_LAW = 1e-6  # the held-out RRMS below which a fit is taken for the true law

_FEW_ROWS = 10
_ROUGH = 0.1  # the held-out RRMS from which on a fit may go only one range beyond the outputs
_SLOPE_ROWS = 32
_SHARPNESS = 20.0  # of the bend at the edge of the box, for each range
_REACH = 2.0  # how many times their range a model may go beyond the outputs, or stray from its reference
_BEYOND = 0.25  # the share of each input's range by which the box of probe points is widened
_PROBES = 512


def limited_to_the_trend(fit: Fit, runs: Runs, job: Job) -> Fit:
    """The fit, kept within the outputs' range plus a margin if it would leave that, unless it is exact.

    The margin is one range for a rough fit and grows as the held-out error falls. Outside the runs' box it also
    grows with the distance, at the rate at which the fit changes across the box. A handful of runs cannot establish
    a trend, so their margin is fixed.
    """
    believed = runs.without(np.array(fit.outliers, int))
    low, high = span(believed.y)
    middle, spread = high / 2 + low / 2, np.where(high > low, high - low, 1.0)
    if len(runs) <= max(_FEW_ROWS, varies(runs.x).sum()):
        return replace(fit, form=_softly_clipped(fit.form, low - _REACH * spread, high + _REACH * spread))
    if any(job.monotone) or any(each.gaps for each in runs.inputs):  # moving limits would break monotonicity
        return fit
    predicted = fit.form(believed.x) if fit.held_out is None else np.delete(fit.held_out, fit.outliers, axis=0)
    if (
        error := np.sqrt(np.nanmean(((predicted - believed.y) / believed.y.std(axis=0).clip(1e-150)) ** 2))
    ) < EXACT_LAW:
        return fit
    ranges = max(1.0, np.sqrt(_ROUGH / error))
    half = scaled(_trend_beyond_the_box(fit.form, runs, spread), ranges, (0.5 + ranges) * spread)
    probes = np.vstack([_probes(runs, job, beyond) for beyond in (0.0, 1.0, 10.0)])
    if (abs(fit.form(probes) - middle) <= half(probes)).all():
        return fit
    relative = multiplied(scaled(fit.form, 1.0, -middle), chain(half, elementwise(len(low), RECIPROCAL)))
    ones = np.ones(len(low))
    return replace(fit, form=scaled(multiplied(_softly_clipped(relative, -ones, ones), half), 1.0, middle))


def _trend_beyond_the_box(form: Form, runs: Runs, spread: Vector) -> Form:
    """For each output, the sum over inputs of the distance outside the runs' range times the form's slope across
    that range. The slope is that of the steeper runs, and never more than the output's `spread` for each range."""
    columns = np.flatnonzero(varies(runs.x) & [not each.categories for each in runs.inputs])
    if not len(columns):
        return constant(len(runs.inputs), 0 * spread)
    low, high = (side[columns] for side in span(runs.x))
    some, changes = runs.x[subsample(len(runs), _SLOPE_ROWS)], []
    for j, start, end in zip(columns, low, high, strict=True):
        first, last = (form(np.where(np.arange(form.n_in) == j, value, some)) for value in (start, end))
        changes.append(np.fmin(np.quantile(abs(last - first), 0.9, axis=0), spread))
    scale = _SHARPNESS * np.concatenate([-1 / (high - low), 1 / (high - low)])
    outside = elementwise(form.n_in, SOFTPLUS, sources=np.tile(columns, 2), shift=np.append(low, high), scale=scale)
    return chain(outside, Affine(np.tile(np.transpose(changes), 2) / _SHARPNESS, 0 * spread))


def _probes(runs: Runs, job: Job, beyond: float) -> Matrix:
    """Random points in the runs' box, widened on each side by this share, with the runs' own categories."""
    low, high = span(runs.x)
    shares = job.random(5).uniform(-beyond, 1 + beyond, (_PROBES, len(low)))
    rows = runs.x[np.arange(_PROBES) % len(runs)]
    return np.where([bool(each.categories) for each in runs.inputs], rows, low + shares * (high - low))


def limited_by_reference(fit: Fit, reference: Fit, runs: Runs, job: Job) -> Fit:
    """A polynomial of high degree can be right among the runs and absurd just outside them. If this one is, it may
    differ from the `reference` by three times what it did on held-out rows, and no more."""
    assert fit.held_out is not None and reference.held_out is not None
    probes = _probes(runs, job, _BEYOND)
    difference, spread = summed([fit.form, reference.form], [1, -1]), np.ptp(runs.y, axis=0)
    if (abs(difference(probes)) <= _REACH * spread).all():
        return fit
    limit = np.maximum(3 * np.nanquantile(abs(fit.held_out - reference.held_out), 0.99, axis=0), 0.1 * spread)
    return replace(
        fit,
        form=summed([reference.form, _softly_clipped(difference, -limit, limit)]),
        held_out=reference.held_out + np.clip(fit.held_out - reference.held_out, -limit, limit),
        transform=Transform(),
        details={"extrapolation_limited_by": reference.technique},
    ).described(runs)


def _softly_clipped(form: Form, low: Vector, high: Vector) -> Form:
    """`form` held between two levels, by bends so narrow that well between the levels they are below rounding."""
    count, width = len(low), (high - low) / 100
    # Far out, the difference of the two bends would lose its digits, so huge values are first scaled down.
    middle, far = (high + low) / 2, 1e5 * (high - low)
    modest = elementwise(count, TANH, shift=middle, scale=1 / far, gain=far, offset=middle)
    rise, fall = (
        elementwise(count, SOFTPLUS, shift=edge, scale=side / width, gain=-side * width)
        for edge, side in ((high, 1), (low, -1))
    )
    return chain(form, modest, summed([elementwise(count), rise, fall]))
