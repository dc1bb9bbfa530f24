"""The ways in which a user may declare one input's distribution."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from locum.errors import LocumError, listing
from locum.inputs.marginal import SCORES, Marginal, _frozen, _is_number, _parameter_names, _quantiles_at
from locum.numerics.arrays import Vector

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
    if guess is not None and np.allclose(guess.at_scores(probes), seen, rtol=1e-13, atol=1e-9 * (upper - median)):
        return guess
    with np.errstate(all="ignore"):
        table = np.clip(_quantiles_at(SCORES, from_below, from_above), low, high)
    known = np.isfinite(table)  # a numerical inverse may give out in the far tails
    if not known[np.abs(SCORES) < 5].all():
        raise LocumError("The distribution's quantiles cannot be computed.")
    table = np.maximum.accumulate(np.interp(SCORES, SCORES[known], table[known]))
    return Marginal("table", {}, np.concatenate([[low], table, [high]]))
