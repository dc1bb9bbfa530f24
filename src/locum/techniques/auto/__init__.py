"""The automatic choice: try the techniques that suit the runs, and blend those that predict them best."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from locum.errors import LocumError, listing
from locum.techniques import as_technique, technique_names
from locum.techniques.auto import rules
from locum.techniques.auto.blunders import blunders, with_blunders
from locum.techniques.auto.contest import METRICS, Contest
from locum.techniques.auto.restraint import sober
from locum.training import Fit, Job, Request, Runs, Strategy, Technique, Transform, train
from locum.training.pipeline import requests_of

_STEPPED = ("boosted_trees", "piecewise_linear", "lookup")


@dataclass(frozen=True, kw_only=True)
class Auto(Strategy):
    """Picks and tunes for each output. `details` has the leaderboard, and a reason for each omission.

    At `effort=1` it picks one technique by rules on size and structure, without a search.

    Attributes:
        techniques: The names or objects to choose among, in place of locum's own plan.
        tolerance: An RRMS that is good enough. The search ends at the first candidate within it.
        metric: What ranks the candidates: "rrms", or the "mean", "median", "q95", "q99" or "max" error.
        test: `(x, y)`, a test set that ranks the candidates in place of held-out rows. It is not saved.
        differentiable: Admit only smooth techniques, so that the model has a gradient.
        linear: Admit only a function that is linear in the inputs.
        single: Keep one technique rather than a blend.
    """

    techniques: Sequence[str | Technique] | None = None
    tolerance: float | None = None
    metric: str = "rrms"
    test: tuple[Any, Any] | None = field(default=None, compare=False, repr=False)
    differentiable: bool = False
    linear: bool = False
    single: bool = False

    name = "auto"
    honours = frozenset(Request)

    def __post_init__(self) -> None:
        self.require_number("tolerance", 0)
        self.require_choice("metric", *METRICS)
        for demand in ("differentiable", "linear", "single"):
            self.require_choice(demand, True, False)
        if self.test is not None and not (isinstance(self.test, tuple | list) and len(self.test) == 2):
            raise LocumError("Auto: test must be a pair (x, y).")
        if self.techniques is not None:
            given = [self.techniques] if isinstance(self.techniques, str | Technique) else self.techniques
            if not isinstance(given, Sequence) or not given or self.linear:
                self._refuse("techniques", "a list of techniques, and left out with linear=True")
            object.__setattr__(self, "techniques", tuple(map(as_technique, given)))

    def can(self, request: Request) -> bool:
        if self.linear or self.techniques:
            return any(technique.can(request) for technique in self._named())
        return not (self.differentiable and request is Request.GAPS)

    def test_set(self) -> tuple[Any, Any] | None:
        return self.test

    def combine(self, runs: Runs, job: Job) -> Fit:
        wild = blunders(runs)
        if len(wild) and not job.exact:
            fit = with_blunders(self._choose(runs.without(wild), job), wild, runs, job)
        else:
            fit = self._choose(runs, job)
        if self.tolerance is None:
            return fit
        return replace(fit, details=fit.details | {"tolerance": float(self.tolerance)})

    def _choose(self, runs: Runs, job: Job) -> Fit:
        if self.linear:
            if job.transform and (job.transform.inputs or job.transform.outputs):
                raise LocumError("Auto(linear=True) cannot go with logs. Pass transform=None.")
            job = replace(job, transform=Transform())
        contest = Contest(runs, job, self.metric, self.tolerance, self._objection, self.differentiable)
        if self.linear or self.techniques:
            for group in [[each] for each in self._named()] if self.tolerance else [self._named()]:
                contest.enter([(technique, job) for technique in group])
        elif job.effort == 1:
            return sober(self._by_rules(contest), runs)
        else:
            rules.search(contest)
        fit = contest.result(self.single, omissions(contest, planned=not (self.linear or self.techniques)))
        return fit if self.linear else sober(fit, runs)

    def _named(self) -> list[Technique]:
        from locum.techniques.response_surface import ResponseSurface

        if self.linear:
            return [ResponseSurface(terms="linear", solver=solver) for solver in ("ridge", "stepwise")]
        return [as_technique(technique) for technique in self.techniques or ()]

    def _objection(self, technique: Technique, runs: Runs, job: Job) -> str | None:
        """Why a technique may not be tried, if it may not."""
        requests = requests_of(runs, job) + [Request.JOINT] * (len(runs.outputs) > 1)
        if refused := [request.value for request in requests if not technique.can(request)]:
            return f"cannot honour {listing(refused)}"
        return "has no gradient" if self.differentiable and technique.name in _STEPPED else None

    def _by_rules(self, contest: Contest) -> Fit:
        for technique, reason in rules.shortlist(contest.runs):
            if contest.admits(technique):
                try:
                    fit = train(technique, contest.runs, contest.job)
                except (LocumError, np.linalg.LinAlgError) as error:
                    contest.omitted[technique.name] = f"failed: {error}"
                    continue
                return replace(fit, details=fit.details | {"reason": reason, "omitted": contest.omitted})
        raise contest.no_winner()


def omissions(contest: Contest, planned: bool) -> dict[str, str]:
    """For each technique that is not on the leaderboard, the reason."""
    entered = {entry.name for entry in contest.entries} | {"auto"}
    usual = rules.USUAL_REASONS if planned else {}
    reasons = {name: usual.get(name, "not among those allowed") for name in technique_names()}
    return {name: reason for name, reason in (reasons | contest.omitted).items() if name not in entered}
