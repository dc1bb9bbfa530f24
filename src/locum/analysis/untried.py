"""What the inputs' distribution holds that no run has tried.

Cross-validation cannot measure the model's error there, and a model that has seen no effect predicts none.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from locum.errors import listing
from locum.inputs import Input, InputSpace, Variable
from locum.inputs.marginal import nearest
from locum.model import Model
from locum.numerics.arrays import Mask, Matrix, Vector, varies

_SHORT_LIST = 12  # values. Each of so few may be a case of its own; more are treated as a continuous range.
_BEYOND_RANGE = 0.25  # of the runs' range: how far past its ends an input still counts as tried


@dataclass(frozen=True, eq=False)
class UntriedValues:
    """The input at `position` had only the values `tried` in the runs, and may take others.

    `predictable` says that the model has something to go by at the others, such as a trend through the tried ones.
    """

    position: int
    variable: Variable
    tried: Vector
    predictable: bool

    def is_tried(self, values: Vector) -> Mask:
        return _among(values, self.tried)

    @property
    def probability(self) -> float:
        """That the input takes one of the other values."""
        if not self.variable.marginal.discrete:
            return 1.0
        values, probabilities = self.variable.marginal.masses()
        return float(probabilities[~self.is_tried(values)].sum())

    def __str__(self) -> str:
        name, marginal = repr(self.variable.name), self.variable.marginal
        if len(self.tried) == 1:
            return f"{name} was {self._listed(self.tried)} in every run that has a result"
        values = marginal.masses()[0] if marginal.discrete else np.empty(0)
        return f"no run with a result had {name} at {self._listed(values[~self.is_tried(values)]) or 'other values'}"

    def _listed(self, values: Vector) -> str:
        return listing(self.variable.shown(values) if self.variable.categories else (f"{each:g}" for each in values))


def untried_values(model: Model, space: InputSpace) -> list[UntriedValues]:
    """The inputs that were constant in the runs, and those with a category or a listed value that no run had."""
    tried: dict[int, Vector] = {}
    for x in _runs_by_output(model, space):
        varied = varies(x)
        for j, variable in enumerate(space.variables):
            if variable.categories or not varied[j] or _takes_listed_values(x[:, j], model.inputs[j], variable):
                values = np.unique(x[np.isfinite(x[:, j]), j])
                values = values if varied[j] else values[:1]
                tried[j] = tried[j][_among(tried[j], values)] if j in tried else values
    base = model.recipe.base
    varied_in_base = {each.name for each in base.inputs if each.low < each.high} if base else set()
    found = []
    for j, values in tried.items():
        variable = space.variables[j]
        has_trend = len(values) > 1 and not variable.categories
        found.append(UntriedValues(j, variable, values, has_trend or variable.name in varied_in_base))
    return [each for each in found if each.probability > 0]


def untested_variation(model: Model, space: InputSpace) -> Iterator[str]:
    """The other ways in which independent inputs from `space` vary as the runs never did, each in a few words."""
    for each, marginal in zip(model.inputs, space.marginals, strict=True):
        room = _BEYOND_RANGE * (each.high - each.low)
        if room and not each.categories and np.ptp(marginal.cdf([each.low - room, each.high + room])) < 0.5:
            yield f"{each.name!r} mostly lies beyond the runs' range of {each.low:g} to {each.high:g}"
    if separately_varied(model, space).any():
        yield "the runs vary one input at a time, and cannot show how inputs act together"
    for tie in model.domain.ties:
        if not all(space.variables[j].fixed for j in (tie.input, *tie.sources)):
            sources = listing(repr(model.input_names[j]) for j in tie.sources)
            yield f"no run varied {model.input_names[tie.input]!r} apart from {sources}"


def separately_varied(model: Model, space: InputSpace) -> Mask:
    """Which pairs of inputs leave the baseline in `space`, although the runs varied them only one at a time."""
    if (baseline := model.domain.baseline) is None:
        return np.zeros((len(model.inputs),) * 2, bool)
    ends = np.array([marginal.support for marginal in space.marginals])
    moves = (baseline.blocks >= 0) & ~np.isclose(ends, baseline.point[:, None], rtol=1e-5, atol=0).all(axis=1)
    return np.outer(moves, moves) & (baseline.blocks[:, None] != baseline.blocks)


def _runs_by_output(model: Model, space: InputSpace) -> Iterator[Matrix]:
    """The points at which each output is known. Outputs that are known at the same points share one matrix."""
    if (runs := model.runs) is None:
        yield _stand_in_runs(model, space)
        return
    known = np.isfinite(runs.y) | (model.failures is not None)  # a failure is a result too, if it is predicted
    if runs.weights is not None:
        known &= runs.weights[:, None] > 0
    for rows in {column.tobytes(): column for column in known.T}.values():
        yield runs.x if rows.all() else runs.x[rows]


def _stand_in_runs(model: Model, space: InputSpace) -> Matrix:
    """For a model saved without its runs: columns with the tried categories, and the ends of each numeric range.
    A listed value between those ends is taken to have been run."""
    columns = []
    for each, marginal in zip(model.inputs, space.marginals, strict=True):
        if each.categories:
            columns.append(np.setdiff1d(np.arange(len(each.categories)), each.untried))
        else:
            listed = marginal.masses()[0][:_SHORT_LIST] if marginal.discrete else np.empty(0)
            columns.append(np.clip([each.low, each.high, *listed], each.low, each.high))
    return np.column_stack([np.resize(column, max(map(len, columns))) for column in columns]).astype(float)


def _takes_listed_values(column: Vector, each: Input, variable: Variable) -> bool:
    """Whether the runs were chosen from a short list of values, as declared to the fit or to the analysis."""
    lists = [marginal.masses()[0] for marginal in (each.marginal, variable.marginal) if marginal and marginal.discrete]
    return variable.marginal.discrete and any(len(own) <= _SHORT_LIST and _among(column, own).all() for own in lists)


def _among(values: Vector, others: Vector) -> Mask:
    """Which values are among the rising `others`, to the six digits that a file may have kept."""
    if not len(others):
        return np.zeros(len(values), bool)
    return np.isclose(values, nearest(others, values), rtol=1e-5, atol=0)
