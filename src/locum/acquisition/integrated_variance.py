"""The points that should cut a model's error most."""

import numpy as np
from scipy.linalg.blas import dger

from locum.acquisition.rule import AcquisitionRule, Request
from locum.acquisition.space_filling import fill_gaps
from locum.model import Model
from locum.model.posterior import ErrorProcess, ModelPosterior
from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.distances import nearest

_POOL = 4096
_CANDIDATES = 600
_POINTS_PER_DRAW = 60  # chosen from one draw of candidates

# These constants are empirical.
_MOST_EXTRAPOLATION = 50.0  # a run with a near twin says little about the error far from it
_CONTRAST = 0.8  # a few residuals are a noisy guide, so local amplitudes are taken to this power


class IntegratedVariance(AcquisitionRule):
    """Each point most lowers the posterior variance, integrated over the inputs' distribution (Cohn 1996).

    The variance is scaled from place to place to match the held-out residuals of the runs nearby, so runs gather at
    peaks and fronts. With limits, it counts by the probability that a point meets them.
    """

    def propose(self, request: Request) -> Matrix:
        model, space, count, rng = request.model, request.space, request.count, request.rng
        posterior = ModelPosterior(model)
        pool = space.candidates(max(_POOL, 8 * count), rng)
        if not len(pool):
            return fill_gaps(space, count, rng)
        residuals = _squared_residuals(model)[posterior.rows] + 1e-150
        weights = _amplitude_at(posterior.process, residuals, pool) * space.success_probability(pool) ** 2
        if request.goal.limits:
            weights *= 0.01 + request.goal.probability_of_feasibility(model, pool)
        chosen = pool[:0]
        while len(chosen) < count and len(pool):
            process = posterior.process.given(np.vstack([space.pending, chosen]))
            best = _greedy_choice(process, pool, weights, min(count - len(chosen), _POINTS_PER_DRAW), rng)
            chosen = np.vstack([chosen, pool[best]])
            still_new = space.with_pending(chosen).distance_to_runs(pool) > space.least_distance
            pool, weights = pool[still_new], weights[still_new]
        return np.vstack([chosen, fill_gaps(space.with_pending(chosen), count - len(chosen), rng)])


def _squared_residuals(model: Model) -> Vector:
    """Each run's held-out residuals over the outputs' standard deviations, squared and summed."""
    y = np.ma.masked_invalid(model.training_runs("Refining it").y)
    residuals = np.ma.ones(y.shape) if model.held_out is None else np.ma.masked_invalid(model.held_out) - y
    squares = (residuals**2 / y.var(axis=0)).sum(axis=1)  # a constant output is masked too
    return np.asarray(squares.filled(squares.mean() if squares.count() else 1.0))


def _amplitude_at(process: ErrorProcess, squared_residuals: Vector, points: Matrix) -> Vector:
    """The ratio of squared residual to the process's variance at the nearest runs, averaged by inverse distance."""
    neighbours = min(len(squared_residuals), len(process.scales) + 2)
    distances, rows = nearest(process.coordinates(points), process.coordinates(process.points), neighbours)
    weights = 1 / (distances + 1e-12) ** 4
    least = process.variance(points)[:, None] / _MOST_EXTRAPOLATION
    ratios = squared_residuals[rows] / np.maximum(process.leave_one_out_variance()[rows], least)
    local = (weights * ratios).sum(axis=1) / weights.sum(axis=1)
    local = (local / local.max()) ** _CONTRAST
    return local + 0.02 * np.median(local)


def _greedy_choice(
    process: ErrorProcess, pool: Matrix, weights: Vector, count: int, rng: np.random.Generator
) -> IntVector:
    """The positions of the best points, chosen one by one.

    The candidates, which are also the integral's nodes, are drawn by importance where the error is large.
    """
    importance = np.sqrt(weights * process.variance(pool)) + 1e-150
    shares = np.minimum(_CANDIDATES * importance / importance.sum(), 1.0)
    rows = np.flatnonzero(np.diff(np.floor(np.append(0, np.cumsum(shares)) + rng.random())))
    rows = rows[np.unique(pool[rows], axis=0, return_index=True)[1]]
    node_weights, covariance = weights[rows] / shares[rows], np.asfortranarray(process.covariance(pool[rows]))
    picks: list[int] = []
    for _ in range(min(count, len(rows))):
        variance = np.maximum(covariance.diagonal(), 0.0) + process.nugget
        gains = node_weights @ covariance**2 / variance
        gains[picks] = -1.0
        picks.append(pick := int(gains.argmax()))
        column = covariance[:, pick].copy()
        covariance = dger(-1 / variance[pick], column, column, a=covariance, overwrite_a=True)
    return rows[picks]
