"""Where new points may go: the unit cube of the free inputs, and how far apart points are."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtri
from scipy.stats import qmc

from locum.data.collinearity import LinearRelation
from locum.data.columns import as_codes
from locum.errors import LocumError, find_name
from locum.inputs import Input, InputSpace, Marginal, Variable, as_marginal
from locum.model import Model
from locum.numerics.arrays import Mask, Matrix, Vector

_TAIL = 1e-3  # of an unbounded distribution, beyond which no run is placed
_UNIFORM_SPREAD = 12**-0.5


@dataclass(frozen=True, eq=False)
class Region:
    """`space` has the `free` inputs. The others are `held` at a value, or follow from `ties`. With a `model`,
    points keep inside the data that it was fitted to."""

    space: InputSpace
    free: list[int]
    held: dict[int, float] = field(default_factory=dict)
    ties: tuple[tuple[LinearRelation, Input], ...] = ()
    model: Model | None = None

    @staticmethod
    def whole(space: InputSpace) -> Region:
        return Region(space, list(range(len(space.variables))))

    @staticmethod
    def of(model: Model, changes: Any) -> Region:
        """The model's distributions, or else its data's region, but for the user's `changes`."""
        if changes is not None and not isinstance(changes, Mapping):
            raise LocumError(f"inputs must give a range, a distribution or a value by name, not {changes!r}.")
        domain, names = model.domain, model.input_names
        given = {find_name(name, names, "input"): spec for name, spec in (changes or {}).items()}
        if unfree := sorted(set(given) - set(domain.free.tolist())):
            raise LocumError(
                f"The runs never varied {names[unfree[0]]!r} by itself, so the model cannot say what it does."
            )
        held = dict(zip(domain.fixed.tolist(), domain.values.tolist(), strict=True))
        held |= {j: _value(model.inputs[j], spec) for j, spec in given.items() if isinstance(spec, Real | str)}
        free = [j for j in domain.free.tolist() if j not in held]
        if not free:
            raise LocumError("No input is free to vary, so there is no point to choose.")
        seen = None if model.runs is None else model.runs.x
        axes = [_axis(model.inputs[j], given.get(j), None if seen is None else seen[:, j]) for j in free]
        declared = given or any(model.inputs[j].marginal for j in free)
        ties = tuple((tie, model.inputs[tie.input]) for tie in domain.ties)
        return Region(InputSpace(tuple(axes), True), free, held, ties, None if declared else model)

    @cached_property
    def continuous(self) -> Mask:
        return np.array([not axis.marginal.discrete for axis in self.space.variables])

    @cached_property
    def _reach(self) -> Matrix:
        tails = _TAIL * np.isinf([axis.marginal.support for axis in self.space.variables]).T
        return np.array([tails[0], 1 - tails[1]])

    def at(self, unit: Matrix) -> Matrix:
        """The encoded points at these probabilities."""
        points = np.empty((len(unit), len(self.free) + len(self.held) + len(self.ties)))
        for j, axis, column in zip(self.free, self.space.variables, np.clip(unit, *self._reach).T, strict=True):
            points[:, j] = axis.marginal.ppf(column)
        points[:, list(self.held)] = list(self.held.values())
        for tie, _ in self.ties:
            points[:, tie.input] = tie.value(points)
        return points

    def unit(self, points: Matrix) -> Matrix:
        """Probabilities that lead to the points, or to the nearest that the region has."""
        return np.nan_to_num(self.space.to_unit(points[:, self.free]), nan=0.5)

    def allows(self, points: Matrix) -> Mask:
        allowed = np.ones(len(points), bool)
        for tie, tied in self.ties:
            low, high = tied.marginal.support if tied.marginal else (tied.low, tied.high)
            if len(tie.sources) > 1:  # such as the last share of a mixture, which must not go negative
                allowed &= abs(points[:, tie.input] - np.clip(points[:, tie.input], low, high)) <= tie.slack
        return allowed if self.model is None else allowed & (self.model.domain.form(points)[:, 0] >= 0)

    def sample(self, count: int, rng: np.random.Generator) -> Matrix:
        """Evenly spread probabilities, `count` of them rounded up to a power of two."""
        return qmc.Sobol(len(self.free), rng=rng).random_base2((count - 1).bit_length())

    def coordinates(self, points: Matrix, scales: Vector | None = None) -> Matrix:
        """Columns in which an input's range is about 1, times its scale, and two categories are 1 apart."""
        scales = np.ones(len(self.free)) if scales is None else scales
        parts = zip(self.space.variables, self.free, scales, strict=True)
        columns = [scale * _placed(axis, points[:, j]) for axis, j, scale in parts]
        columns += [~np.isclose(points[:, j], value, 1e-6, 0) for j, value in self.held.items()]
        return np.nan_to_num(np.column_stack(columns), nan=0.5)

    def tree(self, points: Matrix) -> KDTree:
        return KDTree(self.coordinates(points))

    def gaps(self, points: Matrix, tree: KDTree) -> Vector:
        """Each point's distance to the nearest in the tree; infinite if that is empty."""
        return tree.query(self.coordinates(points))[0]


def _placed(axis: Variable, values: Vector) -> np.ndarray:
    marginal = axis.marginal
    if axis.categories:
        return (values[:, None] == np.arange(len(axis.categories))) * 0.5**0.5
    low, high = marginal.support
    if marginal.family in ("loguniform", "reciprocal") and low > 0:
        return np.log(np.maximum(values, 1e-300) / low) / np.log(high / low)
    if np.isfinite(high - low):
        return (values - low) / ((high - low) or 1.0)
    return 0.5 + _UNIFORM_SPREAD * np.clip(ndtri(marginal.cdf(values)), -8, 8)


def _value(each: Input, given: Any) -> float:
    if each.categories:
        return float(as_codes(np.array([given], object), each)[0])
    if isinstance(given, str) or not np.isfinite(given):
        raise LocumError(f"Input {each.name!r} takes a finite number, not {given!r}.")
    return float(given)


def _axis(each: Input, spec: Any, seen: Vector | None) -> Variable:
    if each.categories:
        codes = seen if spec is None else as_codes(np.array(spec, object).ravel(), each)
        values = np.arange(len(each.categories)) if codes is None else np.unique(codes)
        return Variable(each.name, as_marginal({"values": values.tolist()}, each.name), each.categories)
    if spec is not None:
        return Variable(each.name, as_marginal(spec, each.name))
    if each.marginal:
        return Variable(each.name, each.marginal)
    low, high = float(each.low), float(each.high)
    decades = seen is not None and 0 < 20 * low < high and np.nanmedian(seen) < high / 4
    return Variable(
        each.name, Marginal("loguniform", {"a": low, "b": high}) if decades else Marginal.uniform(low, high)
    )
