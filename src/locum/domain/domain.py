"""The region that a model's runs fill, as a smooth signed distance to its edge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from locum.data.collinearity import LinearRelation, find_collinear_inputs
from locum.data.one_at_a_time import Baseline, find_baseline
from locum.data.queries import encoded
from locum.domain.boundary import find_cuts, outer_limit, tail_weight
from locum.forms import Affine, Form, Record, chain, register, scaled, stack
from locum.forms.elementwise import EXP, FILL, IDENTITY, IS_ZERO, LOG, SQUARE, constant, elementwise
from locum.forms.record import within
from locum.inputs import Input
from locum.inputs.names import is_pandas
from locum.numerics.arrays import IntVector, Mask, Matrix, Vector, span, varies
from locum.training import Runs

_SHARPNESS = 100.0  # of the soft maximum, by half an input's range
_KNEE = 300.0  # three half-ranges outside, the margin starts to grow only as a logarithm
_ROOM = 2.0  # how far inside a point is that keeps a linear relation or a fixed input, in half-ranges
_MOST_ROW_SETS = 16  # each adds to the cost of every call
_OFF_AXES = 1e-4  # the departure from one-at-a-time runs that is still inside: two inputs moved by a tenth each


@register("domain")
@dataclass(frozen=True, eq=False, repr=False)
class Domain(Record):
    """Where a model holds.

    Attributes:
        form: The margin: the distance to the edge of the runs in shares of the inputs' ranges, positive inside.
        fixed, values: The positions of the inputs that never varied, and their values.
        ties: The relation of each collinear input to the others.
        baseline: The point about which the runs vary one input at a time, if they do.
    """

    form: Form
    fixed: IntVector
    values: Vector
    ties: tuple[LinearRelation, ...]
    baseline: Baseline | None = None
    inputs: tuple[Input, ...] = ()

    def check(self) -> None:
        self.require(self.form.n_out == 1 and len(self.fixed) == len(self.values), "its sizes differ")
        named = [self.fixed, *(np.append(relation.sources, relation.input) for relation in self.ties)]
        self.require(within(np.concatenate(named), self.form.n_in), "it names an unknown input")

    @staticmethod
    def of(runs: Runs) -> Domain:
        """The region in which every output has runs."""
        runs = runs.informative()
        whole = _Limits.of(runs)
        excesses = [form for rows in _rows_by_output(runs) for form in _Limits.of(runs.take(rows)).excesses]
        excesses += whole.excesses
        margin = _margin(stack(excesses)) if excesses else constant(len(runs.inputs), 0.5)
        return Domain(margin, whole.fixed, span(runs.x)[0][whole.fixed], whole.relations, whole.baseline, runs.inputs)

    @property
    def free(self) -> IntVector:
        """The positions of the inputs that are neither fixed nor collinear with others."""
        return np.delete(np.arange(self.form.n_in), [*self.fixed, *(relation.input for relation in self.ties)])

    def completed(self, points: Any) -> Matrix:
        """A copy of encoded points, with the fixed and collinear inputs set as the runs had them. The columns of a
        DataFrame are matched by name."""
        points = np.array(encoded(points, self.inputs, True) if is_pandas(points, "DataFrame") else points, float)
        points[:, self.fixed] = self.values
        for relation in self.ties:
            points[:, relation.input] = relation.value(points)
        return points


@dataclass(frozen=True, eq=False)
class _Limits:
    """What a set of runs keeps to. Each of the `excesses` is a form that is positive beyond one limit."""

    fixed: IntVector
    relations: tuple[LinearRelation, ...]
    baseline: Baseline | None
    excesses: list[Form]

    @staticmethod
    def of(runs: Runs) -> _Limits:
        relations, baseline = find_collinear_inputs(runs.inputs, runs.x), find_baseline(runs)
        low = span(runs.x)[0]
        fixed = np.flatnonzero(~varies(runs.x) & np.isfinite(low))
        free = varies(runs.x) & [not each.categories for each in runs.inputs]
        free[[relation.input for relation in relations]] = False
        excesses = [
            *_beyond_edges(runs.x, np.flatnonzero(free)),
            *_off_values(runs.inputs, fixed, low),
            *(_off_relation(relation, len(runs.inputs)) for relation in relations),
            *_untried_categories(runs),
            *([scaled(baseline.departure(), _ROOM / _OFF_AXES, -_ROOM)] if baseline else []),
        ]
        return _Limits(fixed, relations, baseline, excesses)


def _rows_by_output(runs: Runs) -> list[Mask]:
    """Each different set of rows in which an output finished, other than all of them; the smallest first."""
    finished = np.isfinite(runs.y)
    sets = {column.tobytes(): column for column in finished.T[~finished.all(axis=0)]}
    return sorted(sets.values(), key=np.count_nonzero)[:_MOST_ROW_SETS]


def _margin(excesses: Form) -> Form:
    """Minus a soft maximum that never exceeds the true one, so that every run is inside."""
    count = excesses.n_out
    return chain(
        excesses,
        elementwise(count, EXP, scale=_SHARPNESS, knee=_KNEE),
        Affine(np.full((1, count), 1 / (count + 0.1)), np.zeros(1)),
        elementwise(1, LOG, knee=1e-300, gain=-0.5 / _SHARPNESS),
    )


def _beyond_edges(x: Matrix, free: IntVector) -> list[Form]:
    if not (count := len(free)):
        return []
    box = _box(x, free)
    z = box(x)
    twice, signs = np.tile(np.arange(count), 2), np.repeat([1.0, -1.0], count)
    tails = tail_weight(z)
    tails = np.maximum(tails, tails.mean() ** 2)  # a column of few values may look abrupt by chance
    limits = [outer_limit(sign * z[:, j, None], 2 * count, tails[j])[0] for j, sign in zip(twice, signs, strict=True)]
    edges = [elementwise(count, sources=twice, gain=signs, offset=-np.minimum(limits, 2.5))]
    matrix, offset = find_cuts(z, np.random.default_rng(0))
    if len(offset):
        powers = elementwise(count, np.repeat([IDENTITY, SQUARE], count), sources=twice)
        return [chain(box, stack([*edges, chain(powers, Affine(matrix, offset))]))]
    return [chain(box, *edges)]


def _box(x: Matrix, free: IntVector) -> Form:
    """The free inputs in [−1, 1]: as logs where they crowd at the low end, and 0 where missing."""
    low, high = (side[free] for side in span(x))
    logged = (low > 0) & (high > 4 * low)
    logged[logged] = [_evener_as_log(x[:, j]) for j in free[logged]]
    start, end = (np.log(side, out=side.copy(), where=logged) for side in (low, high))
    centre, half = start / 2 + end / 2, end / 2 - start / 2
    box = elementwise(
        x.shape[1],
        np.where(logged, LOG, IDENTITY),
        sources=free,
        shift=np.where(logged, 0.0, centre),
        knee=np.where(logged, low / 100, 0.0),
        gain=1 / half,
        offset=np.where(logged, -centre / half, 0.0),
    )
    return chain(box, elementwise(len(free), FILL)) if np.isnan(x).any() else box


def _evener_as_log(values: Vector) -> bool:
    def skewness(column: Vector) -> float:
        return float((((column - column.mean()) / column.std()) ** 3).mean())

    values = values[np.isfinite(values)]
    return skewness(values) > max(0.7, 2 * abs(skewness(np.log(values))))


def _off_values(inputs: Sequence[Input], fixed: IntVector, values: Vector) -> list[Form]:
    if not len(fixed):
        return []
    slack = np.maximum(1e-6 * abs(values[fixed]), 1e-30)  # single precision still counts as the value
    filled = elementwise(len(inputs), FILL, sources=fixed, knee=values[fixed])
    off = elementwise(len(fixed), SQUARE, shift=values[fixed], scale=1 / slack, gain=_ROOM, offset=-_ROOM)
    return [chain(filled, off)]


def _off_relation(relation: LinearRelation, inputs: int) -> Form:
    terms = elementwise(inputs, sources=[relation.input, *relation.sources])
    residual = Affine(np.append(-1.0, relation.coefficients)[None], np.array([relation.offset]))
    return chain(terms, residual, elementwise(1, SQUARE, scale=1 / relation.slack, gain=_ROOM, offset=-_ROOM))


def _untried_categories(runs: Runs) -> list[Form]:
    return [
        elementwise(len(runs.inputs), IS_ZERO, sources=[j], shift=code, gain=2 * _ROOM, offset=-_ROOM)
        for j, code in runs.untried_categories()
    ]
