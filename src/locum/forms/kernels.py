"""Covariance kernels of scaled inputs: one routine for predicting, fitting and exporting.

The inputs fall into consecutive groups. Each group has a radial profile k_g of its squared distance s, and a
share w_g. The kernel is `Σ w_g k_g`, or `Π (1 − w_g + w_g k_g)`; the usual radial kernel is a single group.
Length scales, warps, rotations and periods are maps applied to the inputs beforehand.

To add a kernel, give its family the next number, name it in `KERNELS`, and write its branch in `kernel_row` and
in `Profile.express`. The Gaussian processes, the exports and the model file follow from those. A branch in
`Profile.derivative` lets it train on gradients, and one in `shape_slopes` lets its shape be learned.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from locum.forms.expression import Expr, apply
from locum.forms.record import Record
from locum.forms.registry import register
from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.jit import compiled, exp

# The families of profiles (Rasmussen and Williams 2006, section 4.2). Model files store these numbers.
GAUSSIAN = 0  # exp(−s/2)
MATERN = 1  # of smoothness ν = shape, from 1/2 to 9/2
RATIONAL = 2  # (1 + s/2α)^−α with α = shape

# Matérn's profile is exp(−r) times one of these polynomials in r = √(2νs).
_MATERN = {
    0.5: (1, 0, 0, 0, 0),
    1.5: (1, 1, 0, 0, 0),
    2.5: (1, 1, 1 / 3, 0, 0),
    3.5: (1, 1, 2 / 5, 1 / 15, 0),
    4.5: (1, 1, 3 / 7, 2 / 21, 1 / 105),
}
_FAR = 1e60  # squared distances are held here, where every profile is zero and no power of them overflows


class Profile(NamedTuple):
    """A radial kernel k(s) of the squared distance s, with k(0) = 1. `GP` tunes the shape if it is `learned`."""

    family: int
    shape: float = 0.0
    learned: bool = False

    def express(self, squared: Expr) -> Expr:
        """k as an array expression."""
        if self.family == GAUSSIAN:
            return apply("exp", squared * -0.5)
        if self.family == RATIONAL:
            return apply("exp", apply("log", squared * (0.5 / self.shape) + 1.0) * -self.shape)
        r = apply("minimum", apply("sqrt", squared * (2.0 * self.shape)), 600.0)
        coefficients = _MATERN[self.shape][: int(self.shape) + 1]
        polynomial: Expr | float = coefficients[-1]
        for coefficient in coefficients[-2::-1]:
            polynomial = r * polynomial + coefficient
        return apply("exp", -r) * polynomial

    def derivative(self) -> tuple[float, float, Profile] | None:
        """(a, b, g) such that `k′(s) = a · g(b² s)`, if there is such a profile g."""
        family, shape, _ = self
        if family == GAUSSIAN:
            return -0.5, 1.0, self
        if family == MATERN and shape > 1:
            return -shape / (2 * shape - 2), math.sqrt(shape / (shape - 1)), Profile(family, shape - 1)
        if family == RATIONAL:
            return -0.5, math.sqrt((shape + 1) / shape), Profile(family, shape + 1)
        return None

    @property
    def takes_gradients(self) -> bool:
        """Whether it has the two derivatives that the covariances of observed gradients need."""
        first = self.derivative()
        return first is not None and first[2].derivative() is not None


KERNELS = {
    "squared_exponential": Profile(GAUSSIAN),
    "matern12": Profile(MATERN, 0.5),
    "matern32": Profile(MATERN, 1.5),
    "matern52": Profile(MATERN, 2.5),
    "matern72": Profile(MATERN, 3.5),
    "matern92": Profile(MATERN, 4.5),
    "rational_quadratic": Profile(RATIONAL, 1.0, learned=True),
}


@compiled
def kernel_row(
    x: Matrix,
    row: int,
    centres: Matrix,
    count: int,
    bounds: IntVector,
    families: IntVector,
    profiles: Matrix,
    additive: int,
    k: Vector,
    parts: Matrix,
    slopes: Matrix,
) -> None:
    """Between point `row` of x and the first `count` columns of `centres`: the kernel k, each group's
    profile in `parts`, and the profile's derivative by its squared distance in `slopes`."""
    for g in range(families.shape[0]):
        for i in range(count):
            parts[g, i] = 0.0
        j = bounds[g]
        while j + 4 <= bounds[g + 1]:  # four inputs a pass, since storing the sum costs as much as adding to it
            u0 = x[row, j]
            u1 = x[row, j + 1]
            u2 = x[row, j + 2]
            u3 = x[row, j + 3]
            for i in range(count):
                pair = (u0 - centres[j, i]) ** 2 + (u1 - centres[j + 1, i]) ** 2
                parts[g, i] += pair + (u2 - centres[j + 2, i]) ** 2 + (u3 - centres[j + 3, i]) ** 2
            j += 4
        while j < bounds[g + 1]:
            u0 = x[row, j]
            for i in range(count):
                parts[g, i] += (u0 - centres[j, i]) ** 2
            j += 1
        share = profiles[g, 0]
        shape = profiles[g, 1]
        if families[g] == GAUSSIAN:
            for i in range(count):
                value = exp(-0.5 * (1200.0 if parts[g, i] > 1200.0 else parts[g, i]))
                parts[g, i] = value
                slopes[g, i] = -0.5 * value
        elif families[g] == MATERN:
            p1 = profiles[g, 2]
            p2 = profiles[g, 3]
            p3 = profiles[g, 4]
            p4 = profiles[g, 5]
            for i in range(count):
                r = math.sqrt(2.0 * shape * parts[g, i])
                r = 600.0 if r > 600.0 else r
                decay = exp(-r)
                parts[g, i] = (1.0 + r * (p1 + r * (p2 + r * (p3 + r * p4)))) * decay
                fall = p1 - 2.0 * p2 + r * (p2 - 3.0 * p3 + r * (p3 - 4.0 * p4 + r * p4))
                slopes[g, i] = -shape * fall * decay
            if p1 == 0.0:  # ν = 1/2 has a cusp, where the mean of the two sides is zero
                for i in range(count):
                    slopes[g, i] = 0.5 * parts[g, i] / math.log(parts[g, i]) if parts[g, i] < 1.0 else 0.0
        elif families[g] == RATIONAL:
            for i in range(count):
                growth = 0.5 * (_FAR if parts[g, i] > _FAR else parts[g, i]) / shape
                value = exp(-shape * math.log1p(growth))
                parts[g, i] = value
                slopes[g, i] = -0.5 * value / (1.0 + growth)
        rest = 0.0 if additive else 1.0 - share
        if g == 0:
            for i in range(count):
                k[i] = rest + share * parts[g, i]
        elif additive:
            for i in range(count):
                k[i] += share * parts[g, i]
        else:
            for i in range(count):
                k[i] *= rest + share * parts[g, i]


