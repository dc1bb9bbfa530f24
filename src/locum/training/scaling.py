"""From the user's units to a technique's and back: logs, scaling, and indicators for categories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from locum.data.runs import Runs, rows_of
from locum.errors import LocumError
from locum.forms import Elementwise, Form, chain, multiplied
from locum.forms.elementwise import EXP, IDENTITY, IS_ZERO, LOG, SQUARE, elementwise
from locum.inputs import Input, Marginal
from locum.numerics.arrays import Cube, IntVector, Mask, Matrix, Vector, span, varies


@dataclass(frozen=True)
class Transform:
    """The positions of the inputs and outputs that are fitted as logarithms."""

    inputs: tuple[int, ...] = ()
    outputs: tuple[int, ...] = ()

    @staticmethod
    def of_all(runs: Runs) -> Transform:
        """Logs of all that can take one: positive numeric inputs and outputs of one sign."""
        numeric = np.array([not each.categories for each in runs.inputs])
        low, high = span(runs.y)
        inputs = np.flatnonzero(numeric & varies(runs.x) & (span(runs.x)[0] > 0))
        outputs = np.flatnonzero(varies(runs.y) & ((low > 0) | (high < 0)))
        return Transform(tuple(inputs.tolist()), tuple(outputs.tolist()))

    @staticmethod
    def shared_by(transforms: Sequence[Transform]) -> Transform:
        """The logs that all of these take."""
        return Transform(
            tuple(j for j in transforms[0].inputs if all(j in each.inputs for each in transforms)),
            tuple(o for o in transforms[0].outputs if all(o in each.outputs for each in transforms)),
        )

    def names(self, runs: Runs) -> list[str]:
        """The names of these columns. An input that has an output's name is marked as the input."""
        inputs = [runs.inputs[j].name for j in self.inputs]
        marked = [f"{name} (the input)" if name in runs.outputs else name for name in inputs]
        return marked + [runs.outputs[o] for o in self.outputs]


@dataclass(frozen=True)
class Column:
    """One column of a sample: `(v − centre) / half_width`, where v is input number `source`, or its log.

    For a category, v is the indicator of its `level`-th value, and the column is ±1. A category of two values
    has one column, and any other has one for each value.
    """

    source: int
    input: Input
    centre: float
    half_width: float
    log: bool = False
    level: int | None = None

    @property
    def name(self) -> str:
        if self.level is not None:
            return f"{self.input.name}={self.input.categories[self.level]}"
        return f"log({self.input.name})" if self.log else self.input.name

    @property
    def marginal(self) -> Marginal | None:
        """The distribution of the input itself, before any log and scaling."""
        return self.input.marginal


