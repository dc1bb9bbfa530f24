"""`Model.smooth`: at a given level, or as far as an error limit allows."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from locum.data.columns import as_mapping
from locum.data.runs import subsample
from locum.errors import LocumError, find_position, listing, notify
from locum.model.building import build_quietly
from locum.model.model import Model
from locum.model.progress import Progress
from locum.numerics.arrays import Matrix, Vector
from locum.training import Job, Runs
from locum.validation.metrics import METRICS, measure_finished
from locum.wrappers.smoothing import filtered

_TRIAL_LEVELS = np.linspace(0, 1, 21) ** 1.5  # levels whose error is forecast
_ROWS = 2000  # on which it is forecast
_REDUCTIONS = (0.9, 0.75, 0.5, 0.0)  # what is left of a level each time that its refit breaks the limit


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
        for reduction in (*_REDUCTIONS, 0.0):
            result = refitted(shares)
            if not (broken := _worst_rrms(result, test) > tolerance).any():
                break
            shares = np.where(broken, reduction * shares, shares)
        else:
            result = model
    for notice in result.notices:
        if notice not in model.notices:  # the user has seen the others
            notify(notice)
    return result


def _read_levels(given: Any, model: Model) -> Vector:
    given, count = as_mapping(given), len(model.inputs)
    levels = list(given) if isinstance(given, list | tuple) or np.ndim(given) == 1 else [given] * count
    if isinstance(given, Mapping):
        levels = [0.0] * count
        for name, level in given.items():
            levels[find_position(name, model.input_names, "input")] = level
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
    """Each output's largest RRMS: on the runs, cross-validated, and on the test set."""
    runs = model.training_runs("smooth")
    errors = [_rrms(runs, model.form(runs.x)).tolist()]
    judged = (model.errors, None if test is None else model.validate(*test))
    return np.fmax.reduce(errors + [np.ravel(each.rrms).tolist() for each in judged if each])


def _forecast_shares(model: Model, shape: Vector, tolerance: float) -> Vector:
    """The share of `shape` at which each output would meet the tolerance, if a refit moved its fitted and
    held-out values just as the filter does."""
    runs = model.training_runs("smooth")
    rows = subsample(len(runs), _ROWS)
    runs, held_out = runs.take(rows), None if model.held_out is None else model.held_out[rows]
    fitted = model.form(runs.x)
    errors = []
    for share in _TRIAL_LEVELS:
        moved = filtered(model.form, runs, share * shape) - fitted
        errors.append(np.fmax(_rrms(runs, fitted + moved), 0.0 if held_out is None else _rrms(runs, held_out + moved)))
        if (errors[-1] > tolerance).all():
            break
    worst = np.maximum.accumulate(np.nan_to_num(errors))
    return np.array([np.interp(0.98 * tolerance, column, _TRIAL_LEVELS[: len(column)]) for column in worst.T])


def _rrms(runs: Runs, predicted: Matrix) -> Vector:
    judged = replace(runs, y=np.where(np.isfinite(predicted), runs.y, np.nan))
    return measure_finished(judged, predicted, np.ones(predicted.shape, bool))[:, METRICS.index("rrms")]
