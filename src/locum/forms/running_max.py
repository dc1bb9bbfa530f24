"""The cumulative maximum of a table along all its axes, which makes a spline's coefficients monotone."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locum.forms.base import Primitive
from locum.forms.expression import Expr, apply
from locum.forms.registry import register
from locum.numerics.arrays import Cube, IntVector, Matrix
from locum.numerics.jit import compiled


@compiled
def running_max_loop(x: Matrix, dx: Cube, y: Matrix, dy: Cube, sizes: IntVector, strides: IntVector) -> None:
    for row in range(x.shape[0]):
        for i in range(x.shape[1]):
            y[row, i] = x[row, i]
            for t in range(dx.shape[2]):
                dy[row, i, t] = dx[row, i, t]
        for k in range(sizes.shape[0]):
            block = sizes[k] * strides[k]
            for start in range(x.shape[1] // block):
                for i in range(start * block + strides[k], (start + 1) * block):
                    if y[row, i - strides[k]] > y[row, i]:
                        y[row, i] = y[row, i - strides[k]]
                        for t in range(dx.shape[2]):
                            dy[row, i, t] = dy[row, i - strides[k], t]


@register("running_max")
@dataclass(frozen=True, eq=False, repr=False)
class RunningMax(Primitive):
    """`np.maximum.accumulate` along each axis of the inputs, which are a flattened table of shape `sizes`."""

    sizes: IntVector

    loop = running_max_loop

    def check(self) -> None:
        self.require(self.sizes.size and self.sizes.min() > 0, "it is empty")

    @cached_property
    def n_in(self) -> int:
        return math.prod(self.sizes.tolist())

    @property
    def n_out(self) -> int:
        return self.n_in

    @cached_property
    def arguments(self) -> tuple[IntVector, IntVector]:
        return self.sizes, self.n_in // np.cumprod(self.sizes)

    def express(self, x: Expr) -> Expr:
        places = np.arange(self.n_in).reshape(self.sizes)
        for axis, size in enumerate(self.sizes.tolist()):
            for doubling in range((size - 1).bit_length()):
                earlier = places.take(np.maximum(np.arange(size) - 2**doubling, 0), axis)
                x = apply("maximum", x, x.columns(earlier.ravel()))
        return x
