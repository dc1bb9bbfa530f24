"""A Gaussian process at settled hyperparameters, as forms."""

from dataclasses import replace

import numpy as np

from locum.errors import LocumError
from locum.forms import Affine, Form, KernelSum, Posterior, Products, chain, scaled, summed
from locum.forms.elementwise import EXP, constant, elementwise
from locum.numerics.arrays import IntVector, Matrix
from locum.numerics.least_squares import LeastSquares
from locum.techniques.gp.covariance import Values
from locum.techniques.gp.likelihood import Likelihood, Solved
from locum.training import Fit

# Huge weights of opposite signs magnify rounding, which differs between this library and an export's
# consumer. They are kept small enough for all to agree to this share of the output's spread.
AGREEMENT = 6e-8


def condition(
    likelihood: Likelihood, values: Values, held_out: IntVector | None = None, agreement: float = AGREEMENT
) -> Fit:
    """The posterior. `held_out` labels the rows; each is then also predicted without all of its label."""
    embedding, kernel = likelihood.covariance.form(values), likelihood.covariance.kernel(values)
    centres = embedding(likelihood.x).T
    solved, weights, jitter = _solve_soundly(likelihood, values, centres, agreement)
    kernels = KernelSum(kernel, centres)
    kernel_part = chain(embedding, likelihood.mean(values, kernels, weights))
    noise = likelihood.diagonal(values)[: len(likelihood.x)] + jitter
    posterior = Posterior(likelihood.x, noise, chain(embedding, kernels), likelihood.trend, kernel.diagonal)
    each = elementwise(1, sources=[0] * len(weights), gain=solved.variance)
    misses = None
    if held_out is not None:
        labels = held_out[likelihood.owners]
        misses = solved.regression.leave_out(labels)[0]
        misses[_deciding_trend(likelihood.basis, labels)] = np.nan
    return Fit(
        form=with_trend(kernel_part, likelihood.trend, solved.coefficients),
        variance=chain(posterior, each),
        noise=chain(noise_form(likelihood, values), each),
        held_out=None if misses is None else likelihood.y - misses[: len(likelihood.y)],
        details={"variance": solved.variance},
    )


def _deciding_trend(basis: Matrix, labels: IntVector) -> IntVector:
    """The few observations whose label alone decides a term of the trend, as the one run of a category does.
    Without them that term is free, and what the closed form gives for them is a ratio of rounding errors."""
    if len(basis) < 2:
        return np.empty(0, int)
    counts, trend = np.bincount(labels), LeastSquares.of(basis)
    groups = None if counts.max() == 1 else [np.flatnonzero(labels == k) for k in np.flatnonzero(counts)]
    deciding = np.flatnonzero(np.isnan(trend.held_out(np.ones((len(labels), 1)), len(trend.kept), groups)))
    return deciding if 2 * len(deciding) < len(labels) else deciding[:0]


def _solve_soundly(
    likelihood: Likelihood, values: Values, centres: Matrix, agreement: float
) -> tuple[Solved, Matrix, float]:
    """The solved system and its weights α, with the least extra nugget that keeps α sound."""
    jitter = 0.0
    while jitter < 1e6:
        matrix = likelihood.matrix(values, centres)
        matrix.reshape(-1)[:: len(matrix) + 1] *= 1 + jitter
        excess, sizes = 10.0, np.sqrt(matrix.diagonal())  # a derivative's covariances may be tiny
        if solved := likelihood.solve(values, matrix):
            weights = solved.regression.weights()
            excess = np.finfo(float).eps * np.linalg.norm(weights * sizes, axis=1).max() / agreement
            if excess < 1:
                return solved, weights, jitter
        del matrix, solved
        jitter = max(jitter, likelihood.jitter) * np.clip(np.nan_to_num(excess, nan=10.0), 2.5, 100.0)
    raise LocumError("The Gaussian process cannot be solved for these runs. Try another kernel or technique.")


def with_trend(kernel_part: Form, trend: Form | None, coefficients: Matrix) -> Form:
    if trend is None:
        return kernel_part
    if not isinstance(trend, Products):
        return summed([kernel_part, chain(trend, Affine(coefficients, np.zeros(len(coefficients))))])
    if not trend.degrees.any():
        return scaled(kernel_part, 1.0, coefficients[:, 0])
    return summed([kernel_part, replace(trend, coefficients=coefficients.T)])


def noise_form(likelihood: Likelihood, values: Values) -> Form:
    """The noise of a new observation, of typical weight, in units of σ²."""
    noise = likelihood.noise
    level = np.exp(values["nugget"][0]) * (noise.mean() if likelihood.known_noise else np.median(noise))
    if likelihood.noise_basis is None:
        return constant(likelihood.x.shape[1], level)
    exponent = chain(likelihood.noise_basis, Affine(values["spread"][None], np.zeros(1)))
    return chain(exponent, elementwise(1, EXP, knee=exponent(likelihood.x).max(), gain=level))
