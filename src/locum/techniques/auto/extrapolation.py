"""Limits on what the chosen model may predict beyond the runs, where held-out rows cannot judge it."""

from dataclasses import replace

import numpy as np

from locum.forms import Form, chain, summed
from locum.forms.elementwise import SOFTPLUS, TANH, elementwise
from locum.numerics.arrays import Vector, span, varies
from locum.training import Fit, Job, Runs, Transform

_FEW_ROWS = 10
_REACH = 2.0  # how many times their range a model may go beyond the outputs, or stray from its reference
_BEYOND = 0.25  # the share of each input's range by which the box of probe points is widened
_PROBES = 512


def limited_for_few_runs(fit: Fit, runs: Runs) -> Fit:
    """A handful of runs cannot establish a trend, so far from them the model levels off."""
    if len(runs) > max(_FEW_ROWS, varies(runs.x).sum()):
        return fit
    low, high = span(runs.y)
    reach = _REACH * np.where(high > low, high - low, 1.0)
    return replace(fit, form=_softly_clipped(fit.form, low - reach, high + reach))


def limited_by_reference(fit: Fit, reference: Fit, runs: Runs, job: Job) -> Fit:
    """A polynomial of high degree can be right among the runs and absurd just outside them. If this one is, it may
    differ from the `reference` by three times what it did on held-out rows, and no more."""
    assert fit.held_out is not None and reference.held_out is not None
    low, high = span(runs.x)
    shares = job.random(5).uniform(-_BEYOND, 1 + _BEYOND, (_PROBES, len(low)))
    rows = runs.x[np.arange(_PROBES) % len(runs)]
    probes = np.where([bool(each.categories) for each in runs.inputs], rows, low + shares * (high - low))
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
