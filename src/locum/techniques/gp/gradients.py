"""Gradient-enhanced kriging: known derivatives as further observations (Morris, Mitchell and Ylvisaker 1993).

For a radial kernel k(s) of the squared distance s, with δ = z − z′, the covariance of ∂f/∂z_j with f(z′) is
2k′δ_j, and with ∂f/∂z′_l it is −4k″δ_jδ_l − 2k′[j = l].
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locum.forms import Affine, Form, Kernel, KernelSum, chain, multiplied, stack, summed
from locum.forms.elementwise import elementwise
from locum.forms.kernels import Profile
from locum.numerics.arrays import Cube, IntVector, Matrix, Vector
from locum.numerics.lapack import times_symmetric
from locum.techniques.gp.covariance import Block, Values
from locum.techniques.gp.likelihood import Likelihood

_STEP = 1e-5


def _derivative(kernel: Kernel) -> tuple[float, float, Kernel]:
    """(a, b, g) such that `k′(s) = a · g(b² s)`, for a radial kernel k that takes gradients."""
    found = Profile(kernel.families[0], kernel.shapes[0]).derivative()
    assert found is not None
    a, b, profile = found
    return a, b, Kernel.radial(kernel.bounds[-1], profile.family, profile.shape)


@dataclass(frozen=True, eq=False, kw_only=True)
class GradientLikelihood(Likelihood):
    """The observations are the values, then each derivative in `gradients` that all outputs know.

    Derivatives have a nugget of their own, since a solver's adjoints are often rougher than its values.
    """

    gradients: Cube

    @cached_property
    def known(self) -> tuple[IntVector, IntVector]:
        """The row and the column of each known derivative."""
        rows, columns = np.nonzero(np.isfinite(self.gradients).all(axis=1))
        return rows, columns

    @cached_property
    def blocks(self) -> dict[str, Block]:
        return super().blocks | {"slope_nugget": super().blocks["nugget"]}

    @cached_property
    def basis(self) -> Matrix:
        if self.trend is None:
            return np.empty((0, len(self.observations)))
        values, slopes = self.trend.jacobian(self.x)
        return np.vstack([values, slopes[self.known[0], :, self.known[1]]]).T.copy()

    @cached_property
    def observations(self) -> Matrix:
        return np.vstack([self.y, self.gradients[self.known[0], :, self.known[1]]])

    @property
    def owners(self) -> IntVector:
        return np.append(np.arange(len(self.x)), self.known[0])

    def diagonal(self, values: Values) -> Vector:
        return np.append(super().diagonal(values), np.full(len(self.known[0]), np.exp(values["slope_nugget"][0])))

    def noise_derivatives(self, values: Values) -> dict[str, Matrix]:
        diagonal = self.diagonal(values)
        is_value = np.arange(len(diagonal)) < len(self.x)
        return {"nugget": (diagonal * is_value)[None], "slope_nugget": (diagonal * ~is_value)[None]}

    def matrix(self, values: Values, z: Matrix | None = None) -> Matrix:
        points, stretch = self._mapped(values)
        rows, columns = self.known
        kernel = self.covariance.kernel(values)
        a, b, once = _derivative(kernel)
        a2, b2, twice = _derivative(once)
        first = a * KernelSum(once, b * points.T)(b * points)[rows]
        second = a * a2 * b**2 * KernelSum(twice, b * b2 * points.T)(b * b2 * points)
        gaps = (points[rows, columns, None] - points.T[columns]) * stretch[:, None]
        count = len(points)
        matrix = np.zeros((count + len(rows),) * 2)
        matrix[:count, :count] = KernelSum(kernel, points.T)(points)
        matrix[count:, :count] = 2 * first * gaps
        block = matrix[count:, count:]
        block[:] = (4 * second[rows] * gaps)[:, rows] * gaps[:, rows].T
        for column in np.unique(columns):
            same = np.flatnonzero(columns == column)
            block[np.ix_(same, same)] -= 2 * first[np.ix_(same, rows[same])] * np.outer(stretch[same], stretch[same])
        return matrix

    def kernel_derivatives(
        self, values: Values, inverse: Matrix, explained: Matrix, own: Vector, alpha: Vector
    ) -> Matrix:
        """By central differences of the matrix, since the exact form would need the kernel's third derivative."""
        weights = np.tril(inverse - explained.T @ explained, -1)
        changes = np.zeros((sum(block.size for block in self.blocks.values()), 1 + len(alpha)))
        for name in self.covariance.blocks:
            for place, step in zip(self.places[name], _STEP * np.eye(len(values[name])), strict=True):
                change = self.matrix(values | {name: values[name] + step})
                change -= self.matrix(values | {name: values[name] - step})
                changes[place, 0] = np.vdot(weights, change) + 0.5 * change.diagonal() @ own
                changes[place, 1:] = times_symmetric(alpha[None], change)
        return changes / (2 * _STEP)

    def mean(self, values: Values, kernels: KernelSum, weights: Matrix) -> Form:
        """The posterior mean less the trend. The observed derivatives' part,
        Σ 2k′ β·(c − z), is a kernel sum for each of 1, z_1, z_2, ..."""
        points, stretch = self._mapped(values)
        count, inputs = points.shape
        a, b, once = _derivative(kernels.kernel)
        factors = Affine(np.eye(inputs + 1, inputs, -1), np.eye(inputs + 1)[0])
        parts = []
        for row in weights:
            beta = np.zeros(points.shape)
            beta[self.known] = 2 * a * row[count:] * stretch
            sums = KernelSum(once, b * points.T, np.vstack([(beta * points).sum(axis=1), -beta.T]))
            terms = multiplied(chain(elementwise(inputs, gain=b), sums), factors)
            parts.append(chain(terms, Affine(np.ones((1, inputs + 1)), np.zeros(1))))
        return summed([super().mean(values, kernels, weights[:, :count]), stack(parts)])

    def _mapped(self, values: Values) -> tuple[Matrix, Vector]:
        """The mapped points, and dz/dx for each known derivative."""
        points, slopes = self.covariance.form(values).push(self.x, np.ones((*self.x.shape, 1)))
        return points, slopes[*self.known, 0]
