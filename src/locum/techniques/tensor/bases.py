"""The functions that a factor's values are expanded in, and the roughness penalty of each."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from locum.forms import Affine, Form, Posterior, chain, scaled, stack
from locum.forms.elementwise import constant, elementwise
from locum.forms.tensor_product import Axis
from locum.limits import require_memory
from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.grids import Factor, Grid
from locum.techniques.tensor.splines import divided_differences, interpolant
from locum.techniques.tensor_gp.search import PROFILES, Process, likelihood_of, search
from locum.training import Job

_LONGEST_EXACT_SPECTRUM = 600  # levels; its cost is their cube
_UNEVEN, _GRADED = 5.0, 15.0  # empirical Lebesgue constants; steps of half a decade exceed both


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
        _, sizes, vectors = np.linalg.svd(self.roughness(order) @ np.eye(len(self.nodes)))
        return vectors[::-1], np.append(sizes**2, np.zeros(len(vectors) - len(sizes)))[::-1]


@dataclass(frozen=True, eq=False)
class Spline(Basis):
    """B-splines in one input: cubic and not-a-knot, or linear."""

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

    def stabilised(self, lines: Matrix) -> Spline:
        """Straight pieces if the nodes are so uneven that a cubic may oscillate, and it does on these lines."""
        if self._lebesgue_constant < _UNEVEN:
            return self
        linear = replace(self, degree=1)
        return self if self.held_out_error(lines) < 0.5 * linear.held_out_error(lines) else linear

    def held_out_error(self, lines: Matrix, levels: IntVector | None = None) -> float:
        """The summed squared error at inner levels that are left out in turn; by default, the three that have
        the most room around them."""
        t, total = self.nodes[:, 0], 0.0
        for level in 1 + np.argsort(t[:-2] - t[2:], kind="stable")[:3] if levels is None else levels:
            others = interpolant(np.delete(t, level), np.delete(lines, level, axis=0), self.degree)
            total += np.sum((others(t[level]) - lines[level]) ** 2)
        return total

    @cached_property
    def _lebesgue_constant(self) -> float:
        """An estimate of how much a cubic spline magnifies errors at the nodes. It is about 2 on even nodes."""
        t, signs = self.nodes[:, 0], np.random.default_rng(0).choice([-1.0, 1.0], (len(self.nodes), 8))
        return float(abs(interpolant(t, signs)((t[1:] + t[:-1]) / 2)).max())

    def roughness(self, order: int) -> Any:
        # On graded nodes, a penalty by distance would carry noise from narrow gaps across wide ones.
        t = np.linspace(-1, 1, len(self.nodes)) if self._lebesgue_constant > _GRADED else self.nodes[:, 0]
        order = min(order, len(t) - 1)
        return divided_differences(t, order) * np.sqrt(t[order:] - t[:-order])[:, None]

    def spectrum(self, order: int) -> tuple[Any, Vector]:
        """A long factor gets the cosine transform, which diagonalises differences on even nodes (Garcia 2010)."""
        if (count := len(self.nodes)) <= _LONGEST_EXACT_SPECTRUM:
            return super().spectrum(order)
        from scipy.fft import dct, idct
        from scipy.sparse.linalg import LinearOperator

        forward, back = (partial(each, axis=0, norm="ortho") for each in (dct, idct))
        transform = LinearOperator((count, count), forward, back, matmat=forward, rmatmat=back, dtype=float)
        return transform, (2 * np.sin(np.pi / 2 * np.arange(count) / count)) ** (2 * order)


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
class KernelBasis(Basis):
    """A kernel about each level and a constant: one Gaussian process, of which every line of the grid is a draw.

    The kernel matrix is ill-conditioned, and in a product of such bases the condition numbers would multiply. So
    if there are several, each is made `orthogonal`: its functions are the kernels' eigenfunctions, at the price of
    one more matrix product in every prediction.
    """

    process: Process
    nugget: float
    orthogonal: bool = False

    name = "gp"

    @staticmethod
    def untuned(nodes: Matrix, numeric: list[bool]) -> KernelBasis:
        count, columns = nodes.shape
        require_memory(8.0 * count**2 * (3 * columns + 8), f"A factor of {count} levels", "Use 'sparse_gp'.")
        factor = Factor(tuple(range(columns)), np.arange(count), count)
        likelihood = likelihood_of(Grid((factor,), (factor,)), nodes, nodes[:, :1], numeric, warp=True)
        values = {name: np.full(block.size, block.start) for name, block in likelihood.blocks.items()}
        return KernelBasis(nodes, Process(likelihood, values, -np.inf), 1e-8)

    def tuned(self, lines: Matrix, noisy: bool, job: Job) -> KernelBasis:
        if np.ptp(lines, axis=0).max() < 1e-12:  # the factor has no effect
            return self
        likelihood = replace(self.process.likelihood, y=lines)
        process = search(likelihood, PROFILES, replace(job, exact=not noisy, start={}))
        # Noise is smoothed out of the values beforehand, so a little of its nugget suffices for a stable solve.
        return replace(self, process=process, nugget=0.01 * np.exp(process.values["nugget"][0]) + likelihood.jitter)

    @property
    def axis(self) -> Axis:
        return Axis(self.features.n_out)

    @cached_property
    def kernels(self) -> Form:
        return chain(self.process.embedding, self.process.kernels[0])

    @cached_property
    def features(self) -> Form:
        kernels = self.kernels
        if self.orthogonal:
            matrix, _, vectors = self._contrasts
            kernels = chain(kernels, Affine(vectors.T, -matrix.mean(axis=0) @ vectors))
        return stack([constant(self.nodes.shape[1], 1.0), kernels])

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
        eigenvalues, vectors = np.linalg.eigh(centred.T @ matrix @ centred)
        return matrix, np.maximum(eigenvalues, self.nugget), centred @ vectors

    def coefficients(self, lines: Matrix) -> Matrix:
        matrix, eigenvalues, vectors = self._contrasts
        components = vectors.T @ lines / eigenvalues[:, None]
        if self.orthogonal:
            return np.vstack([lines.mean(axis=0), components])
        weights = vectors @ components
        return np.vstack([(lines - matrix @ weights).mean(axis=0), weights])

    def roughness(self, order: int) -> Matrix:
        _, eigenvalues, vectors = self._contrasts
        return vectors.T / np.sqrt(eigenvalues + 1e-9 * eigenvalues[-1])[:, None]
