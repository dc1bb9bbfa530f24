"""The restricted likelihood and average information of `gp.likelihood`, computed from the Kronecker structure."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from locum.forms import Kernel, KernelSum
from locum.forms.kernels import KERNELS
from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.grids import Grid, along, unfolded
from locum.numerics.kronecker import Kronecker
from locum.techniques.gp.covariance import Values
from locum.techniques.gp.likelihood import TYPICAL_VARIANCE, Derivatives, Likelihood, most_probable_variance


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
            family, shape, _ = KERNELS[profile]
            kernel = replace(Kernel.radial(len(span), family, shape), shares=share[None], additive=False)
            kernels.append(KernelSum(kernel, z[span, :size]))
        return kernels

    def solve(self, values: Values) -> GridSolved:  # type: ignore[override]
        matrices = [kernel(kernel.centres.T) for kernel in self.kernels(values)]
        system = Kronecker.of(matrices, self.nugget(values), self.holes)
        weights, trend = system.solve(system.rotated(self._table))
        squares = (weights**2 * system.diagonal).reshape(self.grid.size, -1).sum(axis=0)
        total, freedom = squares.sum(), (len(self.y) - 1) * len(squares)
        variance = float(most_probable_variance(total, freedom))
        value = len(squares) * system.half_log_determinant + variance / TYPICAL_VARIANCE
        value += 0.5 * (freedom * np.log(2 * np.pi * variance) + total / variance)
        means = np.linalg.solve(system.triangle, trend)[:1].T
        return GridSolved(system, weights, means, squares, np.float64(variance), value)

    def derivatives(self, values: Values, solved: GridSolved) -> Derivatives:  # type: ignore[override]
        system, outputs = solved.system, len(solved.squares)
        alpha, inverse = solved.weights / np.sqrt(solved.variance), 1 / system.diagonal
        size = sum(block.size for block in self.blocks.values())
        traces, variates = np.zeros(size), np.zeros((size, *alpha.shape))
        for axis, (eigenvectors, derivatives) in enumerate(
            zip(system.eigenvectors, self._matrix_derivatives(values), strict=True)
        ):
            others = system.other_eigenvalues(axis)
            explained = unfolded(system.explained * np.sqrt(others), axis)
            precision = np.diag(unfolded(others * inverse, axis).sum(axis=1)) - explained @ explained.T
            weighted = alpha * others
            for place, derivative in derivatives:
                rotated = eigenvectors.T @ derivative @ eigenvectors
                traces[place] += np.vdot(precision, rotated)
                variates[place] += along(rotated, weighted, axis)
        place, nugget = self.places["nugget"][0], np.exp(values["nugget"][0])
        traces[place] = nugget * (inverse.sum() - np.sum(system.explained**2))
        variates[place] = nugget * alpha
        cross = 0.5 * variates.reshape(size, -1) @ alpha.ravel()
        trend = system.explained.reshape(self.grid.size, -1).T @ variates.reshape(size, self.grid.size, -1)
        variates *= np.sqrt(inverse)
        whitened, trend = variates.reshape(size, -1), trend.reshape(size, -1)
        by_variance = 0.5 * solved.squares.sum() / solved.variance + solved.variance / TYPICAL_VARIANCE
        information = 0.5 * (whitened @ whitened.T - trend @ trend.T) - np.outer(cross, cross) / by_variance
        return Derivatives(0.5 * outputs * traces - cross, information)

    def _matrix_derivatives(self, values: Values) -> Iterator[list[tuple[int, Matrix]]]:
        """For each factor, the hyperparameters that its matrix depends on, each with the matrix's derivative."""
        sensitivities = self.covariance.mapped(values, self._levels)[1]
        shares, share_slopes = self.covariance.shares(values)
        for k, (span, kernel) in enumerate(zip(self.spans, self.kernels(values), strict=True)):
            matrix, slopes = kernel.jacobian(kernel.centres.T)
            derivatives = [(self.places["shares"][k], (matrix - 1) * (share_slopes[k, k] / shares[k]))]
            for name, entries, rows, rates in sensitivities:
                for entry, row, rate in zip(entries, rows.tolist(), rates, strict=True):
                    if row in span:
                        half = slopes[:, :, row - span.start] * rate[: len(matrix), None]
                        derivatives.append((self.places[name][entry], half + half.T))
            yield derivatives

    @cached_property
    def _levels(self) -> Matrix:
        """Each column's values at its factor's levels, repeated to one length."""
        return np.array([np.resize(column, max(self.grid.shape)) for nodes in self.nodes for column in nodes.T])

    @cached_property
    def _table(self) -> np.ndarray:
        return self.grid.table(self.y)
