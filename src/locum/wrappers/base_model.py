"""A model on top of another, usually of a coarser simulation.

Three models are compared on held-out rows: y = scale · base(x) + correction(x), after Kennedy and O'Hagan (2000);
y = base(x) · ratio(x), after Haftka (1991); and one that does without the base.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from locum.data.reading import Columns
from locum.data.repeats import same_rows
from locum.data.values import category_codes
from locum.errors import LocumError, find_name, listing
from locum.forms import Affine, Form, chain, multiplied, scaled, selected, stack, summed
from locum.forms.elementwise import IS_ZERO, SQUARE, elementwise
from locum.inputs import Input
from locum.numerics.arrays import Matrix, Vector, varies
from locum.numerics.distances import squared_distances
from locum.numerics.kriging import Kriging
from locum.training import Fit, Job, Runs, Trainer
from locum.training.distance import unit_box
from locum.training.pipeline import CANNOT_FIT
from locum.training.stacking import optimism, scaled_residuals

if TYPE_CHECKING:
    from locum.model.model import Model


_LEAST_TO_COMPARE = 8  # with fewer runs, held-out errors say too little to give up the base
_ROUNDING = 1e-9  # an RRMS below which the models count as equal, and the first is kept
_ROWS = 150  # on which the scale is estimated
_LENGTHS = (0.25, 0.5, 1.0, 2.0, 4.0)
_NUGGETS = (1e-8, 1e-4, 1e-2, 1.0)


@dataclass(frozen=True, eq=False)
class Base:
    """A base model in the terms of the runs that correct it.

    A fine run often repeats a point of the coarse runs. The base makes no error there, so validation on that run
    would be optimistic unless the base is held out too.

    Attributes:
        form, variance: The base's prediction and its variance, as functions of the fine runs' inputs.
        points: The base's own runs that the fine runs repeat.
        held_out_errors: How its held-out prediction differs from its final one at those points.
        inputs: The map from the fine runs' inputs to the base's.
    """

    form: Form
    variance: Form
    points: Matrix
    held_out_errors: Matrix
    inputs: Form

    @staticmethod
    def of(model: Model, runs: Runs, columns: Columns, outputs: list[int]) -> Base:
        """The base `model` for these `outputs` of the runs."""
        names = [each.name for each in runs.inputs]
        sources = _matched(model.input_names, names, columns.named_inputs and model.recipe.named_inputs, "input")
        inputs = _recoded(model.inputs, runs.inputs, sources)
        named = columns.named_outputs and model.recipe.named_outputs and len(model.outputs) + len(runs.outputs) > 2
        ours = _matched([*runs.outputs], [*model.outputs], named, "output")
        wanted = [ours[o] for o in outputs]
        form, variance = (selected(each, wanted) for each in (model.form, model.error_bars.variance))
        points, held_out_errors = np.zeros((0, form.n_in)), np.zeros((0, len(wanted)))
        if model.runs is not None:
            labels = same_rows(np.vstack([model.runs.x, inputs(runs.x)]), 1e-6)
            shared = np.isin(labels[: len(model.runs)], labels[len(model.runs) :])
            points = model.runs.x[shared]
            unseen = np.nan if model.held_out is None else model.held_out[shared][:, wanted]
            held_out_errors = np.nan_to_num(unseen - form(points))
        return Base(chain(inputs, form), chain(inputs, variance), points, held_out_errors, inputs)

    def held_out_errors_at(self, x: Matrix) -> Matrix:
        labels = same_rows(np.vstack([self.points, self.inputs(x)]), 1e-6)
        table = np.zeros((labels.max() + 1, self.form.n_out))
        table[labels[: len(self.points)]] = self.held_out_errors
        return table[labels[len(self.points) :]]


def _matched(wanted: list[str], names: list[str], by_name: bool, what: str) -> list[int]:
    try:
        if by_name:
            return [find_name(name, names, what) for name in wanted]
    except LocumError as error:
        raise LocumError(f"The base model and the runs do not match. {error}") from None
    if len(wanted) != len(names):
        raise LocumError(
            f"The base model and the runs differ in their {what}s: {listing(wanted)} against "
            f"{listing(names)}. Give both the same columns, or name them."
        )
    return list(range(len(names)))


def _recoded(theirs: tuple[Input, ...], ours: tuple[Input, ...], sources: list[int]) -> Form:
    """From our encoded points to the base model's."""
    if not any(each.categories for each in (*theirs, *ours)):
        return elementwise(len(ours), sources=sources)
    columns: list[Form] = []
    for each, j in zip(theirs, sources, strict=True):
        if bool(each.categories) != bool(ours[j].categories):
            raise LocumError(f"Input {each.name!r} is categorical in only one of the base model and the runs.")
        if count := len(ours[j].categories):
            if None in (codes := category_codes(list(ours[j].categories), each.categories)):
                raise LocumError(
                    f"The base model knows only these values of {each.name!r}: {listing(each.categories)}."
                )
            indicators = elementwise(len(ours), IS_ZERO, sources=[j] * count, shift=np.arange(count))
            columns.append(chain(indicators, Affine(np.array([codes]), np.zeros(1))))
        else:
            columns.append(elementwise(len(ours), sources=[j]))
    return stack(columns)


