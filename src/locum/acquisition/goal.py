"""What a user wants of a design: an objective, and limits on outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import log_ndtr, stdtr

from locum.errors import LocumError, find_name
from locum.model import Model
from locum.numerics.arrays import Matrix, Vector


@dataclass(frozen=True)
class Limit:
    output: str | int
    low: float
    high: float

    def __str__(self) -> str:
        if np.isfinite([self.low, self.high]).all():
            return f"{self.low:g} <= {self.output} <= {self.high:g}"
        return f"{self.output} <= {self.high:g}" if np.isinf(self.low) else f"{self.output} >= {self.low:g}"

    def excess(self, values: Vector) -> Vector:
        """How far each value is beyond the limit; negative within it."""
        return np.maximum(self.low - values, values - self.high)


@dataclass(frozen=True)
class Goal:
    """`sign` times the `objective` is to be least. An output may be a position until `among` names it."""

    objective: str | int | None = None
    sign: float = 1.0
    limits: tuple[Limit, ...] = ()

    @staticmethod
    def of(maximize: Any, minimize: Any, limits: Any) -> Goal:
        wanted = [(name, sign) for name, sign in ((maximize, -1.0), (minimize, 1.0)) if name is not None]
        wanted = [(name, sign) for name, sign in wanted if name is not False]
        if len(wanted) > 1:
            raise LocumError("Give either maximize or minimize. Hold any other output with limits.")
        if wanted and not isinstance(wanted[0][0], str | int):
            raise LocumError(f"The objective is one output's name or position, not {wanted[0][0]!r}.")
        if limits is not None and not isinstance(limits, Mapping):
            raise LocumError(f'limits go by output, as in {{"stress": (None, 250)}}, not {limits!r}.')
        objective, sign = wanted[0] if wanted else (None, 1.0)
        return Goal(objective, sign, tuple(_limit(name, ends) for name, ends in (limits or {}).items()))

    def among(self, outputs: Sequence[str]) -> Goal:
        objective = None if self.objective is None else _output(self.objective, outputs)
        limits = tuple(Limit(_output(each.output, outputs), each.low, each.high) for each in self.limits)
        return Goal(objective, self.sign, limits)

    @property
    def outputs(self) -> list[Any]:
        """Those that it names, the objective first."""
        names = [self.objective, *(limit.output for limit in self.limits)]
        return [name for name in dict.fromkeys(names) if name is not None]

    def costs(self, y: Matrix, outputs: Sequence[Any]) -> Vector:
        """The signed objective of each row; infinite where the run failed or breaks a limit."""
        costs = self.sign * y[:, outputs.index(self.objective)]
        for limit in self.limits:
            costs = np.where(limit.excess(y[:, outputs.index(limit.output)]) <= 0, costs, np.inf)
        return np.where(np.isfinite(costs), costs, np.inf)


@dataclass(frozen=True, eq=False)
class Belief:
    """One output at some points, as normal variables: of the output itself, or of its log where the model was
    fitted to that. `side` is then the output's sign, and otherwise 0."""

    mean: Vector
    std: Vector
    side: float

    @staticmethod
    def of(model: Model, points: Matrix, outputs: Sequence[Any]) -> dict[Any, Belief]:
        means, stds = model.form(points), model.error_bars.std_form()(points)
        beliefs = {}
        for name in outputs:
            o = model.outputs.index(name)
            mean, std = means[:, o], np.maximum(stds[:, o], 1e-15 * abs(means[:, o]) + 1e-150)
            if model.error_bars.logarithmic[o] and (side := _common_sign(mean)):
                beliefs[name] = Belief(side * np.log(side * mean), std / abs(mean), side)
            else:
                beliefs[name] = Belief(mean, std, 0.0)
        return beliefs

    def level(self, value: float) -> float:
        """A value of the output on this belief's scale."""
        if not self.side:
            return value
        return self.side * np.log(self.side * value) if self.side * value > 0 else -self.side * np.inf

    def scores(self, limit: Limit) -> tuple[Vector, Vector]:
        return (self.level(limit.low) - self.mean) / self.std, (self.level(limit.high) - self.mean) / self.std

    def log_chance(self, limit: Limit) -> Vector:
        """Finite far into the tails, so that a search can climb towards where the limit may be met."""
        low, high = (np.clip(score, -1e100, 1e100) for score in self.scores(limit))
        near, far = log_ndtr(np.minimum(high, -low)), log_ndtr(np.minimum(low, -high))
        return near + np.log1p(-np.exp(np.minimum(far - near, -1e-12)))


def chance_of_meeting(model: Model, points: Matrix, limits: Sequence[Limit]) -> Vector:
    """By the distribution behind `model.interval`, and taking the outputs' errors as independent."""
    chances, bars = np.ones(len(points)), model.error_bars
    beliefs = Belief.of(model, points, [limit.output for limit in limits])
    for limit in limits:
        o = model.outputs.index(limit.output)
        low, high = (stdtr(bars.freedom[o], z / bars.stretch[o]) for z in beliefs[limit.output].scores(limit))
        chances *= high - low
    return np.nan_to_num(chances)


def _common_sign(values: Vector) -> float:
    signs = np.sign(values[np.isfinite(values)])
    return float(signs[0]) if len(signs) and (signs == signs[0]).all() else 0.0


def _output(name: str | int, outputs: Sequence[str]) -> str:
    if name is True:
        if len(outputs) > 1:
            raise LocumError(f"There are {len(outputs)} outputs, so name the objective, such as {outputs[0]!r}.")
        return outputs[0]
    if isinstance(name, int) and 0 <= name < len(outputs):
        return outputs[name]
    return outputs[find_name(name, outputs, "output")]


def _limit(name: Any, ends: Any) -> Limit:
    pair = isinstance(ends, list | tuple | np.ndarray) and len(ends) == 2
    if not (pair and all(end is None or (isinstance(end, Real) and end == end) for end in ends)):
        raise LocumError(f"The limit on {name!r} must be (low, high), with None for an open end, not {ends!r}.")
    low, high = -np.inf if ends[0] is None else float(ends[0]), np.inf if ends[1] is None else float(ends[1])
    if not low < high:
        raise LocumError(f"No point can meet the limit on {name!r}: its low end, {low:g}, must be below {high:g}.")
    return Limit(name, low, high)
