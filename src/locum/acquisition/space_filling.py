"""Points that spread over the search space, whatever the outputs are."""

import numpy as np

from locum.acquisition.rule import AcquisitionRule, Request
from locum.acquisition.search_space import SearchSpace
from locum.designs.hypercube import latin_hypercube
from locum.numerics.arrays import Matrix


class SpaceFilling(AcquisitionRule):
    """A nested Latin hypercube, as in adaptive sparse polynomial chaos (Blatman and Sudret 2010)."""

    def propose(self, request: Request) -> Matrix:
        return extend_hypercube(request.space, request.count, request.rng)


def extend_hypercube(space: SearchSpace, count: int, rng: np.random.Generator) -> Matrix:
    """Points in the strata that the runs leave empty. Any that is not available is replaced by `fill_gaps`."""
    points = space.region.from_unit(latin_hypercube(count, space.region.to_unit(space.taken), rng))
    points = points[np.sort(np.unique(points, axis=0, return_index=True)[1])]
    points = points[space.available(points)]
    return np.vstack([points, fill_gaps(space.with_pending(points), count - len(points), rng)])


def fill_gaps(space: SearchSpace, count: int, rng: np.random.Generator) -> Matrix:
    """Points that are far from all others (greedy maximin) and likely to finish; fewer if no new one is left."""
    if count < 1:
        return space.taken[:0]
    pool = space.region.from_unit(space.region.sample(max(4096, 8 * count), rng))
    coordinates, success = space.region.coordinates(pool), space.success_probability(pool)
    weights = np.where(success > space.safe_probability, success, 1e-3 * success)
    gaps = np.minimum(space.distance_to_runs(pool), 1e3)
    chosen: list[int] = []
    while len(chosen) < count and (scores := gaps * weights * (gaps > space.least_distance)).any():
        chosen.append(int(scores.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(coordinates - coordinates[chosen[-1]], axis=1))
    return pool[chosen]
