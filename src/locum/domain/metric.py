"""Distances between points whose inputs have different units, span many decades, or are categories."""

from collections.abc import Sequence

import numpy as np

from locum.inputs import Input, Marginal, Variable
from locum.numerics.arrays import Matrix, Vector

_UNIFORM_STD = 12**-0.5
_LOG_UNIFORM = ("loguniform", "reciprocal")


def coordinates(variables: Sequence[Variable], points: Matrix, scales: Vector | None = None) -> Matrix:
    """Columns in which each input's range is about 1, and two categories are 1 apart, times the input's scale."""
    scales = np.ones(len(variables)) if scales is None else scales
    columns = [scale * _coordinate(each, x) for each, x, scale in zip(variables, points.T, scales, strict=True)]
    return np.nan_to_num(np.column_stack(columns), nan=0.5)


def variable_of(each: Input, seen: Vector | None) -> Variable:
    """A model's input with its declared distribution, or else with one that covers the values `seen` in the runs."""
    if each.marginal:
        return Variable(each.name, each.marginal, each.categories)
    if each.categories:
        tried = [label for code, label in enumerate(each.categories) if code not in each.untried]
        return Variable.of(each.name, tried, each.categories)
    low, high = float(each.low), float(each.high)
    if low == high:
        return Variable.of(each.name, low, ())
    return Variable(each.name, spanning(low, high, seen))


def spanning(low: float, high: float, seen: Vector | None) -> Marginal:
    """A uniform distribution; or a log-uniform one if the values `seen` crowd at the low end over many decades."""
    positive = np.empty(0) if seen is None else seen[seen > 0]
    if low < 0 or not len(positive):
        return Marginal.uniform(low, high)
    median, least = float(np.median(positive)), float(positive.min())
    if 0 < 20 * low < high and median < positive.max() / 4:
        return Marginal("loguniform", {"a": low, "b": high})
    if low == 0 and least < high and median < positive.max() / 20:  # such as doses, with a control at zero
        return Marginal("loguniform", {"a": least, "b": high + least, "loc": -least})
    return Marginal.uniform(low, high)


def _coordinate(variable: Variable, values: Vector) -> np.ndarray:
    from scipy.special import ndtri

    marginal = variable.marginal
    if variable.categories:
        return (values[:, None] == np.arange(len(variable.categories))) * 0.5**0.5
    low, high = marginal.support
    if marginal.discrete:  # by rank, so that choices such as 1e-12 and 1e-9 stay apart
        choices = marginal.masses()[0]
        return np.interp(values, choices, np.linspace(0, 1, len(choices)))
    if marginal.family in _LOG_UNIFORM:
        shift = marginal.parameters.get("loc", 0.0)
        return np.log(np.maximum(values - shift, 1e-300) / (low - shift)) / np.log((high - shift) / (low - shift))
    if np.isfinite(high - low) and 0.05 < (marginal.ppf(0.5) - low) / (high - low) < 0.95:
        return (values - low) / (high - low)
    return 0.5 + _UNIFORM_STD * np.clip(ndtri(marginal.cdf(values)), -8, 8)
