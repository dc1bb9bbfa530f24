"""Two forms joined by a smooth gate."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locum.forms.base import NO_TANGENTS, Derived, Form, Primitive, chain_rule
from locum.forms.expression import Expr, apply
from locum.forms.joins import Chain, Stack
from locum.forms.registry import register
from locum.numerics.arrays import Cube, Matrix
from locum.numerics.jit import compiled


@compiled
def crossfade_loop(x: Matrix, dx: Cube, y: Matrix, dy: Cube, outputs: int) -> None:
    for row in range(x.shape[0]):
        t = x[row, 0]
        share = 0.5 + t * (0.9375 - t * t * (0.625 - 0.1875 * t * t))
        for o in range(outputs):
            first = 1 + o
            second = 1 + outputs + o
            if abs(t) >= 1.0:
                chosen = first if t < 0.0 else second
                y[row, o] = x[row, chosen]
                chain_rule(dy, dx, row, o, chosen, 1.0)
            else:
                gap = x[row, second] - x[row, first]
                y[row, o] = x[row, first] + share * gap
                chain_rule(dy, dx, row, o, 0, 0.9375 * (1.0 - t * t) ** 2 * gap)
                chain_rule(dy, dx, row, o, first, 1.0 - share)
                chain_rule(dy, dx, row, o, second, share)


@register("crossfade")
@dataclass(frozen=True, eq=False, repr=False)
class Crossfade(Primitive):
    """From the inputs (t, a, b), it gives a where t ≤ −1 and b where t ≥ 1. Each has `outputs` entries.

    In between, it mixes them by the quintic smoothstep, which has two continuous derivatives.
    """

    outputs: int

    loop = crossfade_loop

    def check(self) -> None:
        self.require(self.outputs > 0, "it is empty")

    @property
    def n_in(self) -> int:
        return 1 + 2 * self.outputs

    @property
    def n_out(self) -> int:
        return self.outputs

    def express(self, x: Expr) -> Expr:
        t, first = x.columns([0]), x.columns(range(1, 1 + self.outputs))
        second = x.columns(range(1 + self.outputs, self.n_in))
        share = 0.5 + t * (0.9375 - t * t * (0.625 - 0.1875 * t * t))
        return apply("where", t <= -1.0, first, apply("where", t >= 1.0, second, first + share * (second - first)))


@register("blend")
@dataclass(frozen=True, eq=False, repr=False)
class Blend(Derived):
    """`first` where `gate` ≤ −1, `second` where `gate` ≥ 1, and their `Crossfade` in between.

    A member is not evaluated at points where its weight is zero.
    """

    gate: Form
    first: Form
    second: Form

    def check(self) -> None:
        self.require(self.gate.n_in == self.first.n_in == self.second.n_in, "its members' inputs differ")
        self.require(self.gate.n_out == 1 and self.first.n_out == self.second.n_out, "its outputs differ")

    @cached_property
    def n_in(self) -> int:
        return self.gate.n_in

    @cached_property
    def n_out(self) -> int:
        return self.first.n_out

    @cached_property
    def width(self) -> int:
        return max(self.gate.width, self.first.width, self.second.width, 1 + 2 * self.n_out)

    def lower(self) -> Form:
        return Chain((Stack(self.children), Crossfade(self.n_out)))

    def push(self, x: Matrix, dx: Cube) -> tuple[Matrix, Cube]:
        values_only, count = dx is NO_TANGENTS, self.n_out
        t, dt = self.gate.push(x, dx)
        values = np.zeros((len(x), 1 + 2 * count))
        tangents = dx if values_only else np.zeros((*values.shape, dx.shape[2]))
        values[:, :1] = t
        if not values_only:
            tangents[:, :1] = dt
        for member, unused, start in ((self.first, t >= 1, 1), (self.second, t <= -1, 1 + count)):
            if len(rows := np.flatnonzero(~unused)):
                values[rows, start : start + count], slopes = member.push(x[rows], dx if values_only else dx[rows])
                if not values_only:
                    tangents[rows, start : start + count] = slopes
        return Crossfade(count).push(values, tangents)