@dataclass(frozen=True, eq=False)
class Scaling:
    """The maps around a technique. An output is `mean + spread · t`, or `sign · exp` of that."""

    inputs: int
    columns: tuple[Column, ...]
    mean: Vector
    spread: Vector
    sign: Vector  # ±1 for an output fitted as a logarithm, else 0
    ceiling: Vector  # the logarithm above which an output grows linearly, so that it cannot run away

    @staticmethod
    def of(runs: Runs, transform: Transform) -> Scaling:
        sign = np.zeros(len(runs.outputs))
        sign[list(transform.outputs)] = np.sign(runs.y[0, list(transform.outputs)])
        values = _logged(runs.y, sign)
        low, high = span(values)
        mean = values.mean(axis=0)
        reach = np.where(varies(values), high - low, 1.0)
        spread = np.where(varies(values), ((values - mean) / reach).std(axis=0) * reach, 1.0)
        ceiling = high + np.maximum(high - low, 1.0)
        return Scaling(len(runs.inputs), _columns(runs, transform), mean, spread, sign, ceiling)

    @cached_property
    def input_form(self) -> Elementwise:
        """From the user's inputs to the sample's columns."""
        rows: list[tuple[float, ...]] = []
        for column in self.columns:
            gain, offset = 1 / column.half_width, -column.centre / column.half_width
            if column.level is not None:
                rows.append((IS_ZERO, column.level, 0.0, gain, offset))
            elif column.log:
                rows.append((LOG, 0.0, _knee(column), gain, offset))
            else:
                rows.append((IDENTITY, column.centre, 0.0, gain, 0.0))
        function, shift, knee, gains, offsets = zip(*rows, strict=True)
        sources = [column.source for column in self.columns]
        return elementwise(self.inputs, function, sources=sources, shift=shift, knee=knee, gain=gains, offset=offsets)

    @cached_property
    def output_form(self) -> Elementwise:
        """From the sample's outputs to the user's."""
        log = self.sign != 0
        return elementwise(
            len(log),
            np.where(log, EXP, IDENTITY),
            scale=self.spread,
            knee=self.ceiling - self.mean,
            gain=np.where(log, self.sign * np.exp(self.mean * log), 1.0),
            offset=np.where(log, 0.0, self.mean),
        )

    def variance_form(self, variance: Form, form: Form) -> Form:
        """A variance of the sample's outputs as one of the user's, to first order about the fit `form`."""
        return self.in_user_units(chain(self.input_form, variance), form)

    def in_user_units(self, variance: Form, form: Form) -> Form:
        """The same for a variance that already takes the user's inputs."""
        outputs = len(self.mean)
        spread = elementwise(variance.n_out, sources=_spread(variance, outputs), gain=self.spread**2)
        each = chain(variance, spread)
        if not self.sign.any():
            return each
        log = self.sign != 0
        return multiplied(each, chain(form, elementwise(outputs, SQUARE, gain=log, offset=~log)))

    def log_jacobian(self, runs: Runs) -> float:
        """What turns a log density of the sample's outputs into one of the user's."""
        return -float(np.log(abs(self.output_slopes(runs.y))).sum())

    def sample(self, runs: Runs) -> Sample:
        """The runs in the technique's units."""
        slopes = self.output_slopes(runs.y)
        gradients = None
        if runs.gradients is not None:
            sources = [column.source for column in self.columns]
            logged = [column.log for column in self.columns]
            steps = np.where(logged, runs.x[:, sources], 1.0) * [column.half_width for column in self.columns]
            gradients = runs.gradients[:, :, sources] * steps[:, None, :] / slopes[:, :, None]
            gradients[:, :, [column.level is not None for column in self.columns]] = np.nan
        return Sample(
            x=self.input_form(runs.x),
            y=self.standardised(runs.y),
            scaling=self,
            weights=None if runs.weights is None else runs.weights / runs.weights.mean(),
            noise_variance=None if runs.noise_variance is None else runs.noise_variance / slopes**2,
            gradients=gradients,
            groups=runs.groups,
        )

    def standardised(self, y: Matrix) -> Matrix:
        return (_logged(y, self.sign) - self.mean) / self.spread

    def output_slopes(self, y: Matrix) -> Matrix:
        """The derivative of each output by its standardised value."""
        return np.where(self.sign != 0, y, 1.0) * self.spread


@dataclass(frozen=True, eq=False)
class Sample:
    """What a technique fits: distinct rows, x in [−1, 1] with no constant column, and standardised y.

    `weights` have mean 1. `noise_variance` and `gradients` (rows, outputs, columns) are in the same units as
    x and y; a gradient that is unknown, or by a category, is NaN.
    """

    x: Matrix
    y: Matrix
    scaling: Scaling
    weights: Vector | None = None
    noise_variance: Matrix | None = None
    gradients: Cube | None = None
    groups: IntVector | None = None

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.scaling.columns

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: IntVector | Mask) -> Sample:
        return replace(self, **rows_of(self, rows))


def require_distinct(points: Matrix) -> None:
    """Refuse scaled points that coincide, as the smallest values of an input of over sixteen decades do."""
    keys = points @ np.random.default_rng(0).uniform(1, 2, points.shape[1])  # far quicker to compare than rows
    if len(np.unique(keys)) < len(points) and len(np.unique(points, axis=0)) < len(points):
        raise LocumError("Some runs are too close to tell apart on this scale. Pass transform='log_inputs'.")


def _spread(form: Form, outputs: int) -> IntVector:
    return np.arange(outputs) % form.n_out  # one variance may serve all outputs


def _logged(y: Matrix, sign: Vector) -> Matrix:
    return np.log(y * sign, out=y.copy(), where=sign != 0)


def _columns(runs: Runs, transform: Transform) -> tuple[Column, ...]:
    columns = []
    lows, highs = span(runs.x)
    for j in np.flatnonzero(varies(runs.x)).tolist():
        each = runs.inputs[j]
        if each.categories:
            levels = np.unique(runs.x[:, j]).astype(int).tolist()
            columns += [Column(j, each, 0.5, 0.5, level=level) for level in levels[len(each.categories) == 2 :]]
            continue
        log = j in transform.inputs or bool(each.marginal and each.marginal.lognormal and lows[j] > 0)
        low, high = np.log([lows[j], highs[j]]) if log else (lows[j], highs[j])
        columns.append(Column(j, each, float(low / 2 + high / 2), float(high / 2 - low / 2), log))
    return tuple(columns)


def _knee(column: Column) -> float:
    """Where the log gives way to its tangent: below the data, and below all of a positive distribution."""
    knee = np.exp(column.centre - column.half_width) / 4
    if column.marginal and (column.marginal.lognormal or column.marginal.support[0] > 0):
        knee = min(knee, float(column.marginal.at_scores(-8.0)))
    return max(float(knee), 1e-300)
