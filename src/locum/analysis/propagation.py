"""`propagate`: the outputs' whole distribution, from a large quasi-random sample of the model."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from locum.analysis.population import Population, Statistic
from locum.errors import LocumError, find_name, listing
from locum.model import Model
from locum.numerics.arrays import Matrix, Vector

_MOST_SAMPLES = 2**19
_BINS = 512
_EFFECT_SAMPLES = 2048
_NEAR_LIMIT = 500  # the points whose error bars say how well the model knows where a limit is crossed


@dataclass(frozen=True, eq=False)
class Effect:
    """An output's `mean`, and its 5% and 95% quantiles, with one input held at each of `values`."""

    values: np.ndarray
    mean: Vector
    low: Vector
    high: Vector


@dataclass(frozen=True, eq=False, repr=False)
class Propagation(Statistic):
    """The outputs' distribution. Methods that concern one output take its name, unless there is only one."""

    _points: Matrix
    _values: Matrix

    @property
    def samples(self) -> np.ndarray:
        """The sampled outputs: (n,) for a 1-D y, else (n, outputs)."""
        return self._shaped(self._values.T).T

    @property
    def mean(self) -> Any:
        return self._shaped(self._values.mean(axis=0))

    @property
    def std(self) -> Any:
        return self._shaped((self._values - self._values[0]).std(axis=0))

    def quantile(self, probability: Any, output: str | int | None = None) -> Any:
        """The value that an output stays below with each `probability`. For all outputs by default."""
        levels = _numbers(probability, "A probability")
        if not ((levels >= 0) & (levels <= 1)).all():
            raise LocumError(f"A probability lies from 0 to 1, such as 0.95, not {probability!r}.")
        values = self.samples if output is None else self._values[:, self._position(output)]
        return np.quantile(values, levels, axis=0)

    def probability_above(self, limit: Any, output: str | int | None = None) -> Any:
        """The probability that the output exceeds `limit`, or each of several."""
        ordered = self._ordered[self._position(output)]
        return (len(ordered) - np.searchsorted(ordered, _numbers(limit, "A limit"), "right")) / len(ordered)

    def probability_below(self, limit: Any, output: str | int | None = None) -> Any:
        ordered = self._ordered[self._position(output)]
        return np.searchsorted(ordered, _numbers(limit, "A limit")) / len(ordered)

    def probability_doubt(self, limit: float, output: str | int | None = None) -> tuple[float, float]:
        """A range for the simulator's own probability of exceeding `limit`. It moves the limit by the model's
        95% error near it, and adds the sampling error as the Clopper–Pearson interval, so it is never (0, 0).
        """
        from scipy.special import betaincinv

        if not isinstance(limit, Real):
            raise LocumError(f"probability_doubt takes one limit, not {limit!r}.")
        o, n = self._position(output), len(self._values)
        near = np.argpartition(np.abs(self._values[:, o] - limit), min(_NEAR_LIMIT, n - 1))[:_NEAR_LIMIT]
        reach = 1.96 * np.sqrt(np.mean(self.population.std(self._points[near])[:, o] ** 2))
        fewest, most = np.round(n * self.probability_above([limit + reach, limit - reach], o))
        low = betaincinv(fewest, n - fewest + 1, 0.025) if fewest else 0.0
        return float(low), float(betaincinv(most + 1, n - most, 0.975) if most < n else 1.0)

    def density(self, output: str | int | None = None) -> tuple[Vector, Vector]:
        """Values of the output, and its density there: a kernel estimate with Silverman's bandwidth."""
        from scipy.ndimage import gaussian_filter1d

        o = self._position(output)
        values = self._ordered[o]
        low, lower, upper, high = np.quantile(values, [1e-4, 0.25, 0.75, 1 - 1e-4])
        if high - low <= _BINS * np.spacing(max(abs(low), abs(high))):
            raise LocumError(f"{self.outputs[o]!r} is constant at {low:g}, so it has no density.")
        counts, edges = np.histogram(values, _BINS, (low, high))
        step = edges[1] - edges[0]
        bandwidth = 0.9 * min(values.std(), (upper - lower) / 1.34) * len(values) ** -0.2
        smooth = gaussian_filter1d(counts / (len(values) * step), max(bandwidth / step, 0.5))
        return edges[:-1] + step / 2, smooth

    def effect(self, input: str | int, output: str | int | None = None, points: int = 41) -> Effect:
        """One input's marginal effect: the output as that input moves, over the uncertainty in the others."""
        population, o = self.population, self._position(output)
        j = _place(input, population.model.input_names, "input")
        if not isinstance(points, int) or not 2 <= points <= 10_000:
            raise LocumError(f"points must be a whole number from 2 to 10,000, not {points!r}.")
        marginal, categories = population.marginals[j], population.model.inputs[j].categories
        ends = [0, 1] if np.isfinite(marginal.support).all() else [0.005, 0.995]
        low, high = marginal.ppf(ends)
        held = np.linspace(low, high, points)
        if (usual := marginal.usual_values) is not None:
            held = usual[:: 1 + len(usual) // 1000]
        others, rows = population.at(next(population.replicates(_EFFECT_SAMPLES))), []
        for value in held:
            others[:, j] = value
            values, counted = population.evaluate(others)
            own = values[counted, o] if counted.any() else np.array([np.nan])
            rows.append([own.mean(), *np.quantile(own, [0.05, 0.95])])
        return Effect(np.array(categories)[held.astype(int)] if categories else held, *np.array(rows).T)

    @cached_property
    def _ordered(self) -> Matrix:
        return np.sort(self._values.T, axis=1)

    def _position(self, output: str | int | None) -> int:
        if output is None and len(self.outputs) > 1:
            raise LocumError(f"Say which output is meant: {listing(self.outputs)}.")
        return _place(0 if output is None else output, self.outputs, "output")

    def __repr__(self) -> str:
        quantiles = np.quantile(self._values, [0.05, 0.5, 0.95], axis=0).T
        lines = [
            "{}: 5% {:.6g}, median {:.6g}, 95% {:.6g}".format(name, *row)
            for name, row in zip(self.outputs, quantiles, strict=True)
        ]
        return self._noted("\n".join(lines))


def _place(which: str | int, names: Any, what: str) -> int:
    return which if isinstance(which, int) and 0 <= which < len(names) else find_name(which, names, what)


def _numbers(given: Any, what: str) -> np.ndarray:
    numbers = np.asarray(given)
    if numbers.dtype.kind not in "iuf" or np.isnan(numbers).any():
        raise LocumError(f"{what} must be a number or a list of numbers, not {given!r}.")
    return numbers


def propagate(
    model: Model, inputs: Any = None, *, restrict: bool = False, samples: int | None = None, seed: int = 0
) -> Propagation:
    """The outputs' density, quantiles and probabilities, and each input's marginal effect.

    The arguments are as for `moments`.
    """
    population = Population.of(model, inputs, restrict, seed, needs_variance=False)
    points, values = zip(*population.draws(population.count(samples, 1, _MOST_SAMPLES)), strict=True)
    return Propagation(population, np.concatenate(points), np.concatenate(values))
