"""Kriging's linear algebra where the covariance is a Kronecker product (Saatçi 2011, chapter 5)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.grids import along, along_all, outer, unfolded


@dataclass(frozen=True, eq=False)
class Kronecker:
    """`K = K₁ ⊗ K₂ ⊗ … + nugget · I` with a constant trend, in the eigenvectors of K, where it is `diagonal`.

    A node without a run gets a trend term of its own, which explains it away. With H the trend's basis
    and `HᵀK⁻¹H = RᵀR`, `triangle` is R and `explained` is `K⁻¹HR⁻¹`. Tables have an axis for each factor and
    then one for their columns.
    """

    eigenvalues: tuple[Vector, ...]
    eigenvectors: tuple[Matrix, ...]
    diagonal: np.ndarray
    explained: np.ndarray
    triangle: Matrix

    @staticmethod
    def of(matrices: Sequence[Matrix], nugget: float, holes: IntVector) -> Kronecker:
        """From each factor's kernel matrix. `holes` are the flat positions of the nodes without a run."""
        eigenvalues, eigenvectors = zip(*map(np.linalg.eigh, matrices), strict=True)
        eigenvalues = tuple(np.maximum(each, 0.0) for each in eigenvalues)
        diagonal = outer(eigenvalues)[..., None] + nugget
        trend = np.ones((1, 1 + len(holes)))
        for each, levels in zip(eigenvectors, np.unravel_index(holes, diagonal.shape[:-1]), strict=True):
            trend = trend[..., None, :] * np.column_stack([each.sum(axis=0), each[levels].T])
        spread = np.sqrt(diagonal)
        basis, triangle = np.linalg.qr((trend[0] / spread).reshape(-1, trend.shape[-1]))
        return Kronecker(eigenvalues, eigenvectors, diagonal, basis.reshape(trend.shape[1:]) / spread, triangle)

    @property
    def half_log_determinant(self) -> float:
        """Of K and of HᵀK⁻¹H together, as the restricted likelihood has them."""
        return float(0.5 * np.log(self.diagonal).sum() + np.log(abs(self.triangle.diagonal())).sum())

    def rotated(self, table: np.ndarray) -> np.ndarray:
        """A table of values at the nodes, in the eigenvectors of K."""
        return along_all([each.T for each in self.eigenvectors], table)

    def solve(self, rotated: np.ndarray) -> tuple[np.ndarray, Matrix]:
        """`K⁻¹(y − Hβ)`, and `Rβ` for the trend's generalised least-squares coefficients β."""
        explained = self.explained.reshape(-1, len(self.triangle))
        trend = explained.T @ rotated.reshape(len(explained), -1)
        return rotated / self.diagonal - (explained @ trend).reshape(rotated.shape), trend

    def leave_level_out(self, weights: np.ndarray, axis: int) -> Vector:
        """For each level of a factor, the mean squared error when the other levels predict it, with the trend
        held. This is Dubrule's formula, whose block of K⁻¹ is here diagonal in the other factors' eigenvectors."""
        eigenvectors = self.eigenvectors[axis]
        residuals = along(eigenvectors, weights, axis) / along(eigenvectors**2, 1 / self.diagonal, axis)
        return unfolded(residuals**2, axis).mean(axis=1)

    def other_eigenvalues(self, axis: int) -> np.ndarray:
        """The product of the eigenvalues of all factors but one, shaped to multiply a table."""
        return outer([np.ones(1) if k == axis else each for k, each in enumerate(self.eigenvalues)])[..., None]

    def compressed(self, weights: np.ndarray, tolerance: float) -> tuple[list[Matrix], np.ndarray]:
        """`Σ weights · φ₁ ⊗ φ₂ ⊗ …` as a small core times mixtures of each factor's φ (a truncated
        higher-order SVD), within an RMS `tolerance` at the nodes."""
        allowed = tolerance**2 * weights.size / len(self.eigenvalues)
        mixtures, core = [], weights * outer(self.eigenvalues)[..., None]
        for axis, eigenvalues in enumerate(self.eigenvalues):
            lines = unfolded(weights * self.other_eigenvalues(axis), axis)
            left, sizes, right = np.linalg.svd(eigenvalues[:, None] * lines, full_matrices=False)
            kept = max(int((np.cumsum(sizes[::-1] ** 2) > allowed).sum()), 1)
            # This is left/eigenvalues, without dividing by eigenvalues that are all rounding.
            mixtures.append(right[:kept] @ lines.T / np.maximum(sizes[:kept, None], 1e-300))
            core = along(left[:, :kept].T, core, axis)
        return mixtures, core
