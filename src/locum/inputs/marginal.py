"""One input's probability distribution, as plain data that a model file can hold."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from locum.errors import LocumError
from locum.forms import register
from locum.inputs.families import frozen
from locum.numerics.arrays import Vector

# Quantiles are tabulated at these standard normal scores, which resolves both tails down to 1e-15.
SCORES = np.linspace(-8.0, 8.0, 2049)


@register("marginal")
@dataclass(frozen=True, eq=False)
class Marginal:
    """A distribution, by its `family`:

    - "uniform", with the parameters `low` and `high`;
    - the name of any other continuous distribution in `scipy.stats`, with SciPy's parameters;
    - "table": `values` are the lower end, the quantiles at `SCORES`, and the upper end;
    - "discrete": rising `values` and their `probabilities`.
    """

    family: str
    parameters: dict[str, float] = field(default_factory=dict)
    values: Vector | None = None
    probabilities: Vector | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.family, str) or not isinstance(self.parameters, dict):
            raise LocumError("A distribution needs a name and named parameters.")
        if not all(is_number(value) and math.isfinite(value) for value in self.parameters.values()):
            raise LocumError(f"The parameters must be finite numbers, not {self.parameters}.")
        if self.family == "table":
            _check_table(self.values)
        elif self.family == "discrete":
            _check_masses(self.values, self.probabilities)
        elif self.family == "uniform":
            if set(self.parameters) != {"low", "high"} or not self.support[0] < self.support[1]:
                raise LocumError(f"A range needs its low end below its high end, not {self.parameters}.")
        elif not self._valid_without_scipy() and np.isnan(self._scipy().support()).any():
            raise LocumError(f"{self} has parameters outside their allowed range.")

    def _valid_without_scipy(self) -> bool:
        """Whether this is a valid normal or log-normal. A model with those loads without the slow `scipy.stats`."""
        names = {"norm": {"loc", "scale"}, "lognorm": {"s", "loc", "scale"}}.get(self.family)
        return set(self.parameters) == names and all(self.parameters[key] > 0 for key in names - {"loc"})

    def _scipy(self) -> Any:
        return frozen(self.family, self.parameters)

    @classmethod
    def uniform(cls, low: float, high: float) -> Marginal:
        return cls("uniform", {"low": float(low), "high": float(high)})

    @classmethod
    def of_values(cls, values: Any, weights: Any) -> Marginal:
        """The discrete distribution with probabilities in proportion to `weights`. Impossible values are left out."""
        values, weights = np.asarray(values, float), np.asarray(weights, float)
        order = np.argsort(values)
        order = order[weights[order] > 1e-200]
        return cls("discrete", {}, values[order], weights[order] / weights.sum())

    def __str__(self) -> str:
        if self.discrete and len(self.masses()[0]) <= 6:
            return ", ".join(f"{value:g} ({100 * share:.3g}%)" for value, share in zip(*self.masses(), strict=True))
        if self.values is not None:
            return "{} on [{:g}, {:g}]".format(self.family, *self.support)
        return f"{self.family}({', '.join(f'{key}={value:g}' for key, value in self.parameters.items())})"

    @property
    def support(self) -> tuple[float, float]:
        if self.values is not None:
            return float(self.values[0]), float(self.values[-1])
        if self.family == "uniform":
            return self.parameters["low"], self.parameters["high"]
        if self.family in ("norm", "lognorm"):
            return (-math.inf if self.family == "norm" else self.parameters.get("loc", 0.0)), math.inf
        low, high = self._scipy().support()
        return float(low), float(high)

    @property
    def lognormal(self) -> bool:
        """Whether log x is normal."""
        return self.family == "lognorm" and self.parameters.get("loc", 0.0) == 0

    @property
    def discrete(self) -> bool:
        return self.family == "discrete"

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.support).all())

    def masses(self) -> tuple[Vector, Vector]:
        """The values of a discrete distribution, and their probabilities."""
        assert self.values is not None and self.probabilities is not None
        return self.values, self.probabilities

    @property
    def usual_values(self) -> Vector | None:
        """The values of a discrete distribution, without its far tails; None for a continuous one."""
        if self.values is None or self.probabilities is None:
            return None
        return self.values[self.probabilities > 1e-4 * self.probabilities.max()]

    def ppf(self, u: Any) -> np.ndarray:
        """The quantiles at probabilities `u`."""
        from scipy.special import ndtri

        u = np.asarray(u, dtype=float)
        if self.family == "uniform":
            low, high = self.support
            return np.clip(low + u * (high - low), low, high)
        if self.values is not None and self.probabilities is not None:
            return self.values[np.searchsorted(np.cumsum(self.probabilities)[:-1], u)]
        if self.family in ("table", "norm", "lognorm"):
            return np.where(u == 0, self.support[0], np.where(u == 1, self.support[1], self.at_scores(ndtri(u))))
        return np.asarray(self._scipy().ppf(u))

    def at_scores(self, scores: Any) -> np.ndarray:
        """The quantiles at standard normal `scores`. Unlike `ppf`, accurate far into the upper tail."""
        from scipy.special import ndtr

        z = np.asarray(scores, dtype=float)
        if self.family in ("norm", "lognorm"):
            standard = z if self.family == "norm" else np.exp(self.parameters["s"] * z)
            return self.parameters.get("loc", 0.0) + self.parameters.get("scale", 1.0) * standard
        if self.family in ("uniform", "discrete"):
            return self.ppf(ndtr(z))
        if self.values is not None:
            return _interpolated(self.values[1:-1], np.clip(z, SCORES[0], SCORES[-1]))
        return np.asarray(quantiles_at_scores(z, self._scipy().ppf, self._scipy().isf))

    def cdf(self, x: Any) -> np.ndarray:
        x = np.asarray(x, dtype=float)
        if self.family == "uniform":
            low, high = self.support
            return np.clip((x - low) / (high - low), 0.0, 1.0)
        if self.values is None:
            return np.asarray(self._scipy().cdf(x))
        if self.probabilities is not None:
            return np.append(0.0, np.cumsum(self.probabilities))[np.searchsorted(self.values, x, "right")]
        from scipy.special import ndtr

        return ndtr(np.interp(x, self.values[1:-1], SCORES, left=-np.inf, right=np.inf))

    @property
    def finite_variance(self) -> bool:
        if self.lognormal or self.family == "norm" or self.bounded:
            return True
        if self.values is None:
            return bool(np.isfinite(self._scipy().var()))
        # A table ends at a score of 8. If the variance is finite, scores beyond 7 contribute very little to it.
        quantiles = self.values[1:-1]
        shares = (quantiles - np.median(quantiles)) ** 2 * np.exp(-(SCORES**2) / 2)
        return bool(shares[np.abs(SCORES) > 7].sum() < 0.05 * shares.sum())


def nearest(values: Vector, x: Vector) -> Vector:
    """For each x, the nearest of the rising `values`."""
    return values[np.searchsorted(values[1:] / 2 + values[:-1] / 2, x)]


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _interpolated(quantiles: Vector, scores: np.ndarray) -> np.ndarray:
    """A table's quantiles between its scores. A step far larger than its neighbours is a range that has no
    probability, as between the parts of a mixture, so it is jumped and not interpolated."""
    from scipy.interpolate import PchipInterpolator

    steps = np.diff(quantiles)
    neighbours = np.pad(steps, 1, "edge")
    gaps = steps > 4 * (neighbours[:-2] + neighbours[2:])
    place = (scores - SCORES[0]) / (SCORES[1] - SCORES[0])
    step = np.minimum(np.nan_to_num(place).astype(int), len(steps) - 1)
    nearest = quantiles[step + (place - step > 0.5)]
    return np.where(gaps[step], nearest, PchipInterpolator(SCORES, quantiles)(scores))


def _is_vector(values: object) -> bool:
    return isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype == float and len(values) > 0


def _check_table(values: Any) -> None:
    sized = _is_vector(values) and len(values) == len(SCORES) + 2
    if not (sized and np.isfinite(values[1:-1]).all() and (values[1:] >= values[:-1]).all()):
        raise LocumError("The distribution's quantiles must be finite and must not fall.")
    if values[1] == values[-2]:
        raise LocumError("The distribution has no spread.")


def _check_masses(values: Any, probabilities: Any) -> None:
    if not (_is_vector(values) and _is_vector(probabilities) and len(values) == len(probabilities)):
        raise LocumError("A discrete distribution needs one probability for each of its values.")
    if not (np.isfinite(values).all() and (np.diff(values) > 0).all()):
        raise LocumError("The values of a discrete distribution must be finite and distinct.")
    if not ((probabilities > 0).all() and abs(probabilities.sum() - 1) < 1e-9):
        raise LocumError("The probabilities of a discrete distribution must be positive and add up to 1.")


def quantiles_at_scores(scores: np.ndarray, from_below: Callable[..., Any], from_above: Callable[..., Any]) -> Any:
    """Quantiles at standard normal scores, each taken from the nearer tail so that none is lost to rounding."""
    from scipy.special import ndtr

    quantiles, lower = np.empty(scores.shape), scores <= 0
    with np.errstate(all="ignore"):
        quantiles[lower] = from_below(ndtr(scores[lower]))
        quantiles[~lower] = from_above(ndtr(-scores[~lower]))
    return quantiles
