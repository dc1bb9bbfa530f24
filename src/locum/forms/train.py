"""A functional tensor train: a product of small matrices, each of which is a polynomial in one input."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locum.forms.base import Primitive, chain_rule
from locum.forms.expression import Expr, concatenate, filled
from locum.forms.registry import register
from locum.numerics.arrays import Cube, IntVector, Matrix, Vector
from locum.numerics.jit import compiled


@compiled
def train_loop(
    x: Matrix,
    dx: Cube,
    y: Matrix,
    dy: Cube,
    a: Matrix,
    b: Matrix,
    sizes: IntVector,
    ranks: IntVector,
    entries: Vector,
    lefts: Matrix,
    slopes: Matrix,
    matrices: Cube,
    rights: Matrix,
) -> None:
    inputs = sizes.shape[0]
    for row in range(x.shape[0]):
        lefts[0, 0] = 1.0
        entry = 0
        for j in range(inputs):
            for s in range(ranks[j + 1]):
                lefts[j + 1, s] = 0.0
                slopes[j, s] = 0.0
                for r in range(ranks[j]):
                    matrices[j, r, s] = 0.0
            value = 1.0
            slope = 0.0
            value_before = 0.0
            slope_before = 0.0
            for k in range(sizes[j]):
                if k > 0:
                    t = x[row, j] - a[j, k - 1]
                    next_value = (t * value - b[j, k - 1] * value_before) / b[j, k]
                    next_slope = (t * slope + value - b[j, k - 1] * slope_before) / b[j, k]
                    value_before = value
                    slope_before = slope
                    value = next_value
                    slope = next_slope
                for r in range(ranks[j]):
                    for s in range(ranks[j + 1]):
                        matrices[j, r, s] += value * entries[entry]
                        slopes[j, s] += slope * lefts[j, r] * entries[entry]
                        entry += 1
            for r in range(ranks[j]):
                for s in range(ranks[j + 1]):
                    lefts[j + 1, s] += lefts[j, r] * matrices[j, r, s]
        y[row, 0] = lefts[inputs, 0]
        if dx.shape[2] == 0:
            continue
        rights[inputs, 0] = 1.0
        for back in range(inputs):
            j = inputs - 1 - back
            partial = 0.0
            for s in range(ranks[j + 1]):
                partial += slopes[j, s] * rights[j + 1, s]
            chain_rule(dy, dx, row, 0, j, partial)
            for r in range(ranks[j]):
                rights[j, r] = 0.0
                for s in range(ranks[j + 1]):
                    rights[j, r] += matrices[j, r, s] * rights[j + 1, s]


@register("tensor_train")
@dataclass(frozen=True, eq=False, repr=False)
class Train(Primitive):
    """`y = Π_j Σ_k p(j, k) · core_j[k]`, for polynomials as in `Products`.

    Core j has the shape (sizes[j], ranks[j], ranks[j + 1]), and `entries` holds the cores end to end.
    """

    a: Matrix
    b: Matrix
    sizes: IntVector
    ranks: IntVector
    entries: Vector

    loop = train_loop

    @staticmethod
    def of(a: Matrix, b: Matrix, cores: Sequence[Cube]) -> Train:
        sizes, ranks = np.array([core.shape[:2] for core in cores]).T
        entries = np.concatenate([core.ravel() for core in cores])
        return Train(a[:, : sizes.max()], b[:, : sizes.max()], sizes, np.append(ranks, 1), entries)

    def check(self) -> None:
        self.require(self.a.size and self.a.shape == self.b.shape, "the recurrences' shapes disagree")
        self.require(len(self.sizes) == len(self.a) == len(self.ranks) - 1, "it needs a core for each input")
        self.require(self.sizes.min() > 0 and self.sizes.max() <= self.a.shape[1], "a degree is out of range")
        self.require(self.ranks[0] == self.ranks[-1] == self.ranks.min() == 1, "its first and last ranks are not 1")
        count = (self.sizes * 1.0 * self.ranks[:-1] * self.ranks[1:]).sum()  # floats cannot wrap around
        self.require(count == len(self.entries), "its entries do not fill its cores")

    @property
    def n_in(self) -> int:
        return len(self.a)

    @property
    def n_out(self) -> int:
        return 1

    @cached_property
    def cores(self) -> list[Cube]:
        shapes = np.column_stack([self.sizes, self.ranks[:-1], self.ranks[1:]])
        parts = np.split(self.entries, np.cumsum(shapes.prod(axis=1))[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def scratch(self, rows: int) -> tuple[tuple[int, ...], ...]:
        rank = int(self.ranks.max())
        vectors = (self.n_in + 1, rank)
        return vectors, vectors, (self.n_in, rank, rank), vectors

    def express(self, x: Expr) -> Expr:
        left = filled(x, 1.0)
        for j, core in enumerate(self.cores):
            z, levels = x.columns([j]), [left]  # the recurrence is linear, so it can start from `left`
            for k in range(len(core) - 1):
                step = (z - self.a[j, k]) * levels[k]
                levels.append((step - levels[k - 1] * self.b[j, k] if k else step) / self.b[j, k + 1])
            left = concatenate(levels) @ core.reshape(-1, core.shape[2])
        return left
