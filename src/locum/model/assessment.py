"""Judging a fit: its errors on the runs and on held-out rows, and its calibrated error bars."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from locum.errors import LocumError, listing, named_rows
from locum.forms import summed
from locum.model.plan import Plan
from locum.numerics.arrays import IntVector, Matrix, Vector, varies
from locum.training import Fit, Runs
from locum.training.tasks import interrupted_since
from locum.validation.blind_spots import unmeasured_variances
from locum.validation.calibration import calibrate, uncalibrated
from locum.validation.error_bars import ErrorBars
from locum.validation.expected_error import expected_error
from locum.validation.held_out import HeldOut
from locum.validation.metrics import FIELDS, METRICS, measure

_EXACT = 1e-8  # of an output's spread


@dataclass(frozen=True, eq=False)
class Assessment:
    """A plan's fit, and what was found about it.

    Attributes:
        errors: A row of `FIELDS` for each output; NaN without validation.
        held_out: The cross-validated prediction of each of the user's runs.
        details: An entry for each output.
    """

    fit: Fit
    bars: ErrorBars
    errors: Matrix
    held_out: Matrix
    details: dict[str, Any]
    notices: tuple[str, ...]


def assess(runs: Runs, plan: Plan, fit: Fit, outcomes: list[HeldOut | None]) -> Assessment:
    """`outcomes` has what each fold predicted, or None for a fold that there was no time for."""
    cleaned, observed = plan.cleaned, _observations(runs, plan)
    training = measure(observed.y, fit.form(cleaned.runs.x)[cleaned.points], observed.weights)
    _check_fit(fit, cleaned.runs, training[:, METRICS.index("max")], plan.exact)

    folds = [rows for rows, outcome in zip(plan.folds.rows, outcomes, strict=True) if outcome]
    held = HeldOut.joined(folds, [each for each in outcomes if each], cleaned.runs.y.shape)
    lone = np.union1d(fit.lone_runs.ignored, fit.lone_runs.peaks) if fit.lone_runs else np.empty(0, int)
    if folds:
        judged = np.flatnonzero(np.isin(cleaned.points, np.concatenate(folds)))
        bars, errors = _cross_validated(plan, fit, observed.take(judged), cleaned.points[judged], held, lone)
    else:
        bars, errors = uncalibrated(fit, observed), np.full((len(training), len(FIELDS)), np.nan)
    unmeasured = unmeasured_variances(cleaned.runs.without(lone) if len(lone) else cleaned.runs, plan.layout.baseline)
    if fit.lone_runs:
        unmeasured.append(fit.lone_runs.variance)

    held_out = np.full((len(runs), len(plan.outputs)), np.nan)
    held_out[cleaned.rows] = held.predicted[cleaned.points]
    rrms = errors[:, METRICS.index("rrms")]
    return Assessment(
        fit=fit,
        bars=replace(bars, variance=summed([bars.variance, *unmeasured])),
        errors=errors,
        held_out=held_out,
        details=_details(fit, cleaned.runs, training, rrms, len(folds)),
        notices=(*_outlier_notices(plan, fit, lone), *fit.notices, *_shortfalls(plan, fit, rrms, len(folds))),
    )


def _observations(runs: Runs, plan: Plan) -> Runs:
    """The user's rows that count. Unlike in the clean runs, each replicate is a row of its own."""
    cleaned = plan.cleaned
    if len(cleaned.runs) == len(cleaned.rows):
        return cleaned.runs
    groups = None if cleaned.runs.groups is None else cleaned.runs.groups[cleaned.points]
    return replace(runs.only(plan.outputs).take(cleaned.rows), groups=groups)


