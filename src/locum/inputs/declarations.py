"""Distributions that are declared as a range, or as a mapping of parameters, which is how TOML gives them."""

import math
from typing import Any

from locum.errors import LocumError, listing
from locum.inputs import families
from locum.inputs.conversion import from_frozen, from_scipy, truncated
from locum.inputs.families import Parameters
from locum.inputs.marginal import Marginal, is_number
from locum.inputs.names import labelled_items, unlabelled_entries

_ALIASES = {
    "normal": "norm",
    "gaussian": "norm",
    "lognormal": "lognorm",
    "gumbel": "gumbel_r",
    "weibull": "weibull_min",
    "triangular": "triang",
    "exponential": "expon",
    "binomial": "binom",
}
_FORMS = (
    "Give a (low, high) pair, a SciPy distribution such as stats.norm(0, 1), a mapping such as "
    '{"distribution": "norm", "mean": 0, "std": 1}, or choices such as {"values": [4, 6, 8]} or ["al", "ti"].'
)


def read_distribution(declared: Any) -> Marginal:
    """Any declaration but a list of choices, which `Variable.of` reads."""
    if isinstance(declared, Marginal):
        return declared
    if (items := labelled_items(declared)) is not None:
        return _from_mapping(dict(items))
    entries = unlabelled_entries(declared)
    if entries and all(map(is_number, entries)):
        return _from_range(entries)
    if (marginal := from_scipy(declared)) is None:
        raise LocumError(f"{declared!r} is not a distribution. {_FORMS}")
    return marginal


def _from_range(ends: list[Any]) -> Marginal:
    if len(ends) != 2:
        raise LocumError(
            f"A list of numbers is a range, so it has two: low and high. To choose among these {len(ends)}, "
            f'give {{"values": [{listing(ends)}]}}.'
        )
    if not -math.inf < ends[0] < ends[1] < math.inf:
        hint = " To hold the input constant, give the one number." if ends[0] == ends[1] else ""
        raise LocumError(f"The range ({ends[0]:g}, {ends[1]:g}) must be finite, with its low end first.{hint}")
    return Marginal.uniform(*ends)


def _from_mapping(given: dict[Any, Any]) -> Marginal:
    """A family with SciPy's parameters or with `mean` and `std`. `low` and `high` are in the input's own units: they
    are the ends of a bounded family, and truncate any other."""
    if "distribution" not in given and set(given) != {"low", "high"}:
        raise LocumError(f'A mapping with {listing(given) or "no keys"} needs the key "distribution". {_FORMS}')
    name = str(given.pop("distribution", "uniform")).strip().lower()
    name = _ALIASES.get(name.replace("-", ""), name)
    generator = families.scipy_family(name)
    _check_parameters(name, given)
    own = families.parameter_names(generator)
    limits = {key: given.pop(key) for key in ("low", "high") if key in given and key not in own}
    if len(limits) == 2:
        _from_range([max(limits["low"], -1e300), min(limits["high"], 1e300)])
    if name == "truncnorm" and (limits or "mean" in given):
        name = _untruncated_name(given, limits)
    if limits and not {"loc", "scale"} & set(given) and _is_bounded(generator):
        if name == "uniform" and not given and len(limits) == 2:
            return _from_range([limits["low"], limits["high"]])
        given, limits = _between_ends(name, given, limits), {}
    if not given:
        raise LocumError(f"{name} needs its parameters ({listing(own)}), or a mean and a std.")
    if "mean" in given:
        given = families.matching_moments(name, given.pop("mean"), given.pop("std"), given)
    distribution = families.frozen(name, given)
    if limits:
        return truncated(distribution, limits.get("low", -math.inf), limits.get("high", math.inf))
    return from_frozen(distribution)


def _check_parameters(name: str, given: dict[Any, Any]) -> None:
    own = families.parameter_names(families.scipy_family(name))
    known = [*own, "mean", "std", "low", "high", *(["mode"] if name == "triang" else [])]
    if unknown := [key for key in given if key not in known]:
        raise LocumError(
            f"{name} has no parameter {listing(map(repr, unknown))}. It takes SciPy's {listing(own)}; or the mean and "
            "std of the input itself; and low and high for its limits."
        )
    if not all(is_number(value) and not math.isnan(value) for value in given.values()):
        raise LocumError(f"The parameters must be numbers, not {given}.")
    if ("mean" in given) != ("std" in given):
        raise LocumError(f"Give both the mean and the std, or else SciPy's parameters of {name}: {listing(own)}.")


def _untruncated_name(given: Parameters, limits: Parameters) -> str:
    if {"a", "b"} & set(given) or not limits:
        raise LocumError(
            "A truncated normal distribution with a mean and a std takes its limits as low and high, in the input's "
            "own units. SciPy's a and b count standard deviations from loc, and go with loc and scale."
        )
    return "norm"


def _is_bounded(generator: Any) -> bool:
    stretches = not families.is_discrete(generator) and math.isfinite(generator.b - generator.a)
    return stretches or generator.name in ("loguniform", "reciprocal")


def _between_ends(name: str, given: Parameters, ends: Parameters) -> Parameters:
    """The parameters that make a bounded family run from `low` to `high`."""
    if len(ends) < 2 or math.isinf(ends["high"] - ends["low"]):
        raise LocumError(f"{name} needs both of its ends, low and high, as finite numbers.")
    low, width = ends["low"], ends["high"] - ends["low"]
    if name in ("loguniform", "reciprocal") and not given:
        return {"a": low, "b": ends["high"]}
    if name == "triang" and set(given) == {"mode"}:
        given = {"c": (given["mode"] - low) / width}
    generator = families.scipy_family(name)
    if math.isinf(generator.b - generator.a):
        raise LocumError(f"{name} takes low and high alone, not with {listing(given)}.")
    scale = width / (generator.b - generator.a)
    return given | {"loc": low - scale * generator.a, "scale": scale}
