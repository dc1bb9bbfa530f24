"""`propagate`: the outputs' whole distribution, from a large quasi-random sample of the model."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from locum.analysis.result import Result
from locum.analysis.scenario import Scenario
from locum.errors import LocumError, find_name, find_position, listing
from locum.inputs import labelled_items
from locum.model import Model
from locum.numerics.arrays import Matrix, Vector, span
from locum.sampling import shifted_sobol

_MOST_SAMPLES = 2**19
_BINS = 512
_EFFECT_SAMPLES = 2048
_ROUGH = 0.03  # the expected RRMS from which on nothing is believed of a model beyond the runs' outputs


@dataclass(frozen=True, eq=False)
class Effect:
    """An output's `mean`, and its 5% and 95% quantiles, with one input held at each of `values`."""

    values: np.ndarray
    mean: Vector
    low: Vector
    high: Vector


@dataclass(frozen=True, eq=False, repr=False)
class Propagation(Result):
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
        """The probability that the output exceeds `limit`, or each of several limits."""
        o, n = self._position(output), len(self._values)
        return (n - np.searchsorted(self._ordered[o], self.limit_of(limit, o), "right")) / n

    def probability_below(self, limit: Any, output: str | int | None = None) -> Any:
        """The probability that the output is below `limit`, or each of several limits."""
        o = self._position(output)
        return np.searchsorted(self._ordered[o], self.limit_of(limit, o)) / len(self._values)

    def probability_doubt(self, limit: float, output: str | int | None = None) -> tuple[float, float]:
        """A range for the simulator's own probability of exceeding `limit`.

        It runs from the share of points whose whole 95% interval exceeds the limit to the share whose interval reaches
        it. If the limit lies beyond every run, it is also moved each way, by more for a rougher model. The sampling
        error is added as the Clopper–Pearson interval, and so is the probability of any inputs that no run tested.
        """
        from scipy.special import betaincinv

        o, n = self._position(output), len(self._values)
        if (own := self.limit_of(limit, o)).ndim:
            raise LocumError(f"probability_doubt takes one limit, not {limit!r}.")
        (lower, upper), margin = self._intervals, self._extrapolation_margin(float(own), o)
        fewest, most = int((lower[:, o] > own + margin).sum()), int((upper[:, o] > own - margin).sum())
        low = betaincinv(fewest, n - fewest + 1, 0.025) if fewest else 0.0
        high = betaincinv(most + 1, n - most, 0.975) if most < n else 1.0
        return max(float(low) - self.scenario.untested, 0.0), min(float(high) + self.scenario.untested, 1.0)

    def _extrapolation_margin(self, limit: float, o: int) -> float:
        """How far the model may be off where it reaches a limit that no run did. Error bars were never tested there,
        so this is a share of the distance from the nearest run's output, up to the outputs' whole range."""
        model = self.scenario.model
        seen = self._values[: model.run_count, o] if model.runs is None else model.runs.y[:, o]
        least, greatest = span(seen[np.isfinite(seen)])
        if model.errors is None:  # the technique's own error bars must serve
            lower, upper = self._intervals
            error = np.mean(upper[:, o] - lower[:, o]) / (4 * self._values[:, o].std() + 1e-300)
        else:
            error = np.ravel(model.errors.expected)[o]
        share = np.fmin(error / _ROUGH, 1.0)
        return float(share * np.clip(max(least - limit, limit - greatest), 0.0, greatest - least))

    @cached_property
    def _intervals(self) -> tuple[Matrix, Matrix]:
        return self.scenario.model.error_bars.interval(self._values, self.scenario.std_at(self._points), 0.95)

    def limit_of(self, limit: Any, position: int) -> np.ndarray:
        """`limit` as numbers. If limits are labelled with outputs' names, that of the output at `position`."""
        items = labelled_items(limit) or []
        if any(label in self.outputs for label, _ in items):
            limit = items[find_name(self.outputs[position], [label for label, _ in items], "limit for")][1]
        return _numbers(limit, "A limit")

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
        space, o = self.scenario.space, self._position(output)
        j = find_position(input, space.names, "input")
        if not isinstance(points, Integral) or not 2 <= points <= 10_000:
            raise LocumError(f"points must be a whole number from 2 to 10,000, not {points!r}.")
        variable, marginal = space.variables[j], space.marginals[j]
        if (usual := marginal.usual_values) is not None:
            held = usual[:: 1 + len(usual) // 1000]
        else:
            low, high = marginal.ppf([0, 1] if marginal.bounded else [0.005, 0.995])
            held = np.linspace(low, high, points)
        sample = space.from_unit(next(shifted_sobol(_EFFECT_SAMPLES, len(space.names), self.scenario.seed)))
        rows = np.full((len(held), 3), np.nan)
        for row, value in zip(rows, held, strict=True):
            sample[:, j] = value
            values = self.scenario.outputs_at(sample)[:, o]
            if len(values := values[np.isfinite(values)]):
                row[:] = values.mean(), *np.quantile(values, [0.05, 0.95])
        for untried in self.scenario.unpredictable:
            if untried.position == j:
                rows[~untried.is_tried(held)] = np.nan
        return Effect(variable.shown(held), *rows.T)

    @cached_property
    def _ordered(self) -> Matrix:
        return np.sort(self._values.T, axis=1)

    def _position(self, output: str | int | None) -> int:
        if output is None and len(self.outputs) > 1:
            raise LocumError(f"Say which output is meant: {listing(self.outputs)}.")
        return 0 if output is None else find_position(output, self.outputs, "output")

    def __repr__(self) -> str:
        quantiles = np.quantile(self._values, [0.05, 0.5, 0.95], axis=0).T
        lines = [
            "{}: 5% {:.6g}, median {:.6g}, 95% {:.6g}".format(name, *row)
            for name, row in zip(self.outputs, quantiles, strict=True)
        ]
        return self._with_notices("\n".join(lines))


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
    scenario = Scenario.of(model, inputs, restrict, seed).checked(needs_variance=False)
    points, values = zip(*scenario.sampler.draws(scenario.replicate_size(samples, 1, _MOST_SAMPLES)), strict=True)
    return Propagation(scenario, np.concatenate(points), np.concatenate(values))
