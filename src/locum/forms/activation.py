"""A network layer's non-linear half."""

from dataclasses import dataclass
from functools import cached_property

from locum.forms.base import Primitive, carry
from locum.forms.expression import Expr, apply
from locum.forms.registry import register
from locum.numerics.arrays import Cube, Matrix
from locum.numerics.jit import compiled, exp

# The codes are stored in model files: add to them, never renumber.
SIGMOID = 0  # tanh t
RAMP = 1  # t (1 + tanh t), a rescaled SiLU
DECAY = 2  # exp(−t); of a squared distance, a Gaussian


@compiled
def activation_loop(x: Matrix, dx: Cube, y: Matrix, dy: Cube, units: int, function: int) -> None:
    for row in range(x.shape[0]):
        if function == DECAY:
            for j in range(units):
                y[row, j] = exp(-x[row, j])
        else:
            for j in range(units):
                y[row, j] = 1.0 - 2.0 / (1.0 + exp(2.0 * x[row, j]))
        if dx.shape[2] > 0:
            for j in range(units):
                value = y[row, j]
                slope = -value if function == DECAY else 1.0 - value * value
                carry(dy, dx, row, j, j, 1.0 + value + x[row, j] * slope if function == RAMP else slope)
        if function == RAMP:
            for j in range(units):
                y[row, j] = x[row, j] * (1.0 + y[row, j])


@register("activation")
@dataclass(frozen=True, eq=False, repr=False)
class Activation(Primitive):
    """One function of every input. Unlike `Elementwise`, whose outputs may all differ, it vectorises."""

    units: int
    function: int

    loop = activation_loop

    def check(self) -> None:
        self.require(self.units > 0, "it is empty")
        self.require(self.function in (SIGMOID, RAMP, DECAY), "its function is unknown")

    @property
    def n_in(self) -> int:
        return self.units

    @property
    def n_out(self) -> int:
        return self.units

    @cached_property
    def cost(self) -> int:
        return 16 * self.units

    def express(self, x: Expr) -> Expr:
        if self.function == DECAY:
            return apply("exp", -x)
        return x * (apply("tanh", x) + 1.0) if self.function == RAMP else apply("tanh", x)
