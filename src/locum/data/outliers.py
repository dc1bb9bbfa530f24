"""Gross outliers: lone outputs so far beyond all others, such as a diverged solver's, that they ruin any fit.

Milder outliers are left to the Gaussian process's robust likelihood. The thresholds are empirical.
"""

import numpy as np

from locum.data.runs import Runs
from locum.numerics.arrays import IntVector, Vector
from locum.numerics.distances import nearest

_LEAST_ROWS = 10
_MOST = 0.05  # of the rows
_GAP = 10.0  # times the range of the other outputs
_LONG_TAIL = 8.0  # values whose range is so many interquartile ranges may well go on beyond it


def gross_outliers(runs: Runs) -> IntVector:
    """Their rows. There are none if the far values may be the response's own tail, or lie together as a regime does."""
    if len(runs) < _LEAST_ROWS or len(runs.outputs) > 1 or any(each.gaps for each in runs.inputs):
        return np.empty(0, int)
    y = runs.y[:, 0]
    if not len(rows := _beyond_a_gap(y)):
        return rows
    points = runs.unit_points()
    together = np.isin(nearest(points[rows], points, 2)[1][:, 1], rows).mean() > 0.5
    return rows[:0] if together or may_be_a_tail(np.delete(y, rows), y[rows]) else rows


def may_be_a_tail(rest: Vector, far: Vector) -> bool:
    """Whether the `far` values may continue the `rest`, which already span decades or thin out towards them."""
    low, quarter, three_quarters, high = np.quantile(rest, [0, 0.25, 0.75, 1])
    if (np.sign(np.append(rest, far)) == np.sign(low)).all():
        logs = np.log(abs(rest))
        return bool(np.log(abs(far)).min() - logs.max() < 2 * np.ptp(logs))
    return bool(high - low > _LONG_TAIL * (three_quarters - quarter) and abs(far).min() < _GAP**3 * (high - low))


def _beyond_a_gap(y: Vector) -> IntVector:
    """The rows of the most values, up to a few, that all lie far from the rest."""
    distances, most = abs(y - np.median(y)), max(int(_MOST * len(y)), 1)
    order = np.argsort(distances, kind="stable")
    ranges = np.maximum.accumulate(y[order]) - np.minimum.accumulate(y[order])
    gaps = (distances[order[-most:]] > _GAP * ranges[-most - 1 : -1]) & (ranges[-most - 1 : -1] > 0)
    return np.sort(order[len(y) - most + gaps.argmax() :]) if gaps.any() else order[:0]
