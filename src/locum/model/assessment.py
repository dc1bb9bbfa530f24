"""Judging a part's fit: its errors on the runs and on held-out rows, and its calibrated error bars."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from locum.errors import LocumError, listing
from locum.model.plan import Part
from locum.numerics.arrays import Matrix, varies
from locum.training import Fit, Runs
from locum.training.tasks import interrupted_since
from locum.validation.calibration import calibrate, uncalibrated
from locum.validation.error_bars import ErrorBars
from locum.validation.held_out import HeldOut
from locum.validation.metrics import METRICS, measure

_EXACT = 1e-8  # of an output's spread


@dataclass(frozen=True, eq=False)
class Assessed:
    """`errors` has a row of `METRICS` for each output, `held_out` a row for each of the user's runs, and
    `details` an entry for each output."""

    fit: Fit
    bars: ErrorBars
    errors: Matrix
    held_out: Matrix
    details: dict[str, Any]
    notices: tuple[str, ...]


def assess(runs: Runs, part: Part, fit: Fit, outcomes: list[HeldOut | None]) -> Assessed:
    cleaned = part.cleaned
    untouched = len(cleaned.runs) == len(cleaned.rows)
    observed = cleaned.runs if untouched else runs.only(part.outputs).take(cleaned.rows)
    if cleaned.runs.groups is not None:
        observed = replace(observed, groups=cleaned.runs.groups[cleaned.points])
    training = measure(observed.y, fit.form(cleaned.runs.x)[cleaned.points], observed.weights)
    _check_fit(fit, cleaned.runs, training, part.job.exact and "smoothing" not in fit.details)
    held_out = np.full((len(runs), len(part.outputs)), np.nan)
    folds = [rows for rows, outcome in zip(part.folds, outcomes, strict=True) if outcome]
    if folds:
        whole = HeldOut.joined(folds, [each for each in outcomes if each], cleaned.runs.y.shape)
        judged = np.flatnonzero(np.isin(cleaned.points, np.concatenate(folds)))
        points, observed = cleaned.points[judged], observed.take(judged)
        held = HeldOut(whole.predicted[points], whole.variance[points], whole.noise[points])
        own_misses = None if fit.held_out is None else fit.held_out[points] - observed.y
        bars, covered = calibrate(fit, observed, held, own_misses, part.by_level)
        errors = measure(observed.y, held.predicted, observed.weights, covered)
        held_out[cleaned.rows[judged]] = held.predicted
    else:
        bars, errors = uncalibrated(fit, observed), np.full(training.shape, np.nan)
    notices = fit.notices
    if len(folds) < len(part.folds):
        cause = "Ctrl-C ended the validation" if interrupted_since(part.job.began) else "Time ran out"
        notices += (f"{cause} after {len(folds)} of {len(part.folds)} folds; the errors rest on those.",)
    details = _details(fit, cleaned.runs, training, len(folds))
    notices += _judge_tolerance(details, errors[:, METRICS.index("rrms")].tolist())
    return Assessed(fit, bars, errors, held_out, details, notices)


def _judge_tolerance(details: dict[str, Any], rrms: list[float]) -> tuple[str, ...]:
    """A technique that aimed at a `tolerance` cannot say that it met it. Only the validation can."""
    notices = []
    for entry, error in zip(details.values(), rrms, strict=True):
        if (tolerance := entry.get("tolerance")) is None:
            continue
        entry["tolerance_met"] = error <= tolerance
        if np.isnan(error):
            notices.append(f"Without validation, the tolerance of {tolerance:g} is not known to be met.")
        elif error > tolerance:
            notices.append(f"The tolerance of {tolerance:g} was missed: the RRMS is {error:.3g}. Add runs.")
    return tuple(notices)


def _details(fit: Fit, runs: Runs, training: Matrix, folds: int) -> dict[str, Any]:
    varying = [each.name for each, used in zip(runs.inputs, varies(runs.x), strict=True) if used]
    shared = fit.details | {"distinct_rows": len(runs), "varying_inputs": varying, "folds": folds}
    return {
        name: shared | {"training_errors": {k: v for k, v in zip(METRICS, row, strict=True) if k != "coverage"}}
        for name, row in zip(runs.outputs, training.tolist(), strict=True)
    }


def _check_fit(fit: Fit, runs: Runs, training: Matrix, exact: bool) -> None:
    worst = training[:, METRICS.index("max")]
    name = fit.details["technique"]
    if not np.isfinite(worst).all():
        raise LocumError(f"{name} broke down on {listing(map(repr, runs.outputs))}. Try another technique.")
    allowed = _EXACT * runs.y.std(axis=0) + 32 * np.finfo(float).eps * abs(runs.y).max(axis=0)
    if exact and (worst > allowed).any():
        o = int(np.argmax(worst - allowed))
        raise LocumError(
            f"{name} misses a run of {runs.outputs[o]!r} by {worst[o]:.3g}, so the fit is not exact. Some "
            "runs may be nearly repeated with other outputs. Leave out exact=True, or try another technique."
        )
