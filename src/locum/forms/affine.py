"""The affine map, and the quadratic form."""

from dataclasses import dataclass

import numpy as np

from locum.forms.base import NO_TANGENTS, Primitive, chain_rule
from locum.forms.expression import Expr
from locum.forms.registry import register
from locum.numerics.arrays import Cube, Matrix, Vector
from locum.numerics.jit import compiled

_WORTH_BLAS = 64  # for a matrix with this many entries, BLAS is faster than the loop


@compiled
def affine_loop(x: Matrix, dx: Cube, y: Matrix, dy: Cube, matrix: Matrix, offset: Vector) -> None:
    for row in range(x.shape[0]):
        for o in range(matrix.shape[0]):
            total = 0.0
            for j in range(matrix.shape[1]):
                total += matrix[o, j] * x[row, j]
            y[row, o] = total + offset[o]
            if dx.shape[2] > 0:
                for j in range(matrix.shape[1]):
                    chain_rule(dy, dx, row, o, j, matrix[o, j])


@register("affine")
@dataclass(frozen=True, eq=False, repr=False)
class Affine(Primitive):
    """`y = matrix @ x + offset`."""

    matrix: Matrix
    offset: Vector

    loop = affine_loop

    def check(self) -> None:
        self.require(self.matrix.size and len(self.offset) == len(self.matrix), "its shapes disagree")

    @property
    def n_in(self) -> int:
        return self.matrix.shape[1]

    @property
    def n_out(self) -> int:
        return len(self.matrix)

    def push(self, x: Matrix, dx: Cube) -> tuple[Matrix, Cube]:
        if self.matrix.size < _WORTH_BLAS:
            return self.run_loop(x, dx)
        y = x @ self.matrix.T
        y += self.offset
        return y, dx if dx is NO_TANGENTS else self.matrix @ dx

    def express(self, x: Expr) -> Expr:
        return x @ self.matrix.T + self.offset


@compiled
def quadratic_loop(
    x: Matrix, dx: Cube, y: Matrix, dy: Cube, factor: Matrix, signs: Vector, offset: float, slopes: Vector
) -> None:
    for row in range(x.shape[0]):
        total = offset
        for i in range(factor.shape[0]):
            entry = 0.0
            for j in range(i + 1):
                entry += factor[i, j] * x[row, j]
            total += signs[i] * entry * entry
            if dx.shape[2] > 0:
                slopes[i] = 0.0
                for j in range(i + 1):
                    slopes[j] += 2.0 * signs[i] * entry * factor[i, j]
        y[row, 0] = total
        if dx.shape[2] > 0:
            for j in range(factor.shape[0]):
                chain_rule(dy, dx, row, 0, j, slopes[j])


@register("quadratic")
@dataclass(frozen=True, eq=False, repr=False)
class Quadratic(Primitive):
    """`y = offset + Σ signs · (factor @ x)²`, where `factor` is lower triangular: its upper part is not read."""

    factor: Matrix
    signs: Vector
    offset: float

    loop = quadratic_loop

    def check(self) -> None:
        self.require(self.n_in and self.factor.shape == (self.n_in, self.n_in), "its shapes disagree")

    @property
    def n_in(self) -> int:
        return len(self.signs)

    @property
    def n_out(self) -> int:
        return 1

    def scratch(self, rows: int) -> tuple[tuple[int, ...], ...]:
        return ((self.n_in,),)

    def push(self, x: Matrix, dx: Cube) -> tuple[Matrix, Cube]:
        if len(x) < 4:
            return self.run_loop(x, dx)
        from locum.numerics.lapack import times_triangle

        entries = times_triangle(x.copy(), self.factor, transposed=True)
        y = (np.einsum("ri,ri,i->r", entries, entries, self.signs) + self.offset)[:, None]
        if dx is NO_TANGENTS:
            return y, dx
        entries *= 2.0 * self.signs
        return y, times_triangle(entries, self.factor)[:, None, :] @ dx

    def express(self, x: Expr) -> Expr:
        entries = x @ np.tril(self.factor).T
        return (entries * entries) @ self.signs[:, None] + self.offset
