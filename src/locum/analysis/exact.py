"""The ANOVA decomposition of a polynomial model, which splits its variance among the inputs without sampling.

The method is Sudret's (2008). The inputs' distributions need not be those of the model's basis: each input's
functions are expanded again, by one-dimensional quadrature, in functions that are orthonormal for its distribution.
"""

from dataclasses import dataclass

import numpy as np

from locum.analysis.scenario import Scenario
from locum.errors import LocumError
from locum.forms import Products
from locum.forms.polynomial import Polynomial
from locum.forms.train import Train
from locum.inputs.polynomials import quadrature
from locum.numerics.arrays import Cube, IntMatrix, IntVector, Mask, Matrix, Vector
from locum.numerics.index_sets import substituted
from locum.numerics.polynomials import Family

_ROUNDING = 1e-12
_TAIL_SHARE = 1e-3  # an integral has not converged if its integrand is above this share of its peak at the last node
_MOST_ENTRIES = 2**24  # in the re-expanded multi-indices; beyond that, sampling is the cheaper way


@dataclass(frozen=True, eq=False)
class Expansion:
    """A sum of orthonormal terms: the inputs that each `involves`, and the `squares` of their coefficients."""

    mean: float
    involves: Mask
    squares: Vector

    @property
    def variance(self) -> float:
        return float(self.squares.sum())

    def split(self, factors: Mask) -> tuple[Vector, Vector, Matrix]:
        """First-order, total and pairwise variances of the `factors`, (factors, inputs)."""
        touches = (self.involves.astype(np.float32) @ factors.T.astype(np.float32)) > 0
        order = touches.sum(axis=1)
        pairs = touches[order == 2]
        second = (pairs.T * self.squares[order == 2]) @ pairs
        np.fill_diagonal(second, 0.0)
        return (self.squares * (order == 1)) @ touches, self.squares @ touches, second


@dataclass(frozen=True, eq=False)
class TrainMoments:
    """A function train's moments. For each input's matrix G, `varied` has `E[G ⊗ G]` and `averaged` `E[G] ⊗ E[G]`."""

    mean: float
    sources: IntVector
    varied: list[Matrix]
    averaged: list[Matrix]

    def _closed(self, subsets: Mask) -> Vector:
        """The closed Sobol variance of each subset of the inputs: the variance of the mean given that subset."""
        rows = np.ones((len(subsets) + 1, 1))
        given = np.vstack([subsets, np.zeros(subsets.shape[1], bool)])
        for j, varied, averaged in zip(self.sources, self.varied, self.averaged, strict=True):
            rows = np.where(given[:, j, None], rows @ varied, rows @ averaged)
        return np.maximum(rows[:-1, 0] - rows[-1, 0], 0.0)

    @property
    def variance(self) -> float:
        return float(self._closed(np.ones((1, self.sources.max() + 1), bool))[0])

    def split(self, factors: Mask) -> tuple[Vector, Vector, Matrix]:
        first = self._closed(factors)
        second = np.array([self._closed(factors | factor) for factor in factors]) - first - first[:, None]
        return first, np.maximum(self.variance - self._closed(~factors), 0.0), np.maximum(second, 0.0)


def decompositions(scenario: Scenario) -> list[Expansion | TrainMoments] | None:
    """Each output's decomposition. None unless all are untransformed polynomials and no points are left out."""
    if scenario.conditional:
        return None
    found: list[Expansion | TrainMoments] = []
    for output in range(len(scenario.model.outputs)):
        polynomial = Polynomial.of(scenario.model.form, output)
        if polynomial is None or polynomial.factor is not None:
            return None
        build = _train_moments if isinstance(polynomial.core, Train) else _expansion
        if (decomposition := build(polynomial, scenario)) is None:
            return None
        found.append(decomposition)
    return found


