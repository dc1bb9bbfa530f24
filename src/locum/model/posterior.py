"""What a model says about the true outputs: their distribution at a point, and their covariance between points.

Any technique gives a mean and a calibrated error bar, but few give a covariance. So the correlation of the errors
is taken from a Matérn 5/2 process that is conditioned on the model's runs, and is scaled by the error bars.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr, stdtr

from locum.data.runs import subsample
from locum.domain.metric import coordinates, variable_of
from locum.forms import Kernel, KernelSum
from locum.forms.kernels import MATERN
from locum.inputs import InputSpace
from locum.model.model import Model
from locum.numerics.arrays import IntVector, Matrix, Vector
from locum.numerics.distances import nearest
from locum.numerics.kriging import Kriging

_MOST_RUNS = 1500  # the cost is cubic in them

# These constants are empirical.
_LENGTH_SCALE = 20.0  # in mean distances to the nearest run
_LEAST_RELEVANCE = 0.15
_PROBES = 128
_NUGGET = 1e-13  # for each run


@dataclass(frozen=True, eq=False)
class OutputPosterior:
    """One output at some points, as normal variables with this `mean` and `std`.

    If the model was fitted to the output's logarithm, they are of `sign · log|output|`. Otherwise `sign` is 0.
    """

    mean: Vector
    std: Vector
    sign: float = 0.0

    def transformed(self, value: float) -> float:
        """A value of the output, on the scale of `mean`."""
        if not self.sign:
            return value
        return self.sign * np.log(self.sign * value) if self.sign * value > 0 else -self.sign * np.inf

    def z_score(self, value: float) -> Vector:
        return (self.transformed(value) - self.mean) / self.std

    def log_probability(self, low: float, high: float) -> Vector:
        """The log probability of a value from `low` to `high`. It stays finite far into the tails, so that a
        search can climb towards the places where the range may be met."""
        lower, upper = (np.clip(self.z_score(end), -1e100, 1e100) for end in (low, high))
        near, far = log_ndtr(np.minimum(upper, -lower)), log_ndtr(np.minimum(lower, -upper))
        return near + np.log1p(-np.exp(np.minimum(far - near, -1e-12)))


@dataclass(frozen=True, eq=False)
class ErrorProcess:
    """A Matérn 5/2 process of unit variance that is known at `points`, as a stand-in for a model's error.

    Its covariance does not depend on the outputs, so runs that are under way count as much as finished ones.
    `scales` are the inputs' inverse length scales.
    """

    space: InputSpace
    scales: Vector
    nugget: float
    points: Matrix

    def given(self, points: Matrix) -> ErrorProcess:
        return replace(self, points=np.vstack([self.points, points])) if len(points) else self

    def coordinates(self, points: Matrix) -> Matrix:
        return coordinates(self.space.variables, points, self.scales)

    def variance(self, points: Matrix) -> Vector:
        cross = _matern(self.coordinates(points), self._centres)
        return np.maximum(self._kriging.variance(1.0, cross), 0.01 * self.nugget)

    def covariance(self, points: Matrix, others: Matrix | None = None) -> Matrix:
        """Between `points` and `others`, or among `points`."""
        a = self.coordinates(points)
        b = a if others is None else self.coordinates(others)
        other_cross = None if others is None else _matern(b, self._centres)
        return self._kriging.covariance(_matern(a, b), _matern(a, self._centres), other_cross)

    def leave_one_out_variance(self) -> Vector:
        return self._kriging.leave_one_out_variance()

    @cached_property
    def _centres(self) -> Matrix:
        return self.coordinates(self.points)

    @cached_property
    def _kriging(self) -> Kriging:
        kriging = Kriging.of(_matern(self._centres, self._centres), self.nugget)
        assert kriging is not None, "the nugget keeps the matrix positive definite"
        return kriging


class ModelPosterior:
    """The posterior of some of a model's `outputs`, by default all. Points are encoded."""

    def __init__(self, model: Model, outputs: Sequence[str] | None = None) -> None:
        self.model, self.outputs = model, list(outputs or model.outputs)
        self._columns = [model.outputs.index(name) for name in self.outputs]

    def marginals(self, points: Matrix) -> dict[str, OutputPosterior]:
        """Each output's distribution at each point."""
        bars = self.model.error_bars
        means, stds, marginals = self.model.form(points), bars.std_form()(points), {}
        for name, o in zip(self.outputs, self._columns, strict=True):
            mean, std = means[:, o], np.maximum(stds[:, o], 1e-15 * abs(means[:, o]) + 1e-150)
            if bars.logarithmic[o] and (sign := _common_sign(mean)):
                marginals[name] = OutputPosterior(sign * np.log(sign * mean), std / abs(mean), sign)
            else:
                marginals[name] = OutputPosterior(mean, std)
        return marginals

    def probability(self, points: Matrix, output: str, low: float, high: float) -> Vector:
        """The probability of a value from `low` to `high`, by the heavier-tailed law behind `Model.interval`."""
        bars, o, marginal = self.model.error_bars, self.model.outputs.index(output), self.marginals(points)[output]
        lower, upper = (stdtr(bars.freedom[o], marginal.z_score(end) / bars.stretch[o]) for end in (low, high))
        return np.nan_to_num(upper - lower)

    def covariance(self, points: Matrix, others: Matrix, output: str) -> Matrix:
        """The covariance of an output's errors between two sets of points. At one point it is `Model.std` squared."""
        std, o = self.model.error_bars.std_form(), self.model.outputs.index(output)
        first, second = (std(each)[:, o] / np.sqrt(self.process.variance(each)) for each in (points, others))
        return first[:, None] * self.process.covariance(points, others) * second

    @cached_property
    def rows(self) -> IntVector:
        """The positions of the runs that `process` is conditioned on."""
        finished = np.flatnonzero(np.isfinite(self.model.training_runs("The posterior").y).any(axis=1))
        return finished[subsample(len(finished), _MOST_RUNS)]

    @cached_property
    def process(self) -> ErrorProcess:
        """An input's length scale follows from how much the model changes with it, and noise blurs each run."""
        x, rng = self.model.training_runs("The posterior").x, np.random.default_rng(0)
        space = InputSpace(tuple(map(variable_of, self.model.inputs, x.T, strict=True)), True)
        probes, points = space.from_unit(_probe_points(len(space.variables), rng)), x[self.rows]
        values = self.model.form(probes)[:, self._columns]
        variance = np.nanvar(values, axis=0) + 1e-300 if np.isfinite(values).any(axis=0).all() else 1.0

        # Jansen's total effects, which unlike gradients also see categories and steps.
        others, effects = rng.permutation(probes), np.empty(len(space.variables))
        for j in range(len(effects)):
            moved = self.model.form(np.where(np.arange(len(effects)) == j, others, probes))[:, self._columns]
            effects[j] = np.nansum((moved - values) ** 2 / variance)
        scales = np.maximum((effects / effects.max()) ** 0.25, _LEAST_RELEVANCE) if effects.any() else effects + 1

        noise = np.nan_to_num(self.model.error_bars.noise(probes)[:, self._columns]).mean(axis=0) / variance
        nugget = _NUGGET * (len(points) + 10) + 0.1 * float(np.clip(noise.min(), 0.0, 10.0))
        gaps = nearest(coordinates(space.variables, probes, scales), coordinates(space.variables, points, scales))[0]
        spacing = max(gaps.mean(), 0.1 * np.linalg.norm(scales) / len(points))
        return ErrorProcess(space, scales / (_LENGTH_SCALE * spacing), nugget, points)


def _probe_points(inputs: int, rng: np.random.Generator) -> Matrix:
    from scipy.stats import qmc

    return qmc.Sobol(inputs, rng=rng).random(_PROBES)


def _matern(points: Matrix, centres: Matrix) -> Matrix:
    return KernelSum(Kernel.radial(points.shape[1], MATERN, 2.5), centres.T)(points)


def _common_sign(values: Vector) -> float:
    signs = np.sign(values[np.isfinite(values)])
    return float(signs[0]) if len(signs) and (signs == signs[0]).all() else 0.0
