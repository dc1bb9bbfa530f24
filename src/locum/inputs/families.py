"""SciPy's families of distributions by name, and their parameters from a mean and a standard deviation."""

import math
import warnings
from functools import lru_cache
from typing import Any

import numpy as np

from locum.errors import LocumError, listing

type Parameters = dict[str, float]

# Families of positive values that have one shape, and moments in closed form.
_POSITIVE = {"fatiguelife", "fisk", "gamma", "invgamma", "invgauss", "invweibull", "lognorm", "nakagami", "weibull_min"}
_SHAPES_TRIED = np.geomspace(1e-9, 1e9, 55)


def scipy_family(name: str) -> Any:
    """SciPy's distribution of that name. A model file cannot reach any other object in `scipy.stats` this way."""
    from scipy import stats

    generator = vars(stats).get(name)
    if not isinstance(generator, stats.rv_continuous | stats.rv_discrete):
        raise LocumError(
            f"SciPy has no distribution {name!r}. Common ones are uniform, norm, lognorm, beta, gamma, "
            "gumbel_r, triang, truncnorm and weibull_min."
        )
    return generator


def is_discrete(generator: Any) -> bool:
    from scipy import stats

    return isinstance(generator, stats.rv_discrete)


def shape_names(generator: Any) -> list[str]:
    return (generator.shapes or "").replace(",", " ").split()


def parameter_names(generator: Any) -> list[str]:
    """In the order in which SciPy takes them."""
    return [*shape_names(generator), "loc"] + ([] if is_discrete(generator) else ["scale"])


def frozen(name: str, parameters: Parameters) -> Any:
    """SciPy's frozen distribution. It is cached, since making one takes about a millisecond."""
    return _frozen(name, tuple(parameters.items()))


@lru_cache(maxsize=256)
def _frozen(name: str, parameters: tuple[tuple[str, float], ...]) -> Any:
    generator, given = scipy_family(name), dict(parameters)
    names = parameter_names(generator)
    if not set(shape_names(generator)) <= set(given) <= set(names):
        raise LocumError(f"{name} takes the parameters {listing(names)}, not {listing(given) or 'none'}.")
    return generator(**given)


def matching_moments(name: str, mean: float, std: float, given: Parameters) -> Parameters:
    """The parameters that give the family this mean and standard deviation (the method of moments).

    If all its shapes are `given`, the family is shifted and scaled. Otherwise the two moments decide the shapes: a
    beta distribution keeps its ends, and a family of positive values, such as gamma, keeps its lower end `loc`.
    """
    generator = scipy_family(name)
    shapes = shape_names(generator)
    if is_discrete(generator):
        found = None
    elif not (math.isfinite(mean) and 0 < std < math.inf):
        raise LocumError(f"The mean must be finite and the std above 0, not {mean:g} and {std:g}.")
    elif set(given) == set(shapes):
        found = _shifted_and_scaled(frozen(name, given), mean, std)
    elif name == "beta" and set(given) <= {"loc", "scale"}:
        found = _beta_shapes(mean, std, given.get("loc", 0.0), given.get("scale", 1.0))
    elif name in _POSITIVE and set(given) <= {"loc"}:
        found = _shape_and_scale(generator, mean - given.get("loc", 0.0), std)
    else:
        found = None
    if found is None:
        rest = f" with {listing(given)}" if given else ""
        raise LocumError(
            f"A mean of {mean:g} and a std of {std:g}{rest} do not determine a {name} distribution. "
            f"Check them, or give its parameters instead: {listing(parameter_names(generator))}."
        )
    return given | found


def _shifted_and_scaled(standard: Any, mean: float, std: float) -> Parameters | None:
    if not 0 < standard.std() < math.inf:
        return None
    scale = std / float(standard.std())
    return {"loc": mean - scale * float(standard.mean()), "scale": scale}


def _beta_shapes(mean: float, std: float, low: float, width: float) -> Parameters:
    centre, variance = (mean - low) / width, (std / width) ** 2
    if not variance < centre * (1 - centre):
        raise LocumError(
            f"No beta distribution from {low:g} to {low + width:g} has a mean of {mean:g} and a std of {std:g}. "
            "Give its ends as low and high, with room for that spread."
        )
    total = centre * (1 - centre) / variance - 1
    return {"a": centre * total, "b": (1 - centre) * total}


def _shape_and_scale(generator: Any, mean: float, std: float) -> Parameters | None:
    """For a family of positive values, whose coefficient of variation depends on its one shape alone."""
    from scipy.optimize import brentq

    if mean <= 0:
        return None
    if generator.name == "lognorm":
        variance = math.log1p((std / mean) ** 2)
        return {"s": math.sqrt(variance), "scale": mean * math.exp(-variance / 2)}

    def excess(shape: float) -> float:
        """Finite even where the variance is not, so that a root next to such shapes can be bracketed."""
        own_mean, variance = generator.stats(shape, moments="mv")
        variation = np.sqrt(variance) / own_mean if np.isfinite(variance) and variance >= 0 else np.inf
        return float(np.arctan(variation) - np.arctan(std / mean))

    with warnings.catch_warnings(action="ignore"):  # the scan passes through shapes whose moments overflow
        signs = np.sign([excess(shape) for shape in _SHAPES_TRIED])
        for k in np.flatnonzero(signs[:-1] * signs[1:] <= 0):
            shape = brentq(excess, *_SHAPES_TRIED[k : k + 2], xtol=1e-14, disp=False)
            if abs(excess(shape)) < 1e-6 * std / mean:
                return {generator.shapes: shape, "scale": mean / float(generator.mean(shape))}
    return None
