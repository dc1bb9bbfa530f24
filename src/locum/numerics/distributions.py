"""One input's probability distribution, as plain data that a model file can hold."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from locum.errors import LocumError, listing
from locum.numerics.arrays import Vector

# Quantiles are tabulated at these standard normal scores, which resolves both tails down to 1e-15.
SCORES = np.linspace(-8.0, 8.0, 2049)

_MOST_ATOMS = 100_000
_ALIASES = {
    "normal": "norm",
    "gaussian": "norm",
    "lognormal": "lognorm",
    "gumbel": "gumbel_r",
    "weibull": "weibull_min",
    "triangular": "triang",
    "exponential": "expon",
}
_FORMS = (
    "Give a (low, high) pair, a SciPy distribution such as stats.norm(0, 1), or a mapping such as "
    '{"distribution": "norm", "loc": 0, "scale": 1}.'
)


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
        if not all(_is_number(value) and math.isfinite(value) for value in self.parameters.values()):
            raise LocumError(f"The parameters must be finite numbers, not {self.parameters}.")
        if self.family == "table":
            _check_table(self.values)
        elif self.family == "discrete":
            _check_atoms(self.values, self.probabilities)
        elif self.family == "uniform":
            if set(self.parameters) != {"low", "high"} or not self.support[0] < self.support[1]:
                raise LocumError(f"A range needs its low end below its high end, not {self.parameters}.")
        elif not self._plainly_valid() and np.isnan(self._scipy().support()).any():
            raise LocumError(f"{self} has parameters outside their allowed range.")

    def _plainly_valid(self) -> bool:
        """Whether this is a sound normal or log-normal, which a model can load without `scipy.stats`."""
        names = {"norm": {"loc", "scale"}, "lognorm": {"s", "loc", "scale"}}.get(self.family)
        return set(self.parameters) == names and all(self.parameters[key] > 0 for key in names - {"loc"})

    def _scipy(self) -> Any:
        return _frozen(self.family, tuple(self.parameters.items()))

    @classmethod
    def uniform(cls, low: float, high: float) -> Marginal:
        return cls("uniform", {"low": float(low), "high": float(high)})

    def __str__(self) -> str:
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
            return np.where(u == 0, self.support[0], np.where(u == 1, self.support[1], self.at(ndtri(u))))
        return np.asarray(self._scipy().ppf(u))

    def at(self, scores: Any) -> np.ndarray:
        """The quantiles at standard normal `scores`. Unlike `ppf`, accurate far into the upper tail."""
        from scipy.special import ndtr

        z = np.asarray(scores, dtype=float)
        if self.family in ("norm", "lognorm"):
            standard = z if self.family == "norm" else np.exp(self.parameters["s"] * z)
            return self.parameters.get("loc", 0.0) + self.parameters.get("scale", 1.0) * standard
        if self.family in ("uniform", "discrete"):
            return self.ppf(ndtr(z))
        if self.values is not None:
            from scipy.interpolate import PchipInterpolator

            return PchipInterpolator(SCORES, self.values[1:-1])(np.clip(z, SCORES[0], SCORES[-1]))
        return _quantiles_at(z, self._scipy().ppf, self._scipy().isf)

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
        if self.lognormal or self.family == "norm" or np.isfinite(self.support).all():
            return True
        if self.values is None:
            return bool(np.isfinite(self._scipy().var()))
        # A table cannot say for sure, but a finite variance owes next to nothing to the farthest tails.
        quantiles = self.values[1:-1]
        shares = (quantiles - np.median(quantiles)) ** 2 * np.exp(-(SCORES**2) / 2)
        return bool(shares[np.abs(SCORES) > 7].sum() < 0.05 * shares.sum())


def as_marginal(spec: object, name: object) -> Marginal:
    """The distribution that the user gave for the input `name`, in any of the forms that locum takes."""
    try:
        if isinstance(spec, Marginal):
            return spec
        if isinstance(spec, Mapping):
            return _from_mapping(dict(spec))
        if isinstance(spec, tuple | list | np.ndarray):
            return _from_pair(spec)
        return _from_scipy(spec)
    except LocumError as error:
        raise LocumError(f"Input {str(name)!r}: {error}") from None


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_vector(values: object) -> bool:
    return isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype == float and len(values) > 0


def _check_table(values: Any) -> None:
    sized = _is_vector(values) and len(values) == len(SCORES) + 2
    if not (sized and np.isfinite(values[1:-1]).all() and (values[1:] >= values[:-1]).all()):
        raise LocumError("The distribution's quantiles must be finite and must not fall.")
    if values[1] == values[-2]:
        raise LocumError("The distribution has no spread.")


def _check_atoms(values: Any, probabilities: Any) -> None:
    if not (_is_vector(values) and _is_vector(probabilities) and len(values) == len(probabilities)):
        raise LocumError("A discrete distribution needs one probability for each of its values.")
    if not (np.isfinite(values).all() and (np.diff(values) > 0).all()):
        raise LocumError("The values of a discrete distribution must be finite and distinct.")
    if not ((probabilities > 0).all() and abs(probabilities.sum() - 1) < 1e-9):
        raise LocumError("The probabilities of a discrete distribution must be positive and add up to 1.")


def _generator(family: str) -> Any:
    """SciPy's distribution of that name. No other object in `scipy.stats` can be reached this way."""
    from scipy import stats

    generator = vars(stats).get(family)
    if not isinstance(generator, stats.rv_continuous | stats.rv_discrete):
        raise LocumError(
            f"SciPy has no distribution {family!r}. Common ones are uniform, norm, lognorm, beta, gamma, "
            "gumbel_r, triang, truncnorm and weibull_min."
        )
    return generator


