"""A model with distributions for its inputs: drawing from them, and how far the runs back what is drawn."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from locum import limits
from locum.analysis.marginals import correlation_notices, marginals_of
from locum.errors import LocumError, listing, notify
from locum.forms import Form
from locum.inputs import Marginal
from locum.model import Model, require_model
from locum.numerics.arrays import Mask, Matrix, Vector

REPLICATES = 8  # independent randomisations of one Sobol sequence, whose scatter gives the sampling error

_STUDENT = 2.365  # the 97.5% point for that many
_WORK = 2e9  # multiplications for one statistic, by default
_PROBES = 2048
_NOTABLY_OUTSIDE = 0.2
_NOTABLY_FAILING = 0.01
_LEAST_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class Population:
    """With `restricted`, only points count that are inside the data and where runs do not fail."""

    model: Model
    marginals: tuple[Marginal, ...]
    restricted: bool
    seed: int
    assumptions: tuple[str, ...]

    @staticmethod
    def of(model: Model, inputs: Any, restrict: bool, seed: int, needs_variance: bool = True) -> Population:
        require_model(model, "An analysis")
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise LocumError(f"seed must be a whole number from 0 up, not {seed!r}.")
        marginals, assumptions = marginals_of(model, inputs)
        heavy = [name for name, m in zip(model.input_names, marginals, strict=True) if not m.finite_variance]
        if heavy and needs_variance and not restrict:
            raise LocumError(
                f"Input {listing(map(repr, heavy))} has no finite variance, so the outputs may have none. "
                "Truncate the distribution, restrict to the data's region, or use propagate for quantiles."
            )
        assumptions += [] if restrict else correlation_notices(model)
        population = Population(model, marginals, bool(restrict), int(seed), tuple(assumptions))
        for notice in population.notices:
            notify(notice)
        return population

    @property
    def notices(self) -> tuple[str, ...]:
        return (*self.assumptions, *self._coverage_notices())

    @property
    def outside(self) -> float:
        return self._shares[0]

    @property
    def failing(self) -> float:
        return self._shares[1]

    @property
    def partial(self) -> bool:
        """Whether some of the inputs' probability is left out, by request or for want of a prediction."""
        return self.restricted or self._shares[2] < 1

    def at(self, unit: Matrix) -> Matrix:
        """The encoded points at these probabilities."""
        points = np.empty(unit.shape)
        for j, marginal in enumerate(self.marginals):
            points[:, j] = marginal.ppf(unit[:, j])
        return points

    @cached_property
    def _prediction(self) -> Form:
        return self.model.masked(self.model.form)

    def evaluate(self, points: Matrix) -> tuple[Matrix, Mask]:
        """The outputs, and which points count."""
        points = self.model.domain.completed(points) if self.restricted else points
        with np.errstate(all="ignore"):
            values = self._prediction(points)
        counted = np.isfinite(values).all(axis=1)
        if self.restricted:
            outside, failing = self._doubtful(points)
            counted &= ~(outside | failing)
        return values, counted

    def replicates(self, count: int, copies: int = 1) -> Iterator[Matrix]:
        """`count` points in the unit cube of `copies` times the inputs, under each random digital shift."""
        from scipy.stats import qmc

        random, width = np.random.default_rng(self.seed), copies * len(self.marginals)
        digits = (qmc.Sobol(width, rng=random).random_base2(count.bit_length() - 1) * 2**30).astype(np.int32)
        for shift in random.integers(2**30, size=(REPLICATES, width), dtype=np.int32):
            yield ((digits ^ shift) + 0.5) / 2**30

    def count(self, samples: int | None, evaluations: int, most: int) -> int:
        """The points in a replicate, a power of two, if each costs so many `evaluations`."""
        numbers = len(self.marginals) + evaluations * len(self.model.outputs)
        if samples is None:
            affordable = min(_WORK / (evaluations * (self.model.form.cost + 100)), 2**23 / numbers, most)
            return 2 ** int(np.log2(max(affordable / REPLICATES, 256)))
        if not isinstance(samples, int | np.integer) or samples < 64:
            raise LocumError(f"samples must be a whole number from 64 up, not {samples!r}.")
        limits.require_memory(48.0 * samples * numbers, f"A sample of {samples:,} points", "Ask for fewer.")
        return 2 ** int(np.ceil(np.log2(samples / REPLICATES)))

    def draws(self, count: int) -> Iterator[tuple[Matrix, Matrix]]:
        """Each replicate's points that count, and their outputs."""
        for unit in self.replicates(count):
            points = self.at(unit)
            values, counted = self.evaluate(points)
            require_some(counted)
            yield (points, values) if counted.all() else (points[counted], values[counted])

    def weighted_draws(self, count: int) -> Iterator[tuple[Matrix, Vector]]:
        """Each replicate's outputs, and weights that add up to 1. Moments owe much to far tails, so those of
        unbounded inputs are sampled more often than they occur."""
        from scipy.special import ndtri

        unbounded = [j for j, each in enumerate(self.marginals) if not np.isfinite(each.support).all()]
        stretch = 1 + 0.7 / max(len(unbounded), 1) ** 0.75
        for unit in self.replicates(count):
            scores, points = ndtri(unit[:, unbounded]), np.empty(unit.shape)
            for j, each in enumerate(self.marginals):
                stretched = j in unbounded
                points[:, j] = each.at_scores(stretch * ndtri(unit[:, j])) if stretched else each.ppf(unit[:, j])
            values, counted = self.evaluate(points)
            require_some(counted)
            exponents = (1 - stretch**2) / 2 * (scores[counted] ** 2).sum(axis=1)
            weights = np.exp(exponents - exponents.max())
            yield values[counted], weights / weights.sum()

    def std(self, points: Matrix) -> Matrix:
        points = self.model.domain.completed(points) if self.restricted else points
        return self.model.error_bars.std_form()(points)

    @cached_property
    def surrogate_error(self) -> Vector:
        """Each output's RMS error over the population: what the error bars say there, and no less than
        validation found beyond the noise. NaN for a model that was not validated."""
        model, points = self.model, self._probes[: _PROBES // 2]
        if model.errors is None:
            return np.full(len(model.outputs), np.nan)
        points = points[self.evaluate(points)[1]]
        validated = np.ravel(model.errors.rms) ** 2 - model.error_bars.noise(points).mean(axis=0)
        return np.sqrt(np.maximum((self.std(points) ** 2).mean(axis=0), validated))

    @cached_property
    def _probes(self) -> Matrix:
        """A Latin hypercube, which is quick to make and does not miss a tail."""
        random = np.random.default_rng(self.seed)
        strata = np.tile((np.arange(_PROBES) + 0.5) / _PROBES, (len(self.marginals), 1))
        return self.at(random.permuted(strata, axis=1).T)

    @cached_property
    def _shares(self) -> tuple[float, float, float]:
        """Of the probability: outside the data, where runs fail, and counted."""
        points = self.model.domain.completed(self._probes) if self.restricted else self._probes
        outside, failing = self._doubtful(points)
        return float(outside.mean()), float(failing.mean()), float(self.evaluate(points)[1].mean())

    def _doubtful(self, points: Matrix) -> tuple[Mask, Mask]:
        failures = self.model.failures
        failing = failures.form(points)[:, 0] > 0.5 if failures else np.zeros(len(points), bool)
        return ~(self.model.domain.form(points)[:, 0] > 0), failing

    def _coverage_notices(self) -> list[str]:
        outside, failing, counted = self._shares
        where = f"{outside:.0%} of the inputs' probability lies where the model has no data"
        where += f", and {failing:.0%} where runs fail" if failing else ""
        if counted < _LEAST_SHARE:
            raise LocumError(
                f"The model has a usable value for only {counted:.1%} of the inputs' probability ({where}). "
                "Give narrower distributions, or add runs there."
            )
        if self.partial and counted < 1:
            rest = "the rest" if self.restricted else "where the model has a value"
            return [f"{where}. The statistics describe {rest}, which is {counted:.0%}."]
        if outside > _NOTABLY_OUTSIDE or failing > _NOTABLY_FAILING:
            return [f"{where}, so the statistics rest on extrapolation. The option restrict leaves that out."]
        return []


@dataclass(frozen=True, eq=False, repr=False)
class Statistic:
    """What every result says about its own standing."""

    population: Population

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.population.model.outputs

    @property
    def notices(self) -> tuple[str, ...]:
        """What was assumed, and what limits the result."""
        return self.population.notices

    @property
    def outside(self) -> float:
        """The share of the inputs' probability where `model.inside` is False."""
        return self.population.outside

    @property
    def failing(self) -> float:
        """The share of the inputs' probability where a run more likely fails than not."""
        return self.population.failing

    @property
    def surrogate_error(self) -> Any:
        """The model's own RMS error under these distributions, in the output's units. The simulator's mean
        and standard deviation differ from the model's by no more. NaN if the model was not validated."""
        return self._shaped(self.population.surrogate_error)

    def _shaped(self, by_output: np.ndarray) -> Any:
        """Without the outputs' axis if y was 1-D."""
        if not self.population.model.flat:
            return by_output
        return by_output[0].item() if by_output.ndim == 1 else by_output[0]

    def _noted(self, text: str) -> str:
        return "\n".join([text, *(f"Notice: {notice}" for notice in self.notices)])


def require_some(counted: Mask) -> None:
    if counted.sum() < 2:
        raise LocumError("Too few of the sampled points lie where the model is usable. Raise samples.")


def pooled(estimates: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The replicates' mean, and the half-width of its 95% interval."""
    return np.mean(estimates, axis=0), _STUDENT * np.std(estimates, axis=0, ddof=1) / np.sqrt(REPLICATES)
