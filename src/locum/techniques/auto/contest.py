"""Candidates judged on the same rows, and the blend of the best."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from locum.errors import LocumError, listing
from locum.forms.elementwise import constant
from locum.numerics.arrays import Matrix, Vector
from locum.numerics.threads import cores
from locum.techniques.auto.restraint import tethered
from locum.training import Fit, Job, Runs, Technique, run_tasks
from locum.training.pipeline import candidate_fits
from locum.training.stacking import blend, held_out_misses, optimism, scaled_misses, stack_weights, stacked

METRICS: dict[str, Callable[[Vector], Any]] = {
    "rrms": lambda misses: np.sqrt(np.mean(misses**2)),
    "mean": np.mean,
    "median": np.median,
    "q95": partial(np.quantile, q=0.95),
    "q99": partial(np.quantile, q=0.99),
    "max": np.max,
}

_POLYNOMIALS = ("sparse_pce", "pce", "function_train")
_ANCHORS = ("gp", "sparse_gp")
_HOPELESS = 2.5  # times the leader's error: such a member could only add noise to the blend
_MOST_MEMBERS = 3
_CLEAR_GAIN = 0.93  # what a blend with steps must reach, as a share of the smooth one's error
_EXACT = 1e-7  # an RRMS that nothing need improve on


@dataclass(frozen=True, eq=False)
class Entry:
    """A technique's fit, and the candidates of its own that were blended into it."""

    technique: Technique
    candidates: list[Fit]
    fit: Fit

    @property
    def name(self) -> str:
        return self.technique.name


