"""The restricted likelihood (REML) of a Gaussian process, with the trend and the variance integrated out.

With K = R + diag(noise) in units of the variance σ², H the trend's basis,
P = K⁻¹ − K⁻¹H(HᵀK⁻¹H)⁻¹HᵀK⁻¹ and α = Py, the negative log likelihood is
½ log|K| + ½ log|HᵀK⁻¹H| + ½ (n − p) log σ² + yᵀα/2σ², and its derivative along K' is ½ tr((P − ααᵀ/σ²) K').
Its curvature is taken as the average information ½ (K'α)ᵀP(K''α)/σ² (Gilmour, Thompson and Cullis 1995),
which costs little more than the gradient and saves most of a quasi-Newton method's steps.
The vectors K'α are their working variates.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from locum.forms import Form, Kernel, KernelSum
from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.kriging import Kriging, Regression
from locum.numerics.lapack import invert_factorised, over_triangle, times_symmetric
from locum.numerics.threads import in_threads
from locum.techniques.gp.covariance import Block, Covariance, Values
from locum.techniques.gp.loops import differentiate, fill_covariance

# The mean of an exponential prior on σ², in units of the outputs' variance. Without it a smooth response drives σ² and
# the length scales up together until the matrix is all rounding error.
TYPICAL_VARIANCE = 1e5
_THREADED_ROWS = 700
_STRIPES = 8  # fixed, so that sums do not depend on the number of cores


class Solved(NamedTuple):
    """The fitted trend, σ² for each output, and the negative log likelihood."""

    regression: Regression
    variance: Vector
    value: float

    @property
    def coefficients(self) -> Matrix:
        return self.regression.coefficients


class Derivatives(NamedTuple):
    """The gradient of the negative log likelihood, and the average information, which stands for its Hessian."""

    gradient: Vector
    information: Matrix


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The likelihood of the outputs `y` at the points `x`, as a function of the hyperparameters.

    The noise variance of row i is `σ² · nugget · noise[i]`, times `exp(noise_slopes · noise_basis(x))` if there is
    such a basis. With `known_noise`, it is `noise[i]` itself, so that σ² is 1/nugget. A `variance` fixes σ².
    """

    covariance: Covariance
    x: Matrix
    y: Matrix
    trend: Form | None
    noise: Vector
    known_noise: bool = False
    variance: float | None = None
    noise_basis: Form | None = None

    @cached_property
    def blocks(self) -> dict[str, Block]:
        blocks = self.covariance.blocks | {"nugget": Block(1, np.log(1e-4), -12.0, 15.0, np.log(1e-17), 7.0, 3.0)}
        if self.noise_basis:
            blocks["noise_slopes"] = Block(self.noise_basis.n_out, 0.0, 0.0, 1.0, -8.0, 8.0, 1.0)
        return blocks

    @cached_property
    def places(self) -> dict[str, IntVector]:
        """Where each block lies in the vector of all hyperparameters."""
        ends = np.cumsum([block.size for block in self.blocks.values()])
        return {name: np.arange(end - b.size, end) for (name, b), end in zip(self.blocks.items(), ends, strict=True)}

    @cached_property
    def basis(self) -> Matrix:
        """H, transposed."""
        return self.trend(self.x).T.copy() if self.trend else np.empty((0, len(self.x)))

    @property
    def observations(self) -> Matrix:
        return self.y

    @property
    def owners(self) -> IntVector:
        """The row behind each observation."""
        return np.arange(len(self.x))

    @cached_property
    def jitter(self) -> float:
        """The least nugget that keeps a smooth kernel's matrix positive definite in rounded arithmetic."""
        return 2e-15 + 1e-16 * len(self.observations)

    def diagonal(self, values: Values) -> Vector:
        """Each observation's noise in units of σ²."""
        noise = self.noise * np.exp(values["nugget"][0])
        return noise * np.exp(self._noise_terms @ values["noise_slopes"]) if self.noise_basis else noise

    def matrix(self, values: Values, z: Matrix | None = None) -> Matrix:
        """The lower triangle of R; for the mapped points `z`, if given."""
        z = self.covariance.mapped(values, self._u)[0] if z is None else z
        kernel = self.covariance.kernel(values)
        matrix = np.empty((len(self.x), len(self.x)))
        in_threads(partial(_over_pairs, fill_covariance, z, kernel, (matrix,)), self._stripes)
        return matrix

    def solve(self, values: Values, matrix: Matrix | None = None) -> Solved | None:
        """The likelihood, with the trend and σ² at their best. None if rounding leaves K without a factor."""
        matrix = self.matrix(values) if matrix is None else matrix
        if (kriging := Kriging.of(matrix, self.diagonal(values) + self.jitter * matrix.diagonal())) is None:
            return None
        regression = kriging.regress(self.observations.T, self.basis)
        squares, freedom = regression.squares, len(matrix) - len(self.basis)
        variance = most_probable_variance(squares, freedom)
        if self.known_noise or self.variance:
            variance[:] = self.variance or np.exp(-values["nugget"][0])
        value = len(squares) * regression.half_log_determinant
        value += 0.5 * (freedom * np.log(2 * np.pi * variance) + squares / variance).sum()
        value += 0.0 if self.known_noise or self.variance else variance.sum() / TYPICAL_VARIANCE
        return Solved(regression, variance, float(value))

    def derivatives(self, values: Values, solved: Solved) -> Derivatives:
        """The derivatives by all hyperparameters. To save memory, this overwrites the factor in `solved`."""
        regression = solved.regression
        terms, outputs = len(regression.basis), len(regression.residuals)
        scaled = regression.residuals / np.sqrt(outputs * solved.variance)[:, None]
        explained = over_triangle(np.vstack([regression.basis, scaled]), regression.factor)
        alpha = explained[terms:].sum(axis=0)  # outputs are independent, so one mixture stands for all
        inverse = regression.factor
        invert_factorised(inverse)
        own = inverse.diagonal() - np.einsum("qn,qn->n", explained, explained)
        derivatives = self.kernel_derivatives(values, inverse, explained, own, alpha)
        gradient, variates = derivatives[:, 0].copy(), derivatives[:, 1:].copy()
        for name, derivative in self.noise_derivatives(values).items():
            gradient[self.places[name]] = 0.5 * derivative @ own
            variates[self.places[name]] = derivative * alpha
        along = variates @ explained[:terms].T
        information = 0.5 * (times_symmetric(variates, inverse) @ variates.T - along @ along.T)
        # The derivative by log σ² is K' = K, whose terms follow from PKP = P.
        cross, square = 0.5 * variates @ alpha, 0.5 * float(np.sum(scaled.sum(axis=0) ** 2))
        if self.known_noise and not self.variance:
            nugget = self.places["nugget"][0]
            gradient[nugget] -= 0.5 * (len(alpha) - terms - np.sum(scaled**2))
            information[nugget] -= cross
            information[:, nugget] -= cross
            information[nugget, nugget] += square
        elif not self.variance:
            information -= np.outer(cross, cross) / (square + solved.variance.mean() / TYPICAL_VARIANCE)
        return Derivatives(outputs * gradient, outputs * information)

    def noise_derivatives(self, values: Values) -> dict[str, Matrix]:
        """The diagonal's derivatives by each block that affects the noise alone."""
        diagonal = self.diagonal(values)[None]
        return {"nugget": diagonal} | ({"noise_slopes": diagonal * self._noise_terms.T} if self.noise_basis else {})

    def kernel_derivatives(
        self, values: Values, inverse: Matrix, explained: Matrix, own: Vector, alpha: Vector
    ) -> Matrix:
        """A row for each hyperparameter: ½ tr(W K'), then K'α. W is `inverse − explainedᵀ explained`, and
        `own` is its diagonal."""
        z, sensitivities = self.covariance.mapped(values, self._u)
        kernel = self.covariance.kernel(values)
        moved = np.concatenate([each.rows for each in sensitivities])
        rates = np.vstack([each.rates for each in sensitivities])
        by_share = self.covariance.shares(values)[1]
        shared, shaped = len(by_share) * bool(by_share.size), "shape" in values
        count = len(moved) + shared + shaped
        given = inverse, explained, alpha, moved, np.searchsorted(kernel.bounds, moved, "right") - 1, rates, shaped

        def sweep(rows: IntVector) -> Matrix:
            traces, sums = np.zeros(count), np.zeros((count, len(alpha)))
            _over_pairs(differentiate, z, kernel, (*given, traces, sums), rows)
            return np.column_stack([traces, sums])

        derivatives = np.sum(in_threads(sweep, self._stripes), axis=0)
        chain_rule = np.zeros((sum(block.size for block in self.blocks.values()), count))
        owners = np.concatenate([self.places[each.name][each.entries] for each in sensitivities])
        chain_rule[owners, np.arange(len(moved))] = 1.0
        if shared:
            shares = slice(len(moved), len(moved) + shared)
            chain_rule[self.places["shares" if "shares" in values else "rough_share"], shares] = by_share.T
            derivatives[shares] += kernel.additive * np.append(0.5 * own.sum(), alpha)  # they move the diagonal too
        if shaped:
            chain_rule[self.places["shape"], -1] = kernel.shapes[0]
        return chain_rule @ derivatives

    def mean(self, values: Values, kernels: KernelSum, weights: Matrix) -> Form:
        """The posterior mean less the trend, as a function of the mapped points."""
        return replace(kernels, weights=weights)

    @cached_property
    def _u(self) -> Matrix:
        return self.x.T.copy()

    @cached_property
    def _noise_terms(self) -> Matrix:
        assert self.noise_basis is not None
        return self.noise_basis(self.x)

    @cached_property
    def _stripes(self) -> list[IntVector]:
        count = _STRIPES if len(self.x) >= _THREADED_ROWS else 1
        return [np.arange(first, len(self.x), count) for first in range(count)]


def most_probable_variance(squares: Vector, freedom: float) -> Vector:
    """σ² under its prior, from the generalised sums of squares and their degrees of freedom."""
    variance = 2 * squares / (freedom + np.sqrt(freedom**2 + 8 * squares / TYPICAL_VARIANCE))
    return np.maximum(variance, 1e-28)  # a trend may explain all


def _over_pairs(loop: Callable[..., None], z: Matrix, kernel: Kernel, more: tuple, rows: IntVector) -> None:
    centres = np.array(z, order="C")
    centres.flags.writeable = False  # typed as a form's are, so that `kernel_row` is compiled once
    loop(z.T.copy(), centres, *kernel.arguments, *map(np.empty, kernel.scratch(z.shape[1])), rows, *more)
