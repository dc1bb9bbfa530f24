"""Student's t fitted to held-out residuals. `ratios` are their squares over their predicted variances."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, stdtrit

from locum.numerics.arrays import Matrix, Vector

CLEAR_GAIN = 4.0  # the gain in log likelihood for which a further parameter is kept

_DEGREES_OF_FREEDOM = np.array([3.0, 4.5, 8.0, 20.0, 100.0])
_CONFORMAL_ROWS = 30


class Tails(NamedTuple):
    """Each output's variance is multiplied by its `scale`. A residual over its standard deviation is then `stretch`
    times Student's t with `freedom` degrees of freedom."""

    scale: Vector
    freedom: float
    stretch: float


def fit_tails(ratios: Matrix, independent: int) -> Tails:
    """The likeliest tails, widened for the doubt that so many `independent` rows leave."""
    fits = [_fit_scale(ratios, freedom) for freedom in _DEGREES_OF_FREEDOM]
    best = int(np.argmax([likelihood for likelihood, _ in fits]))
    freedom, scale = _DEGREES_OF_FREEDOM[best], fits[best][1]
    variance = freedom / (freedom - 2) * (1 + 2 / independent)
    freedom = 1 / (1 / freedom + 1 / independent)  # the scale is itself an estimate
    if independent >= _CONFORMAL_ROWS:  # the t's 95% quantile and the conformal one meet halfway
        conformal = np.quantile(ratios / scale, 0.95 * (1 + 1 / independent))
        scale = scale * np.sqrt(conformal) / stdtrit(freedom, 0.975)
    return Tails(scale * variance, freedom, variance**-0.5)


def log_likelihood(squares: Matrix, variances: Matrix) -> float:
    """How well these variances, at their best overall scale, explain the squared residuals."""
    return _fit_scale(squares / variances, 5.0)[0] - 0.5 * len(variances) * float(np.log(variances).mean())


def _fit_scale(ratios: Matrix, freedom: float) -> tuple[float, Vector]:
    """The greatest log likelihood and each column's squared scale, by expectation-maximisation."""
    scale = np.quantile(ratios, 0.7, axis=0, method="higher")
    for _ in range(8):
        scale = (ratios * (freedom + 1) / (freedom + ratios / scale)).mean(axis=0)
    level = gammaln((freedom + 1) / 2) - gammaln(freedom / 2) - 0.5 * np.log(freedom * scale).mean()
    return len(ratios) * (level - (freedom + 1) / 2 * np.log1p(ratios / (scale * freedom)).mean()), scale
