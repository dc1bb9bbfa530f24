"""Maximising an acquisition function, which is cheap but may be rough, stepped or have many peaks."""

from collections.abc import Callable

import numpy as np

from locum.acquisition.search_space import SearchSpace
from locum.numerics.arrays import Matrix, Vector
from locum.numerics.distances import nearest

type Score = Callable[[Matrix], Vector]

BATCH_SPACING = 0.05  # the least distance between the points of a batch, as a share of the region's diagonal

_SAMPLE = 1024
_NEAR_HINTS = 256
_POPULATION = 48


def maximize(
    score: Score, space: SearchSpace, rng: np.random.Generator, hints: Matrix | None = None, clearance: float = 0.0
) -> Matrix:
    """The new point with the highest score, as one row; or no row if the space has no new point.

    The best of a Sobol sample and of points near the `hints` are improved by differential evolution towards the
    best few (Zhang and Sanderson 2009), whose steps line up with ridges such as a limit's edge. A point that is
    likely to fail, near a pending one, or within `clearance` of a run is chosen only if there is no other.
    """
    region, inputs = space.region, len(space.region.free)

    def rank(unit: Matrix) -> Vector:
        return ranking(score, space, region.from_unit(unit), clearance)

    pool = [1.2 * region.sample(_SAMPLE, rng) - 0.1]  # stretched, since the best design often lies on a face
    if hints is not None and len(hints):
        centres = region.to_unit(hints)
        steps = 10 ** rng.uniform(-3, -0.5, (_NEAR_HINTS, 1)) * rng.standard_normal((_NEAR_HINTS, inputs))
        pool += [centres, centres[rng.integers(len(centres), size=_NEAR_HINTS)] + steps]
    if region.dependents:  # stretching may have put them out of range
        pool.append(region.sample(_SAMPLE, rng))
    unit = np.clip(np.vstack(pool), 0, 1)
    ranks = rank(unit)
    # Half come from the Sobol sample, or the points around a hint would crowd out all other peaks.
    spread = _best_first(ranks[:_SAMPLE])[: _POPULATION // 2]
    kept = np.append(spread, np.setdiff1d(_best_first(ranks), spread, assume_unique=True)[: _POPULATION // 2])
    unit, ranks = unit[kept], ranks[kept]
    for _ in range(min(10 + 5 * inputs, 150)):
        leaders = _best_first(ranks)[rng.integers(_POPULATION // 5, size=_POPULATION)]
        one, other = unit[rng.integers(_POPULATION, size=(2, _POPULATION))]
        moves = rng.uniform(0.2, 0.9, (_POPULATION, 1)) * (unit[leaders] - unit + one - other)
        trials = np.clip(unit + moves * (rng.random(unit.shape) < 0.9), 0, 1)
        better = (trial_ranks := rank(trials)) > ranks
        unit[better], ranks[better] = trials[better], trial_ranks[better]
    return region.from_unit(unit[ranks.argmax(), None])[: int(np.isfinite(ranks.max()))]


def ranking(score: Score, space: SearchSpace, points: Matrix, clearance: float = 0.0) -> Vector:
    """The scores, lowered below all others for undesirable points, and minus infinity for impossible ones."""
    success, distance = space.success_probability(points), space.distance_to_runs(points)
    penalties = np.where(success > space.safe_probability, 0.0, 3 - success) + 0.5 * (distance < clearance)
    if len(space.pending):
        to_pending = nearest(space.region.coordinates(points), space.region.coordinates(space.pending))[0][:, 0]
        spacing = to_pending / len(space.region.free) ** 0.5 / BATCH_SPACING
        penalties += np.where(spacing < 1, 2 - spacing, 0.0)
    penalties[~(success > 0) | (distance <= space.least_distance)] = np.inf
    return np.where(penalties > 0, -1e290 * penalties, np.nan_to_num(np.maximum(score(points), -1e280), nan=-1e285))


def _best_first(ranks: Vector) -> np.ndarray:
    return np.argsort(-ranks, kind="stable")
