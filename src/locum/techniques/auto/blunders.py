"""Lone outputs so far beyond all others, such as a diverged solver's, that any fit to them is ruined everywhere.

Milder outliers are left to the Gaussian process. The thresholds are empirical.
"""

from dataclasses import replace

import numpy as np

from locum.errors import listing
from locum.forms import Kernel, KernelSum, chain, scaled, summed
from locum.forms.kernels import GAUSSIAN
from locum.numerics.arrays import IntVector, Vector
from locum.training import Fit, Job, Runs
from locum.training.distance import distance_variance, unit_box

_LEAST_ROWS = 10
_MOST = 0.05  # of the rows
_GAP = 10.0  # times the range of the other outputs
_NEGLIGIBLE = 1e-12  # of the other outputs' variance
_LONG_TAIL = 8.0  # a range of so many interquartile ranges may well go on


def blunders(runs: Runs) -> IntVector:
    """The rows, unless they may be the response's own tail, or lie together as a regime does."""
    from scipy.spatial import KDTree

    if len(runs) < _LEAST_ROWS or len(runs.outputs) > 1:
        return np.empty(0, int)
    y = runs.y[:, 0]
    rows = _beyond_a_gap(y)
    if not len(rows) or any(each.gaps for each in runs.inputs):
        return rows[:0]
    points = unit_box(runs)(runs.x)
    together = np.isin(KDTree(points).query(points[rows], 2)[1][:, 1], rows).mean() > 0.5
    return rows[:0] if together or _may_be_a_tail(np.delete(y, rows), y[rows]) else rows


def with_blunders(fit: Fit, rows: IntVector, runs: Runs, job: Job) -> Fit:
    """A fit made without those rows, as one of all the runs. They may be real after all, so its error bar
    reaches each of them, and has died away at the nearest other run."""
    from scipy.spatial import KDTree

    box, others, predicted = unit_box(runs), runs.without(rows), fit.form(runs.x[rows])
    squares = ((runs.y[rows] - predicted) ** 2).T
    gap = np.median(KDTree(box(others.x)).query(box(runs.x[rows]))[0])
    near = scaled(box, np.sqrt(2 * (np.log(squares.max()) - np.log(_NEGLIGIBLE * others.y.var()))) / gap)
    doubt = chain(near, KernelSum(Kernel.radial(near.n_out, GAUSSIAN), near(runs.x[rows]).T, squares))
    notice = (
        f"The model ignores {len(rows)} lone run(s) far beyond all others, whose outputs are "
        f"{listing(f'{value:.6g}' for value in runs.y[rows, 0])}; its errors count them. If they failed, make "
        "them NaN. If they are real, add runs around them."
    )
    return replace(
        fit,
        variance=summed([fit.variance or distance_variance(others, job), doubt]),
        held_out=None if fit.held_out is None else np.insert(fit.held_out, rows - np.arange(len(rows)), predicted, 0),
        outliers=tuple(rows.tolist()),
        notices=(notice, *fit.notices),
    )


def _beyond_a_gap(y: Vector) -> IntVector:
    """The most values, up to a few, that are all far from the rest."""
    distances, most = abs(y - np.median(y)), max(int(_MOST * len(y)), 1)
    order = np.argsort(distances)
    ranges = np.maximum.accumulate(y[order]) - np.minimum.accumulate(y[order])
    gaps = (distances[order[-most:]] > _GAP * ranges[-most - 1 : -1]) & (ranges[-most - 1 : -1] > 0)
    return np.sort(order[len(y) - most + gaps.argmax() :]) if gaps.any() else order[:0]


def _may_be_a_tail(rest: Vector, far: Vector) -> bool:
    """Whether the rest already span decades, or thin out towards the far values."""
    low, quarter, three_quarters, high = np.quantile(rest, [0, 0.25, 0.75, 1])
    if (np.sign(np.append(rest, far)) == np.sign(low)).all():
        logs = np.log(abs(rest))
        return bool(np.log(abs(far)).min() - logs.max() < 2 * np.ptp(logs))
    return bool(high - low > _LONG_TAIL * (three_quarters - quarter) and abs(far).min() < _GAP**3 * (high - low))
