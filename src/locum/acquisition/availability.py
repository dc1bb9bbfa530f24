"""What is known of a region before new points are chosen: which points are taken, and where runs fail."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from locum.acquisition.search_space import Region
from locum.designs.hypercube import latin_hypercube
from locum.domain.failures import learn_failures
from locum.forms import Form
from locum.numerics.arrays import Mask, Matrix, Vector
from locum.training import Job, Runs

_SAFE = 0.75  # of the best chance of success anywhere


@dataclass(frozen=True, eq=False)
class Ground:
    """`made` holds every run that has ended, and `pending` those under way. `failure` gives the chance that a
    run fails. A point within `apart` of a run, in shares of the inputs' ranges, repeats it."""

    region: Region
    made: Matrix
    pending: Matrix
    failure: Form | None
    apart: float

    @cached_property
    def taken(self) -> Matrix:
        return np.vstack([self.made, self.pending])

    @cached_property
    def _tree(self) -> KDTree:
        return self.region.tree(self.taken)

    def gaps(self, points: Matrix) -> Vector:
        return self.region.gaps(points, self._tree)

    def success(self, points: Matrix) -> Vector:
        """The chance that a run finishes; 0 outside the region."""
        chances = 1.0 if self.failure is None else 1 - self.failure(points)[:, 0]
        return chances * self.region.allows(points)

    @cached_property
    def least_success(self) -> float:
        """The chance below which no run is placed while there is anywhere else. It is relative, so that a
        solver which fails now and then everywhere rules out no place."""
        if self.failure is None:
            return _SAFE
        return _SAFE * float(self.success(self.region.at(self.region.sample(256, np.random.default_rng(0)))).max())

    def open(self, points: Matrix) -> Mask:
        """Which points are new, within the region, and likely to finish."""
        return (self.success(points) > self.least_success) & (self.gaps(points) > self.apart)

    def including(self, points: Matrix) -> Ground:
        return Ground(self.region, self.made, np.vstack([self.pending, points]), self.failure, self.apart)


def failure_form(runs: Runs, seed: int) -> Form | None:
    """The chance of failure, if the runs show both outcomes."""
    finished = np.isfinite(runs.y).all(axis=1)
    if finished.all() or not finished.any():
        return None
    return learn_failures(runs, Job(seed=seed), False)[0].form


def extend_hypercube(ground: Ground, count: int, rng: np.random.Generator) -> Matrix:
    """Points in the strata that the runs leave empty. Any that is not open gives way to the widest gap."""
    points = ground.region.at(latin_hypercube(count, ground.region.unit(ground.taken), rng))
    points = points[np.sort(np.unique(points, axis=0, return_index=True)[1])]
    points = points[ground.open(points)]
    return np.vstack([points, fill_gaps(ground.including(points), count - len(points), rng)])


def fill_gaps(ground: Ground, count: int, rng: np.random.Generator) -> Matrix:
    """Points far from all others and likely to finish; fewer than `count` if no new one is left."""
    if count < 1:
        return ground.taken[:0]
    pool = ground.region.at(ground.region.sample(max(4096, 8 * count), rng))
    placed, gaps, success = ground.region.coordinates(pool), ground.gaps(pool), ground.success(pool)
    worth = np.where(success > ground.least_success, success, 1e-3 * success)
    chosen: list[int] = []
    while len(chosen) < count and (scores := np.minimum(gaps, 1e3) * worth * (gaps > ground.apart)).any():
        chosen.append(int(scores.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(placed - placed[chosen[-1]], axis=1))
    return pool[chosen]
