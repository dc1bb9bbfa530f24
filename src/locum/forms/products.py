"""Sums of products of univariate polynomials, as in a polynomial chaos expansion or a response surface."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from locum.forms.affine import Affine
from locum.forms.base import Form, Primitive, chain_rule
from locum.forms.expression import Expr, concatenate, filled
from locum.forms.joins import Chain
from locum.forms.record import within
from locum.forms.registry import register
from locum.numerics.arrays import Cube, IntMatrix, IntVector, Matrix, Vector
from locum.numerics.jit import compiled, inlined

_LANES = 128  # points evaluated together, so that each term is one vectorised pass
_MANY_OUTPUTS = 12  # from here on, the terms are computed once and BLAS does the rest


@inlined
def _tabulate(
    x: Matrix, start: int, count: int, a: Matrix, b: Matrix, first: IntVector, table: Matrix, slopes: Matrix
) -> None:
    """Row `first[j] + k` of the table holds polynomial k + 1 of input j. Row 0 holds ones."""
    for lane in range(count):
        table[0, lane] = 1.0
        slopes[0, lane] = 0.0
    for j in range(a.shape[0]):
        for k in range(first[j + 1] - first[j]):
            new = first[j] + k
            last = new - 1 if k > 0 else 0
            before = new - 2 if k > 1 else 0
            back = b[j, k] if k > 0 else 0.0
            norm = 1.0 / b[j, k + 1]
            for lane in range(count):
                t = x[start + lane, j] - a[j, k]
                table[new, lane] = (t * table[last, lane] - back * table[before, lane]) * norm
                slopes[new, lane] = (t * slopes[last, lane] + table[last, lane] - back * slopes[before, lane]) * norm


@compiled
def products_loop(
    x: Matrix,
    dx: Cube,
    y: Matrix,
    dy: Cube,
    a: Matrix,
    b: Matrix,
    first: IntVector,
    owner: IntVector,
    factors: IntMatrix,
    orders: IntVector,
    starts: IntVector,
    terms: IntVector,
    weights: Vector,
    table: Matrix,
    slopes: Matrix,
    partials: Matrix,
    total: Vector,
) -> None:
    spare = table.shape[0] - 1
    for start in range(0, x.shape[0], total.shape[0]):
        count = min(total.shape[0], x.shape[0] - start)
        _tabulate(x, start, count, a, b, first, table, slopes)
        for o in range(y.shape[1]):
            for lane in range(count):
                total[lane] = 0.0
            for entry in range(starts[o], starts[o + 1]):
                term = terms[entry]
                rest = factors[term, 3]
                for q in range(4, orders[term]):
                    extra = factors[term, q]
                    for lane in range(count):
                        table[spare, lane] = table[rest, lane] * table[extra, lane]
                    rest = spare
                f0 = factors[term, 0]
                f1 = factors[term, 1]
                f2 = factors[term, 2]
                weight = weights[entry]
                for lane in range(count):
                    total[lane] += weight * table[f0, lane] * table[f1, lane] * table[f2, lane] * table[rest, lane]
            for lane in range(count):
                y[start + lane, o] = total[lane]
            if dx.shape[2] == 0:
                continue
            for j in range(a.shape[0]):
                for lane in range(count):
                    partials[j, lane] = 0.0
            for entry in range(starts[o], starts[o + 1]):
                term = terms[entry]
                weight = weights[entry]
                for varied in range(orders[term]):
                    f0 = factors[term, varied]
                    for lane in range(count):
                        total[lane] = weight * slopes[f0, lane]
                    for q in range(orders[term]):
                        if q != varied:
                            f1 = factors[term, q]
                            for lane in range(count):
                                total[lane] *= table[f1, lane]
                    source = owner[f0]
                    for lane in range(count):
                        partials[source, lane] += total[lane]
            for j in range(a.shape[0]):
                for lane in range(count):
                    if partials[j, lane] != 0.0:
                        chain_rule(dy, dx, start + lane, o, j, partials[j, lane])


@register("products")
@dataclass(frozen=True, eq=False, repr=False)
class Products(Primitive):
    """`y = Σ_t coefficients[t] · Π_q p(inputs[t, q], degrees[t, q])`. Without coefficients, it gives each term.

    Input j's polynomials follow the three-term recurrence
    `b[j, k+1] p[k+1] = (x − a[j, k]) p[k] − b[j, k] p[k−1]` from `p[0] = 1`.
    A term lists only the inputs that it involves, padded with degree 0.
    """

    a: Matrix
    b: Matrix
    inputs: IntMatrix
    degrees: IntMatrix
    coefficients: Matrix | None = None

    loop = products_loop

    @staticmethod
    def of(a: Matrix, b: Matrix, indices: IntMatrix, coefficients: Matrix | None = None) -> Products:
        """From multi-indices, (terms, inputs), and coefficients, (terms, outputs)."""
        terms, inputs = np.nonzero(indices)
        place = np.arange(len(terms)) - np.searchsorted(terms, terms)
        sparse = np.zeros((2, len(indices), place.max(initial=0) + 1), int)
        sparse[:, terms, place] = inputs, indices[terms, inputs]
        used = sparse[1].max() + 1
        return Products(a[:, :used], b[:, :used], sparse[0], sparse[1], coefficients)

    @property
    def indices(self) -> IntMatrix:
        """The multi-indices, (terms, inputs)."""
        indices = np.zeros((len(self.inputs), self.n_in), int)
        np.add.at(indices, (np.arange(len(indices))[:, None], self.inputs), self.degrees)
        return indices

    def check(self) -> None:
        self.require(self.a.size and self.a.shape == self.b.shape, "the recurrences' shapes disagree")
        self.require(
            self.inputs.size and self.inputs.shape == self.degrees.shape, "its inputs and degrees differ in shape"
        )
        self.require(within(self.inputs, self.n_in), "a term names an unknown input")
        self.require(within(self.degrees, self.a.shape[1]), "a degree exceeds its recurrence")
        if self.coefficients is not None:
            complete = self.coefficients.size and len(self.coefficients) == len(self.inputs)
            self.require(complete, "it needs a coefficient for each term")

    @property
    def n_in(self) -> int:
        return len(self.a)

    @property
    def n_out(self) -> int:
        return len(self.inputs) if self.coefficients is None else self.coefficients.shape[1]

    @cached_property
    def arguments(self) -> tuple[np.ndarray, ...]:
        """The terms as rows of `_tabulate`'s table, and the coefficients as a compressed sparse matrix.

        `owner` is the input of each row. A term is the product of its `factors`, of which `orders` differ from 1.
        Output o is the sum of `weights` times `terms`, over the entries from `starts[o]` to `starts[o + 1]`.
        """
        highest = np.zeros(self.n_in, int)
        np.maximum.at(highest, self.inputs, self.degrees)
        first = np.concatenate([[1], 1 + np.cumsum(highest)])
        owner = np.concatenate([[0], np.repeat(np.arange(self.n_in), highest)])
        rows = np.where(self.degrees > 0, first[self.inputs] + self.degrees - 1, 0)
        factors = np.zeros((len(rows), max(rows.shape[1], 4)), int)
        factors[:, : rows.shape[1]] = np.sort(rows, axis=1)[:, ::-1]
        if self.coefficients is None:
            outputs = terms = np.arange(len(rows))
            weights = np.ones(len(rows))
        else:
            outputs, terms = np.nonzero(self.coefficients.T)
            weights = self.coefficients[terms, outputs]
        starts = np.searchsorted(outputs, np.arange(self.n_out + 1))
        return self.a, self.b, first, owner, factors, (rows > 0).sum(axis=1), starts, terms.copy(), weights

    def scratch(self, rows: int) -> tuple[tuple[int, ...], ...]:
        lanes = max(min(rows, _LANES), 1)
        table = (len(self.arguments[3]) + 1, lanes)
        return table, table, (self.n_in, lanes), (lanes,)

    @cached_property
    def route(self) -> Form | None:
        if self.coefficients is None or self.n_out < _MANY_OUTPUTS:
            return None
        return Chain((replace(self, coefficients=None), Affine(self.coefficients.T, np.zeros(self.n_out))))

    def express(self, x: Expr) -> Expr:
        levels = [filled(x, np.ones(self.n_in))]
        for k in range(self.degrees.max()):
            step = (x - self.a[:, k]) * levels[k] - levels[k - 1] * self.b[:, k] if k else x - self.a[:, 0]
            levels.append(step / np.where(self.b[:, k + 1] == 0, 1.0, self.b[:, k + 1]))
        table = concatenate(levels)
        first, *others = (table.columns(places) for places in (self.degrees * self.n_in + self.inputs).T)
        for factor in others:
            first = first * factor
        return first if self.coefficients is None else first @ self.coefficients
