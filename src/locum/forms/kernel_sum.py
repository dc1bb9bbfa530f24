"""A weighted sum of kernels about fixed centres: a Gaussian process's mean."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from locum.forms.affine import Affine
from locum.forms.base import Form, Primitive, chain_rule
from locum.forms.expression import Expr
from locum.forms.joins import Chain
from locum.forms.kernels import Kernel, kernel_row, through_product
from locum.forms.registry import register
from locum.numerics.arrays import Cube, IntVector, Matrix, Vector
from locum.numerics.jit import compiled

_MANY_OUTPUTS = 16  # from here on, BLAS applies the weights


@compiled
def kernel_sum_loop(
    x: Matrix,
    dx: Cube,
    y: Matrix,
    dy: Cube,
    centres: Matrix,
    weights: Matrix,
    bounds: IntVector,
    families: IntVector,
    profiles: Matrix,
    additive: int,
    k: Vector,
    parts: Matrix,
    slopes: Matrix,
) -> None:
    count = centres.shape[1]
    for row in range(x.shape[0]):
        kernel_row(x, row, centres, count, bounds, families, profiles, additive, k, parts, slopes)
        if weights.shape[0] == 0:
            for i in range(count):
                y[row, i] = k[i]
        for o in range(weights.shape[0]):
            total = 0.0
            for i in range(count):
                total += weights[o, i] * k[i]
            y[row, o] = total
        if dx.shape[2] == 0:
            continue
        through_product(count, profiles, additive, k, parts, slopes)
        for g in range(families.shape[0]):
            for j in range(bounds[g], bounds[g + 1]):
                u = x[row, j]
                if weights.shape[0] == 0:
                    for i in range(count):
                        chain_rule(dy, dx, row, i, j, 2.0 * slopes[g, i] * (u - centres[j, i]))
                for o in range(weights.shape[0]):
                    total = 0.0
                    for i in range(count):
                        total += weights[o, i] * slopes[g, i] * (u - centres[j, i])
                    chain_rule(dy, dx, row, o, j, 2.0 * total)


@register("kernel_sum")
@dataclass(frozen=True, eq=False, repr=False)
class KernelSum(Primitive):
    """`y[o] = Σ_i weights[o, i] · kernel(x, centres[:, i])`; without weights, the kernels themselves."""

    kernel: Kernel
    centres: Matrix
    weights: Matrix | None = None

    loop = kernel_sum_loop

    def check(self) -> None:
        self.require(self.centres.size and self.kernel.bounds[-1] == self.n_in, "its kernel does not fit")
        if self.weights is not None:
            complete = self.weights.size and self.weights.shape[1] == self.centres.shape[1]
            self.require(complete, "it needs a weight for each centre")

    @property
    def n_in(self) -> int:
        return len(self.centres)

    @property
    def n_out(self) -> int:
        return self.centres.shape[1] if self.weights is None else len(self.weights)

    @cached_property
    def cost(self) -> int:
        return super().cost + 16 * len(self.kernel.families) * self.centres.shape[1]

    @cached_property
    def arguments(self) -> tuple[Any, ...]:
        none = np.empty((0, 0))
        none.flags.writeable = False
        return self.centres, none if self.weights is None else self.weights, *self.kernel.arguments

    def scratch(self, rows: int) -> tuple[tuple[int, ...], ...]:
        return self.kernel.scratch(self.centres.shape[1])

    @cached_property
    def route(self) -> Form | None:
        if self.weights is None or self.n_out < _MANY_OUTPUTS:
            return None
        return Chain((replace(self, weights=None), Affine(self.weights, np.zeros(self.n_out))))

    def express(self, x: Expr) -> Expr:
        kernels = self.kernel.express(x, self.centres)
        return kernels if self.weights is None else kernels @ self.weights.T
