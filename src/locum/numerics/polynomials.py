"""Polynomials that are orthonormal for a distribution, by their three-term recurrence.

With p₀ = 1 and b[0] = 1, every family follows `b[k+1] p[k+1] = (z − a[k]) p[k] − b[k] p[k−1]`.
See Gautschi, Orthogonal Polynomials: Computation and Approximation (2004).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from locum.numerics.arrays import Cube, IntMatrix, IntVector, Matrix, Vector
from locum.numerics.distributions import SCORES, Marginal

_FAR_SCORES = np.linspace(-30.0, 30.0, 3841)  # degree 60 of an exponential tail lives out to a score of 25


@dataclass(frozen=True, eq=False)
class Rule:
    """A quadrature rule for a distribution: the mean of f is `weights @ f(nodes)`."""

    nodes: Vector
    weights: Vector
    scores: Vector | None = None  # the nodes' standard normal scores, where the distribution is continuous


@lru_cache(maxsize=128)
def quadrature(marginal: Marginal) -> Rule:
    """The trapezoidal rule in normal scores, which converges geometrically for a smooth density."""
    if marginal.values is not None and marginal.probabilities is not None:
        return Rule(marginal.values, marginal.probabilities)
    tabulated_or_bounded = marginal.values is not None or np.isfinite(marginal.support).all()
    scores = SCORES if tabulated_or_bounded else _FAR_SCORES
    with np.errstate(all="ignore"):
        nodes = marginal.at(scores)
        known = np.abs(nodes) < 1e100
    weights = np.exp(-(scores[known] ** 2) / 2)
    return Rule(nodes[known], weights / weights.sum(), scores[known])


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
    """For any distributions, one from each row of `nodes`. A family ends early where its nodes are too few
    for the recurrence to stay orthogonal."""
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


@lru_cache(maxsize=512)
def family(marginal: Marginal, degree: int, log: bool = False) -> Family:
    """The polynomials in x, or in log x, that are orthonormal for `marginal`.

    The family ends below `degree` if the distribution has too few values or too few finite moments.
    """
    given = marginal.parameters
    loc, scale = given.get("loc", 0.0), given.get("scale", 1.0)
    gamma_shapes = {"gamma": given.get("a"), "erlang": given.get("a"), "expon": 1.0}
    if log and marginal.lognormal:
        standard, loc, scale = hermite(degree), np.log(scale), given["s"]
    elif log:
        return _computed(quadrature(marginal), degree, log)
    elif marginal.family == "uniform":
        low, high = marginal.support
        standard, loc, scale = legendre(degree), low / 2 + high / 2, high / 2 - low / 2
    elif marginal.family == "norm":
        standard = hermite(degree)
    elif marginal.family == "beta":
        standard = jacobi(degree, given["a"], given["b"])
    elif shape := gamma_shapes.get(marginal.family):
        standard = laguerre(degree, shape)
    else:
        return _computed(quadrature(marginal), degree, log)
    return Family(loc + scale * standard.a, np.append(1.0, scale * standard.b[1:]))


def _computed(rule: Rule, degree: int, log: bool) -> Family:
    usable = rule.nodes > 0 if log else np.ones(len(rule.nodes), bool)
    nodes = np.log(rule.nodes[usable]) if log else rule.nodes
    if rule.scores is not None:
        degree = min(degree, _degrees_with_variance(nodes, rule.scores[usable], degree))
    return stieltjes(degree, nodes[None], rule.weights[usable])[0]


def _degrees_with_variance(nodes: Vector, scores: Vector, most: int) -> int:
    """The highest power whose mean square the rule captures: its integrand must die out at both ends."""
    distance = np.log(np.abs(nodes - nodes[np.abs(scores).argmin()]) + 1e-300)
    integrands = 2 * np.arange(1, most + 1)[:, None] * distance - scores**2 / 2
    lost = integrands[:, [0, -1]].max(axis=1) > integrands.max(axis=1) - np.log(1e4)
    return max(int(lost.argmax()), 1) if lost.any() else most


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
