"""`moments`: the outputs' mean, variance, skewness and kurtosis."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from locum.analysis.exact import decompositions
from locum.analysis.result import Result
from locum.analysis.scenario import Scenario
from locum.model import Model
from locum.numerics.arrays import Matrix, Vector
from locum.sampling import pooled

_MOST_SAMPLES = 2**18


@dataclass(frozen=True, eq=False, repr=False)
class Moments(Result):
    """The outputs' moments: numbers if y was 1-D, and otherwise arrays by output.

    With `exact`, the mean and variance come from a polynomial's coefficients. Otherwise they are sampled,
    and `mean_error` and `variance_error` are the half-widths of their 95% intervals. The skewness, kurtosis
    and correlation are always sampled, on first use.
    """

    _count: int

    @cached_property
    def _draws(self) -> list[tuple[Matrix, Vector]]:
        return list(self.scenario.sampler.weighted_draws(self._count))

    @cached_property
    def _exact(self) -> Matrix | None:
        parts = decompositions(self.scenario)
        return None if parts is None else np.array([[part.mean, part.variance] for part in parts]).T

    @cached_property
    def _estimates(self) -> tuple[Matrix, Matrix]:
        """The means and variances, and their sampling errors."""
        if self._exact is not None:
            return self._exact, np.zeros_like(self._exact)
        origin = self._draws[0][0][0]  # so that a constant has no variance at all
        mean, mean_error = pooled([weights @ (values - origin) for values, weights in self._draws])
        variance, error = pooled([weights @ (values - origin - mean) ** 2 for values, weights in self._draws])
        return np.array([origin + mean, variance]), np.array([mean_error, error])

    @cached_property
    def _standardised(self) -> tuple[Matrix, Vector]:
        values, weights = map(np.concatenate, zip(*self._draws, strict=True))
        values, weights = values - values[0], weights / weights.sum()
        values -= weights @ values
        spread = np.sqrt(weights @ values**2)
        return values / np.where(spread > 0, spread, np.nan), weights

    def _standard_moment(self, power: int) -> Vector:
        values, weights = self._standardised
        return weights @ values**power

    @property
    def exact(self) -> bool:
        return self._exact is not None

    @property
    def mean(self) -> Any:
        return self._shaped(self._estimates[0][0])

    @property
    def variance(self) -> Any:
        return self._shaped(self._estimates[0][1])

    @property
    def std(self) -> Any:
        return self._shaped(np.sqrt(self._estimates[0][1]))

    @property
    def mean_error(self) -> Any:
        return self._shaped(self._estimates[1][0])

    @property
    def variance_error(self) -> Any:
        return self._shaped(self._estimates[1][1])

    @property
    def skewness(self) -> Any:
        return self._shaped(self._standard_moment(3))

    @property
    def kurtosis(self) -> Any:
        """The kurtosis, which is 3 for a normal distribution."""
        return self._shaped(self._standard_moment(4))

    @property
    def correlation(self) -> Matrix:
        """The correlation between the outputs: (outputs, outputs)."""
        values, weights = self._standardised
        return (values.T * weights) @ values

    def __repr__(self) -> str:
        how = "exact for the model" if self.exact else "sampled"
        columns = zip(self.outputs, np.ravel(self.mean), np.ravel(self.std), strict=True)
        return self._with_notices("\n".join(f"{name}: mean {m:.6g}, std {s:.6g} ({how})" for name, m, s in columns))


def moments(
    model: Model, inputs: Any = None, *, restrict: bool = False, samples: int | None = None, seed: int = 0
) -> Moments:
    """The moments of the outputs, for independent inputs.

    Args:
        inputs: Distributions that replace the model's own, in a list or by name. A number fixes an input.
        restrict: Leave out the inputs' probability where the model has no data or runs fail.
        samples: The number of quasi-random points, where sampling is needed. By default, fewer for a slower model.
    """
    scenario = Scenario.of(model, inputs, restrict, seed).checked()
    return Moments(scenario, scenario.replicate_size(samples, 1, _MOST_SAMPLES))
