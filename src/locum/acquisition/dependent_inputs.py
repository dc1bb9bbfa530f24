"""Inputs that must keep a linear relation, as the shares of a mixture add up to 100."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from locum.acquisition.digits import rounded_to
from locum.data.collinearity import LinearRelation
from locum.errors import LocumError, listing
from locum.inputs import Variable
from locum.numerics.arrays import Mask, Matrix, Vector

_ROUNDING_ERROR = 1e-9


@dataclass(frozen=True, eq=False)
class DependentInput:
    """The input at `position` is `offset + points @ coefficients`, in which only free inputs have a part.

    It must lie from `low` to `high`, and be one of its `choices` if it has any. The runs kept the relation to
    within `slack`.
    """

    position: int
    coefficients: Vector
    offset: float
    low: float
    high: float
    choices: Vector | None
    slack: float

    def value(self, points: Matrix) -> Vector:
        sources = np.flatnonzero(self.coefficients)
        return points[:, sources] @ self.coefficients[sources] + self.offset

    def rounded_value(self, points: Matrix) -> Vector:
        """The value without the last digits, which hold only the rounding error of the sum."""
        size = abs(points) @ abs(self.coefficients) + abs(self.offset)
        return rounded_to(self.value(points), np.minimum(1e-6 * size + 1e-300, self.slack / 4))

    def allows(self, values: Vector) -> Mask:
        within = (self.low <= values) & (values <= self.high)
        return within if self.choices is None else within & np.isin(values, self.choices)

    def brought_into_range(self, points: Matrix, corners: Matrix, rng: np.random.Generator) -> Matrix:
        """The points, each moved straight towards a corner of the sources' box until this input has a random value
        within its range. `corners` holds the least and the greatest value of each input."""
        lowest = np.where(self.coefficients > 0, corners[0], corners[1])[None]
        highest = np.where(self.coefficients > 0, corners[1], corners[0])[None]
        least, most = max(self.low, self.value(lowest)[0]), min(self.high, self.value(highest)[0])
        values, targets = self.value(points), least + (most - least) * rng.random(len(points))
        towards = np.where((values > targets)[:, None], lowest, highest)
        share = np.nan_to_num((targets - values) / (self.value(towards) - values)).clip(0, 1)
        return np.where(self.coefficients != 0, points + share[:, None] * (towards - points), points)


def solve_relations(
    relations: Sequence[LinearRelation], variables: Sequence[Variable], given: Collection[int]
) -> tuple[DependentInput, ...]:
    """Choose an input to follow from each relation, by Gauss-Jordan elimination.

    Fixed variables are held. An input that the user has not `given` a range is preferred, so that any input of a
    relation can be limited or held.

    Raises:
        LocumError: No point keeps a relation within the inputs' ranges.
    """
    ends = np.array([_finite_ends(variable) for variable in variables])
    fixed = np.array([variable.fixed for variable in variables])
    matrix, constants = np.zeros((len(relations), len(variables))), np.array([each.offset for each in relations])
    for row, each in zip(matrix, relations, strict=True):
        row[each.input], row[each.sources] = -1.0, each.coefficients
    constants = constants + matrix[:, fixed] @ ends[fixed, 0]
    matrix[:, fixed] = 0.0
    pivots, slacks = {}, [each.slack for each in relations]
    for r, relation in enumerate(relations):
        reach = abs(matrix[r]) * (ends[:, 1] - ends[:, 0])
        candidates = np.flatnonzero(reach > _ROUNDING_ERROR * relation.slack).tolist()
        if not candidates:
            if abs(constants[r]) > relation.slack:
                raise _impossible(relation, variables)
            continue
        pivot = max(candidates, key=lambda j: (j not in given, j == relation.input, reach[j]))
        factor = -matrix[r, pivot]
        matrix[r], constants[r], slacks[r] = matrix[r] / factor, constants[r] / factor, slacks[r] / abs(factor)
        multiples = np.where(np.arange(len(relations)) == r, 0.0, matrix[:, pivot])
        matrix, constants = matrix + multiples[:, None] * matrix[r], constants + multiples * constants[r]
        pivots[r] = pivot
    dependents = []
    for r, j in pivots.items():
        matrix[r, j] = 0.0
        # The twin of one other input goes wherever that one is allowed to.
        bounded = j in given or len(relations[r].sources) > 1
        low, high = variables[j].marginal.support if bounded else (-np.inf, np.inf)
        choices = variables[j].marginal.masses()[0] if bounded and variables[j].marginal.discrete else None
        terms = matrix[r][:, None] * ends
        least, most = constants[r] + terms.min(axis=1).sum(), constants[r] + terms.max(axis=1).sum()
        if max(least - high, low - most) > _ROUNDING_ERROR * (abs(terms).sum() + abs(constants[r])):
            raise _impossible(relations[r], variables)
        dependents.append(DependentInput(j, matrix[r], float(constants[r]), low, high, choices, slacks[r]))
    return tuple(dependents)


def _finite_ends(variable: Variable) -> Vector:
    support = np.array(variable.marginal.support)
    return np.where(np.isfinite(support), support, variable.marginal.ppf([1e-9, 1 - 1e-9]))


def _impossible(relation: LinearRelation, variables: Sequence[Variable]) -> LocumError:
    def allowed(variable: Variable) -> str:
        low, high = variable.marginal.support
        return f"{variable.name} = {low:g}" if variable.fixed else f"{variable.name} from {low:g} to {high:g}"

    equation = relation.equation([str(variable.name) for variable in variables])
    ranges = listing((allowed(variables[j]) for j in sorted([*relation.sources, relation.input])), 20)
    return LocumError(f"In every run, {equation}. No point keeps that with {ranges}. Change one of these in inputs.")