def _parameter_names(generator: Any) -> list[str]:
    from scipy import stats

    shapes = (generator.shapes or "").replace(",", " ").split()
    return [*shapes, "loc"] if isinstance(generator, stats.rv_discrete) else [*shapes, "loc", "scale"]


@lru_cache(maxsize=256)
def _frozen(family: str, parameters: tuple[tuple[str, float], ...]) -> Any:
    generator, given = _generator(family), dict(parameters)
    names = _parameter_names(generator)
    if not set(names) - {"loc", "scale"} <= set(given) <= set(names):
        raise LocumError(f"{family} takes the parameters {listing(names)}, not {listing(given) or 'none'}.")
    return generator(**given)


def _from_pair(pair: Any) -> Marginal:
    if getattr(pair, "ndim", 1) != 1 or len(pair) != 2 or not all(map(_is_number, pair)):
        raise LocumError(f"{pair!r} is not a distribution. {_FORMS}")
    if not -math.inf < pair[0] < pair[1] < math.inf:
        raise LocumError(f"The range ({pair[0]:g}, {pair[1]:g}) must be finite, with its low end first.")
    return Marginal.uniform(*pair)


def _from_mapping(entries: dict[Any, Any]) -> Marginal:
    """SciPy's parameters; or `low` and `high`; or `mean` and `std`; or `values` and `probabilities`."""
    family = str(entries.pop("distribution", "discrete" if "values" in entries else "uniform")).lower()
    family = _ALIASES.get(family, family)
    if family == "discrete":
        return _from_values(entries)
    if not entries or not all(map(_is_number, entries.values())):
        raise LocumError(f"The parameters must be numbers, not {entries}. {_FORMS}")
    if family == "uniform" and not set(entries) & {"loc", "scale", "mean", "std"}:
        if set(entries) != {"low", "high"}:
            raise LocumError(f"A range takes low and high, not {listing(entries)}. {_FORMS}")
        return _from_pair((entries["low"], entries["high"]))
    if {"mean", "std"} <= set(entries) and not {"loc", "scale"} & set(entries):
        entries = _matching_moments(family, entries.pop("mean"), entries.pop("std"), entries)
    return _from_scipy(_frozen(family, tuple(entries.items())))


def _from_values(entries: dict[Any, Any]) -> Marginal:
    lists = all(np.ndim(entry) == 1 and all(map(_is_number, entry)) for entry in entries.values())
    if not (lists and {"values"} <= set(entries) <= {"values", "probabilities"}):
        raise LocumError("A discrete distribution takes lists of numbers: values, and maybe probabilities.")
    values = np.array(entries["values"], dtype=float)
    chances = np.array(entries.get("probabilities", np.ones_like(values) / len(values)), dtype=float)
    order = np.argsort(values)
    return Marginal("discrete", {}, values[order], chances[order] if len(chances) == len(order) else chances)


def _matching_moments(family: str, mean: float, std: float, shapes: dict[str, float]) -> dict[str, float]:
    if not std > 0 or (family == "lognorm" and not mean > 0):
        raise LocumError(f"No {family} distribution has mean {mean:g} and std {std:g}.")
    if family == "lognorm" and not shapes:
        variance = math.log1p((std / mean) ** 2)
        return {"s": math.sqrt(variance), "scale": mean * math.exp(-variance / 2)}
    standard = _frozen(family, tuple(shapes.items()))
    scale = std / float(standard.std())
    return {**shapes, "loc": mean - scale * float(standard.mean()), "scale": scale}