def train_on_base(trainer: Trainer, base: Base, runs: Runs, job: Job) -> Fit:
    """The most accurate of the three models. `trainer` fits the correction, the ratio or the outputs themselves."""
    coarse = base.form(runs.x)
    if not np.isfinite(coarse).all():
        raise LocumError("The base model has no value at some of the runs. Fit it with another technique.")
    if len(runs) < _LEAST_TO_COMPARE or len(runs.outputs) > 1:
        return _with_correction(trainer, base, coarse, runs, job)
    ways = [_with_correction, *[_with_ratio] * _has_steady_ratio(runs.y, coarse), _without_base]
    fits = []
    for turn, way in enumerate(ways):
        try:
            fits.append(way(trainer, base, coarse, runs, replace(job.within(1 / (len(ways) - turn)), held_out=True)))
        except CANNOT_FIT:  # too few runs to hold some out, say
            return _with_correction(trainer, base, coarse, runs, job)
    # The base's own error counts as if it had not seen these points either.
    unseen = [fit.held_out + fit.base_scale * base.held_out_errors_at(runs.x) for fit in fits]
    errors = np.sqrt((scaled_residuals(unseen, runs) ** 2).mean(axis=1))
    errors *= np.sqrt(optimism([replace(fit, evidence=None) for fit in fits], len(runs)))
    best = int(np.argmin(np.maximum(errors, _ROUNDING)))
    return replace(fits[best], held_out=unseen[best])


def _with_correction(trainer: Trainer, base: Base, coarse: Matrix, runs: Runs, job: Job) -> Fit:
    scale = _scales(runs, coarse, job)
    rest = runs.y - scale * coarse
    level = rest.mean(axis=0)  # taken out, so that a correction is never fitted as a log
    rest = (rest - level) * (np.ptp(rest, axis=0) > 1e-12 * np.ptp(runs.y, axis=0))  # or rounding is fitted
    gradients = runs.gradients
    if gradients is not None:
        gradients = gradients - scale[:, None] * base.form.jacobian(runs.x)[1]
    fit = trainer(replace(runs, y=rest, gradients=gradients), job)
    inherited = scaled(base.variance, scale**2)
    return replace(
        _described(fit, scale, "correction"),
        form=summed([scaled(base.form, scale, level), fit.form]),
        variance=summed([inherited, fit.variance]) if fit.variance else inherited,
        held_out=None if fit.held_out is None else fit.held_out + scale * coarse + level,
    )


def _with_ratio(trainer: Trainer, base: Base, coarse: Matrix, runs: Runs, job: Job) -> Fit:
    ratio, gradients = runs.y / coarse, runs.gradients
    if gradients is not None:
        gradients = (gradients - ratio[:, :, None] * base.form.jacobian(runs.x)[1]) / coarse[:, :, None]
    noise = None if runs.noise_variance is None else runs.noise_variance / coarse**2
    fit = trainer(replace(runs, y=ratio, gradients=gradients, noise_variance=noise), job)
    scale, squared_base = np.median(ratio, axis=0), chain(base.form, elementwise(1, SQUARE))
    assert fit.variance is not None and fit.held_out is not None
    return replace(
        _described(fit, scale, "ratio"),
        form=multiplied(base.form, fit.form),
        variance=summed([scaled(base.variance, scale**2), multiplied(fit.variance, squared_base)]),
        noise=fit.noise and multiplied(fit.noise, squared_base),
        held_out=fit.held_out * coarse,
        lone_runs=fit.lone_runs and replace(fit.lone_runs, variance=multiplied(fit.lone_runs.variance, squared_base)),
    )


def _without_base(trainer: Trainer, base: Base, coarse: Matrix, runs: Runs, job: Job) -> Fit:
    fit = trainer(runs, job)
    notice = "The runs are predicted better without the base model, so its scale is 0."
    return replace(_described(fit, np.zeros(1), "none"), notices=(*fit.notices, notice))


def _described(fit: Fit, scale: Vector, use: str) -> Fit:
    shown = {"base_scale": scale.item() if len(scale) == 1 else scale.tolist(), "base_use": use}
    return replace(fit, base_scale=scale, details=fit.details | shown)


def _has_steady_ratio(y: Matrix, coarse: Matrix) -> bool:
    """Whether neither the outputs nor the base change sign or touch zero, so that their ratio is finite."""
    return all((values > 0).all() or (values < 0).all() for values in (y, coarse))


def _scales(runs: Runs, coarse: Matrix, job: Job) -> Vector:
    """Each output's scale, by generalised least squares under the likeliest of a few Gaussian processes for
    the correction. Ordinary least squares would take part of a smooth correction for scale."""
    rows = job.subsample(len(runs), _ROWS)
    y, coarse = runs.y[rows], coarse[rows]
    scales, judged = np.ones(y.shape[1]), varies(coarse)
    if len(rows) < 3 or not judged.any() or not varies(runs.x).any():
        return scales
    z = unit_box(runs)(runs.x[rows])
    squares = squared_distances(z, z) / z.shape[1]
    precision = np.ones(len(rows)) if runs.weights is None else runs.weights[rows] / runs.weights.mean()
    y, coarse, best = y - y.mean(axis=0), coarse - coarse.mean(axis=0), np.full(y.shape[1], np.inf)
    for length, nugget in product(_LENGTHS, _NUGGETS):
        kriging = Kriging.of(np.exp(-0.5 * squares / length**2), nugget / precision + 1e-10)
        assert kriging is not None  # the least nugget is far above rounding
        for o in np.flatnonzero(judged):
            fit = kriging.regress(y[None, :, o], np.array([np.ones(len(rows)), coarse[:, o]]))
            deviance = (len(rows) - 2) * np.log(fit.squares[0] + 1e-300) + 2 * fit.half_log_determinant  # restricted
            if deviance < best[o]:
                scales[o], best[o] = fit.coefficients[0, 1], deviance
    return scales
