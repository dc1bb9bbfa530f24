"""A spline under tension. Its pieces solve `f⁗ = σ² f″`, so they are cubic at σ = 0 and straighten as σ grows."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locum.forms.base import Primitive, chain_rule
from locum.forms.bisection import bisect, express_bisect
from locum.forms.expression import Expr, apply, lookup
from locum.forms.registry import register
from locum.numerics.arrays import Cube, Matrix, Vector
from locum.numerics.jit import compiled

LEAST_TENSION = 0.25  # between zero and this, the exponentials would cancel to few digits


@compiled
def tension_curve_loop(x: Matrix, dx: Cube, y: Matrix, dy: Cube, nodes: Vector, pieces: Matrix) -> None:
    for row in range(x.shape[0]):
        p = bisect(nodes, 0, nodes.shape[0], x[row, 0])
        t = (x[row, 0] - pieces[p, 0]) * pieces[p, 1]
        bend = pieces[p, 4] + t * pieces[p, 5]
        change = t * (pieces[p, 3] + t * bend)
        slope = pieces[p, 3] + t * (2.0 * bend + t * pieces[p, 5])
        tension = pieces[p, 6]
        if tension > 0.0:
            left = math.exp(-tension * t)
            right = math.exp(tension * (t - 1.0))
            change += pieces[p, 7] * (left - 1.0) + pieces[p, 8] * (right - pieces[p, 9])
            slope += tension * (pieces[p, 8] * right - pieces[p, 7] * left)
        y[row, 0] = pieces[p, 2] + change
        chain_rule(dy, dx, row, 0, 0, slope * pieces[p, 1])


def end_slopes(tensions: Vector) -> tuple[Vector, Vector]:
    """φ′(1) and −φ′(0) for `φ(t) = (sinh σt / sinh σ − t) / σ²`, whose limit is `(t³ − t)/6`."""
    s = np.where(tensions > 0, tensions, 1.0)
    near, far = (s / np.tanh(s) - 1) / s**2, (1 + 2 * s * np.exp(-s) / np.expm1(-2 * s)) / s**2
    return np.where(tensions > 0, near, 1 / 3), np.where(tensions > 0, far, 1 / 6)


def second_derivatives(before: Vector, after: Vector, tensions: Vector) -> tuple[Vector, Vector]:
    """The second derivatives a and b at which `a·φ(1 − t) + b·φ(t)` has these slopes at 0 and 1."""
    near, far = end_slopes(tensions)
    determinant = near**2 - far**2
    return -(near * before + far * after) / determinant, (far * before + near * after) / determinant


@register("tension_curve")
@dataclass(frozen=True, eq=False, repr=False)
class TensionCurve(Primitive):
    """The curve with these `values` and `slopes` at the `nodes`, and a tension in each interval; linear outside."""

    nodes: Vector
    values: Vector
    slopes: Vector
    tensions: Vector

    loop = tension_curve_loop

    def check(self) -> None:
        sizes = {len(self.nodes), len(self.values), len(self.slopes), len(self.tensions) + 1}
        self.require(len(sizes) == 1 and len(self.tensions), "its lengths disagree")
        self.require(all(np.isfinite(part).all() for part in self.parts().values()), "it is not finite")
        self.require((np.diff(self.nodes) > 0).all(), "its nodes do not increase")
        self.require(((self.tensions == 0) | (self.tensions >= LEAST_TENSION)).all(), "a tension is too low")

    @property
    def n_in(self) -> int:
        return 1

    @property
    def n_out(self) -> int:
        return 1

    @cached_property
    def cost(self) -> int:
        return 60

    @cached_property
    def arguments(self) -> tuple[Vector, Matrix]:
        """The nodes, and a row for each piece: its origin, 1/length, the four coefficients of a cubic in t, σ,
        the weights of exp(−σt) and of exp(σt − σ), and exp(−σ)."""
        lengths, rises, s = np.diff(self.nodes), np.diff(self.values), self.tensions
        start = self.slopes[:-1] * lengths
        a, b = second_derivatives(start - rises, self.slopes[1:] * lengths - rises, s)
        tensioned, decay = s > 0, np.exp(-s)
        squared = np.where(tensioned, s**2, 1.0)
        weight = tensioned / np.where(tensioned, squared * (1 - decay**2), 1.0)
        cubic = np.where(tensioned, rises + (a - b) / squared, start), ~tensioned * a / 2, ~tensioned * (b - a) / 6
        exponentials = s, weight * (a - b * decay), weight * (b - a * decay), decay
        inner = np.column_stack([self.nodes[:-1], 1 / lengths, self.values[:-1], *cubic, *exponentials])
        first, last = ([self.nodes[i], 1, self.values[i], self.slopes[i], 0, 0, 0, 0, 0, 1] for i in (0, -1))
        return self.nodes, np.vstack([first, inner, last])

    def express(self, x: Expr) -> Expr:
        piece = express_bisect(self.nodes, x)
        origin, scale, value, c1, c2, c3, s, left, right, decay = (
            lookup(column, piece) for column in self.arguments[1].T
        )
        t = (x - origin) * scale
        exponential = left * (apply("exp", -(s * t)) - 1.0) + right * (apply("exp", s * (t - 1.0)) - decay)
        return value + (t * (c1 + t * (c2 + t * c3)) + exponential)
