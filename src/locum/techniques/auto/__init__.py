"""The automatic choice: try the techniques that suit the runs, and blend those that predict them best."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from locum.data.outliers import gross_outliers
from locum.errors import LocumError
from locum.numerics.arrays import IntVector
from locum.techniques import as_technique, technique_names
from locum.techniques.auto import rules
from locum.techniques.auto.extrapolation import limited_to_the_trend
from locum.techniques.auto.selection import METRICS, ModelSelection
from locum.training import Fit, Job, Request, Runs, Strategy, Technique, Transform, train
from locum.training.pipeline import CANNOT_FIT


@dataclass(frozen=True, kw_only=True)
class Auto(Strategy):
    """Chooses and tunes a technique, or a blend, for each output. `details` has the leaderboard, and the reason why
    each other technique was omitted.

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
        if not job.exact and len(outliers := gross_outliers(runs)):
            fit = _with_outliers(self._choose(runs.without(outliers), job), outliers, runs)
        else:
            fit = self._choose(runs, job)
        return replace(fit, tolerance=None if self.tolerance is None else float(self.tolerance))

    def _choose(self, runs: Runs, job: Job) -> Fit:
        if self.linear:
            if job.transform and (job.transform.inputs or job.transform.outputs):
                raise LocumError("Auto(linear=True) cannot go with logs. Pass transform=None.")
            job = replace(job, transform=Transform())
        selection = ModelSelection(runs, job, self.metric, self.tolerance, self.differentiable)
        if named := self._named():
            for group in [[each] for each in named] if self.tolerance else [named]:
                selection.try_techniques([(technique, job) for technique in group])
        elif job.effort == 1:
            return limited_to_the_trend(_first_that_fits(selection), runs, job)
        else:
            rules.search(selection)
        fit = selection.result(self.single, _omissions(selection, {} if named else rules.USUAL_REASONS))
        return fit if self.linear else limited_to_the_trend(fit, runs, job)

    def _named(self) -> list[Technique]:
        """The techniques that the options confine the choice to, if they do."""
        from locum.techniques.response_surface import ResponseSurface

        if self.linear:
            return [ResponseSurface(terms="linear", solver=solver) for solver in ("ridge", "stepwise")]
        return [as_technique(technique) for technique in self.techniques or ()]


def _first_that_fits(selection: ModelSelection) -> Fit:
    """The fit of the first suitable technique on the shortlist, without a search."""
    for technique, reason in rules.shortlist(selection.runs):
        if selection.admits(technique):
            # An exact Gaussian process interpolates, so only its leave-one-out errors, which are cheap, can judge it.
            job = replace(selection.job, held_out=selection.job.held_out or technique.name == "gp")
            try:
                fit = train(technique, selection.runs, job)
            except CANNOT_FIT as error:
                selection.omitted[technique.name] = f"failed: {error}"
                continue
            return replace(fit, details=fit.details | {"reason": reason, "omitted": selection.omitted})
    raise selection.failure()


def _with_outliers(fit: Fit, rows: IntVector, runs: Runs) -> Fit:
    """A fit that was made without these rows, renumbered as a fit to all the runs."""
    kept, held_out = np.delete(np.arange(len(runs)), rows), None
    if fit.held_out is not None:
        held_out = np.insert(fit.held_out, rows - np.arange(len(rows)), fit.form(runs.x[rows]), axis=0)
    return replace(fit, held_out=held_out, outliers=tuple(np.union1d(rows, kept[list(fit.outliers)]).tolist()))


def _omissions(selection: ModelSelection, usual: dict[str, str]) -> dict[str, str]:
    """For each technique that is not on the leaderboard, the reason."""
    tried = {each.technique.name for each in selection.candidates} | {"auto"}
    reasons = {name: usual.get(name, "not among those allowed") for name in technique_names()}
    return {name: reason for name, reason in (reasons | selection.omitted).items() if name not in tried}
