"""All the inputs together, as one random vector."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from locum.errors import LocumError
from locum.inputs.marginal import Marginal, is_number
from locum.inputs.names import labelled_items, unlabelled_entries
from locum.inputs.variable import Variable
from locum.numerics.arrays import Matrix, Vector


@dataclass(frozen=True)
class InputSpace:
    """The joint distribution of the inputs, which are independent. `named` says that the user gave their names.

    Whatever samples the inputs draws in the unit cube or in standard normal space, and maps those draws here. Points
    are rows of floats, with a category as its position.
    """

    variables: tuple[Variable, ...]
    named: bool

    @staticmethod
    def of(inputs: Any) -> InputSpace:
        """Read an `inputs` argument that declares every input, in a list or by name."""
        items = labelled_items(inputs)
        declared = items or [(f"x{j}", entry) for j, entry in enumerate(unlabelled_entries(inputs) or ())]
        if all(is_number(entry) for _, entry in declared):  # such as one input's range, not put in a list
            raise LocumError(
                "inputs must be a list, or a mapping from names, with a (low, high) pair, a distribution or a list "
                'of categories for each input: [(0, 1)], or {"span": (10, 30)}.'
            )
        name, count = Counter(str(name) for name, _ in declared).most_common(1)[0]
        if count > 1:
            raise LocumError(f"Two inputs are both named {name!r}. Rename one of them.")
        return InputSpace(tuple(Variable.of(name, entry) for name, entry in declared), bool(items))

    @cached_property
    def names(self) -> list[str]:
        return [str(variable.name) for variable in self.variables]

    @cached_property
    def marginals(self) -> tuple[Marginal, ...]:
        return tuple(variable.marginal for variable in self.variables)

    def from_unit(self, unit: Matrix) -> Matrix:
        """The points at these points of the unit cube. The cube's faces, which may map to infinity, are avoided."""
        inner = np.clip(unit, 2.0**-53, 1 - 2.0**-53)
        return np.column_stack([marginal.ppf(u) for marginal, u in zip(self.marginals, inner.T, strict=True)])

    def from_normal(self, scores: Matrix) -> Matrix:
        """The points at these standard normal scores. Unlike `from_unit`, it resolves the far upper tails."""
        return np.column_stack([marginal.at_scores(z) for marginal, z in zip(self.marginals, scores.T, strict=True)])

    def to_unit(self, points: Matrix) -> Matrix:
        """The inverse of `from_unit`. The repeats of a discrete value are spread evenly over its interval."""
        return np.column_stack([_to_unit(marginal, x) for marginal, x in zip(self.marginals, points.T, strict=True)])

    def present(self, points: Matrix) -> Any:
        """The points for the user: an array, or a DataFrame if the inputs have names or categories."""
        if not self.named and not any(variable.categories for variable in self.variables):
            return points
        import pandas as pd

        return pd.DataFrame({each.name: each.shown(x) for each, x in zip(self.variables, points.T, strict=True)})


def _to_unit(marginal: Marginal, values: Vector) -> Vector:
    upper = marginal.cdf(values)
    if not marginal.discrete:
        return upper
    lower = marginal.cdf(np.nextafter(values, -np.inf))
    order = np.argsort(values, kind="stable")
    first, after = np.searchsorted(values[order], values), np.searchsorted(values[order], values, "right")
    return lower + (upper - lower) * (np.argsort(order) - first + 0.5) / (after - first)
