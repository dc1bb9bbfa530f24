"""Polynomials that are orthonormal for a distribution, by their three-term recurrence.

With p₀ = 1 and b[0] = 1, every family follows `b[k+1] p[k+1] = (z − a[k]) p[k] − b[k] p[k−1]`.
See Gautschi, Orthogonal Polynomials: Computation and Approximation (2004).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from locum.numerics.arrays import Cube, IntMatrix, IntVector, Matrix, Vector


@dataclass(frozen=True, eq=False)
class Family:
    """One input's orthonormal polynomials."""

    a: Vector
    b: Vector

    @property
    def degree(self) -> int:
        return len(self.a) - 1

    def scaled(self, centre: float, width: float) -> Family:
        """The same functions, as polynomials in `(x − centre) / width`."""
        return Family((self.a - centre) / width, np.append(1.0, self.b[1:] / width))

    def values(self, z: Vector) -> Matrix:
        """(degree + 1, points)."""
        return Basis.of([self]).table(z[:, None])[0]

    def monomials(self) -> Matrix:
        """Row k holds the coefficients of 1, z, z², … in polynomial k."""
        rows = np.zeros((self.degree + 1, self.degree + 1))
        rows[0, 0] = 1.0
        for k in range(self.degree):
            previous = self.b[k] * rows[k - 1] if k else 0.0
            rows[k + 1] = (np.roll(rows[k], 1) - self.a[k] * rows[k] - previous) / self.b[k + 1]
        return rows


def legendre(degree: int) -> Family:
    """For the uniform distribution on [−1, 1]."""
    k = np.arange(1.0, degree + 1)
    return Family(np.zeros(degree + 1), np.append(1.0, k / np.sqrt(4 * k**2 - 1)))


def hermite(degree: int) -> Family:
    """For the standard normal distribution."""
    return Family(np.zeros(degree + 1), np.append(1.0, np.sqrt(np.arange(1.0, degree + 1))))


def laguerre(degree: int, shape: float) -> Family:
    """For the standard gamma distribution."""
    k = np.arange(degree + 1.0)
    return Family(2 * k + shape, np.append(1.0, np.sqrt(k[1:] * (k[1:] + shape - 1))))


def jacobi(degree: int, p: float, q: float) -> Family:
    """For the beta(p, q) distribution on [0, 1]."""
    k = np.arange(1.0, degree + 1)
    s = 2 * k + p + q - 2
    a = 0.5 + (p - q) * (p + q - 2) / (2 * s * (s + 2))
    ratio = np.ones(degree)  # which is 0/0 at k = 1 for the arcsine distribution
    ratio[1:] = (k[1:] + p + q - 2) / (s[1:] - 1)
    squares = ratio * k * (k + p - 1) * (k + q - 1) / (s**2 * (s + 1))
    return Family(np.append(p / (p + q), a), np.append(1.0, np.sqrt(squares)))


def stieltjes(degree: int, nodes: Matrix, weights: Vector) -> list[Family]:
    """The discretised Stieltjes procedure, for one distribution on each row of `nodes`.

    A family ends early where its nodes are too few for the recurrence to stay orthogonal.
    """
    root = np.sqrt(weights / weights.sum())
    mean = nodes @ root**2
    centred = nodes - mean[:, None]
    a, b, drift = np.zeros((3, degree + 2, len(nodes)))
    b[0], before, last = 1.0, np.zeros(nodes.shape), np.tile(root, (len(nodes), 1))
    with np.errstate(all="ignore"):
        for k in range(degree + 1):
            step = centred * last
            a[k] = np.vecdot(step, last)
            step -= a[k, :, None] * last + b[k, :, None] * before
            b[k + 1] = np.sqrt(np.vecdot(step, step))
            before, last = last, step / b[k + 1, :, None]
            drift[k + 1] = last @ root
        sound = (np.abs(drift) < 1e-8) & (b > 1e-9 * b[1])
    sound[0], sound[-1] = True, False
    return [Family(a[:end, j] + mean[j], b[:end, j]) for j, end in enumerate(sound.argmin(axis=0))]


@dataclass(frozen=True, eq=False)
class Basis:
    """A family for each input. A row of multi-indices names a product of their polynomials."""

    a: Matrix
    b: Matrix
    degrees: IntVector  # the highest that each input has

    @staticmethod
    def of(families: Sequence[Family]) -> Basis:
        degrees = np.array([one.degree for one in families])
        shape = (len(families), degrees.max() + 1)
        a, b = np.zeros(shape), np.ones(shape)
        for j, one in enumerate(families):
            a[j, : one.degree + 1], b[j, : one.degree + 1] = one.a, one.b
        return Basis(a, b, degrees)

    def table(self, z: Matrix, slopes: bool = False) -> Cube:
        """Every input's polynomials, or their derivatives, at the rows `z`: (inputs, degree + 1, rows)."""
        columns = np.ascontiguousarray(z.T)
        values = self.table(z) if slopes else None
        table = np.empty((*self.a.shape, len(z)))
        table[:, 0] = 0.0 if slopes else 1.0
        for k in range(self.a.shape[1] - 1):
            step = (columns - self.a[:, k, None]) * table[:, k]
            if k:
                step -= self.b[:, k, None] * table[:, k - 1]
            if values is not None:
                step += values[:, k]
            table[:, k + 1] = step * np.where(k < self.degrees, 1 / self.b[:, k + 1], 0.0)[:, None]
        return table


def products(table: Cube, indices: IntMatrix) -> Matrix:
    """The terms that `indices` names, (terms, rows), from a `Basis.table`."""
    terms, inputs = np.nonzero(indices)
    place = np.arange(len(terms)) - np.searchsorted(terms, terms)
    factors = np.zeros((place.max(initial=0) + 1, len(indices)), int)
    factors[place, terms] = inputs * table.shape[1] + indices[terms, inputs]
    flat = table.reshape(-1, table.shape[2])
    result = np.empty((len(indices), table.shape[2]))
    step = max(2**15 // max(table.shape[2], 1), 1)  # so that a block stays in cache for all its factors
    for start in range(0, len(indices), step):
        block, (first, *others) = result[start : start + step], factors[:, start : start + step]
        np.take(flat, first, axis=0, out=block, mode="clip")
        for factor in others:
            if factor.any():
                block *= flat[factor]
    return result


def product_slopes(table: Cube, slopes: Cube, indices: IntMatrix, j: int) -> Matrix:
    """The terms' derivatives with respect to input `j`, (terms, rows)."""
    others = indices.copy()
    others[:, j] = 0
    return products(table, others) * slopes[j, indices[:, j]]
