"""What every analysis starts from: a model, a distribution of its inputs, and how well the runs cover that."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from locum import limits
from locum.analysis.assumptions import correlation_notices, input_space
from locum.analysis.untried import UntriedValues, untested_variation, untried_values
from locum.errors import LocumError, listing, notify, whole_number
from locum.forms import Form
from locum.inputs import InputSpace
from locum.model import Model, require_model
from locum.numerics.arrays import Mask, Matrix, Vector
from locum.sampling import REPLICATES, MonteCarlo

NOTABLY_OUTSIDE = 0.2  # these three are shares of the inputs' probability
NOTABLY_FAILING = 0.01
_LEAST_USABLE = 0.01
_DEFAULT_WORK = 2e9  # multiplications for one analysis
_PILOT_POINTS = 2048


@dataclass(frozen=True, eq=False)
class Scenario:
    """A `model` whose inputs are drawn from `space`. If it is `restricted`, points are left out where the model has
    no data or runs fail, and constant and collinear inputs are set as they were in the runs."""

    model: Model
    space: InputSpace
    restricted: bool
    seed: int
    assumptions: tuple[str, ...]

    @staticmethod
    def of(model: Model, inputs: Any, restrict: bool, seed: int) -> Scenario:
        """From the arguments that all analyses share."""
        require_model(model, "An analysis")
        space, assumptions = input_space(model, inputs)
        assumptions += [] if restrict else correlation_notices(model)
        return Scenario(model, space, bool(restrict), whole_number(seed, "seed", 0), tuple(assumptions))

    def checked(self, needs_variance: bool = True) -> Scenario:
        """The scenario, after giving its notices; or an error if the model cannot answer for it."""
        heavy = [repr(each.name) for each in self.space.variables if not each.marginal.finite_variance]
        if heavy and needs_variance and not self.restricted:
            raise LocumError(
                f"Input {listing(heavy)} has no finite variance, so the outputs may have none. "
                "Truncate the distribution, restrict to the data's region, or use propagate for quantiles."
            )
        if self.unpredictable and not self.restricted:
            raise LocumError(
                f"The model cannot tell what some of the inputs' values do: {listing(self.unpredictable, 4)}. "
                "Add runs at the other values, or declare only those that were run, or use the option restrict."
            )
        if self._usable < _LEAST_USABLE:
            raise LocumError(
                f"The model has a usable value for only {self._usable:.1%} of the inputs' probability "
                f"({self._where()}). Give narrower distributions, or add runs there."
            )
        for notice in self.notices:
            notify(notice)
        return self

    @cached_property
    def sampler(self) -> MonteCarlo:
        return MonteCarlo(self.outputs_at, self.space, self.seed)

    def outputs_at(self, points: Matrix) -> Matrix:
        """The predictions, with NaN in the rows of points that are left out."""
        points = self._as_run(points)
        with np.errstate(all="ignore"):
            values = self._prediction(points)
        kept = np.isfinite(values).all(axis=1)
        if self.restricted:
            kept &= ~(self._is_outside(points) | self._is_failing(points))
        return values if kept.all() else np.where(kept[:, None], values, np.nan)

    def std_at(self, points: Matrix) -> Matrix:
        return self.model.error_bars.std_form()(self._as_run(points))

    def replicate_size(self, samples: int | None, evaluations: int, most: int) -> int:
        """The points in one replicate, a power of two, if each point takes so many `evaluations` of the model."""
        numbers = len(self.model.inputs) + evaluations * len(self.model.outputs)
        if samples is None:
            affordable = min(_DEFAULT_WORK / (evaluations * (self.model.form.cost + 100)), 2**23 / numbers, most)
            return 2 ** int(np.log2(max(affordable / REPLICATES, 256)))
        samples = whole_number(samples, "samples", 64)
        limits.require_memory(48.0 * samples * numbers, f"A sample of {samples:,} points", "Ask for fewer.")
        return 2 ** int(np.ceil(np.log2(samples / REPLICATES)))

    @cached_property
    def outside(self) -> float:
        """The share of the inputs' probability where the model has no data."""
        return float(self._is_outside(self._as_run(self._pilot)).mean())

    @cached_property
    def failing(self) -> float:
        """The share of the inputs' probability where a run is more likely to fail than not."""
        return float(self._is_failing(self._as_run(self._pilot)).mean())

    @property
    def conditional(self) -> bool:
        """Whether part of the inputs' probability is left out, on request or because it has no prediction."""
        return self.restricted or self._usable < 1

    @cached_property
    def untried(self) -> list[UntriedValues]:
        return untried_values(self.model, self.space)

    @property
    def unpredictable(self) -> list[UntriedValues]:
        """The untried values about which the model knows nothing at all."""
        return [each for each in self.untried if not each.predictable]

    @property
    def untested(self) -> float:
        """An upper bound on the share of the sampled points at which the model's error is unknown."""
        if self.restricted:
            return 0.0
        return 1.0 if self._untested_variation else min(sum(each.probability for each in self.untried), 1.0)

    @cached_property
    def surrogate_error(self) -> Vector:
        """Each output's RMS error over the inputs' distribution, by the error bars, and at least what validation found
        beyond the noise. It is infinite if the error is unknown somewhere, and NaN if the model was not validated."""
        model, points = self.model, self._pilot[: _PILOT_POINTS // 2]
        if model.errors is None:
            return np.full(len(model.outputs), np.nan)
        if self.untested:
            return np.full(len(model.outputs), np.inf)
        points = points[np.isfinite(self.outputs_at(points)[:, 0])]
        validated = np.ravel(model.errors.rms) ** 2 - model.error_bars.noise(points).mean(axis=0)
        return np.sqrt(np.maximum((self.std_at(points) ** 2).mean(axis=0), validated))

    @cached_property
    def notices(self) -> tuple[str, ...]:
        """What was assumed, and what limits the results."""
        notices = list(self.assumptions)
        if self.restricted and self.untried:
            notices.append(f"Only the values that were run are described: {listing(self.untried, 4)}.")
        elif self.untested:
            reasons = listing([*self.untried, *self._untested_variation], 4)
            notices.append(f"The runs cannot tell how far the simulator's statistics differ from these: {reasons}.")
        if self._usable < 1:
            rest = "the rest" if self.restricted else "where the model has a value"
            notices.append(f"{self._where()}. The statistics describe {rest}, which is {self._usable:.0%}.")
        elif self.outside > NOTABLY_OUTSIDE or self.failing > NOTABLY_FAILING:
            notices.append(
                f"{self._where()}, so the statistics rest on extrapolation. The option restrict leaves that out."
            )
        return tuple(notices)

    def _where(self) -> str:
        failing = f", and {self.failing:.0%} where runs fail" if self.failing else ""
        return f"{self.outside:.0%} of the inputs' probability lies where the model has no data{failing}"

    @cached_property
    def _untested_variation(self) -> list[str]:
        return list(untested_variation(self.model, self.space))

    @cached_property
    def _pilot(self) -> Matrix:
        """A small sample for the shares above: a Latin hypercube, which is quick to make and misses no tail."""
        strata = np.tile((np.arange(_PILOT_POINTS) + 0.5) / _PILOT_POINTS, (len(self.model.inputs), 1))
        return self.space.from_unit(np.random.default_rng(self.seed).permuted(strata, axis=1).T)

    @cached_property
    def _usable(self) -> float:
        return float(np.isfinite(self.outputs_at(self._pilot)[:, 0]).mean())

    @cached_property
    def _prediction(self) -> Form:
        return self.model.masked(self.model.form)

    def _as_run(self, points: Matrix) -> Matrix:
        return self.model.domain.completed(points) if self.restricted else points

    def _is_outside(self, points: Matrix) -> Mask:
        inside = self.model.domain.form(points)[:, 0] > 0
        for each in self.untried:
            inside &= each.is_tried(points[:, each.position])
        return ~inside

    def _is_failing(self, points: Matrix) -> Mask:
        failures = self.model.failures
        return failures.form(points)[:, 0] > 0.5 if failures else np.zeros(len(points), bool)