@compiled
def shape_slopes(count: int, family: int, shape: float, parts: Matrix, slopes: Matrix, result: Vector) -> None:
    """After `kernel_row`: the derivative of the first group's profile by its shape."""
    if family == RATIONAL:
        for i in range(count):
            result[i] = parts[0, i] * math.log(parts[0, i]) / shape + parts[0, i] + 2.0 * slopes[0, i]


@compiled
def through_product(count: int, profiles: Matrix, additive: int, k: Vector, parts: Matrix, slopes: Matrix) -> None:
    """After `kernel_row`: turn `slopes` into the whole kernel's derivatives by each group's squared
    distance, and `parts` into its derivatives by each group's share."""
    for g in range(profiles.shape[0]):
        share = profiles[g, 0]
        if additive:
            for i in range(count):
                slopes[g, i] *= share
        else:
            for i in range(count):
                others = k[i] / (1.0 - share + share * parts[g, i])
                slopes[g, i] *= share * others
                parts[g, i] = (parts[g, i] - 1.0) * others


@register("kernel")
@dataclass(frozen=True, eq=False, repr=False)
class Kernel(Record):
    """Group g holds inputs `bounds[g]` up to `bounds[g + 1]`."""

    bounds: IntVector
    families: IntVector
    shapes: Vector
    shares: Vector
    additive: bool = True

    @staticmethod
    def radial(inputs: int, family: int, shape: float = 0.0) -> Kernel:
        return Kernel(np.array([0, inputs]), np.array([family]), np.array([shape]), np.ones(1))

    def check(self) -> None:
        groups = len(self.families)
        self.require(0 < groups == len(self.shapes) == len(self.shares) == len(self.bounds) - 1, "sizes differ")
        ascending = self.bounds[0] == 0 and (self.bounds[1:] > self.bounds[:-1]).all()
        self.require(ascending, "its groups overlap")
        self.require(set(self.families) <= {each.family for each in KERNELS.values()}, "a profile is unknown")
        self.require(set(self.shapes[self.families == MATERN]) <= set(_MATERN), "a smoothness is unknown")

    @property
    def diagonal(self) -> float:
        """The kernel's value at distance zero."""
        return float(self.shares.sum()) if self.additive else 1.0

    @cached_property
    def arguments(self) -> tuple[IntVector, IntVector, Matrix, int]:
        """What `kernel_row` reads: bounds, families, profiles and whether the groups add."""
        polynomials = [_MATERN.get(shape, _MATERN[0.5])[1:] for shape in self.shapes]
        profiles = np.column_stack([self.shares, self.shapes, polynomials])
        return self.bounds, self.families, profiles, int(self.additive)

    def scratch(self, count: int) -> tuple[tuple[int, ...], ...]:
        """The shapes of `kernel_row`'s k, parts and slopes."""
        return (count,), (len(self.families), count), (len(self.families), count)

    def express(self, x: Expr, centres: Matrix) -> Expr:
        """The kernel between each point and each column of `centres`."""
        factors = []
        for g, share in enumerate(self.shares):
            # Differences, not the expanded square, whose cancellation a smooth kernel's weights would magnify.
            gaps = [x.columns([j]) - centres[j] for j in range(self.bounds[g], self.bounds[g + 1])]
            squared = sum((gap * gap for gap in gaps[1:]), gaps[0] * gaps[0])
            part = Profile(self.families[g], self.shapes[g]).express(squared)
            part = part if share == 1 else part * share
            factors.append(part if self.additive else part + (1.0 - share))
        total = factors[0]
        for factor in factors[1:]:
            total = total + factor if self.additive else total * factor
        return total
