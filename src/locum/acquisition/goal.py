"""What a user wants from a design: objectives, and limits on outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from locum.errors import LocumError, find_name, listing
from locum.inputs import labelled_items
from locum.model import Model
from locum.model.posterior import ModelPosterior
from locum.numerics.arrays import Mask, Matrix, Vector


@dataclass(frozen=True)
class Objective:
    """`sign` times the output is to be least."""

    output: Any
    sign: float


@dataclass(frozen=True)
class Limit:
    """The output is to lie from `low` to `high`, either of which may be infinite."""

    output: Any
    low: float
    high: float

    def __str__(self) -> str:
        if np.isfinite([self.low, self.high]).all():
            return f"{self.low:g} <= {self.output} <= {self.high:g}"
        return f"{self.output} <= {self.high:g}" if np.isinf(self.low) else f"{self.output} >= {self.low:g}"

    def violation(self, values: Vector) -> Vector:
        """How far each value is beyond the limit; negative within it."""
        return np.maximum(self.low - values, values - self.high)


@dataclass(frozen=True)
class Goal:
    """Outputs are as the user gave them, by name or by position, until `named` has checked them."""

    objectives: tuple[Objective, ...] = ()
    limits: tuple[Limit, ...] = ()

    @staticmethod
    def of(maximize: Any, minimize: Any, limits: Any) -> Goal:
        """Read the arguments of `adapt` and `suggest`."""
        objectives = [*_objectives(maximize, -1.0), *_objectives(minimize, 1.0)]
        if (items := [] if limits is None else labelled_items(limits)) is None:
            raise LocumError(f'limits go by output, as in {{"stress": (None, 250)}}, not {limits!r}.')
        return Goal(tuple(objectives), tuple(_limit(name, ends) for name, ends in items))

    def named(self, outputs: Sequence[str]) -> Goal:
        """The same goal, with each output under its exact name among `outputs`."""
        return Goal(
            tuple(replace(each, output=_output_name(each.output, outputs)) for each in self.objectives),
            tuple(replace(each, output=_output_name(each.output, outputs)) for each in self.limits),
        )

    @property
    def outputs(self) -> list[str]:
        """The outputs that it names, the objectives first."""
        return list(dict.fromkeys([each.output for each in self.objectives] + [each.output for each in self.limits]))

    @property
    def limits_text(self) -> str:
        return " and ".join(map(str, self.limits))

    def only_objective(self) -> Objective:
        """The objective, for a method that takes exactly one."""
        if not self.objectives:
            raise LocumError("A search for the best design needs an objective: give maximize or minimize.")
        if len(self.objectives) > 1:
            raise LocumError(
                f"There are {len(self.objectives)} objectives, {listing(repr(each.output) for each in self.objectives)}"
                ", and a search takes one. Give either maximize or minimize one output, and hold the rest with limits."
            )
        return self.objectives[0]

    def feasible(self, y: Matrix, outputs: Sequence[str]) -> Mask:
        """Which rows meet every limit, and have a value for every objective."""
        met = [each.violation(y[:, outputs.index(each.output)]) <= 0 for each in self.limits]
        finished = [np.isfinite(y[:, outputs.index(each.output)]) for each in self.objectives]
        return np.all([np.ones(len(y), bool), *met, *finished], axis=0)

    def probability_of_feasibility(self, model: Model, points: Matrix) -> Vector:
        """The probability that each point meets every limit, taking the outputs' errors as independent."""
        posterior = ModelPosterior(model, self.outputs)
        each_limit = [posterior.probability(points, each.output, each.low, each.high) for each in self.limits]
        return np.prod([np.ones(len(points)), *each_limit], axis=0)


def _objectives(given: Any, sign: float) -> list[Objective]:
    outputs = [] if given is None or given is False else given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(output, str | Integral) for output in outputs):
        raise LocumError(f"An objective is an output's name or position, not {given!r}.")
    return [Objective(output, sign) for output in outputs]


def _output_name(given: Any, outputs: Sequence[str]) -> str:
    if given is True:
        if len(outputs) > 1:
            raise LocumError(f"There are {len(outputs)} outputs, so name the objective, such as {outputs[0]!r}.")
        return outputs[0]
    if isinstance(given, Integral) and str(given) not in outputs and 0 <= int(given) < len(outputs):
        return outputs[int(given)]
    return outputs[find_name(given, outputs, "output")]


def _limit(name: Any, ends: Any) -> Limit:
    pair = isinstance(ends, list | tuple | np.ndarray) and len(ends) == 2
    if not (pair and all(end is None or (isinstance(end, Real) and end == end) for end in ends)):
        raise LocumError(f"The limit on {name!r} must be (low, high), with None for an open end, not {ends!r}.")
    low, high = -np.inf if ends[0] is None else float(ends[0]), np.inf if ends[1] is None else float(ends[1])
    if not low < high:
        raise LocumError(f"No point can meet the limit on {name!r}: its low end, {low:g}, must be below {high:g}.")
    return Limit(name, low, high)
