"""The part of the input space where new points may go, and the map onto it from the unit cube."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.stats import qmc

from locum.acquisition.dependent_inputs import DependentInput
from locum.domain.metric import coordinates
from locum.errors import LocumError
from locum.forms import Form
from locum.inputs import InputSpace
from locum.numerics.arrays import Mask, Matrix, Vector

type Rounding = Callable[[Vector], Vector]

_TAIL = 1e-3  # at each end of an unbounded distribution, beyond which no run is placed


@dataclass(frozen=True, eq=False)
class Region:
    """The unit cube has an axis for each free input. Points are encoded, and have all the inputs.

    Attributes:
        space: The free inputs.
        free: Their positions among all the inputs.
        held: The value of each input that does not vary, by position.
        dependents: The inputs that follow from others, such as the last share of a mixture.
        roundings: How each free input's values are rounded, by position.
        margin: A form that is negative at points which are ruled out.
    """

    space: InputSpace
    free: list[int]
    held: dict[int, float] = field(default_factory=dict)
    dependents: tuple[DependentInput, ...] = ()
    roundings: dict[int, Rounding] = field(default_factory=dict)
    margin: Form | None = None

    def __post_init__(self) -> None:
        if not self.free:
            raise LocumError("No input is free to vary, so there is no point to choose.")

    @cached_property
    def continuous(self) -> Mask:
        return np.array([not marginal.discrete for marginal in self.space.marginals])

    def from_unit(self, unit: Matrix) -> Matrix:
        return self.rounded(self.unrounded(unit))

    def unrounded(self, unit: Matrix) -> Matrix:
        """`from_unit` without its steps, for methods that need derivatives."""
        points = np.empty((len(unit), len(self.free) + len(self.held) + len(self.dependents)))
        unit, (low, high) = np.clip(unit, *self._unit_ends), self._supports
        points[:, self.free] = np.select([unit == 0, unit == 1], [low, high], self.space.from_unit(unit))
        points[:, list(self.held)] = list(self.held.values())
        for each in self.dependents:
            points[:, each.position] = each.value(points)
        return points

    def rounded(self, points: Matrix) -> Matrix:
        """A copy of the points, rounded without leaving the inputs' ranges."""
        points = points.copy()
        for j, rounding in self.roundings.items():
            points[:, j] = np.clip(rounding(points[:, j]), *self._rounded_ends[j])
        for each in self.dependents:
            points[:, each.position] = each.rounded_value(points)
        return points

    def to_unit(self, points: Matrix) -> Matrix:
        """The inverse of `from_unit`. A point outside the region is moved onto its edge."""
        return np.nan_to_num(self.space.to_unit(points[:, self.free]), nan=0.5)

    def contains(self, points: Matrix) -> Mask:
        """Which of the points from `from_unit` the dependent inputs and the margin allow."""
        allowed = np.ones(len(points), bool) if self.margin is None else self.margin(points)[:, 0] >= 0
        for each in self.dependents:
            allowed &= each.allows(points[:, each.position])
        return allowed

    def sample(self, count: int, rng: np.random.Generator) -> Matrix:
        """Sobol points of the unit cube, `count` of them rounded up to a power of two.

        Those that put a dependent input out of range are moved, since a mixture of many shares would leave few.
        """
        unit = qmc.Sobol(len(self.free), rng=rng).random_base2((count - 1).bit_length())
        for each in self.dependents:
            points = self.unrounded(unit)
            outside = (points[:, each.position] < each.low) | (points[:, each.position] > each.high)
            unit[outside] = self.to_unit(each.brought_into_range(points[outside], self._corners, rng))
        return unit

    def probes(self, count: int) -> Matrix:
        """Evenly spread points, which are the same at every call."""
        return self.from_unit(self.sample(count, np.random.default_rng(0)))

    def coordinates(self, points: Matrix) -> Matrix:
        """Columns in which each free input's range is about 1. A run at another held value is 1 away."""
        elsewhere = [~np.isclose(points[:, j], value, 1e-6, 0) for j, value in self.held.items()]
        return np.column_stack([coordinates(self.space.variables, points[:, self.free]), *elsewhere])

    @cached_property
    def _unit_ends(self) -> Matrix:
        tails = _TAIL * np.isinf(self._supports).any(axis=0)
        return np.array([tails, 1 - tails])

    @cached_property
    def _supports(self) -> Matrix:
        return np.array([marginal.support for marginal in self.space.marginals]).T

    @cached_property
    def _corners(self) -> Matrix:
        """The points with every free input at its least, and at its greatest."""
        return self.unrounded(self._unit_ends)

    @cached_property
    def _rounded_ends(self) -> dict[int, tuple[float, float]]:
        """For each rounded input, the least and the greatest rounded value within its range."""
        inwards, ends = np.append(0, np.geomspace(1e-15, 1, 400)), {}
        for j, rounding in self.roundings.items():
            variable = self.space.variables[self.free.index(j)]
            (first, last), (low, high) = self._corners[:, j], variable.marginal.support
            values = rounding(np.concatenate([first + inwards * (last - first), last - inwards * (last - first)]))
            values = values[(low <= values) & (values <= high) & ~(variable.marginal.lognormal & (values == 0))]
            if not len(values):
                raise LocumError(f"Rounding leaves input {str(variable.name)!r} no value from {low:g} to {high:g}.")
            ends[j] = values.min(), values.max()
        return ends
