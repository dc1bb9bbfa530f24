"""The functions that a factor's values are expanded in, and how rough a line of values is for each."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from locum.forms import Affine, Form, Posterior, chain, scaled, stack
from locum.forms.elementwise import constant, elementwise
from locum.forms.tensor_product import Axis
from locum.limits import require_memory
from locum.numerics.arrays import Matrix, Vector
from locum.numerics.grids import Factor, Grid
from locum.techniques.tensor.splines import divided_differences, interpolant
from locum.techniques.tensor_gp.search import PROFILES, Process, likelihood_of, search
from locum.training import Job

_LONGEST_SMOOTHED = 600  # levels; a spectrum costs their cube
_UNEVEN, _GRADED = 5.0, 15.0  # empirical amplifications; half-decade steps pass both


@dataclass(frozen=True, eq=False)
class Basis:
    """For one factor, whose levels are the rows of `nodes`."""

    nodes: Matrix

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def axis(self) -> Axis:
        raise NotImplementedError

    @property
    def features(self) -> Form:
        """From the factor's columns to what the axis takes."""
        raise NotImplementedError

    def coefficients(self, lines: Matrix) -> Matrix:
        """From each column of values at the nodes."""
        raise NotImplementedError

    def roughness(self, order: int) -> Any:
        """D, dense or sparse, such that ‖Dv‖² penalises the values v. Only splines heed `order`."""
        raise NotImplementedError

    def spectrum(self, order: int) -> tuple[Any, Vector]:
        """The eigenvectors of DᵀD in rows, and its rising eigenvalues (Demmler and Reinsch's basis)."""
        from scipy import sparse

        if len(self.nodes) > _LONGEST_SMOOTHED:
            return sparse.eye_array(len(self.nodes), format="csr"), np.zeros(len(self.nodes))
        _, sizes, vectors = np.linalg.svd(self.roughness(order) @ np.eye(len(self.nodes)))
        return vectors[::-1], np.append(sizes**2, np.zeros(len(vectors) - len(sizes)))[::-1]


@dataclass(frozen=True, eq=False)
class Spline(Basis):
    degree: int = 3

    @property
    def name(self) -> str:
        return "spline" if self.degree == 3 else "piecewise_linear"

    @cached_property
    def axis(self) -> Axis:
        return Axis(len(self.nodes), interpolant(self.nodes[:, 0], self.nodes, self.degree).t)

    @property
    def features(self) -> Form:
        return elementwise(1)

    def coefficients(self, lines: Matrix) -> Matrix:
        if 4 * len(self.nodes) < min(lines.shape[1], 400):  # a product is far quicker than many solves
            return self.coefficients(np.eye(len(self.nodes))) @ lines
        return interpolant(self.nodes[:, 0], lines, self.degree).c

    def steadied(self, lines: Matrix) -> Spline:
        """Straight pieces if the nodes are so uneven that a cubic may swing, and it does on these lines."""
        if self._amplification < _UNEVEN:
            return self
        t, misses = self.nodes[:, 0], {1: 0.0, 3: 0.0}
        for level in 1 + np.argsort(t[:-2] - t[2:])[:3]:  # those with the most room around them
            for degree in misses:
                others = interpolant(np.delete(t, level), np.delete(lines, level, axis=0), degree)
                misses[degree] += np.sum((others(t[level]) - lines[level]) ** 2)
        return self if misses[3] < 0.5 * misses[1] else replace(self, degree=1)

    @cached_property
    def _amplification(self) -> float:
        """About how much a cubic spline magnifies errors at the nodes (its Lebesgue constant): 2 if even."""
        t, signs = self.nodes[:, 0], np.random.default_rng(0).choice([-1.0, 1.0], (len(self.nodes), 8))
        return float(abs(interpolant(t, signs)((t[1:] + t[:-1]) / 2)).max())

    def roughness(self, order: int) -> Any:
        # On graded nodes, a penalty by distance would carry noise from narrow gaps across wide ones.
        t = np.linspace(-1, 1, len(self.nodes)) if self._amplification > _GRADED else self.nodes[:, 0]
        order = min(order, len(t) - 1)
        return divided_differences(t, order) * np.sqrt(t[order:] - t[:-order])[:, None]


