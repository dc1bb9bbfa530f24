"""Scaling a technique's error bars so that they match its errors on held-out rows.

An error's variance is modelled as `scale · local(x) · (shape(x) + noise(x) + floor)`, with Student's t about
it. The shape and the noise are the technique's. The floor and the local factor are kept only where they make
the held-out errors plainly more likely. The constants are empirical.
"""

from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from locum.forms import Form, chain, multiplied, scaled, summed
from locum.forms.elementwise import SOFTPLUS, constant, elementwise
from locum.numerics.arrays import Mask, Matrix, Vector, varies
from locum.training import Fit, Runs
from locum.validation.error_bars import ErrorBars
from locum.validation.held_out import HeldOut
from locum.validation.local_scale import LocalScale
from locum.validation.student import CLEAR_GAIN, fit_tails, log_likelihood

_NORMAL = 1e6  # degrees of freedom
_FLOORS = np.array([0.01, 0.3, 3.0, 1e3])  # times the median predicted variance
_FITTED_VALUES = 4000
_PER_RUN = 1.0  # each run lowers the log of the least possible variance by this: three runs on a line prove little
_HALVED_GAP = 16.0  # the most that an error is believed to fall between levels: as a cubic spline's does
_ROUNDING = 1e-7  # of an output's spread: no consumer of the model is more exact


def uncalibrated(fit: Fit, runs: Runs) -> ErrorBars:
    """The technique's own error bars."""
    assert fit.variance is not None
    ones = np.ones(len(runs.outputs))
    known = 0 * ones if runs.noise_variance is None else runs.noise_variance.mean(axis=0)
    logarithmic = np.isin(np.arange(len(ones)), fit.transform.outputs) * 1.0
    return ErrorBars(fit.variance, fit.noise or constant(len(runs.inputs), known), _NORMAL * ones, ones, logarithmic)


