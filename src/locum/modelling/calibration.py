"""Scaling a technique's error bars so that they match its errors on held-out rows."""

import numpy as np

from locum.forms import scaled
from locum.forms.elementwise import constant
from locum.modelling.error_bars import ErrorBars
from locum.modelling.validation import HeldOut
from locum.numerics.arrays import Matrix
from locum.training import Fit, Runs

_NORMAL = 1e6  # degrees of freedom


def uncalibrated(fit: Fit, runs: Runs) -> ErrorBars:
    """The technique's own error bars."""
    assert fit.variance is not None
    ones = np.ones(len(runs.outputs))
    logarithmic = np.isin(runs.outputs, fit.details.get("logs", [])) * 1.0
    return ErrorBars(
        fit.variance, fit.noise or constant(len(runs.inputs), 0 * ones), _NORMAL * ones, ones, logarithmic
    )


def calibrate(fit: Fit, observed: Runs, held: HeldOut) -> tuple[ErrorBars, Matrix]:
    """Error bars scaled to the held-out errors, and which observations their 95% intervals cover."""
    own = uncalibrated(fit, observed)
    squares = (held.predicted - observed.y) ** 2
    claimed = held.variance + held.noise + 1e-3 * squares.mean(axis=0) + 1e-300
    scale = np.nan_to_num((squares / claimed).mean(axis=0), nan=1.0)
    bars = ErrorBars(
        scaled(own.variance, scale), scaled(own.noise, scale), own.freedom, own.stretch, own.logarithmic
    )
    return bars, squares <= 1.96**2 * scale * claimed
