"""Simulator runs in the user's own units, with categories as whole-number codes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from locum.forms import Record, register
from locum.inputs import Input
from locum.numerics.arrays import Cube, IntVector, Mask, Matrix, Vector, span, varies

ROW_ARRAYS = ("x", "y", "weights", "noise_variance", "gradients", "groups")


@register("runs")
@dataclass(frozen=True, eq=False, repr=False)
class Runs(Record):
    """Rows are runs. `gradients` is (rows, outputs, inputs); rows that share a `groups` label are held out
    together."""

    inputs: tuple[Input, ...]
    outputs: tuple[str, ...]
    x: Matrix
    y: Matrix
    weights: Vector | None = None
    noise_variance: Matrix | None = None
    gradients: Cube | None = None
    groups: IntVector | None = None

    def check(self) -> None:
        n, d, m = len(self.x), len(self.inputs), len(self.outputs)
        shapes = ((n, d), (n, m), (n,), (n, m), (n, m, d), (n,))
        for name, shape in zip(ROW_ARRAYS, shapes, strict=True):
            array = getattr(self, name)
            self.require(array is None or array.shape == shape, f"{name} is not of shape {shape}")

    def __len__(self) -> int:
        return len(self.x)

    @property
    def independent(self) -> int:
        """How many rows, or groups of rows, can be held out apart."""
        return len(self) if self.groups is None else len(np.unique(self.groups))

    def unit_points(self, columns: list[int] | None = None) -> Matrix:
        """The inputs that vary, or these `columns`, scaled to [0, 1] for distances between runs. Categories are a
        whole step apart, and a missing value is in the middle."""
        columns = np.flatnonzero(varies(self.x)).tolist() if columns is None else columns
        low, high = span(x := self.x[:, columns])
        widths = np.where([bool(self.inputs[j].categories) for j in columns], 1.0, high - low)
        return np.nan_to_num((x - low) / widths, copy=False, nan=0.5)

    def untried_categories(self) -> list[tuple[int, int]]:
        """The input and the code of each category that none of these runs has."""
        return [
            (j, code)
            for j, each in enumerate(self.inputs)
            if each.categories
            for code in np.setdiff1d(np.arange(len(each.categories)), self.x[:, j]).tolist()
        ]

    def informative(self) -> Runs:
        """The runs that tell a model something: they have some weight, and finished in some output."""
        used = np.isfinite(self.y).any(axis=1) & (True if self.weights is None else self.weights > 0)
        return self if used.all() else self.take(used)

    def take(self, rows: IntVector | Mask) -> Runs:
        return replace(self, **rows_of(self, rows))

    def without(self, rows: IntVector) -> Runs:
        return self.take(np.delete(np.arange(len(self)), rows))

    def only(self, outputs: list[int]) -> Runs:
        """The same runs with some of their outputs."""
        if outputs == list(range(len(self.outputs))):
            return self
        arrays = {name: getattr(self, name) for name in ("y", "noise_variance", "gradients")}
        kept = {name: array[:, outputs] for name, array in arrays.items() if array is not None}
        return replace(self, outputs=tuple(self.outputs[o] for o in outputs), **kept)


def rows_of(table: Any, rows: IntVector | Mask) -> dict[str, Any]:
    """The chosen rows of each per-row array of `Runs` or a `Sample`."""
    arrays = {name: getattr(table, name) for name in ROW_ARRAYS}
    return {name: array[rows] for name, array in arrays.items() if array is not None}


def subsample(rows: int, most: int, seed: int = 0) -> IntVector:
    """The positions of at most `most` rows, picked at random and kept in their order."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng([seed, 2]).choice(rows, most, replace=False))
