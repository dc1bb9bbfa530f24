"""Model selection: candidates are judged on the same held-out rows, and the best are blended by stacking."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from locum.errors import LocumError, listing
from locum.forms.elementwise import constant
from locum.numerics.arrays import Mask, Matrix, Vector
from locum.numerics.threads import cores
from locum.techniques.auto.extrapolation import EXACT_LAW, limited_by_reference
from locum.training import Fit, Job, Request, Runs, Technique, run_tasks
from locum.training.pipeline import CANNOT_FIT, candidate_fits, requests_of
from locum.training.stacking import blend, held_out_residuals, optimism, scaled_residuals, stack_weights, stacked

METRICS: dict[str, Callable[[Vector], Any]] = {
    "rrms": lambda errors: np.sqrt(np.mean(errors**2)),
    "mean": np.mean,
    "median": np.median,
    "q95": partial(np.quantile, q=0.95),
    "q99": partial(np.quantile, q=0.99),
    "max": np.max,
}

_POLYNOMIALS = ("sparse_pce", "pce", "function_train")
_PROCESSES = ("gp", "sparse_gp")
_WITHOUT_GRADIENT = ("boosted_trees", "piecewise_linear", "lookup")
_HOPELESS = 2.5  # times the best candidate's error: such a member could only add noise to the blend
_MOST_MEMBERS = 3
_CLEAR_GAIN = 0.93  # the error that a blend with steps must reach, as a share of the best smooth blend's
_EXACT = 1e-7  # an RRMS that nothing need improve on


@dataclass(frozen=True, eq=False)
class Candidate:
    """A technique's `fit`, which is the blend of the `variants` that it offered."""

    technique: Technique
    variants: list[Fit]
    fit: Fit


@dataclass(frozen=True, eq=False)
class _Scores:
    """A row of `residuals` for each fit, over the outputs' spread, and the factor by which they are optimistic."""

    residuals: Matrix
    optimism: Vector

    def of_blend(self, weights: Vector, metric: str) -> float:
        return float(METRICS[metric](abs((weights * self.optimism) @ self.residuals)))

    def of_each(self, metric: str) -> Vector:
        return np.array([METRICS[metric](abs(row)) for row in self.residuals]) * self.optimism