def _cross_validated(
    plan: Plan, fit: Fit, observed: Runs, points: IntVector, held: HeldOut, lone: IntVector
) -> tuple[ErrorBars, Matrix]:
    """The error bars and the errors, from observations at these `points` of the clean runs. The measured errors count
    the `lone` runs, but the error bars and the expected error are found without them."""
    usual = ~np.isin(points, lone)
    covered = np.zeros(observed.y.shape, bool)
    own_residuals = None if fit.held_out is None else (fit.held_out[points] - observed.y)[usual]
    ordinary = observed if usual.all() else observed.take(usual)
    bars, covered[usual] = calibrate(fit, ordinary, held.take(points[usual]), own_residuals, plan.folds.by_level)
    believed = ~np.isin(points, fit.outliers)
    estimates = expected_error(fit, bars, observed.take(believed), held.take(points[believed]), plan.layout.new_points)
    return bars, np.hstack([measure(observed.y, held.predicted[points], observed.weights, covered), estimates])


def _check_fit(fit: Fit, runs: Runs, worst: Vector, exact: bool) -> None:
    """Refuse a fit that is not finite at the runs, or not exact when it should be. `worst` is by output."""
    if not np.isfinite(worst).all():
        raise LocumError(f"{fit.technique} broke down on {listing(map(repr, runs.outputs))}. Try another technique.")
    allowed = _EXACT * runs.y.std(axis=0) + 32 * np.finfo(float).eps * abs(runs.y).max(axis=0)
    if exact and (worst > allowed).any():
        o = int(np.argmax(worst - allowed))
        raise LocumError(
            f"{fit.technique} misses a run of {runs.outputs[o]!r} by {worst[o]:.3g}, so the fit is not exact. Some "
            "runs may be nearly repeated with other outputs. Leave out exact=True, or try another technique."
        )


def _details(fit: Fit, runs: Runs, training: Matrix, rrms: Vector, folds: int) -> dict[str, Any]:
    varying = [each.name for each, used in zip(runs.inputs, varies(runs.x), strict=True) if used]
    shared = fit.described(runs).details | {"distinct_rows": len(runs), "varying_inputs": varying, "folds": folds}
    details = {}
    for name, row, error in zip(runs.outputs, training.tolist(), rrms.tolist(), strict=True):
        details[name] = shared | {
            "training_errors": {k: v for k, v in zip(METRICS, row, strict=True) if k != "coverage"}
        }
        if fit.tolerance is not None:
            details[name] |= {"tolerance": fit.tolerance, "tolerance_met": error <= fit.tolerance}
    return details


def _outlier_notices(plan: Plan, fit: Fit, lone: IntVector) -> list[str]:
    def rows(points: Any) -> str:
        return named_rows(plan.cleaned.rows[np.isin(plan.cleaned.points, points)])

    notices = []
    if fit.lone_runs and len(ignored := fit.lone_runs.ignored):
        notices.append(
            f"The model ignores {len(ignored)} lone run(s) that the others contradict: {rows(ignored)}. Its errors "
            "count them, and its error bars widen around them. If they are wrong, mend them or make them NaN. If they "
            "are real, add runs around them."
        )
    if fit.lone_runs and len(peaks := fit.lone_runs.peaks):
        notices.append(
            f"There is a peak at {rows(peaks)} that is narrower than the spacing of the runs. The model passes through "
            "it, with wide error bars. Add runs around it."
        )
    if len(milder := np.setdiff1d(fit.outliers, lone)):
        notices.append(
            f"{len(milder)} run(s) that their neighbours contradict count for less: {rows(milder)}. Check them, or "
            "pass GP(outliers=False) to trust all."
        )
    return notices


def _shortfalls(plan: Plan, fit: Fit, rrms: Vector, folds: int) -> list[str]:
    """Notices of validation that was cut short, and of a tolerance that validation does not confirm."""
    notices = []
    if folds < len(plan.folds.rows):
        cause = "Ctrl-C ended the validation" if interrupted_since(plan.job.began) else "Time ran out"
        notices.append(f"{cause} after {folds} of {len(plan.folds.rows)} folds; the errors rest on those.")
    if fit.tolerance is not None and np.isnan(rrms).all():
        notices.append(f"Without validation, the tolerance of {fit.tolerance:g} is not known to be met.")
    elif fit.tolerance is not None and (worst := np.nanmax(rrms)) > fit.tolerance:
        notices.append(f"The tolerance of {fit.tolerance:g} was missed: the RRMS is {worst:.3g}. Add runs.")
    return notices
