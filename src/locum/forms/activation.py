"""The activation function of a neural network's layer."""

from dataclasses import dataclass
from functools import cached_property

from locum.forms.base import Primitive, chain_rule
from locum.forms.expression import Expr, apply
from locum.forms.registry import register
from locum.numerics.arrays import Cube, Matrix
from locum.numerics.jit import compiled, exp

# The codes are stored in model files: add to them, never renumber.
TANH = 0  # tanh t
SILU = 1  # t (1 + tanh t), a rescaled SiLU
NEGATIVE_EXP = 2  # exp(−t), which turns a squared distance into a Gaussian


@compiled
def activation_loop(x: Matrix, dx: Cube, y: Matrix, dy: Cube, units: int, function: int) -> None:
    for row in range(x.shape[0]):
        if function == NEGATIVE_EXP:
            for j in range(units):
                y[row, j] = exp(-x[row, j])
        else:
            for j in range(units):
                y[row, j] = 1.0 - 2.0 / (1.0 + exp(2.0 * x[row, j]))
        if dx.shape[2] > 0:
            for j in range(units):
                value = y[row, j]
                slope = -value if function == NEGATIVE_EXP else 1.0 - value * value
                chain_rule(dy, dx, row, j, j, 1.0 + value + x[row, j] * slope if function == SILU else slope)
        if function == SILU:
            for j in range(units):
                y[row, j] = x[row, j] * (1.0 + y[row, j])


@register("activation")
@dataclass(frozen=True, eq=False, repr=False)
class Activation(Primitive):
    """The same function of each of `units` inputs. It vectorises, unlike `Elementwise`, whose functions may differ."""

    units: int
    function: int

    loop = activation_loop

    def check(self) -> None:
        self.require(self.units > 0, "it is empty")
        self.require(self.function in (TANH, SILU, NEGATIVE_EXP), "its function is unknown")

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
        if self.function == NEGATIVE_EXP:
            return apply("exp", -x)
        return x * (apply("tanh", x) + 1.0) if self.function == SILU else apply("tanh", x)
