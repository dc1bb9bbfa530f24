"""The expected error: the final model's own RRMS against the noise-free truth, at new points.

Cross-validation measures something else. Its models have fewer runs, its residuals include the noise, and it never
visits a corner that no run met. So the estimate is the median of three, each of which fails in its own way:

- the calibrated error bars at new points, which know of empty corners but are too narrow at a step;
- the folds' error, scaled by how much smaller the final fit's variance is at new points than theirs was;
- the distance between the folds' predictions and the final fit, which has no noise but misses a bias that they share.

`benchmarks/trust.py` measures it, and the constants come from there.
"""

import numpy as np

from locum.numerics.arrays import Mask, Matrix, Vector, varies
from locum.training import Fit, Runs
from locum.validation.error_bars import ErrorBars
from locum.validation.held_out import HeldOut

_RANGE = (1 / 3, 2.0)  # times the estimate
_LEAST_SHARE = 1 / 3  # of the error bars' estimate, which may be the only one to know of a corner
_BIASED = 0.05  # if the folds' fits differ by less than this share of the squared error, the rest is bias
_MANY_RUNS = 10  # for each input
_RATES = (0.5, 6.0)  # the powers of the number of runs by which an error may fall; noise averages out at the least


def expected_error(fit: Fit, bars: ErrorBars, runs: Runs, held: HeldOut, points: Matrix | None) -> Matrix:
    """A row of `metrics.ESTIMATES` for each output.

    `runs` were each held out by some fold, and have no outliers. `points` are new points, or None if the runs fill
    no region to draw them from.
    """

    def mean(values: Matrix) -> Vector:
        return np.average(values, axis=0, weights=runs.weights)

    assert fit.variance is not None
    fitted, observed = fit.form(runs.x), runs.y.var(axis=0)
    noise = mean(bars.noise(runs.x) if runs.noise_variance is None else runs.noise_variance)
    validated, shift = mean((held.predicted - runs.y) ** 2), mean((held.predicted - fitted) ** 2)
    with np.errstate(all="ignore"):
        predicted = None if points is None else fit.form(points)
        if points is None or predicted is None or not np.isfinite(predicted).all():  # as for a look-up table
            square, predicted = np.maximum(validated - noise, shift), fitted
        else:
            fold_noise = held.noise if runs.noise_variance is None else runs.noise_variance
            rescaled = np.nan_to_num(validated * fit.variance(points).mean(axis=0) / mean(held.variance + fold_noise))
            calibrated = bars.variance(points).mean(axis=0)
            square = np.maximum(np.median([calibrated, rescaled, shift], axis=0), _LEAST_SHARE**2 * calibrated)
            if fit.lone_runs and len(fit.lone_runs.peaks):
                square += fit.lone_runs.variance(points).mean(axis=0)
        # The truth varies more than a cautious model's predictions do, and less than an overfitted one's.
        spread = predicted.var(axis=0)
        expected = np.sqrt(square / np.clip(observed, spread - square, spread + square))
        expected[~varies(runs.y)] = np.nan
        more = _runs_to_halve(
            expected, runs, noisy=noise > validated / 2, biased=shift < _BIASED * np.minimum(square, validated)
        )
        return np.column_stack([expected, *np.outer(_RANGE, expected), np.sqrt(noise / observed), more])


def _runs_to_halve(expected: Vector, runs: Runs, noisy: Mask, biased: Mask) -> Vector:
    """How many more runs would halve the error, if it goes on falling as a power of their number. The power is that
    which has brought it down from 1, at one run more than there are inputs. An error that a fold's
    loss of runs hardly changes, although the runs are many, will not fall at all."""
    growth = max(runs.independent / (varies(runs.x).sum() + 1), 2.0)
    rate = np.clip(-np.log(expected) / np.log(growth), *_RATES)
    rate = np.where(noisy, _RATES[0], rate)
    return np.where(
        biased & (growth >= _MANY_RUNS) & (expected > 0), np.inf, np.ceil(len(runs) * (2 ** (1 / rate) - 1))
    )
