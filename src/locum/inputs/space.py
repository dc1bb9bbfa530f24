"""The inputs of a design, and the map between their values and the unit cube."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from locum.errors import LocumError, find_name, listing
from locum.inputs.declarations import as_marginal
from locum.inputs.marginal import Marginal
from locum.numerics.arrays import Matrix, Vector


@dataclass(frozen=True)
class Variable:
    """One input. A categorical one is a discrete distribution over the positions of its categories."""

    name: Any
    marginal: Marginal
    categories: tuple[str, ...] = ()

    @staticmethod
    def of(name: Any, spec: Any) -> Variable:
        if isinstance(spec, list | tuple) and spec and all(isinstance(item, str) for item in spec):
            if len(set(spec)) < len(spec):
                raise LocumError(f"Input {str(name)!r} lists a category twice: {listing(spec)}.")
            return Variable(name, as_marginal({"values": list(range(len(spec)))}, name), tuple(spec))
        return Variable(name, as_marginal(spec, name))

    def numbers(self, column: Any) -> Vector:
        """The user's values of this input, with categories by position."""
        if self.categories:
            texts, which = np.unique(np.asarray(column, dtype=str), return_inverse=True)
            what = f"category of {str(self.name)!r} called"
            return np.array([find_name(text, self.categories, what) for text in texts], dtype=float)[which]
        try:
            values = np.asarray(column, dtype=float)
        except (TypeError, ValueError) as error:
            raise LocumError(f"Input {str(self.name)!r} must hold numbers: {error}.") from None
        if not np.isfinite(values).all():
            rows = listing(np.flatnonzero(~np.isfinite(values)))
            raise LocumError(f"Input {str(self.name)!r} has no finite value in rows {rows}. Leave them out.")
        return values

    def unit(self, values: Vector) -> Vector:
        """Probabilities that lead to `values`. Repeats of a discrete value share out its interval evenly."""
        upper = self.marginal.cdf(values)
        if not self.marginal.discrete:
            return upper
        lower = self.marginal.cdf(np.nextafter(values, -np.inf))
        order = np.argsort(values, kind="stable")
        first, after = np.searchsorted(values[order], values), np.searchsorted(values[order], values, "right")
        return lower + (upper - lower) * (np.argsort(order) - first + 0.5) / (after - first)


@dataclass(frozen=True)
class InputSpace:
    variables: tuple[Variable, ...]
    named: bool

    @staticmethod
    def of(inputs: Any) -> InputSpace:
        if not isinstance(inputs, Mapping | list | tuple | np.ndarray) or len(inputs) == 0:
            raise LocumError(
                "inputs must be a list, or a mapping from names, with a distribution, a (low, high) pair "
                "or a list of categories for each input."
            )
        named = isinstance(inputs, Mapping)
        specs = dict(inputs) if named else {f"x{j}": spec for j, spec in enumerate(inputs)}
        return InputSpace(tuple(Variable.of(name, spec) for name, spec in specs.items()), named)

    def from_unit(self, unit: Matrix) -> Matrix:
        """The points at these probabilities. The cube's faces, which may lie at infinity, are avoided."""
        inner = np.clip(unit, 2.0**-53, 1 - 2.0**-53)
        return np.column_stack([axis.marginal.ppf(u) for axis, u in zip(self.variables, inner.T, strict=True)])

    def to_unit(self, points: Matrix) -> Matrix:
        return np.column_stack([axis.unit(x) for axis, x in zip(self.variables, points.T, strict=True)])

    def ranks(self, points: Matrix) -> Matrix:
        """Coordinates in the unit cube in which equal points coincide."""
        return np.column_stack([axis.marginal.cdf(x) for axis, x in zip(self.variables, points.T, strict=True)])

    def read(self, table: Any) -> Matrix:
        """The user's points. A table's columns are matched by name if the inputs have names."""
        import pandas as pd

        if table is None or len(table) == 0:
            return np.empty((0, len(self.variables)))
        if self.named and isinstance(table, pd.DataFrame | Mapping):
            names = list(table)
            columns = [table[names[find_name(axis.name, names)]] for axis in self.variables]
        else:
            cells = np.asarray(table, dtype=object)
            columns = list(cells.reshape(len(cells), -1).T)
        if len(columns) != len(self.variables):
            raise LocumError(f"The points have {len(columns)} columns, but there are {len(self.variables)} inputs.")
        return np.column_stack([axis.numbers(x) for axis, x in zip(self.variables, columns, strict=True)])

    def present(self, points: Matrix) -> Any:
        """An array, or a DataFrame if the inputs have names or categories."""
        if not self.named and not any(axis.categories for axis in self.variables):
            return points
        import pandas as pd

        return pd.DataFrame(
            {
                axis.name: np.array(axis.categories)[x.astype(int)] if axis.categories else x
                for axis, x in zip(self.variables, points.T, strict=True)
            }
        )