def _from_scipy(spec: Any) -> Marginal:
    from scipy import stats

    if isinstance(spec, stats.rv_continuous | stats.rv_discrete):  # as rv_histogram and rv_discrete give
        if spec.shapes:
            raise LocumError(f"{spec.name} needs its parameters: {spec.shapes}.")
        spec = spec()
    if isinstance(spec, stats.distributions.rv_frozen):
        return _from_frozen(spec)
    # SciPy does not export the base classes of its newer distributions.
    bases = {base.__name__ for base in type(spec).__mro__}
    if "_ProbabilityDistribution" not in bases:
        raise LocumError(f"{spec!r} is not a distribution. {_FORMS}")
    _check_single(spec.support())
    if "DiscreteDistribution" in bases:
        return _whole_numbers(spec.icdf(1e-15), spec.iccdf(1e-15), spec.support(), spec.pmf)
    return _from_quantiles(spec.support(), spec.icdf, spec.iccdf)


def _check_single(support: Any) -> None:
    if np.size(support[0]) != 1:
        raise LocumError("This is an array of distributions. Give one distribution for each input.")
    if np.isnan(support).any():
        raise LocumError("The distribution has parameters outside their allowed range.")


def _from_frozen(frozen: Any) -> Marginal:
    from scipy import stats

    _check_single(frozen.support())
    generator = frozen.dist
    given = {"loc": 0.0} | dict(zip(_parameter_names(generator), frozen.args, strict=False)) | frozen.kwds
    if isinstance(generator, stats.rv_discrete):
        if "xk" in vars(generator):
            return _atoms(generator.xk + given["loc"], generator.pk)
        return _whole_numbers(frozen.ppf(1e-15), frozen.ppf(1 - 1e-15), frozen.support(), frozen.pmf)
    named = type(vars(stats).get(generator.name)) is type(generator)
    if not named or not all(np.isfinite(value) for value in given.values()):
        return _from_quantiles(frozen.support(), frozen.ppf, frozen.isf)
    if generator.name == "uniform":
        return _from_pair(frozen.support())
    return Marginal(generator.name, {key: float(given.get(key, 1.0)) for key in _parameter_names(generator)})


def _whole_numbers(first: float, last: float, support: Any, pmf: Any) -> Marginal:
    if not last - first < _MOST_ATOMS:
        raise LocumError(f"The distribution has over {_MOST_ATOMS:,} likely values. Use a continuous one.")
    tail = min(4 * round(last - first) + 20, 2000)  # polynomials of high degree live far beyond likely values
    first, last = max(first - tail, support[0]), min(last + tail, support[1])
    values = first + np.arange(round(last - first) + 1.0)
    return _atoms(values, pmf(values))


def _atoms(values: Vector, chances: Vector) -> Marginal:
    likely = chances > 1e-200
    return Marginal("discrete", {}, values[likely].astype(float), chances[likely] / chances.sum())


def _quantiles_at(scores: np.ndarray, from_below: Any, from_above: Any) -> np.ndarray:
    from scipy.special import ndtr

    quantiles, lower = np.empty(scores.shape), scores <= 0
    quantiles[lower] = from_below(ndtr(scores[lower]))
    quantiles[~lower] = from_above(ndtr(-scores[~lower]))
    return quantiles


def _from_quantiles(support: Any, from_below: Any, from_above: Any) -> Marginal:
    """The standard family with these quantiles, however the user composed it, or else a table of them."""
    low, high = float(support[0]), float(support[1])
    probes = np.array([0.0, 1.0, -5.0, -2.5, -0.7, 0.3, 2.0, 5.0])
    with np.errstate(all="ignore"):
        seen = _quantiles_at(probes, from_below, from_above)
    median, upper = float(seen[0]), float(seen[1])
    guess = None
    if math.isfinite(high - low) and low < high:
        guess = Marginal.uniform(low, high)
    elif low == -math.inf and upper > median:
        guess = Marginal("norm", {"loc": median, "scale": upper - median})
    elif low == 0 and upper > median > 0:
        guess = Marginal("lognorm", {"s": math.log(upper / median), "loc": 0.0, "scale": median})
    if guess is not None and np.allclose(guess.at(probes), seen, rtol=1e-13, atol=1e-9 * (upper - median)):
        return guess
    with np.errstate(all="ignore"):
        table = np.clip(_quantiles_at(SCORES, from_below, from_above), low, high)
    known = np.isfinite(table)  # a numerical inverse may give out in the far tails
    if not known[np.abs(SCORES) < 5].all():
        raise LocumError("The distribution's quantiles cannot be computed.")
    table = np.maximum.accumulate(np.interp(SCORES, SCORES[known], table[known]))
    return Marginal("table", {}, np.concatenate([[low], table, [high]]))
