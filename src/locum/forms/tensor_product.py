"""A tensor-product expansion: a table of coefficients contracted with one basis for each of its axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from locum.forms.base import NO_TANGENTS, Primitive, chain_rule
from locum.forms.bisection import bisect, express_bisect
from locum.forms.expression import Expr, lookup
from locum.forms.record import Record
from locum.forms.registry import register
from locum.numerics.arrays import Cube, IntMatrix, IntVector, Matrix, Vector
from locum.numerics.jit import compiled

_WORTH_BLAS = 256  # with this many coefficients, BLAS is faster than the loop

# The columns of the loop's table of axes.
SOURCE = 0  # its first input
WINDOW = 1  # how many basis functions may be non-zero at a point
STRIDE = 2
START = 3  # where its breaks start and stop; an axis that is not a spline has none
STOP = 4
PIECE = 5  # its first polynomial piece
LEVEL = 6  # where the products of the earlier axes' bases start
COUNT = 7  # and how many there are


@compiled
def tensor_product_loop(
    x: Matrix,
    dx: Cube,
    y: Matrix,
    dy: Cube,
    coefficients: Matrix,
    axes: IntMatrix,
    offsets: IntVector,
    breaks: Vector,
    origins: Vector,
    firsts: IntVector,
    pieces: Cube,
    basis: Matrix,
    slopes: Matrix,
    products: Vector,
    work: Vector,
) -> None:
    last = axes.shape[0] - 1
    width = axes[last, WINDOW]
    top = max(axes[last, LEVEL], 0)
    products[0] = 1.0
    for row in range(x.shape[0]):
        corner = 0
        for k in range(last + 1):
            window = axes[k, WINDOW]
            if axes[k, START] == axes[k, STOP]:
                for i in range(window):
                    basis[k, i] = x[row, axes[k, SOURCE] + i]
            else:
                t = x[row, axes[k, SOURCE]]
                p = axes[k, PIECE] + bisect(breaks, axes[k, START], axes[k, STOP], t)
                t -= origins[p]
                corner += firsts[p] * axes[k, STRIDE]
                for i in range(4):
                    bend = pieces[p, 2, i] + t * pieces[p, 3, i]
                    basis[k, i] = pieces[p, 0, i] + t * (pieces[p, 1, i] + t * bend)
                    slopes[k, i] = pieces[p, 1, i] + t * (2.0 * bend + t * pieces[p, 3, i])
            if k < last:
                start = max(axes[k, LEVEL], 0)
                at = max(axes[k + 1, LEVEL], 0)
                for r in range(axes[k, COUNT]):
                    weight = products[start + r]
                    if window == 4:
                        for i in range(4):
                            products[at + i] = weight * basis[k, i]
                    else:
                        for i in range(window):
                            products[at + i] = weight * basis[k, i]
                    at += window
        for o in range(coefficients.shape[0]):
            if width == 4 and dx.shape[2] == 0:  # a cubic's four sums stay in registers
                s0 = 0.0
                s1 = 0.0
                s2 = 0.0
                s3 = 0.0
                for r in range(offsets.shape[0]):
                    at = max(corner + offsets[r], 0)  # `max` spares Numba its tests for a negative index
                    weight = products[top + r]
                    s0 += weight * coefficients[o, at]
                    s1 += weight * coefficients[o, at + 1]
                    s2 += weight * coefficients[o, at + 2]
                    s3 += weight * coefficients[o, at + 3]
                y[row, o] = s0 * basis[last, 0] + s1 * basis[last, 1] + s2 * basis[last, 2] + s3 * basis[last, 3]
                continue
            total = 0.0
            for r in range(offsets.shape[0]):
                at = max(corner + offsets[r], 0)
                line = 0.0
                for i in range(width):
                    line += coefficients[o, at + i] * basis[last, i]
                work[r] = line
                total += line * products[top + r]
            y[row, o] = total
            if dx.shape[2] == 0:
                continue
            # From the last axis back, `work` holds the table contracted with all later bases.
            for back in range(last + 1):
                k = last - back
                window = axes[k, WINDOW]
                for i in range(window):
                    total = 0.0
                    for r in range(axes[k, COUNT]):
                        entry = work[r * window + i] if back else coefficients[o, corner + offsets[r] + i]
                        total += products[axes[k, LEVEL] + r] * entry
                    if axes[k, START] == axes[k, STOP]:
                        chain_rule(dy, dx, row, o, axes[k, SOURCE] + i, total)
                    else:
                        chain_rule(dy, dx, row, o, axes[k, SOURCE], total * slopes[k, i])
                for r in range(axes[k, COUNT] if back else 0):
                    total = 0.0
                    for i in range(window):
                        total += work[r * window + i] * basis[k, i]
                    work[r] = total


class Pieces(NamedTuple):
    """B-splines as piecewise polynomials, whose pieces meet at the `breaks`.

    On piece p, spline `firsts[p] + i` is `Σ powers[p, n, i] (x − origins[p])ⁿ`.
    """

    breaks: Vector
    origins: Vector
    firsts: IntVector
    powers: Cube


@register("spline_axis")
@dataclass(frozen=True, eq=False, repr=False)
class Axis(Record):
    """The `size` basis functions of one axis.

    With `knots`, they are B-splines of one input, of degree 1 to 3, which continue linearly beyond the ends.
    Without, the form takes the basis functions' values as `size` inputs.
    """

    size: int
    knots: Vector | None = None

    def check(self) -> None:
        self.require(self.size > 0, "it is empty")
        if (knots := self.knots) is not None:
            order = len(knots) - self.size
            self.require(2 <= order <= min(4, self.size), "its degree is not from 1 to 3")
            self.require(np.isfinite(knots).all() and (np.diff(knots) >= 0).all(), "its knots decrease")
            self.require(knots[order - 1] < knots[self.size], "its knots span nothing")

    @property
    def inputs(self) -> int:
        return self.size if self.knots is None else 1

    @property
    def window(self) -> int:
        """How many basis functions can be non-zero at a point."""
        return self.size if self.knots is None else len(self.knots) - self.size

    @cached_property
    def pieces(self) -> Pieces:
        """The polynomial pieces, by the Cox–de Boor recurrence."""
        if (t := self.knots) is None:
            return Pieces(np.empty(0), np.empty(0), np.empty(0, int), np.empty((0, 4, 4)))
        degree = self.window - 1
        spans = degree + np.flatnonzero(np.diff(t[degree : self.size + 1]) > 0)
        powers = np.zeros((len(spans), 4, 4))
        powers[:, 0, 0] = 1.0
        for d in range(1, degree + 1):
            lower, powers = powers, np.zeros_like(powers)
            for i in range(d):
                left, right = t[spans + i + 1 - d, None], t[spans + i + 1, None]
                spline = lower[:, :, i]
                rising = (np.roll(spline, 1, axis=1) + (t[spans, None] - left) * spline) / (right - left)
                powers[:, :, i] += spline - rising
                powers[:, :, i + 1] += rising
        breaks = np.append(t[spans], t[self.size])
        h = breaks[-1] - breaks[-2]
        tangents = np.zeros((2, 1, 4, 4))
        tangents[0, 0, :2] = powers[0, :2]
        tangents[1, 0, :2] = np.array([[1, h, h**2, h**3], [0, 1, 2 * h, 3 * h**2]]) @ powers[-1]
        powers = np.concatenate([tangents[0], powers, tangents[1]])
        return Pieces(breaks, np.append(breaks[0], breaks), np.pad(spans - degree, 1, "edge"), powers)

    def express(self, x: Expr) -> tuple[Expr, Expr | None]:
        """The basis functions that can be non-zero, and for a spline the position of the first of them."""
        if self.knots is None:
            return x, None
        breaks, origins, firsts, powers = self.pieces
        piece = express_bisect(breaks, x)
        t, entries = x - lookup(origins, piece), piece * 4.0 + np.arange(self.window)
        terms = [lookup(powers[:, n], entries) for n in reversed(range(self.window))]
        return reduce(lambda total, term: total * t + term, terms), lookup(firsts, piece)


@register("tensor_product")
@dataclass(frozen=True, eq=False, repr=False)
class TensorProduct(Primitive):
    """`y[o] = Σ coefficients[o, i, j, …] · a_i · b_j ⋯`, where the axes take the inputs in turn."""

    axes: tuple[Axis, ...]
    coefficients: Matrix

    loop = tensor_product_loop

    @staticmethod
    def of(axes: Sequence[Axis], table: np.ndarray) -> TensorProduct:
        """From a table with one axis for each basis, and then one for the outputs."""
        return TensorProduct(tuple(axes), table.reshape(-1, table.shape[-1]).T)

    def check(self) -> None:
        self.require(self.axes and self.coefficients.size, "it is empty")
        size = math.prod(axis.size for axis in self.axes)
        self.require(self.coefficients.shape[1] == size, "its coefficients do not fit its axes")

    @cached_property
    def n_in(self) -> int:
        return sum(axis.inputs for axis in self.axes)

    @property
    def n_out(self) -> int:
        return len(self.coefficients)

    @cached_property
    def cost(self) -> int:
        return self.n_out * math.prod(axis.window for axis in self.axes) + 40 * len(self.axes)

    @cached_property
    def width(self) -> int:
        return max(super().width, self.coefficients.size // self.axes[-1].size if self._dense else 0)

    @cached_property
    def _dense(self) -> bool:
        return all(axis.knots is None for axis in self.axes)

    @cached_property
    def arguments(self) -> tuple[np.ndarray, ...]:
        sizes, windows, inputs, breaks, pieces = np.array(
            [(a.size, a.window, a.inputs, len(a.pieces.breaks), len(a.pieces.origins)) for a in self.axes]
        ).T
        strides, counts = sizes.prod() // np.cumprod(sizes), np.cumprod(windows) // windows
        source, start, piece, level = (np.cumsum(each) - each for each in (inputs, breaks, pieces, counts))
        axes = np.column_stack([source, windows, strides, start, start + breaks, piece, level, counts])
        offsets = np.zeros(1, int)
        for window, stride in zip(windows[:-1], strides, strict=False):
            offsets = np.add.outer(offsets, stride * np.arange(window)).ravel()
        tables = map(np.concatenate, zip(*(axis.pieces for axis in self.axes), strict=True))
        return self.coefficients, axes, offsets, *tables

    @cached_property
    def _scratch(self) -> tuple[tuple[int, ...], ...]:
        axes = self.arguments[1]
        bases = (len(axes), max(int(axes[:, WINDOW].max()), 4))
        return bases, bases, (int(axes[:, COUNT].sum()),), (int(axes[-1, COUNT]),)

    def scratch(self, rows: int) -> tuple[tuple[int, ...], ...]:
        return self._scratch

    def push(self, x: Matrix, dx: Cube) -> tuple[Matrix, Cube]:
        if not self._dense or dx is not NO_TANGENTS or self.coefficients.size < _WORTH_BLAS or not len(x):
            return self.run_loop(x, dx)
        *others, last = np.split(x, self.arguments[1][1:, SOURCE], axis=1)
        y = last @ self.coefficients.reshape(-1, last.shape[1]).T
        for basis in reversed(others):
            y = y.reshape(len(x), -1, basis.shape[1]) @ basis[:, :, None]
        return y.reshape(len(x), self.n_out), dx

    def express(self, x: Expr) -> Expr:
        axes, offsets = self.arguments[1:3]
        bases, corner = [], None
        for axis, (source, stride) in zip(self.axes, axes[:, [SOURCE, STRIDE]], strict=True):
            basis, first = axis.express(x.columns(range(source, source + axis.inputs)))
            bases.append(basis)
            if first is not None:
                corner = first * float(stride) if corner is None else corner + first * float(stride)
        if corner is None:
            table = bases.pop() @ self.coefficients.reshape(-1, self.axes[-1].size).T
        else:
            lines = np.add.outer(np.arange(self.n_out) * self.coefficients.shape[1], offsets)
            table = lookup(self.coefficients, corner + np.add.outer(lines, np.arange(bases[-1].width)))
        for basis in reversed(bases):
            step = basis.width
            terms = [table.columns(range(i, table.width, step)) * basis.columns([i]) for i in range(step)]
            table = sum(terms[1:], terms[0])
        return table


def linear_basis(nodes: Vector) -> Axis:
    """The hat functions of piecewise linear interpolation. Their coefficients are the values at the nodes."""
    return Axis(len(nodes), np.pad(nodes, 1, "edge"))
