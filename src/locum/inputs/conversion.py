"""From SciPy's distribution objects, classic or new, to a `Marginal`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from locum.errors import LocumError
from locum.inputs.families import is_discrete, parameter_names
from locum.inputs.marginal import SCORES, Marginal, quantiles_at_scores
from locum.numerics.arrays import Vector

type Curve = Callable[[Any], Any]

MOST_VALUES = 100_000  # of a discrete distribution


def from_scipy(given: Any) -> Marginal | None:
    """None if `given` is not one of SciPy's distributions of a single variable."""
    from scipy import stats

    if isinstance(given, stats.rv_continuous | stats.rv_discrete):  # as rv_histogram and rv_discrete return
        if given.shapes:
            raise LocumError(f"{given.name} needs its parameters: {given.shapes}.")
        given = given()
    if isinstance(given, stats.distributions.rv_frozen):
        return from_frozen(given)
    # SciPy does not export the base classes of its newer distributions.
    bases = {base.__name__ for base in type(given).__mro__}
    if "_ProbabilityDistribution" not in bases:
        return None
    support = _checked_support(given)
    if "DiscreteDistribution" in bases:
        return _from_pmf(given.pmf, given.median(), support)
    return _from_quantiles(given.icdf, given.iccdf, support)


def from_frozen(frozen: Any) -> Marginal:
    """A classic distribution. One that `scipy.stats` has by name is kept by its parameters."""
    from scipy import stats

    support, generator = _checked_support(frozen), frozen.dist
    names = parameter_names(generator)
    given = {"loc": 0.0, "scale": 1.0} | dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    if is_discrete(generator):
        if "xk" in vars(generator):
            return Marginal.of_values(generator.xk + given["loc"], generator.pk)
        standard = generator(*(given[name] for name in names[:-1]))  # rounding in a shift would lose values
        values, probabilities = _from_pmf(standard.pmf, standard.median(), standard.support()).masses()
        return Marginal.of_values(values + given["loc"], probabilities)
    if generator.name == "truncnorm":
        _check_limits_are_scores(given["a"], given["b"], given["loc"], support)
    named = type(vars(stats).get(generator.name)) is type(generator)
    if not named or not np.isfinite(list(given.values())).all():
        return _from_quantiles(frozen.ppf, frozen.isf, support)
    if generator.name == "uniform":
        return Marginal.uniform(*support)
    return Marginal(generator.name, {name: float(given[name]) for name in names})


def truncated(frozen: Any, low: float, high: float) -> Marginal:
    """A classic distribution, given that its value lies from `low` to `high`."""
    start, end = _checked_support(frozen)
    support = max(low, start), min(high, end)
    nothing_left = LocumError(f"The distribution has no probability from {low:g} to {high:g}. Check low and high.")
    if is_discrete(frozen.dist):
        values, probabilities = from_frozen(frozen).masses()
        if not (kept := (low <= values) & (values <= high)).any():
            raise nothing_left
        return Marginal.of_values(values[kept], probabilities[kept])
    # Work from the nearer tail, where small probabilities keep their digits.
    if frozen.cdf(low) < 0.5:
        inverse, first, last = frozen.ppf, frozen.cdf(low), frozen.cdf(high)
    else:
        inverse, first, last = frozen.isf, frozen.sf(low), frozen.sf(high)
    if first == last:
        raise nothing_left
    step = last - first
    return _from_quantiles(lambda u: inverse(first + u * step), lambda u: inverse(last - u * step), support)


def _checked_support(distribution: Any) -> tuple[float, float]:
    low, high = distribution.support()
    if np.ndim(low):
        raise LocumError("This is an array of distributions. Give one distribution for each input.")
    if not low <= high:
        raise LocumError("The distribution has parameters outside their allowed range.")
    return float(low), float(high)


def _check_limits_are_scores(a: float, b: float, loc: float, support: tuple[float, float]) -> None:
    """Limits that surround `loc` as plain numbers, but not as standard scores, were meant in the input's units."""
    if a < loc < b and not a <= 0 <= b:
        raise LocumError(
            f"truncnorm counts a and b in standard deviations from loc, so these values would lie from {support[0]:g} "
            f'to {support[1]:g}. For limits in the input\'s own units, give {{"distribution": "norm", "mean": …, '
            '"std": …, "low": …, "high": …}.'
        )


def _from_pmf(pmf: Curve, median: float, support: tuple[float, float]) -> Marginal:
    """A distribution on whole numbers. SciPy's far quantiles are not used: they can take hours, or be NaN."""
    for reach in (100, 3000, MOST_VALUES):
        values = np.arange(max(median - reach, support[0]), min(median + reach, support[1]) + 1)
        with np.errstate(all="ignore"):
            probabilities: Vector = np.nan_to_num(pmf(values))
        # Polynomials of high degree depend on values far beyond the likely ones.
        cut = probabilities[[0, -1]] * (values[[0, -1]] != support)
        if probabilities.sum() > 1 - 1e-6 and (cut.max() < 1e-60 or (reach > 100 and cut.max() < 1e-15)):
            return Marginal.of_values(values, probabilities)
    raise LocumError(f"The distribution has over {MOST_VALUES:,} likely values. Use a continuous one.")


def _from_quantiles(from_below: Curve, from_above: Curve, support: tuple[float, float]) -> Marginal:
    """The uniform, normal or log-normal distribution with these quantiles if there is one, or else a table of them."""
    if standard := _standard_family(from_below, from_above, support):
        return standard
    scores = np.where(SCORES == 0, -1e-12, SCORES)  # an even mixture of two separate parts has no single median
    table = np.clip(quantiles_at_scores(scores, from_below, from_above), *support)
    known = np.isfinite(table)  # a numerical inverse may fail in the far tails
    if not known[np.abs(SCORES) < 5].all():
        raise LocumError("The distribution's quantiles cannot be computed.")
    table = np.maximum.accumulate(np.interp(SCORES, SCORES[known], table[known]))
    return Marginal("table", {}, np.concatenate([support[:1], table, support[1:]]))


def _standard_family(from_below: Curve, from_above: Curve, support: tuple[float, float]) -> Marginal | None:
    low, high = support
    scores = np.array([0.0, 1.0, -5.0, -2.5, -0.7, 0.3, 2.0, 5.0])
    quantiles = quantiles_at_scores(scores, from_below, from_above)
    median, upper = quantiles[:2].tolist()
    if 0 < high - low < math.inf:
        guess = Marginal.uniform(low, high)
    elif low == -math.inf and upper > median:
        guess = Marginal("norm", {"loc": median, "scale": upper - median})
    elif low == 0 and upper > median > 0:
        guess = Marginal("lognorm", {"s": math.log(upper / median), "loc": 0.0, "scale": median})
    else:
        return None
    return guess if np.allclose(guess.at_scores(scores), quantiles, rtol=1e-13, atol=1e-9 * (upper - median)) else None