@dataclass(eq=False)
class ModelSelection:
    """The candidates that have been fitted so far, and the reason for each technique that was `omitted`."""

    runs: Runs
    job: Job
    metric: str
    tolerance: float | None
    differentiable: bool
    candidates: list[Candidate] = field(default_factory=list)
    omitted: dict[str, str] = field(default_factory=dict)

    @property
    def error(self) -> float:
        """The least RRMS so far. Outliers count, since they may be a jump that another technique can fit."""
        if not self.candidates:
            return np.inf
        return float(self._scores([replace(each.fit, outliers=()) for each in self.candidates]).of_each("rrms").min())

    def admits(self, technique: Technique) -> bool:
        """Whether a technique is allowed, and still worth trying. If it is not, the reason is kept."""
        requests = requests_of(self.runs, self.job) + [Request.JOINT] * (len(self.runs.outputs) > 1)
        if refused := [request.value for request in requests if not technique.can(request)]:
            reason = f"cannot honour {listing(refused)}"
        elif self.differentiable and technique.name in _WITHOUT_GRADIENT:
            reason = "has no gradient"
        elif self.candidates and self.job.out_of_time():
            reason = "the time was up"
        elif self.error <= max(_EXACT, 0.7 * (self.tolerance or 0.0)):
            reason = "an earlier candidate was accurate enough"
        else:
            return True
        self.omitted[technique.name] = reason
        return False

    def try_techniques(self, group: Sequence[tuple[Technique, Job]], share: float = 0.8) -> None:
        """Fit these side by side, in `share` of the time left. One that cannot fit the runs is omitted."""
        group = [(technique, job) for technique, job in group if self.admits(technique)]
        rounds, deadline = -(-len(group) // cores()), self.job.within(share).deadline
        executor = self.job.executor if len(group) == 1 else None
        tasks = []
        for turn, (technique, job) in enumerate(group):
            own = replace(job, held_out=True, deadline=deadline, executor=executor)
            needed = not self.candidates and turn == 0
            tasks.append(partial(_attempt, technique, self.runs, own, 1 / (rounds - turn // cores()), needed))
        for (technique, _), outcome in zip(group, run_tasks(tasks, self.job.executor), strict=True):
            if isinstance(outcome, str):
                self.omitted[technique.name] = outcome
            elif self.differentiable and not outcome[0].form.differentiable:
                self.omitted[technique.name] = "has no gradient"
            else:
                self._add(technique, outcome)

    def result(self, single: bool, omitted: dict[str, str]) -> Fit:
        """The best blend or, if `single`, the best candidate. Its details have the leaderboard."""
        if not self.candidates:
            raise self.failure()
        fits = [each.fit if single else self._with_extrapolation_limit(each) for each in self.candidates]
        if not (self.job.exact or any(each.gaps for each in self.runs.inputs)):
            fits.append(self._mean())
        scores = self._scores(fits)
        weights = self._weights(scores, np.ones(len(fits), bool), single)
        smooth = np.array([fit.form.differentiable for fit in fits])
        if weights[~smooth].any() and smooth[: len(self.candidates)].any():
            smooth_weights = self._weights(scores, smooth, single)
            if scores.of_blend(weights, self.metric) > _CLEAR_GAIN * scores.of_blend(smooth_weights, self.metric):
                weights = smooth_weights
        fit = blend(fits, weights)
        return replace(
            fit,
            technique=" + ".join(fits[k].technique for k in np.argsort(-weights, kind="stable") if weights[k]),
            noise=fit.noise or next((each.noise for each in fits if each.noise), None),
            state={each.technique.name: each.fit.state for each in self.candidates},
            details=fit.details | {"leaderboard": self._leaderboard(fits, scores, weights), "omitted": omitted},
        )

    def failure(self) -> LocumError:
        """The error to raise when no technique could fit."""
        reasons = listing((f"{name} {reason.rstrip('.')}" for name, reason in self.omitted.items()), 16)
        return LocumError(f"No technique could fit {listing(map(repr, self.runs.outputs))}: {reasons}.")

    def _add(self, technique: Technique, variants: list[Fit]) -> None:
        """One technique's fits under several transforms compete as one candidate."""
        for earlier in [each for each in self.candidates if each.technique == technique]:
            self.candidates.remove(earlier)
            variants = earlier.variants + variants
        self.candidates.append(Candidate(technique, variants, stacked(variants, self.runs)))

    def _with_extrapolation_limit(self, candidate: Candidate) -> Fit:
        """A polynomial is kept near a Gaussian process, which levels off beyond the runs; unless it is exact."""
        process = next((other.fit for other in self.candidates if other.technique.name in _PROCESSES), None)
        if candidate.technique.name not in _POLYNOMIALS or process is None:
            return candidate.fit
        if METRICS["rrms"](self._scores([candidate.fit]).residuals) < EXACT_LAW:
            return candidate.fit
        return limited_by_reference(candidate.fit, process, self.runs, self.job)

    def _mean(self) -> Fit:
        """The outputs' mean, which is the best model of pure noise."""
        y = self.runs.y
        weights = np.ones((len(y), 1)) if self.runs.weights is None else self.runs.weights[:, None]
        total = (weights * y).sum(axis=0)
        others = (total - weights * y) / np.maximum(weights.sum() - weights, 1e-300)
        mean = constant(len(self.runs.inputs), total / weights.sum())
        return Fit(form=mean, held_out=others, technique="mean").described(self.runs)

    def _scores(self, fits: list[Fit]) -> _Scores:
        if (test := self.job.test) is not None:
            return _Scores(scaled_residuals([fit.form(test.x) for fit in fits], test), np.ones(len(fits)))
        factors = np.sqrt(optimism([replace(fit, evidence=None) for fit in fits], len(self.runs)))
        return _Scores(held_out_residuals(fits, self.runs), factors)

    def _weights(self, scores: _Scores, allowed: Mask, single: bool) -> Vector:
        """The stacking weights. By another metric than RRMS, one candidate alone may still be better."""
        errors = np.where(allowed, scores.of_each(self.metric), np.inf)
        best = np.eye(len(errors))[np.argmin(errors)]
        hopeful = errors <= _HOPELESS * errors.min()
        if single or hopeful.sum() < 2:
            return best
        weights = np.zeros(len(errors))
        weights[hopeful] = stack_weights(scores.residuals[hopeful], scores.optimism[hopeful], _MOST_MEMBERS)
        return weights if self.metric == "rrms" or scores.of_blend(weights, self.metric) < errors.min() else best

    def _leaderboard(self, fits: list[Fit], scores: _Scores, weights: Vector) -> list[dict[str, Any]]:
        errors = {metric: scores.of_each(metric) for metric in ("rrms", self.metric)}
        return [
            {"technique": fits[k].technique, "logs": fits[k].transform.names(self.runs), "weight": float(weights[k])}
            | {metric: float(values[k]) for metric, values in errors.items()}
            for k in np.argsort(errors[self.metric], kind="stable")
        ]


def _attempt(technique: Technique, runs: Runs, job: Job, share: float, needed: bool) -> list[Fit] | str:
    """The technique's fits, or the reason why there are none."""
    if job.out_of_time() and not needed:
        return "the time was up"
    try:
        fits = candidate_fits(technique, runs, job.within(share))
    except CANNOT_FIT as error:
        return f"failed: {error}"
    sound = [fit for fit in fits if fit.held_out is not None and np.isfinite(fit.held_out).any()]
    return [fit for fit in sound if np.isfinite(fit.form(runs.x[:256])).all()] or "failed: it predicts no number"
