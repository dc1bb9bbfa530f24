"""The search space: a region, less the points that are taken and the places where runs fail."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from locum.acquisition.region import Region
from locum.domain.failures import learn_failures
from locum.forms import Form
from locum.numerics.arrays import Mask, Matrix, Vector
from locum.training import Job, Runs

_SAFE = 0.75  # of the greatest probability of success anywhere


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """Points are encoded, and distances are in shares of the inputs' ranges.

    Attributes:
        region: Where points may lie.
        made: The runs that have ended, whether or not they failed.
        pending: The runs that are planned or under way.
        failure: The probability that a run fails, if any have.
        least_distance: A point that is no further than this from a run repeats it.
    """

    region: Region
    made: Matrix
    pending: Matrix
    failure: Form | None
    least_distance: float

    @cached_property
    def taken(self) -> Matrix:
        return np.vstack([self.made, self.pending])

    def with_pending(self, points: Matrix) -> SearchSpace:
        return replace(self, pending=np.vstack([self.pending, points]))

    def distance_to_runs(self, points: Matrix) -> Vector:
        """Each point's distance to the nearest run that is made or pending; infinite if there is none."""
        return self._tree.query(self.region.coordinates(points))[0]

    def success_probability(self, points: Matrix) -> Vector:
        """The probability that a run finishes; 0 outside the region."""
        probability = 1.0 if self.failure is None else 1 - self.failure(points)[:, 0]
        return probability * self.region.contains(points)

    @cached_property
    def safe_probability(self) -> float:
        """The probability of success below which no run is placed while there is anywhere else.

        It is relative, so that a solver which fails now and then everywhere rules out no place.
        """
        return _SAFE * (1.0 if self.failure is None else float(self.success_probability(self.region.probes(256)).max()))

    def available(self, points: Matrix) -> Mask:
        """Which points are new, within the region, and likely to finish."""
        likely = self.success_probability(points) > self.safe_probability
        return likely & (self.distance_to_runs(points) > self.least_distance)

    def candidates(self, count: int, rng: np.random.Generator) -> Matrix:
        """The available ones among about `count` evenly spread points."""
        points = self.region.from_unit(self.region.sample(count, rng))
        return points[self.available(points)]

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.region.coordinates(self.taken))


def failure_probability(runs: Runs, seed: int) -> Form | None:
    """A classifier of failed runs, if some runs failed and some did not."""
    finished = np.isfinite(runs.y).all(axis=1)
    if finished.all() or not finished.any():
        return None
    return learn_failures(runs, Job(seed=seed), False)[0].form
