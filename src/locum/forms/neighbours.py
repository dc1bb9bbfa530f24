"""Nearest-neighbour lookup."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from locum.forms.base import Primitive
from locum.forms.bisection import bisect
from locum.forms.expression import Expr, apply, lookup
from locum.forms.registry import register
from locum.numerics.arrays import Cube, IntVector, Matrix, Vector
from locum.numerics.jit import compiled


@compiled
def neighbours_loop(
    x: Matrix,
    dx: Cube,
    y: Matrix,
    dy: Cube,
    points: Matrix,
    values: Matrix,
    radius: float,
    direction: Vector,
    keys: Vector,
    order: IntVector,
) -> None:
    for row in range(x.shape[0]):
        key = 0.0
        for j in range(x.shape[1]):
            key += direction[j] * x[row, j]
        reach = radius + 1e-14 * x.shape[1] * (1.0 + abs(key))
        nearest = -1
        least = radius * radius
        i = bisect(keys, 0, keys.shape[0], key - reach)
        while i < keys.shape[0] and keys[i] <= key + reach:
            squared = 0.0
            for j in range(x.shape[1]):
                squared += (x[row, j] - points[order[i], j]) ** 2
            if squared < least or (squared == least and (nearest < 0 or order[i] < nearest)):
                least = squared
                nearest = order[i]
            i += 1
        for o in range(values.shape[1]):
            y[row, o] = values[nearest, o] if nearest >= 0 else math.nan


@register("neighbours")
@dataclass(frozen=True, eq=False, repr=False)
class Neighbours(Primitive):
    """The row of `values` of the nearest of the `points`, or NaN if none is within `radius`."""

    points: Matrix
    values: Matrix
    radius: float

    loop = neighbours_loop

    def check(self) -> None:
        self.require(self.points.size and self.values.size, "it is empty")
        self.require(len(self.values) == len(self.points), "it needs a value for each point")
        self.require(np.isfinite(self.points).all() and 0 <= self.radius < np.inf, "it is not finite")

    @property
    def n_in(self) -> int:
        return self.points.shape[1]

    @property
    def n_out(self) -> int:
        return self.values.shape[1]

    @cached_property
    def differentiable(self) -> bool:
        return False

    @cached_property
    def cost(self) -> int:
        return 100 + 2 * self.n_in + self.n_out

    @cached_property
    def arguments(self) -> tuple[Any, ...]:
        """The points are sorted by their projection on one direction, so that a query searches only a narrow band.

        The direction is oblique, because a grid's nodes would tie along an axis.
        """
        direction = np.random.default_rng(0).uniform(0.5, 1.5, self.n_in)
        direction /= np.linalg.norm(direction)
        keys = self.points @ direction
        order = np.argsort(keys, kind="stable")
        return self.points, self.values, self.radius, direction, keys[order], order

    def express(self, x: Expr) -> Expr:
        gaps = [x.columns([j]) - column for j, column in enumerate(self.points.T)]
        squared = sum((gap * gap for gap in gaps[1:]), gaps[0] * gaps[0])
        nearest = (-squared).row_argmax()
        stored = lookup(self.values, nearest * float(self.n_out) + np.arange(self.n_out))
        return apply("where", squared.pick(nearest) <= self.radius**2, stored, np.nan)
