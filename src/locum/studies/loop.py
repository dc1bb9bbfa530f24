"""The loop of a study: wait for runs, fit, decide whether to stop, and ask the acquisition rule for more."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from locum.acquisition.goal import Goal
from locum.acquisition.region import Region
from locum.acquisition.rule import Request, next_points
from locum.acquisition.search_space import SearchSpace, failure_probability
from locum.acquisition.space_filling import extend_hypercube
from locum.errors import LocumError
from locum.execution.dispatch import Dispatcher
from locum.execution.journal import Journal
from locum.execution.simulator import user_values
from locum.model import Model
from locum.studies.earlier_runs import EarlierRuns
from locum.studies.history import RunHistory, encoded
from locum.studies.progress import Status
from locum.studies.settings import Settings
from locum.studies.summary import Stop, history_entry, with_summary
from locum.studies.tolerance import Assessment, against_tolerance

_SAME_RUN = 1e-9  # of the inputs' ranges
_SLOW_RUN = 30.0  # seconds; beside such runs, the time of a fit does not matter


@dataclass
class Study:
    """Every decision follows from the journal, so a resumed study goes on as if it had never stopped.

    The exception is a study with several workers and no fixed batch. It is asynchronous: each worker gets a point
    when it falls free, so the runs' durations affect which points are chosen.
    """

    settings: Settings
    region: Region
    earlier: EarlierRuns | None
    journal: Journal
    dispatcher: Dispatcher
    executor: Any
    report: Callable[[Status], None]
    _round_seconds: list[float] = field(default_factory=lambda: [0.2])

    def run(self) -> Model:
        self._take_up_planned_runs()
        while True:
            self._wait(self._most_unfinished)
            if self.dispatcher.failing:
                return self._stop_for_failures()
            began, history = time.perf_counter(), self._history()
            space, goal = self._search_space(history), self.settings.goal
            fits = None
            if self._has_enough_runs(history):
                fits, goal = self._assess(history, space), goal.named(history.runs.outputs)
            if stop := self._reason_to_stop(fits, goal, space):
                self.journal.set_aside(self.dispatcher.withdraw())
            elif self._plan(fits, goal, space):
                self._round_seconds.append(time.perf_counter() - began)
                continue
            self._wait(lambda: 0)
            if len(self.journal) == history.made:  # or else more runs have ended, and must be judged first
                stop = stop or (Stop.BUDGET if self._runs_left <= 0 else Stop.EXHAUSTED)
                return self._conclude(history, fits.model if fits else None, stop)

    # The state of the study.

    @property
    def _runs_left(self) -> int:
        return self.settings.budget - len(self.journal)

    def _history(self) -> RunHistory:
        return RunHistory.of(self.settings, self.journal, self.earlier)

    def _search_space(self, history: RunHistory) -> SearchSpace:
        ended = set(history.numbers)
        pending = encoded(self.settings.space, [run for run in self.journal.runs() if run.number not in ended])
        failure = failure_probability(history.runs, self.settings.seed)
        return SearchSpace(self.region, history.runs.x, pending, failure, _SAME_RUN)

    # Fitting, and deciding whether to stop.

    def _has_enough_runs(self, history: RunHistory) -> bool:
        """Whether a fit can guide the next runs. Workers that would idle do not wait for all of the first design."""
        initial = self.settings.initial if self._runs_left > 0 else 0
        enough = len(history.runs) >= (initial // 2 if self.journal.unfinished() else initial)
        return enough and history.usable >= self.settings.least_rows

    def _assess(self, history: RunHistory, space: SearchSpace) -> Assessment:
        settings, records = self.settings, self.journal.fits
        last = self._runs_left <= 0 and not len(space.pending)
        model = self._fit_model(history) if last or not settings.uses_guide else None
        fits, estimates = Assessment(model or settings.fit_guide(history.runs), model), {}
        if settings.tolerance is not None:
            previous = records.get(max((runs for runs in records if runs < len(history.runs)), default=-1))
            fits_are_cheap = not self._asynchronous or self._run_seconds() > _SLOW_RUN
            fit_model = partial(self._fit_model, history)
            fits = against_tolerance(fits, fit_model, space, settings.tolerance, previous, fits_are_cheap)
            estimates = fits.estimates
        self.journal.record_fit(history_entry(settings, history, fits.model or fits.guide) | estimates)
        return fits

    def _fit_model(self, history: RunHistory) -> Model:
        """A busy executor is not used, since the fit would wait there behind runs that take hours."""
        return self.settings.fit(history.runs, None if self.journal.unfinished() else self.executor)

    def _reason_to_stop(self, fits: Assessment | None, goal: Goal, space: SearchSpace) -> Stop | None:
        if fits is None:
            return None
        if fits.met:
            return Stop.TOLERANCE
        return Stop.ACQUISITION if self.settings.rule.is_finished(fits.guide, goal, space) else None

    # Planning runs.

    def _take_up_planned_runs(self) -> None:
        """Queue the journal's unfinished runs. If the budget was lowered, those that never started are dropped."""
        waiting = [run.number for run in self.journal.unfinished() if not run.started]
        self.journal.set_aside(waiting[max(len(waiting) + self._runs_left, 0) :])
        self.dispatcher.add(run.number for run in self.journal.unfinished())

    def _plan(self, fits: Assessment | None, goal: Goal, space: SearchSpace) -> bool:
        """Queue the next runs, and say whether the budget and the search space left any."""
        settings, taken = self.settings, len(space.taken)
        if (count := self._batch_size(taken)) <= 0:
            return False
        rng = np.random.default_rng([settings.seed, taken, self.journal.next_number])
        if fits is None:
            points = extend_hypercube(space, count, rng)
        else:
            points = next_points(settings.rule, Request(fits.guide, goal, space, count, rng, self._runs_left))
        self.dispatcher.add(self.journal.plan([user_values(settings.space, point) for point in points]))
        return len(points) > 0

    def _batch_size(self, taken: int) -> int:
        count = self.settings.batch or max(1, int(taken * self.settings.rule.batch_share))
        if self._asynchronous:
            wanted = self.dispatcher.slots + self._spare_runs() - len(self.journal.unfinished())
            count = max(wanted, 1 if self._run_seconds() > _SLOW_RUN else count)
        if taken < self.settings.initial:
            count = max(self.settings.initial - taken, self.dispatcher.slots * self._asynchronous)
        return min(count, self._runs_left)

    # Keeping workers busy.

    @property
    def _asynchronous(self) -> bool:
        return self.settings.batch is None and self.dispatcher.slots > 1

    def _wait(self, most_unfinished: Callable[[], int]) -> None:
        self.dispatcher.wait(most_unfinished, lambda: self.report(Status.of(self.journal, self.settings.budget)))

    def _most_unfinished(self) -> int:
        """More runs are planned once no more than this many are waiting or under way."""
        if not self._asynchronous or self._runs_left <= 0:
            return 0
        return self.dispatcher.slots + self._spare_runs() - 1

    def _spare_runs(self) -> int:
        """How many runs end during two rounds of fitting. As many are kept waiting, so that no worker idles."""
        ending = 2 * max(self._round_seconds[-3:]) * self.dispatcher.slots / self._run_seconds()
        most = max(2 * self.dispatcher.slots, len(self.journal) // 4)
        return math.ceil(min(ending, most)) if ending > 0.1 else 0

    def _run_seconds(self) -> float:
        seconds = [each.seconds for each in self.journal.outcomes().values()]
        return max(float(np.mean(seconds)), 1e-9) if seconds else math.inf

    # Ending.

    def _stop_for_failures(self) -> Model:
        """The failed runs are set aside, since their points are not to blame. The same call then tries again."""
        failed = self.dispatcher.failing
        message = f"The study stopped after {len(failed)} runs in a row had failed. {self._why_failed(failed[-1])}"
        self.journal.set_aside(failed)
        history = self._history()
        if history.all_failed or history.usable < self.settings.least_rows:
            raise LocumError(message)
        return self._conclude(history, None, Stop.FAILURES, message)

    def _why_failed(self, number: int) -> str:
        outcome, home = self.journal.outcomes()[number], self.journal.home
        place = f", in {home / outcome.folder}" if home and outcome.folder else ""
        return f"Run {number}{place}: {outcome.error or 'Its outputs are not those of the other runs.'}"

    def _conclude(self, history: RunHistory, model: Model | None, stop: Stop, notice: str = "") -> Model:
        if history.usable < 2:
            cause = self._why_failed(max(history.errors)) if history.errors else "Raise the budget."
            if history.all_failed:
                self.journal.set_aside(list(history.errors))
            raise LocumError(f"A model needs two finished runs, and there are {history.usable}. {cause}")
        return with_summary(model or self._fit_model(history), self.settings, self.journal, history, stop, notice)
