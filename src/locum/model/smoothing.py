"""`Model.smooth`: at a given level, or as far as an error limit allows."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from locum.data.columns import position
from locum.errors import LocumError, listing, notify
from locum.model.building import build_quietly
from locum.model.model import Model
from locum.model.progress import Progress
from locum.numerics.arrays import Matrix, Vector
from locum.training import Job
from locum.validation.metrics import METRICS, measure_finished
from locum.wrappers.smoothing import filtered

_LADDER = np.linspace(0, 1, 21) ** 1.5  # levels whose error is forecast
_ROWS = 2000  # on which it is forecast
_RETREATS = (0.9, 0.75, 0.5, 0.0)  # what is left of a level each time that its refit breaks the limit


def smoothed(model: Model, level: Any, tolerance: float | None, test: Any, executor: Any, progress: Progress) -> Model:
    runs = model.training_runs("smooth")
    if tolerance is None and (level is None or test is not None):
        raise LocumError("smooth needs a level from 0 to 1, or a tolerance, which a test set goes with.")
    shape = _read_levels(1.0 if level is None else level, model)

    def refitted(shares: Vector) -> Model:
        levels = np.outer(shares, shape)
        if not levels.any():
            return model
        if model.recipe.smoothing is not None:
            levels = 1 - (1 - levels) * (1 - model.recipe.smoothing)
        return build_quietly(runs, replace(model.recipe, smoothing=levels), Job(executor=executor), progress)

    if tolerance is None:
        result = refitted(np.ones(len(model.outputs)))
    else:
        _check_tolerance(model, tolerance, test)
        shares = _forecast_shares(model, shape, tolerance)
        for retreat in (*_RETREATS, 0.0):
            result = refitted(shares)
            if not (broken := _worst_rrms(result, test) > tolerance).any():
                break
            shares = np.where(broken, retreat * shares, shares)
        else:
            result = model
    for notice in result.details["notices"]:
        if notice not in model.details["notices"]:
            notify(notice)
    return result


def _read_levels(given: Any, model: Model) -> Vector:
    count = len(model.inputs)
    levels = list(given) if isinstance(given, list | tuple) or np.ndim(given) == 1 else [given] * count
    if isinstance(given, Mapping):
        levels = [0.0] * count
        for name, level in given.items():
            levels[position(name, model.input_names, "input")] = level
    if len(levels) != count or not all(isinstance(level, Real) and 0 <= float(level) <= 1 for level in levels):
        raise LocumError(
            f"A smoothing level lies from 0 to 1: one number, or one for each of "
            f"{listing(model.input_names)}; not {given!r}."
        )
    return np.array(levels, float)


def _check_tolerance(model: Model, tolerance: Any, test: Any) -> None:
    if not (isinstance(tolerance, Real) and float(tolerance) > 0):
        raise LocumError(f"tolerance must be an RRMS above 0, not {tolerance!r}.")
    if test is not None and not (isinstance(test, tuple | list) and len(test) == 2):
        raise LocumError("test must be a pair, (x, y).")
    errors = _worst_rrms(model, test)
    if (errors > tolerance).any():
        o = int(np.nanargmax(errors))
        raise LocumError(
            f"Before any smoothing, the RRMS of {model.outputs[o]!r} is {errors[o]:.3g}, over the tolerance "
            f"of {float(tolerance):g}. Raise the tolerance, or add runs."
        )


def _worst_rrms(model: Model, test: Any) -> Vector:
    errors = [[model.details["outputs"][name]["training_errors"]["rrms"] for name in model.outputs]]
    judged = (model.errors, None if test is None else model.validate(*test))
    return np.fmax.reduce(errors + [np.ravel(each.rrms).tolist() for each in judged if each])


def _forecast_shares(model: Model, shape: Vector, tolerance: float) -> Vector:
    """The share of `shape` at which each output would meet the tolerance, if a refit moved its fitted and
    held-out values just as the filter does."""
    runs = model.training_runs("smooth")
    rows = Job().subsample(len(runs), _ROWS)
    runs, held_out = runs.take(rows), None if model.held_out is None else model.held_out[rows]
    fitted = model.form(runs.x)

    def rrms(predicted: Matrix) -> Vector:
        judged = replace(runs, y=np.where(np.isfinite(predicted), runs.y, np.nan))
        return measure_finished(judged, predicted, predicted > 0)[:, METRICS.index("rrms")]

    errors = []
    for share in _LADDER:
        moved = filtered(model.form, runs, share * shape) - fitted
        errors.append(np.fmax(rrms(fitted + moved), 0.0 if held_out is None else rrms(held_out + moved)))
        if (errors[-1] > tolerance).all():
            break
    worst = np.maximum.accumulate(np.nan_to_num(errors))
    return np.array([np.interp(0.98 * tolerance, column, _LADDER[: len(column)]) for column in worst.T])
