"""A Gaussian process at settled hyperparameters, as forms."""

from dataclasses import replace

import numpy as np

from locum.errors import LocumError
from locum.forms import Affine, Form, KernelSum, Posterior, Products, chain, scaled, summed
from locum.forms.elementwise import EXP, constant, elementwise
from locum.numerics.arrays import Matrix
from locum.numerics.lapack import invert_factorised, over_triangle
from locum.techniques.gp.covariance import Values
from locum.techniques.gp.likelihood import Likelihood, Solved
from locum.training import Fit

# Huge weights of opposite signs magnify rounding, which differs between this library and an export's
# consumer. They are kept small enough for all to agree to this share of the output's spread.
_AGREEMENT = 4e-8


def condition(likelihood: Likelihood, values: Values, held_out: bool = False) -> Fit:
    """The posterior. `held_out` adds leave-one-out predictions, at these hyperparameters."""
    embedding, kernel = likelihood.covariance.form(values), likelihood.covariance.kernel(values)
    centres = embedding(likelihood.x).T
    solved, weights, jitter = solve_soundly(likelihood, values, centres)
    kernels = KernelSum(kernel, centres)
    mean = with_trend(
        chain(embedding, replace(kernels, weights=weights)), likelihood.trend, solved.coefficients
    )
    noise = likelihood.diagonal(values)[: len(likelihood.x)] + jitter
    posterior = Posterior(likelihood.x, noise, chain(embedding, kernels), likelihood.trend, kernel.diagonal)
    each = elementwise(1, sources=[0] * len(weights), gain=solved.variance)
    return Fit(
        form=mean,
        variance=chain(posterior, each),
        noise=chain(_noise_form(likelihood, values), each),
        held_out=likelihood.y - _left_out_residuals(solved, weights) if held_out else None,
    )


def solve_soundly(likelihood: Likelihood, values: Values, centres: Matrix) -> tuple[Solved, Matrix, float]:
    """The solved system and its weights α, with the least extra nugget that keeps α sound."""
    for growth in (0.0, *4.0 ** np.arange(1, 24)):
        matrix = likelihood.matrix(values, centres)
        matrix.reshape(-1)[:: len(matrix) + 1] *= 1 + growth * likelihood.jitter
        if solved := likelihood.solve(values, matrix):
            weights = over_triangle(solved.residuals.copy(), solved.factor)
            if np.finfo(float).eps * np.linalg.norm(weights, axis=1).max() < _AGREEMENT:
                return solved, weights, growth * likelihood.jitter
        del matrix, solved
    raise LocumError("The Gaussian process cannot be solved for these runs. Try another kernel or technique.")


def with_trend(kernel_part: Form, trend: Form | None, coefficients: Matrix) -> Form:
    if trend is None:
        return kernel_part
    if not isinstance(trend, Products):
        return summed([kernel_part, chain(trend, Affine(coefficients, np.zeros(len(coefficients))))])
    if not trend.degrees.any():
        return scaled(kernel_part, 1.0, coefficients[:, 0])
    return summed([kernel_part, replace(trend, coefficients=coefficients.T)])


def _noise_form(likelihood: Likelihood, values: Values) -> Form:
    """The noise of a new observation, of typical weight, in units of σ²."""
    noise = likelihood.noise[: len(likelihood.x)]
    level = np.exp(values["nugget"][0]) * (noise.mean() if likelihood.known_noise else np.median(noise))
    if likelihood.noise_basis is None:
        return constant(likelihood.x.shape[1], level)
    exponent = Affine(values["spread"][None], np.zeros(1))
    highest = chain(likelihood.noise_basis, exponent)(likelihood.x).max()
    return chain(likelihood.noise_basis, exponent, elementwise(1, EXP, knee=highest, gain=level))


def _left_out_residuals(solved: Solved, weights: Matrix) -> Matrix:
    return weights.T / left_out_precision(solved)[:, None]


def left_out_precision(solved: Solved) -> np.ndarray:
    """P's diagonal: σ² over the variance of each row given the others (Dubrule 1983). Uses up the factor."""
    trend = over_triangle(solved.basis.copy(), solved.factor)
    invert_factorised(solved.factor)
    return np.maximum(solved.factor.diagonal() - np.einsum("qn,qn->n", trend, trend), 1e-300)
