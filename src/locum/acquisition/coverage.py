"""How well a set of points pins a function down, whatever technique fits it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import cdist

from locum.acquisition.search_space import Region
from locum.model import Model
from locum.numerics.arrays import Matrix, Vector

MOST_POINTS = 1500  # the cost is cubic in them

# These constants are empirical.
_REACH = 20.0  # the length scale, in mean distances to the nearest point
_LEAST_SCALE = 0.15
_PROBES = 128
_NUGGET = 1e-13  # for each point


@dataclass(frozen=True, eq=False)
class Coverage:
    """The covariance left in a Matérn 5/2 process of unit variance once it is known at `points`. It does not
    depend on the outputs there, so runs under way count as well as finished ones."""

    region: Region
    scales: Vector
    nugget: float
    points: Matrix

    @staticmethod
    def of(model: Model, outputs: list[int], region: Region, points: Matrix, rng: np.random.Generator) -> Coverage:
        """An input's distances count by how much the model changes with it, and noise blurs each point."""
        unit = region.sample(_PROBES, rng)
        probes, others = region.at(unit), rng.permutation(unit)
        values = model.form(probes)[:, outputs]
        variance = np.nanvar(values, axis=0) + 1e-300 if np.isfinite(values).any(axis=0).all() else 1.0
        effects = np.empty(unit.shape[1])
        for j in range(len(effects)):
            moved = model.form(region.at(np.where(np.arange(len(effects)) == j, others, unit)))[:, outputs]
            effects[j] = np.nansum((moved - values) ** 2 / variance)
        scales = np.maximum((effects / effects.max()) ** 0.25, _LEAST_SCALE) if effects.any() else effects + 1
        noise = np.nan_to_num(model.error_bars.noise(probes)[:, outputs]).mean(axis=0) / variance
        nugget = _NUGGET * (len(points) + 10) + 0.1 * float(np.clip(noise.min(), 0.0, 10.0))
        gaps = cdist(region.coordinates(probes, scales), region.coordinates(points, scales)).min(axis=1)
        spacing = max(gaps.mean(), 0.1 * np.linalg.norm(scales) / len(points))
        return Coverage(region, scales / (_REACH * spacing), nugget, points)

    def including(self, points: Matrix) -> Coverage:
        return Coverage(self.region, self.scales, self.nugget, np.vstack([self.points, points]))

    def placed(self, points: Matrix) -> Matrix:
        return self.region.coordinates(points, self.scales)

    def variance(self, points: Matrix) -> Vector:
        return np.maximum(1 - (self._whitened(self.placed(points)) ** 2).sum(axis=0), 0.01 * self.nugget)

    def covariance(self, points: Matrix) -> Matrix:
        placed = self.placed(points)
        whitened = self._whitened(placed)
        return _matern(placed, placed) - whitened.T @ whitened

    def left_out(self) -> Vector:
        """The variance of each point's observation given all the others."""
        return 1 / (self._whitener**2).sum(axis=0)

    @cached_property
    def _centres(self) -> Matrix:
        return self.placed(self.points)

    @cached_property
    def _whitener(self) -> Matrix:
        identity = np.eye(len(self.points))
        factor = cholesky(_matern(self._centres, self._centres) + self.nugget * identity, lower=True)
        return solve_triangular(factor, identity, lower=True)

    def _whitened(self, placed: Matrix) -> Matrix:
        return self._whitener @ _matern(self._centres, placed)


def _matern(one: Matrix, other: Matrix) -> Matrix:
    r = 5**0.5 * cdist(one, other)
    return (1 + r * (1 + r / 3)) * np.exp(-r)