def _tables(polynomial: Polynomial, scenario: Scenario, source: int, degrees: IntVector) -> tuple[list[Matrix], Vector]:
    """The polynomials of each of an input's columns at its quadrature nodes, and the nodes' weights."""
    rule, core = quadrature(scenario.space.marginals[source]), polynomial.core
    z = polynomial.column_values(source, rule.nodes)
    columns = np.flatnonzero(polynomial.sources == source)
    families = [Family(core.a[j, : degrees[j] + 1], core.b[j, : degrees[j] + 1]) for j in columns]
    with np.errstate(all="ignore"):
        tables = [own.values(column) for own, column in zip(families, z.T, strict=True)]
        shares = tables[-1][-1] ** 2 * rule.weights
    marginal = scenario.space.marginals[source]
    if marginal.values is None and not marginal.bounded and not shares[[0, -1]].max() < _TAIL_SHARE * shares.max():
        raise LocumError(
            f"The model has degree {len(tables[-1]) - 1} in {scenario.model.input_names[source]!r}, and "
            f"the tail of {marginal} leaves that power no usable variance. Truncate the distribution, "
            "restrict to the data's region, or fit 'pce' with this distribution among its inputs."
        )
    return tables, rule.weights


def _expansion(polynomial: Polynomial, scenario: Scenario) -> Expansion | None:
    assert isinstance(polynomial.core, Products)
    by_column, coefficients = polynomial.terms()
    degrees, changes = by_column.max(axis=0), {}
    indices = np.zeros((len(by_column), len(scenario.space.marginals)), np.int16)
    for source in np.unique(polynomial.sources[degrees > 0]).tolist():
        tables, weights = _tables(polynomial, scenario, source, degrees)
        functions, indices[:, source] = _functions(tables, by_column[:, polynomial.sources == source])
        changes[source] = _orthonormalising(functions, weights)
    for source, change in changes.items():
        if np.count_nonzero(change, axis=1)[indices[:, source]].sum() * indices.shape[1] > _MOST_ENTRIES:
            return None
        indices, coefficients = substituted(indices, coefficients, source, change)
    varying = indices.any(axis=1)
    return Expansion(float(coefficients[~varying].sum()), indices[varying] > 0, coefficients[varying] ** 2)


def _functions(tables: list[Matrix], degrees: IntMatrix) -> tuple[Matrix, IntVector]:
    """The functions of one input that the terms use, the constant first, and which each term uses."""
    if len(tables) == 1:
        return tables[0], degrees[:, 0]
    used, which = np.unique(degrees, axis=0, return_inverse=True)
    return np.prod([table[k] for table, k in zip(tables, used.T, strict=True)], axis=0), which.ravel()


def _orthonormalising(functions: Matrix, weights: Vector) -> Matrix:
    """Row k expresses function k in orthonormal ones, of which the first is 1."""
    change = np.transpose(np.linalg.qr((functions * np.sqrt(weights)).T, mode="r"))
    change *= np.sign(change[0, 0])
    return np.where(np.abs(change) > _ROUNDING * np.abs(change).max(axis=1, keepdims=True), change, 0.0)


def _train_moments(polynomial: Polynomial, scenario: Scenario) -> TrainMoments | None:
    train = polynomial.core
    assert isinstance(train, Train)
    if (np.diff(polynomial.sources) < 0).any():  # an input's columns must be side by side
        return None
    sources, mean, varied, averaged = np.unique(polynomial.sources), np.ones(1), [], []
    for source in sources.tolist():
        tables, weights = _tables(polynomial, scenario, source, train.sizes - 1)
        cores = [train.cores[j] for j in np.flatnonzero(polynomial.sources == source)]
        matrices: Cube = np.tensordot(tables[0].T, cores[0], 1)
        for table, core in zip(tables[1:], cores[1:], strict=True):
            matrices = matrices @ np.tensordot(table.T, core, 1)
        if source == sources[0]:
            matrices = matrices * polynomial.weights[0]
        average = np.tensordot(weights, matrices, 1)
        square = np.tensordot(matrices * weights[:, None, None], matrices, (0, 0)).transpose(0, 2, 1, 3)
        averaged.append(np.kron(average, average))
        varied.append(square.reshape(averaged[-1].shape))
        mean = mean @ average
    return TrainMoments(float(mean[0]) + polynomial.offset, sources, varied, averaged)