@dataclass(frozen=True, eq=False)
class Linear(Basis):
    """Least squares on a constant and the columns. For a category's indicators, that is a value for each."""

    name = "linear"

    @cached_property
    def interpolates(self) -> bool:
        few = len(self.nodes) <= self.axis.size
        return few and np.linalg.matrix_rank(self.features(self.nodes), 1e-6) == len(self.nodes)

    @property
    def axis(self) -> Axis:
        return Axis(self.nodes.shape[1] + 1)

    @cached_property
    def features(self) -> Form:
        count = self.nodes.shape[1]
        return Affine(np.eye(count + 1, count, -1), np.append(1.0, -self.nodes.mean(axis=0)))

    def coefficients(self, lines: Matrix) -> Matrix:
        return np.linalg.pinv(self.features(self.nodes), 1e-10) @ lines

    def roughness(self, order: int) -> Matrix:
        kept = self.features(self.nodes)[:, : 1 if self.interpolates else None]
        left, sizes, _ = np.linalg.svd(kept)
        return left[:, (sizes > 1e-10 * sizes[0]).sum() :].T


@dataclass(frozen=True, eq=False)
class Kriging(Basis):
    """A kernel about each level and a constant: one process, of which every line of the grid is a draw."""

    process: Process
    nugget: float

    name = "gp"

    @staticmethod
    def untuned(nodes: Matrix, numeric: list[bool]) -> Kriging:
        count, columns = nodes.shape
        require_memory(8.0 * count**2 * (3 * columns + 8), f"A factor of {count} levels", "Use 'sparse_gp'.")
        factor = Factor(tuple(range(columns)), np.arange(count), count)
        likelihood = likelihood_of(Grid((factor,), (factor,)), nodes, nodes[:, :1], numeric, warp=True)
        values = {name: np.full(block.size, block.start) for name, block in likelihood.blocks.items()}
        return Kriging(nodes, Process(likelihood, values, -np.inf), 1e-8)

    def tuned(self, lines: Matrix, noisy: bool, job: Job) -> Kriging:
        if np.ptp(lines, axis=0).max() < 1e-12:  # the factor has no effect
            return self
        likelihood = replace(self.process.likelihood, y=lines)
        process = search(likelihood, PROFILES, replace(job, exact=not noisy, start={}))
        # Noise is smoothed out of the values beforehand, so a little of its nugget keeps the solve calm.
        return Kriging(self.nodes, process, 0.01 * np.exp(process.values["nugget"][0]) + likelihood.jitter)

    @property
    def axis(self) -> Axis:
        return Axis(len(self.nodes) + 1)

    @cached_property
    def kernels(self) -> Form:
        return chain(self.process.embedding, self.process.kernels[0])

    @property
    def features(self) -> Form:
        return stack([constant(self.nodes.shape[1], 1.0), self.kernels])

    @property
    def variance(self) -> Form:
        one, noise = constant(self.nodes.shape[1], 1.0), np.full(len(self.nodes), self.nugget)
        level = self.process.likelihood.solve(self.process.values).squares.mean() / (len(self.nodes) - 1)
        return scaled(Posterior(self.nodes, noise, self.kernels, one, prior=1.0), level)

    @cached_property
    def _contrasts(self) -> tuple[Matrix, Vector, Matrix]:
        """The kernel matrix, and its eigenvalues and eigenvectors among the values that sum to zero."""
        matrix = self.kernels(self.nodes) + self.nugget * np.eye(len(self.nodes))
        centred = np.linalg.qr(np.ones((len(matrix), 1)), "complete")[0][:, 1:]
        roots, vectors = np.linalg.eigh(centred.T @ matrix @ centred)
        return matrix, np.maximum(roots, self.nugget), centred @ vectors

    def coefficients(self, lines: Matrix) -> Matrix:
        matrix, roots, vectors = self._contrasts
        weights = vectors @ (vectors.T @ lines / roots[:, None])
        return np.vstack([(lines - matrix @ weights).mean(axis=0), weights])

    def roughness(self, order: int) -> Matrix:
        _, roots, vectors = self._contrasts
        return vectors.T / np.sqrt(roots + 1e-9 * roots[-1])[:, None]
