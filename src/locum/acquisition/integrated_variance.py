"""The points that should cut a model's error most.

Each is the one that most lowers the variance integrated over the inputs' distribution (Cohn 1996), in a
process whose amplitude varies from place to place to match the model's held-out errors nearby.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.blas import dger
from scipy.spatial import KDTree

from locum.acquisition.availability import Ground, fill_gaps
from locum.acquisition.coverage import MOST_POINTS, Coverage
from locum.acquisition.goal import Limit, chance_of_meeting
from locum.model import Model
from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.training import Job

_POOL = 4096
_CANDIDATES = 600
_STRETCH = 50.0
_AT_ONCE = 60  # points from one set of candidates
_TRUST = 0.8  # a few held-out errors are a noisy guide, so their contrasts are taken to this power (empirical)


def refining_points(
    model: Model, ground: Ground, count: int, limits: Sequence[Limit], rng: np.random.Generator
) -> Matrix:
    """With `limits`, errors count by the chance that a point meets them."""
    assert model.runs is not None
    rows = Job().subsample(len(model.runs), MOST_POINTS)
    misses = _squared_misses(model)[rows]
    known = np.isfinite(misses)
    points = model.runs.x[rows]
    coverage = Coverage.of(model, list(range(len(model.outputs))), ground.region, points[known], rng)
    pool = ground.region.at(ground.region.sample(max(_POOL, 8 * count), rng))
    pool = pool[ground.open(pool)]
    chosen = pool[:0]
    if len(pool):
        worth = _amplitude_at(coverage, misses[known] + 1e-150, pool) * ground.success(pool) ** 2
        worth *= 0.01 + chance_of_meeting(model, pool, limits) if limits else 1.0
        coverage = coverage.including(ground.pending)
    while len(chosen) < count and len(pool):
        best = _greedy(coverage, pool, worth, min(count - len(chosen), _AT_ONCE), rng)
        chosen, coverage = np.vstack([chosen, pool[best]]), coverage.including(pool[best])
        apart = ground.including(chosen).gaps(pool) > ground.apart
        pool, worth = pool[apart], worth[apart]
    return np.vstack([chosen, fill_gaps(ground.including(chosen), count - len(chosen), rng)])


def _squared_misses(model: Model) -> Vector:
    """Each run's held-out errors over the outputs' spreads, squared and summed; NaN where it failed."""
    assert model.runs is not None
    y = np.ma.masked_invalid(model.runs.y)
    misses = np.ma.ones(y.shape) if model.held_out is None else np.ma.masked_invalid(model.held_out) - y
    squares = (misses**2 / y.var(axis=0)).sum(axis=1)  # a constant output is masked too
    typical = squares.mean() if squares.count() else 1.0
    return np.where(y.count(axis=1) > 0, squares.filled(typical), np.nan)


def _amplitude_at(coverage: Coverage, misses: Vector, points: Matrix) -> Vector:
    """The mean of the nearest runs' amplitudes, by inverse distance."""
    inputs = len(coverage.scales)
    nearest = np.arange(1, min(len(misses), inputs + 2) + 1)
    distances, rows = KDTree(coverage.placed(coverage.points)).query(coverage.placed(points), nearest)
    weights = 1 / (distances + 1e-12) ** 4
    # A run with a near twin says little of the error far from it.
    variances = np.maximum(coverage.left_out()[rows], coverage.variance(points)[:, None] / _STRETCH)
    local = (weights * misses[rows] / variances).sum(axis=1) / weights.sum(axis=1)
    local = (local / local.max()) ** _TRUST
    return local + 0.02 * np.median(local)


def _greedy(coverage: Coverage, pool: Matrix, worth: Vector, count: int, rng: np.random.Generator) -> IntVector:
    """Candidates, which are also the integral's nodes, are drawn from the pool where the error is large."""
    odds = np.sqrt(worth * coverage.variance(pool)) + 1e-150
    shares = np.minimum(_CANDIDATES * odds / odds.sum(), 1.0)
    rows = np.flatnonzero(np.diff(np.floor(np.append(0, np.cumsum(shares)) + rng.random())))
    rows = rows[np.unique(pool[rows], axis=0, return_index=True)[1]]
    weights, covariance = worth[rows] / shares[rows], np.asfortranarray(coverage.covariance(pool[rows]))
    picks: list[int] = []
    for _ in range(min(count, len(rows))):
        variance = np.maximum(covariance.diagonal(), 0.0) + coverage.nugget
        gains = weights @ covariance**2 / variance
        gains[picks] = -1.0
        picks.append(pick := int(gains.argmax()))
        column = covariance[:, pick].copy()
        covariance = dger(-1 / variance[pick], column, column, a=covariance, overwrite_a=True)
    return rows[picks]