def calibrate(
    fit: Fit, observed: Runs, held: HeldOut, own_residuals: Matrix | None, by_level: bool
) -> tuple[ErrorBars, Mask]:
    """Error bars scaled to the held-out residuals, and which observations their 95% intervals cover.

    `own_residuals` are the final fit's own held-out residuals at the same rows, if it has them. `by_level` says
    that the folds held out whole levels.
    """
    bars = uncalibrated(fit, observed)
    rounding = (_ROUNDING * observed.y.std(axis=0) * varies(observed.y)) ** 2
    squares = (held.predicted - observed.y) ** 2
    variances = held.variance + _row_noise(observed, held)
    rows = np.flatnonzero(np.isfinite(squares + variances).all(axis=1))
    if not len(rows) or not rounding.any():
        return bars, squares <= 1.96**2 * variances + 1e-28 * observed.y**2
    if not variances[rows].any():  # folds of one run are constants, with no error bars to scale
        return replace(bars, variance=scaled(bars.variance, 1.0, squares[rows].mean(axis=0))), np.isfinite(squares)

    # The parameters are few, so some rows spread evenly through the table settle them.
    some = rows[:: -(-len(rows) * len(rounding) // max(_FITTED_VALUES, 40 * len(rounding)))]
    tiny = np.where(rounding > 0, rounding, 1.0) * 1e-14  # keeps logs finite where a fit is exact
    floor = _floor(squares[some] + tiny, variances[some] + tiny)
    ratios = (squares + tiny) / (variances + floor)

    # The rows of a group share one error, so they would pass for a local feature, and for more proof than they are.
    independent, grouped = observed.take(rows).independent, observed.groups is not None
    if local := None if grouped else LocalScale.of(fit.form, observed, ratios, rows):
        ratios /= local.left_out(observed.x)
    if by_level:  # rows between close levels are far easier than new points, so the harder half decides
        sizes = (variances[some] / (variances[some].mean(axis=0) + tiny)).sum(axis=1)
        some, own_residuals = some[sizes >= np.median(sizes)], None
    scale, freedom, stretch = fit_tails(ratios[some], min(independent, len(some)))
    covered = ratios <= scale * (stretch * stdtrit(freedom, 0.975)) ** 2 + 4 * rounding / (variances + floor)

    least = np.maximum(rounding, observed.y.var(axis=0) * np.exp(-_PER_RUN * independent))
    if by_level:
        least += squares[rows].mean(axis=0) / _HALVED_GAP**2
    if own_residuals is not None:
        factor, excess = _final_fit_correction(own_residuals[some], squares[some], 0 if grouped else independent)
        scale, least = scale * factor, least + excess
    variance, noise = _scaled_forms(bars, observed, scale, floor, local, held.variance[rows].max(axis=0) + tiny)
    ones = np.ones(len(scale))
    variance = scaled(variance, 1.0, least)
    return replace(bars, variance=variance, noise=noise, freedom=freedom * ones, stretch=stretch * ones), covered


def _row_noise(observed: Runs, held: HeldOut) -> Matrix:
    """Each observation's noise variance: as the user gave it, or else the fold's, scaled by the row's weight."""
    if observed.noise_variance is not None:
        return observed.noise_variance
    if observed.weights is None:
        return held.noise
    return held.noise * (np.median(observed.weights) / observed.weights)[:, None]


def _floor(squares: Matrix, variances: Matrix) -> Vector:
    """A constant part, for errors that the shape does not explain, such as a polynomial's truncation."""
    floors = np.outer(_FLOORS, np.median(variances, axis=0))
    gains = [log_likelihood(squares, variances + floor) - 0.5 * CLEAR_GAIN * (k > 0) for k, floor in enumerate(floors)]
    return floors[np.argmax(gains)]


def _final_fit_correction(own_residuals: Matrix, squares: Matrix, independent: int) -> tuple[Vector, Vector]:
    """A factor on the variance and a term to add, from how the final fit's own residuals compare with the folds'.

    The final fit has more rows than a fold's, and may have found a structure that those could not. Its own held-out
    residuals show that, but they are optimistic: a gain is believed in part, and a loss in full.
    """
    both = abs(np.where(np.isnan(own_residuals), np.sqrt(squares), [own_residuals, np.sqrt(squares)]))
    final, folds = (np.sqrt(both).mean(axis=1) + 1e-100) ** 2  # a mean that a few large residuals do not rule
    believed = 0.65 * independent / (independent + 5)
    return np.clip(1.15 * final / folds, 0.03, 1.0) ** believed, np.maximum(final**2 - 2 * folds**2, 0.0)


def _scaled_forms(
    own: ErrorBars, observed: Runs, scale: Vector, floor: Vector, local: LocalScale | None, largest: Vector
) -> tuple[Form, Form]:
    """The variance of the model's own error, and that of the noise.

    Only noise that is as large everywhere is believed; what is more in places, as at a step, is the model's error.
    Where the shape exceeds the `largest` that validation met, it counts in full, however small the scale.
    """
    count, knee = len(scale), 3 * largest
    beyond = elementwise(count, SOFTPLUS, shift=knee, scale=40 / knee, gain=np.maximum(1 / scale - 1, 0) * knee / 40)
    variance = scaled(chain(own.variance, summed([elementwise(count, offset=floor), beyond])), scale)
    factor = local.form() if local else constant(own.variance.n_in, 1.0)
    believed = scale * (np.quantile(factor(observed.x[local.rows]), 0.25) if local else 1.0)
    if observed.noise_variance is not None:
        believed = np.ones(count)
    if local:
        variance = multiplied(variance, factor)
    if local or observed.noise_variance is not None:
        level = believed / scale
        excess = elementwise(1, SOFTPLUS, sources=[0] * count, shift=level, scale=20 / level, gain=believed / 20)
        variance = summed([variance, multiplied(own.noise, chain(factor, excess))])
    return variance, scaled(own.noise, believed)
