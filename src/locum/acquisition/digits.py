"""Rounding suggested values to the digits that matter."""

from collections.abc import Callable

import numpy as np

from locum.domain.metric import coordinates
from locum.inputs import Variable
from locum.numerics.arrays import Vector

_STEPS = 2000  # the least number of values that rounding leaves in an input's range


def rounded_to(values: Vector, steps: Vector) -> Vector:
    """Each value rounded at the greatest power of ten that is within its step."""
    exponents = np.floor(np.log10(steps) + 1e-9)
    powers = 10.0 ** abs(exponents)  # exact, unlike their reciprocals
    return np.where(exponents < 0, np.rint(values * powers) / powers, np.rint(values / powers) * powers) + 0.0


def sensible_rounding(variable: Variable) -> Callable[[Vector], Vector]:
    """Rounding to decimal places for an even range, and in effect to significant digits for one of many decades."""
    knots = np.unique(variable.marginal.ppf(np.linspace(1e-3, 1 - 1e-3, 65)))
    steps = np.diff(knots) / np.diff(coordinates([variable], knots[:, None])[:, 0]) / _STEPS
    steps = np.maximum(steps, 1.0) if variable.whole else steps
    return lambda values: rounded_to(values, steps[np.searchsorted(knots[1:-1], values)])