@dataclass(eq=False)
class Contest:
    runs: Runs
    job: Job
    metric: str
    tolerance: float | None
    objection: Callable[[Technique, Runs, Job], str | None]
    smooth_only: bool
    entries: list[Entry] = field(default_factory=list)
    omitted: dict[str, str] = field(default_factory=dict)

    @property
    def error(self) -> float:
        """The leader's RRMS. Its outliers count, since they may be a jump that another technique can fit."""
        if not self.entries:
            return np.inf
        misses, flattery = self._judged([replace(entry.fit, outliers=()) for entry in self.entries])
        return float((np.sqrt(np.mean(misses**2, axis=1)) * flattery).min())

    def admits(self, technique: Technique) -> bool:
        """Whether a technique is still worth trying. If not, the reason is kept."""
        reason = self.objection(technique, self.runs, self.job)
        if reason is None and self.entries and self.job.out_of_time():
            reason = "the time was up"
        if reason is None and self.error <= max(_EXACT, 0.7 * (self.tolerance or 0.0)):
            reason = "an earlier candidate was accurate enough"
        if reason:
            self.omitted[technique.name] = reason
        return reason is None

    def enter(self, group: Sequence[tuple[Technique, Job]], share: float = 0.8) -> None:
        """Fit these side by side, in `share` of the time left. A failure only leaves its technique out."""
        group = [(technique, job) for technique, job in group if self.admits(technique)]
        rounds, deadline = -(-len(group) // cores()), self.job.within(share).deadline
        executor = self.job.executor if len(group) == 1 else None
        tasks = []
        for turn, (technique, job) in enumerate(group):
            own = replace(job, held_out=True, deadline=deadline, executor=executor)
            needed = not self.entries and turn == 0
            tasks.append(partial(_attempt, technique, self.runs, own, 1 / (rounds - turn // cores()), needed))
        for (technique, _), outcome in zip(group, run_tasks(tasks, self.job.executor), strict=True):
            if isinstance(outcome, str):
                self.omitted[technique.name] = outcome
            elif self.smooth_only and not outcome[0].form.differentiable:
                self.omitted[technique.name] = "has no gradient"
            else:
                self._add(technique, outcome)

    def result(self, single: bool, omitted: dict[str, str]) -> Fit:
        if not self.entries:
            raise self.no_winner()
        fits = [entry.fit if single else self._restrained(entry) for entry in self.entries]
        if not (self.job.exact or any(each.gaps for each in self.runs.inputs)):
            fits.append(self._mean())
        misses, flattery = self._judged(fits)
        weights = self._weights(misses, flattery, np.ones(len(fits), bool), single)
        smooth = np.array([fit.form.differentiable for fit in fits])
        if weights[~smooth].any() and smooth[: len(self.entries)].any():
            rival = self._weights(misses, flattery, smooth, single)
            if self._score(weights, misses, flattery) > _CLEAR_GAIN * self._score(rival, misses, flattery):
                weights = rival
        fit = blend(fits, weights)
        board: list[dict[str, Any]] = [
            {"technique": each.details["technique"], "logs": each.details.get("logs", []), "weight": float(weight)}
            | {metric: float(METRICS[metric](abs(row)) * factor) for metric in ("rrms", self.metric)}
            for each, row, factor, weight in zip(fits, misses, flattery, weights, strict=True)
        ]
        kept = sorted((row for row in board if row["weight"]), key=lambda row: -row["weight"])
        return replace(
            fit,
            noise=fit.noise or next((each.noise for each in fits if each.noise), None),
            state={entry.name: entry.fit.state for entry in self.entries},
            details=fit.details
            | {
                "technique": " + ".join(row["technique"] for row in kept),
                "leaderboard": sorted(board, key=lambda row: row[self.metric]),
                "omitted": omitted,
            },
        )

    def no_winner(self) -> LocumError:
        reasons = listing((f"{name} {reason.rstrip('.')}" for name, reason in self.omitted.items()), 16)
        return LocumError(f"No technique could fit {listing(map(repr, self.runs.outputs))}: {reasons}.")

    def _add(self, technique: Technique, candidates: list[Fit]) -> None:
        """One technique's candidates under several transforms compete as one entry."""
        for earlier in [entry for entry in self.entries if entry.technique == technique]:
            self.entries.remove(earlier)
            candidates = earlier.candidates + candidates
        self.entries.append(Entry(technique, candidates, stacked(candidates, self.runs)))

    def _restrained(self, entry: Entry) -> Fit:
        """Polynomials are tethered to a process, which levels off; unless they are simply right."""
        anchor = next((other.fit for other in self.entries if other.name in _ANCHORS), None)
        if entry.name not in _POLYNOMIALS or anchor is None:
            return entry.fit
        if METRICS["rrms"](self._judged([entry.fit])[0]) < 10 * _EXACT:
            return entry.fit
        return tethered(entry.fit, anchor, self.runs, self.job)

    def _mean(self) -> Fit:
        """The model that knows nothing, which pure noise should come down to."""
        y = self.runs.y
        weights = np.ones((len(y), 1)) if self.runs.weights is None else self.runs.weights[:, None]
        total = (weights * y).sum(axis=0)
        others = (total - weights * y) / np.maximum(weights.sum() - weights, 1e-300)
        return Fit(
            form=constant(len(self.runs.inputs), total / weights.sum()), held_out=others, details={"technique": "mean"}
        )

    def _judged(self, fits: list[Fit]) -> tuple[Matrix, Vector]:
        """Each fit's errors over the outputs' spread, and the factor by which they flatter it."""
        if self.job.test is None:
            misses = held_out_misses(fits, self.runs)
            return misses, np.sqrt(optimism([replace(fit, evidence=None) for fit in fits], len(self.runs)))
        test = self.job.test
        return scaled_misses([fit.form(test.x) for fit in fits], test), np.ones(len(fits))

    def _score(self, weights: Vector, misses: Matrix, flattery: Vector) -> float:
        return float(METRICS[self.metric](abs((weights * flattery) @ misses)))

    def _weights(self, misses: Matrix, flattery: Vector, allowed: np.ndarray, single: bool) -> Vector:
        """The stack's weights; by another metric than RRMS, one candidate alone may still be better."""
        alone = np.eye(len(misses))
        scores = np.where(allowed, [self._score(weights, misses, flattery) for weights in alone], np.inf)
        best = alone[np.argmin(scores)]
        hopeful = scores <= _HOPELESS * scores.min()
        if single or hopeful.sum() < 2:
            return best
        weights = np.zeros(len(misses))
        weights[hopeful] = stack_weights(misses[hopeful], flattery[hopeful], _MOST_MEMBERS)
        return weights if self.metric == "rrms" or self._score(weights, misses, flattery) < scores.min() else best


def _attempt(technique: Technique, runs: Runs, job: Job, share: float, needed: bool) -> list[Fit] | str:
    """The technique's candidates, or why there are none."""
    if job.out_of_time() and not needed:
        return "the time was up"
    try:
        fits = candidate_fits(technique, runs, job.within(share))
    except Exception as error:  # noqa: BLE001  (a user's technique may raise anything, and the search goes on)
        return f"failed: {error}" if isinstance(error, LocumError) else f"failed: {error!r}"
    sound = [fit for fit in fits if fit.held_out is not None and np.isfinite(fit.held_out).any()]
    return [fit for fit in sound if np.isfinite(fit.form(runs.x[:256])).all()] or "failed: it predicts no number"
