"""The dense process's restricted likelihood and average information, in a few passes over a grid."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from locum.forms import Kernel, KernelSum
from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.grids import Grid, along, unfolded
from locum.numerics.kronecker import Kronecker
from locum.techniques.gp.covariance import PROFILES, Values
from locum.techniques.gp.likelihood import Likelihood, Slopes

_TYPICAL_VARIANCE = 1e5  # the mean of σ²'s exponential prior; far above it, rounding swamps the weights


class GridSolved(NamedTuple):
    """`weights` are α in the eigenvectors, `squares` is yᵀα for each output, and all share one `variance`."""

    system: Kronecker
    weights: np.ndarray
    coefficients: Matrix
    squares: Vector
    variance: np.float64
    value: float


@dataclass(frozen=True, eq=False, kw_only=True)
class GridLikelihood(Likelihood):
    """The covariance is a product with one group for each factor, and reads the columns factor by factor."""

    grid: Grid
    profiles: tuple[str, ...]

    @cached_property
    def nodes(self) -> list[Matrix]:
        return self.grid.nodes(self.x)

    @cached_property
    def holes(self) -> IntVector:
        return np.flatnonzero(~self.grid.seen)

    @cached_property
    def spans(self) -> list[range]:
        """Each factor's columns, in the covariance's order."""
        ends = np.cumsum([len(factor.columns) for factor in self.grid.factors]).tolist()
        return [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    def nugget(self, values: Values) -> float:
        return float(np.exp(values["nugget"][0]) + self.jitter)

    def kernels(self, values: Values) -> list[KernelSum]:
        """For each factor, from its mapped columns to the covariances with its levels."""
        z, shares = self.covariance.mapped(values, self._levels)[0], self.covariance.shares(values)[0]
        kernels = []
        for span, size, profile, share in zip(self.spans, self.grid.shape, self.profiles, shares, strict=True):
            kernel = replace(Kernel.radial(len(span), *PROFILES[profile]), shares=share[None], additive=False)
            kernels.append(KernelSum(kernel, z[span, :size]))
        return kernels

    def solve(self, values: Values) -> GridSolved:  # type: ignore[override]
        matrices = [kernel(kernel.centres.T) for kernel in self.kernels(values)]
        system = Kronecker.of(matrices, self.nugget(values), self.holes)
        weights, trend = system.solve(system.rotated(self._table))
        squares = (weights**2 * system.diagonal).reshape(self.grid.size, -1).sum(axis=0)
        total, freedom = squares.sum(), (len(self.y) - 1) * len(squares)
        variance = max(2 * total / (freedom + np.sqrt(freedom**2 + 8 * total / _TYPICAL_VARIANCE)), 1e-28)
        value = len(squares) * system.half_log_determinant + variance / _TYPICAL_VARIANCE
        value += 0.5 * (freedom * np.log(2 * np.pi * variance) + total / variance)
        means = np.linalg.solve(system.triangle, trend)[:1].T
        return GridSolved(system, weights, means, squares, np.float64(variance), value)

    def slopes(self, values: Values, solved: GridSolved) -> Slopes:  # type: ignore[override]
        system, outputs = solved.system, len(solved.squares)
        alpha, inverse = solved.weights / np.sqrt(solved.variance), 1 / system.diagonal
        size = sum(block.size for block in self.blocks.values())
        traces, pushes = np.zeros(size), np.zeros((size, *alpha.shape))
        for axis, (vectors, changes) in enumerate(zip(system.vectors, self._changes(values), strict=True)):
            others = system.other_roots(axis)
            explained = unfolded(system.explained * np.sqrt(others), axis)
            precision = np.diag(unfolded(others * inverse, axis).sum(axis=1)) - explained @ explained.T
            weighted = alpha * others
            for place, change in changes:
                rotated = vectors.T @ change @ vectors
                traces[place] += np.vdot(precision, rotated)
                pushes[place] += along(rotated, weighted, axis)
        place, nugget = self.places["nugget"][0], np.exp(values["nugget"][0])
        traces[place] = nugget * (inverse.sum() - np.sum(system.explained**2))
        pushes[place] = nugget * alpha
        cross = 0.5 * pushes.reshape(size, -1) @ alpha.ravel()
        trend = system.explained.reshape(self.grid.size, -1).T @ pushes.reshape(size, self.grid.size, -1)
        pushes *= np.sqrt(inverse)
        whitened, trend = pushes.reshape(size, -1), trend.reshape(size, -1)
        by_variance = 0.5 * solved.squares.sum() / solved.variance + solved.variance / _TYPICAL_VARIANCE
        information = 0.5 * (whitened @ whitened.T - trend @ trend.T) - np.outer(cross, cross) / by_variance
        return Slopes(0.5 * outputs * traces - cross, information)

    def _changes(self, values: Values) -> Iterator[list[tuple[int, Matrix]]]:
        """For each factor, the hyperparameters that move its matrix, each with the matrix's derivative."""
        directions = self.covariance.mapped(values, self._levels)[1]
        shares, share_slopes = self.covariance.shares(values)
        for k, (span, kernel) in enumerate(zip(self.spans, self.kernels(values), strict=True)):
            matrix, slopes = kernel.jacobian(kernel.centres.T)
            changes = [(self.places["shares"][k], (matrix - 1) * (share_slopes[k, k] / shares[k]))]
            for name, entries, rows, rates in directions:
                for entry, row, rate in zip(entries, rows.tolist(), rates, strict=True):
                    if row in span:
                        half = slopes[:, :, row - span.start] * rate[: len(matrix), None]
                        changes.append((self.places[name][entry], half + half.T))
            yield changes

    @cached_property
    def _levels(self) -> Matrix:
        """Each column's values at its factor's levels, repeated to one length."""
        return np.array([np.resize(column, max(self.grid.shape)) for nodes in self.nodes for column in nodes.T])

    @cached_property
    def _table(self) -> np.ndarray:
        return self.grid.table(self.y)
