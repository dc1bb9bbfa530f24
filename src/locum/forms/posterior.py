"""The posterior variance of a Gaussian process, or of a linear least-squares fit."""

from dataclasses import dataclass

import numpy as np

from locum.errors import LocumError
from locum.forms.affine import Quadratic
from locum.forms.base import Derived, Form
from locum.forms.elementwise import FLOOR, elementwise
from locum.forms.joins import chain, stack
from locum.forms.registry import register
from locum.limits import require_memory
from locum.numerics.arrays import Matrix, Vector
from locum.numerics.lapack import factorise, invert_triangle, times_triangle

# Below this share of the prior, a kriging variance is rounding error and would differ between consumers.
_RESOLUTION = 1e-10


@register("posterior")
@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Derived):
    """`prior − kᵀK⁻¹k + rᵀ(HᵀK⁻¹H + ridge)⁻¹r` with `r = h − HᵀK⁻¹k` (Rasmussen and Williams, eq. 2.42).

    `kernels` gives k, the covariances of a point with the training `points`, and `trend` gives the basis h;
    K is k at the points plus `noise` on its diagonal. Without kernels this is the variance of weighted least
    squares. The factors are not stored: they are rebuilt on first use.
    """

    points: Matrix
    noise: Vector
    kernels: Form | None = None
    trend: Form | None = None
    prior: float = 0.0
    ridge: float = 0.0

    def check(self) -> None:
        self.require(self.points.size and len(self.noise) == len(self.points), "its shapes disagree")
        self.require({form.n_in for form in self.children} == {self.n_in}, "its bases do not fit its points")
        self.require(not self.kernels or self.kernels.n_out == len(self.points), "a point has no kernel")

    @property
    def n_in(self) -> int:
        return self.points.shape[1]

    @property
    def n_out(self) -> int:
        return 1

    def lower(self) -> Form:
        count = self.kernels.n_out if self.kernels else 0
        size = count + (self.trend.n_out if self.trend else 0)
        needed = 16.0 * size * max(size, len(self.points))
        require_memory(needed, "This model's error bar", "Use a larger machine, or fit 'sparse_gp'.")
        whitener = self._whitener(self.kernels) if self.kernels else None
        factor = np.zeros((size, size))
        if whitener is not None:
            factor[:count, :count] = whitener
        if self.trend:
            basis = self.trend(self.points).T.copy()
            if whitener is None:
                basis /= np.sqrt(np.maximum(self.noise, 1e-300))
            else:
                times_triangle(basis, whitener, transposed=True)
            information = basis @ basis.T
            own = self._inverse_factor(information, self.ridge + 1e-13 * information.diagonal().max())
            factor[count:, count:] = own
            if whitener is not None:
                factor[count:, :count] = -own @ times_triangle(basis, whitener)
        factor.flags.writeable = False  # so that the form takes it over without a copy
        quadratic = Quadratic(factor, np.where(np.arange(size) < count, -1.0, 1.0), self.prior)
        return chain(stack(self.children), quadratic, elementwise(1, FLOOR))

    def _whitener(self, kernels: Form) -> Matrix:
        return self._inverse_factor(kernels(self.points), np.maximum(self.noise, _RESOLUTION * self.prior))

    def _inverse_factor(self, matrix: Matrix, diagonal: Vector | float) -> Matrix:
        """L⁻¹ for `matrix + diagonal = L Lᵀ`, written over `matrix`. The diagonal is increased if it must be."""
        own = matrix.diagonal().copy()
        for growth in 100.0 ** np.arange(5):
            np.fill_diagonal(matrix, own + diagonal * growth)
            if factorise(matrix) and invert_triangle(matrix):
                for row in range(len(matrix)):
                    matrix[row, row + 1 :] = 0.0
                return matrix
            for row in range(len(matrix)):  # the upper triangle still holds the matrix
                matrix[row, :row] = matrix[:row, row]
        raise LocumError("This model has no error bar: its covariance matrix is not positive definite. Fit it again.")
