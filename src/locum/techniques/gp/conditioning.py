"""The posterior of a Gaussian process at given hyperparameters, as forms."""

from dataclasses import replace

import numpy as np

from locum.errors import LocumError
from locum.forms import Affine, Form, Kernel, KernelSum, Posterior, Products, chain, scaled, summed
from locum.forms.elementwise import EXP, constant, elementwise
from locum.forms.kernels import MATERN
from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.kriging import Kriging
from locum.numerics.least_squares import LeastSquares
from locum.techniques.gp.covariance import Values
from locum.techniques.gp.likelihood import Likelihood, Solved
from locum.training import Fit, Sample

# Huge weights of opposite signs magnify rounding, which differs between this library and an export's
# consumer. They are kept small enough for all to agree to this share of the output's spread.
AGREEMENT = 6e-8
EXACT = 2e-10  # the same for an interpolant, with room for rounding under the 1e-8 that users are promised


def condition(
    likelihood: Likelihood, values: Values, groups: IntVector | None = None, agreement: float = AGREEMENT
) -> tuple[Fit, Vector]:
    """The posterior, and σ² for each output. With `groups`, each row is also predicted without its group."""
    embedding, kernel = likelihood.covariance.form(values), likelihood.covariance.kernel(values)
    centres = embedding(likelihood.x).T
    solved, weights, jitter = _solve_with_jitter(likelihood, values, centres, agreement)
    kernels = KernelSum(kernel, centres)
    kernel_part = chain(embedding, likelihood.mean(values, kernels, weights))
    noise = likelihood.diagonal(values)[: len(likelihood.x)] + jitter
    posterior = Posterior(likelihood.x, noise, chain(embedding, kernels), likelihood.trend, kernel.diagonal)
    each_output = elementwise(1, sources=[0] * len(weights), gain=solved.variance)
    held_out = None
    if groups is not None:
        groups = groups[likelihood.owners]
        residuals = solved.regression.leave_out(groups)[0]
        residuals[_deciding_trend(likelihood.basis, groups)] = np.nan
        held_out = likelihood.y - residuals[: len(likelihood.y)]
    fit = Fit(
        form=with_trend(kernel_part, likelihood.trend, solved.coefficients),
        variance=chain(posterior, each_output),
        noise=chain(_noise_form(likelihood, values), each_output),
        held_out=held_out,
    )
    return fit, solved.variance


def interpolating(mean: Form, sample: Sample) -> Form:
    """The mean, made to pass through every run. A smooth kernel needs a nugget against rounding, and so misses
    the runs by a little. A rough kernel, which needs none, interpolates those residuals."""
    residuals = sample.y - mean(sample.x)
    if abs(residuals).max() < EXACT:
        return mean
    rows, columns = sample.x.shape
    stretch = elementwise(columns, gain=rows ** (1 / columns) / np.sqrt(columns))
    for smoothness in (1.5, 0.5):
        kernels = KernelSum(Kernel.radial(columns, MATERN, smoothness), stretch(sample.x).T)
        if kriging := Kriging.of(kernels(stretch(sample.x))):
            weights = kriging.regress(residuals.T).weights()
            if np.finfo(float).eps * abs(weights).max() < EXACT:
                return summed([mean, chain(stretch, replace(kernels, weights=weights))])
    raise LocumError(
        "Some runs are nearly repeated with different outputs, so no exact fit exists. Leave out exact=True."
    )


def with_trend(kernel_part: Form, trend: Form | None, coefficients: Matrix) -> Form:
    """The kernels' part of the mean plus the trend, whose `coefficients` have a row for each output."""
    if trend is None:
        return kernel_part
    if not isinstance(trend, Products):
        return summed([kernel_part, chain(trend, Affine(coefficients, np.zeros(len(coefficients))))])
    if not trend.degrees.any():
        return scaled(kernel_part, 1.0, coefficients[:, 0])
    return summed([kernel_part, replace(trend, coefficients=coefficients.T)])


def _deciding_trend(basis: Matrix, groups: IntVector) -> IntVector:
    """The few observations whose group alone decides a term of the trend, as the one run of a category does.
    Without them that term is free, and their leave-out residuals are ratios of rounding errors."""
    if len(basis) < 2:
        return np.empty(0, int)
    counts, trend = np.bincount(groups), LeastSquares.of(basis)
    folds = None if counts.max() == 1 else [np.flatnonzero(groups == k) for k in np.flatnonzero(counts)]
    deciding = np.flatnonzero(np.isnan(trend.held_out(np.ones((len(groups), 1)), len(trend.kept), folds)))
    return deciding if 2 * len(deciding) < len(groups) else deciding[:0]


def _solve_with_jitter(
    likelihood: Likelihood, values: Values, centres: Matrix, agreement: float
) -> tuple[Solved, Matrix, float]:
    """The solved system, its weights α, and the least extra nugget that keeps their rounding within `agreement`."""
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


def _noise_form(likelihood: Likelihood, values: Values) -> Form:
    """The noise variance of a new observation, of typical weight, in units of σ²."""
    noise = likelihood.noise
    level = np.exp(values["nugget"][0]) * (noise.mean() if likelihood.known_noise else np.median(noise))
    if likelihood.noise_basis is None:
        return constant(likelihood.x.shape[1], level)
    exponent = chain(likelihood.noise_basis, Affine(values["noise_slopes"][None], np.zeros(1)))
    return chain(exponent, elementwise(1, EXP, knee=exponent(likelihood.x).max(), gain=level))
