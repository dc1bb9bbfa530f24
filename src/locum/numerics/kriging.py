"""Kriging's linear algebra for a dense covariance matrix K (Rasmussen and Williams 2006, sections 2.2 and 2.7).

Arrays have a column for each observation: `y` has a row for each output, and a `trend` H one for each term.
"""

from dataclasses import dataclass

import numpy as np

from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.lapack import factorise, invert_factorised, over_triangle
from locum.numerics.leave_out import leave_groups_out


@dataclass(frozen=True, eq=False)
class Kriging:
    """A Gaussian process that is known at some points. The lower triangle of `factor` is L, where `K = L Lᵀ`."""

    factor: Matrix

    @staticmethod
    def of(covariance: Matrix, noise: Vector | float = 0.0) -> Kriging | None:
        """K is `covariance` plus `noise` on the diagonal, and is factorised in the place of `covariance`.
        None if it is not positive definite."""
        covariance.reshape(-1)[:: len(covariance) + 1] += noise
        return Kriging(covariance) if factorise(covariance) else None

    def whitened(self, rows: Matrix) -> Matrix:
        """L⁻¹ applied to each row."""
        return over_triangle(np.array(rows, float, order="C"), self.factor, transposed=True)

    def variance(self, prior: Vector | float, cross: Matrix) -> Vector:
        """The posterior variance at new points, with the mean known. `cross` has a row for each new point,
        of its covariances with the observations."""
        whitened = self.whitened(cross)
        return prior - np.vecdot(whitened, whitened)

    def covariance(self, prior: Matrix, cross: Matrix, other: Matrix | None = None) -> Matrix:
        """The posterior covariance among new points, or between them and those whose covariances are `other`."""
        whitened = self.whitened(cross)
        return prior - whitened @ (whitened if other is None else self.whitened(other)).T

    def leave_one_out_variance(self) -> Vector:
        """The variance of each observation given all the others, with the mean known."""
        return 1 / (self.whitened(np.eye(len(self.factor))) ** 2).sum(axis=1)

    def regress(self, y: Matrix, trend: Matrix | None = None) -> Regression:
        """The generalised least-squares fit of the trend, whose terms must be independent, to each output."""
        terms = 0 if trend is None else len(trend)
        whitened = self.whitened(y if trend is None else np.concatenate([trend, y]))
        basis, triangle = _orthonormal(whitened[:terms])
        along = whitened[terms:] @ basis.T
        coefficients = along / triangle if terms == 1 else np.linalg.solve(triangle, along.T).T
        half_log_determinant = np.log(self.factor.diagonal()).sum() + np.log(abs(triangle.diagonal())).sum()
        return Regression(self.factor, basis, whitened[terms:] - along @ basis, coefficients, half_log_determinant)


@dataclass(frozen=True, eq=False)
class Regression:
    """A trend fitted under K. The rows of `basis` are orthonormal and span L⁻¹H, and `residuals` is `L⁻¹(y − Hβ)`.
    `half_log_determinant` is that of K and of HᵀK⁻¹H together, as the restricted likelihood has them."""

    factor: Matrix
    basis: Matrix
    residuals: Matrix
    coefficients: Matrix
    half_log_determinant: float

    @property
    def squares(self) -> Vector:
        """`(y − Hβ)ᵀK⁻¹(y − Hβ)` for each output."""
        return np.einsum("on,on->o", self.residuals, self.residuals)

    def weights(self) -> Matrix:
        """`K⁻¹(y − Hβ)`, which multiplies the kernels in the posterior mean."""
        return over_triangle(self.residuals.copy(), self.factor)

    def leave_out(self, groups: IntVector) -> tuple[Matrix, Vector]:
        """As `leave_groups_out`. To save memory this overwrites the factor, so it must be the last call."""
        weights, trend = self.weights(), over_triangle(self.basis.copy(), self.factor)
        invert_factorised(self.factor)
        return leave_groups_out(weights.T, self.factor, trend, groups)


def _orthonormal(rows: Matrix) -> tuple[Matrix, Matrix]:
    """A QR factorisation of `rows.T`. The usual trend has one term, which needs no call to LAPACK."""
    if len(rows) < 2:
        norms = np.sqrt(rows @ rows.T)
        return rows / (norms if len(rows) else 1.0), norms
    basis, triangle = np.linalg.qr(rows.T)
    return basis.T.copy(), triangle
