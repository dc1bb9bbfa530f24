"""Outliers that a fit misses by far more than any other run: each is a wrong cell, or the top of a narrow peak.

A real peak also lifts the runs next to it, and is then put back into the fit. Any other such run stays ignored.
Either way the error bar reaches it, and is as before from the nearest other run on. The thresholds are empirical.
"""

from dataclasses import replace

import numpy as np

from locum.forms import Form, Kernel, KernelSum, chain, scaled, summed
from locum.forms.kernels import GAUSSIAN
from locum.numerics.arrays import IntVector, Matrix
from locum.numerics.distances import nearest
from locum.techniques import technique_class
from locum.training import Fit, Job, Runs, Trainer, Transform, train
from locum.training.distance import unit_box
from locum.training.technique import LoneRuns

_FAR = 10.0  # times the other runs' residuals: an outlier so far out is no part of the noise
_NEGLIGIBLE = 1e-12  # of the other outputs' variance
_MOST_PEAKS = 5
_BACKGROUND_ROWS = 200
_SIGNIFICANT = 4.0  # standard deviations by which a peak lifts its two neighbours, on average
_LEAST_LIFT = 1e-3  # of its height


def train_with_lone_runs(trainer: Trainer, runs: Runs, job: Job) -> Fit:
    """The trainer's fit, with its `lone_runs` set and its real peaks restored."""
    fit = trainer(runs, job)
    if not len(outliers := np.array(fit.outliers, int)):
        return fit
    residuals = runs.y - fit.form(runs.x)
    sizes = abs(residuals).max(axis=1)
    unseen = sizes if fit.held_out is None else abs(runs.y - fit.held_out).max(axis=1)
    lone = outliers[sizes[outliers] > _FAR * np.nanquantile(np.delete(unseen, outliers), 0.95)]
    if not len(lone):
        return fit
    box, forms, restored = unit_box(runs), [fit.form], lone[:0]
    points = box(runs.x)
    may_add_peaks = len(runs.outputs) == 1 and not any(job.monotone) and not any(each.gaps for each in runs.inputs)
    for row in lone[np.argsort(-sizes[lone], kind="stable")][: _MOST_PEAKS * may_add_peaks]:
        distances, around = (each[0] for each in nearest(points[[row]], points, min(len(runs), _BACKGROUND_ROWS)))
        if row not in restored and (lift := _lift(runs, around, outliers, job)):
            rows = np.setdiff1d(np.intersect1d(around[:3], outliers), restored)
            # It gets the half-width of a resonance (a Lorentzian) that would lift the nearest run so much.
            forms.append(_gaussians(box, runs.x[rows], residuals[rows], np.log(2) / lift, distances[1]))
            restored = np.union1d(restored, rows)
    squares = residuals[lone] ** 2
    decay = np.log(squares.max() / (_NEGLIGIBLE * np.delete(runs.y, lone, axis=0).var() + 1e-200))
    gap = np.median(nearest(points[lone], np.delete(points, lone, axis=0))[0])
    variance = _gaussians(box, runs.x[lone], squares, max(decay, 1.0), gap)
    return replace(fit, form=summed(forms), lone_runs=LoneRuns(np.setdiff1d(lone, restored), restored, variance))


def _lift(runs: Runs, around: IntVector, outliers: IntVector, job: Job) -> float | None:
    """The share of its height by which a peak lifts the nearest run, or None if its two neighbours show no peak.

    `around` has the peak's row and then the others by their distance. The neighbours are compared with a Gaussian
    process of the runs beyond them.
    """
    top, beyond = runs.take(around[:3]), runs.take(np.setdiff1d(around[3:], outliers))
    quick = Job(seed=job.seed, effort=1, transform=Transform())
    background = train(technique_class("gp")(), replace(beyond, gradients=None), quick)
    variance = sum(form(top.x)[1:, 0] for form in (background.variance, background.noise) if form)
    height, *flanks = (top.y - background.form(top.x))[:, 0]
    lifts, scores = np.divide(flanks, height), np.sign(height) * np.divide(flanks, np.sqrt(variance) + 1e-300)
    real = scores.min() > 1 and scores.mean() > _SIGNIFICANT and _LEAST_LIFT < lifts.min() <= lifts.max() < 0.5
    return float(lifts[0]) if real else None


def _gaussians(box: Form, centres: Matrix, heights: Matrix, decay: float, distance: float) -> Form:
    """Gaussian bumps that have fallen by the factor exp(`decay`) at this `distance` in the `box`."""
    near = scaled(box, np.sqrt(2 * decay) / max(distance, 1e-9))
    return chain(near, KernelSum(Kernel.radial(near.n_out, GAUSSIAN), near(centres).T, heights.T))
