"""Keeping a chosen model sensible where held-out rows cannot judge it: beyond the runs."""

from dataclasses import replace

import numpy as np

from locum.forms import Form, chain, summed
from locum.forms.elementwise import SOFTPLUS, TANH, elementwise
from locum.numerics.arrays import Vector, span, varies
from locum.training import Fit, Job, Runs

_FEW_ROWS = 10
_REACH = 2.0  # how many times their range a model may go beyond the outputs, or stray from its anchor
_BEYOND = 0.25  # the share of each input's range by which the probes' box is widened
_PROBES = 512


def sober(fit: Fit, runs: Runs) -> Fit:
    """A handful of runs cannot vouch for a trend, so far from them the model levels off."""
    if len(runs) > max(_FEW_ROWS, varies(runs.x).sum()):
        return fit
    low, high = span(runs.y)
    reach = _REACH * np.where(high > low, high - low, 1.0)
    return replace(fit, form=_limited(fit.form, low - reach, high + reach))


def tethered(fit: Fit, anchor: Fit, runs: Runs, job: Job) -> Fit:
    """A polynomial of high degree can be right among the runs and absurd just outside them. If so, it is kept
    as near to the `anchor` as it was on held-out rows, with room to spare."""
    assert fit.held_out is not None and anchor.held_out is not None
    low, high = span(runs.x)
    shares = job.random(5).uniform(-_BEYOND, 1 + _BEYOND, (_PROBES, len(low)))
    rows = runs.x[np.arange(_PROBES) % len(runs)]
    probes = np.where([bool(each.categories) for each in runs.inputs], rows, low + shares * (high - low))
    departure, spread = summed([fit.form, anchor.form], [1, -1]), np.ptp(runs.y, axis=0)
    if (abs(departure(probes)) <= _REACH * spread).all():
        return fit
    leash = np.maximum(3 * np.nanquantile(abs(fit.held_out - anchor.held_out), 0.99, axis=0), 0.1 * spread)
    return replace(
        fit,
        form=summed([anchor.form, _limited(departure, -leash, leash)]),
        held_out=anchor.held_out + np.clip(fit.held_out - anchor.held_out, -leash, leash),
        details={"technique": fit.details["technique"], "logs": [], "tethered_to": anchor.details["technique"]},
    )


def _limited(form: Form, low: Vector, high: Vector) -> Form:
    """`form` held between two levels, by bends so narrow that well between them they are below rounding."""
    count, width = len(low), (high - low) / 100
    # Far out, the difference of the two bends would lose its digits, so the values are first made modest.
    middle, far = (high + low) / 2, 1e5 * (high - low)
    modest = elementwise(count, TANH, shift=middle, scale=1 / far, gain=far, offset=middle)
    rise, fall = (
        elementwise(count, SOFTPLUS, shift=edge, scale=side / width, gain=-side * width)
        for edge, side in ((high, 1), (low, -1))
    )
    return chain(form, modest, summed([elementwise(count), rise, fall]))
