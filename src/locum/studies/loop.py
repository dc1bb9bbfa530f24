"""The loop of an adaptive study: wait for runs, fit, decide whether to stop, and plan more."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from locum.acquisition.availability import Ground, extend_hypercube, failure_form
from locum.acquisition.rule import next_points
from locum.acquisition.search_space import Region
from locum.errors import LocumError
from locum.execution.dispatch import Dispatcher
from locum.execution.journal import Journal
from locum.execution.simulator import user_values
from locum.model import Model
from locum.studies.history import Ledger, Start, points_of
from locum.studies.progress import Status
from locum.studies.settings import Settings
from locum.studies.summary import history_entry, with_findings
from locum.studies.tolerance import Round, judged

_SAME_RUN = 1e-9  # of the inputs' ranges
_SLOW_RUN = 30.0  # seconds; beside such runs, fits cost nothing
_CLOSING = 0.15  # the last share of a search's runs, in which each batch begins with the model's optimum


@dataclass
class Study:
    """Every decision follows from the journal, so a resumed study goes on as if it had never stopped.

    Run times have a say only with several workers and no fixed batch: each then gets a point as it is free.
    """

    settings: Settings
    journal: Journal
    dispatcher: Dispatcher
    start: Start | None
    outputs: Sequence[str] | None
    executor: Any
    report: Callable[[Status], None]
    _round_seconds: list[float] = field(default_factory=lambda: [0.2])

    def run(self) -> Model:
        self._resume()
        while True:
            self._wait(self._most_outstanding)
            if self.dispatcher.failing:
                return self._stop_for_failures()
            began, ledger = time.perf_counter(), self._ledger()
            ground = self._ground(ledger)
            current = self._fit(ledger, ground) if self._ready(ledger) else None
            met = current is not None and current.met
            if met:
                self.journal.set_aside(self.dispatcher.withdraw())
            elif self._plan(ledger, ground, current):
                self._round_seconds.append(time.perf_counter() - began)
                continue
            self._wait(lambda: 0)
            if len(self.journal.points) == ledger.made:  # else there are more runs to judge
                reason = "tolerance" if met else "budget" if self._left <= 0 else "exhausted"
                return self._conclude(ledger, current.model if current else None, reason)

    @property
    def _left(self) -> int:
        return self.settings.budget - len(self.journal.points)

    @property
    def _asynchronous(self) -> bool:
        return self.settings.batch is None and self.dispatcher.slots > 1

    def _wait(self, most: Callable[[], int]) -> None:
        self.dispatcher.wait(most, lambda: self.report(Status.of(self.journal, self.settings.budget)))

    def _ledger(self) -> Ledger:
        return Ledger.of(self.settings.space, self.journal, self.start, self.outputs)

    def _resume(self) -> None:
        """Take up the runs that were planned. Those never begun give way to a budget that was lowered."""
        waiting = [number for number in self.journal.unfinished() if number not in self.journal.started]
        self.journal.set_aside(waiting[max(len(waiting) + self._left, 0) :])
        self.dispatcher.add(self.journal.unfinished())

    def _most_outstanding(self) -> int:
        """How far the runs that are waiting or under way may fall before more are planned."""
        if not self._asynchronous or self._left <= 0:
            return 0
        return self.dispatcher.slots + self._lookahead() - 1

    def _run_seconds(self) -> float:
        seconds = [each.seconds for each in self.journal.ended().values()]
        return max(float(np.mean(seconds)), 1e-9) if seconds else math.inf

    def _lookahead(self) -> int:
        """The runs that end during two rounds. As many are kept waiting, so that no worker idles."""
        ending = 2 * max(self._round_seconds[-3:]) * self.dispatcher.slots / self._run_seconds()
        most = max(2 * self.dispatcher.slots, len(self.journal.points) // 4)
        return math.ceil(min(ending, most)) if ending > 0.1 else 0

    def _ground(self, ledger: Ledger) -> Ground:
        space, ended = self.settings.space, set(ledger.numbers)
        pending = points_of(space, self.journal, [n for n in self.journal.points if n not in ended])
        failure = failure_form(ledger.runs, self.settings.seed)
        return Ground(Region.whole(space), ledger.runs.x, pending, failure, _SAME_RUN)

    def _ready(self, ledger: Ledger) -> bool:
        """Whether there are runs enough for a fit that can guide the next ones."""
        initial = self.settings.initial if self._left > 0 else 0
        enough = len(ledger.runs) >= (initial // 2 if self.journal.unfinished() else initial)
        return enough and ledger.finished >= self.settings.least_rows

    def _fit(self, ledger: Ledger, ground: Ground) -> Round:
        settings, rounds = self.settings, self.journal.rounds
        last = self._left <= 0 and not len(ground.pending)
        model = self._fit_model(ledger) if last or not settings.guided else None
        current = Round(model or settings.fit_guide(ledger.runs), model)
        estimates = {}
        if settings.tolerance is not None:
            earlier = rounds.get(max((runs for runs in rounds if runs < len(ledger.runs)), default=-1))
            leisurely = not self._asynchronous or self._run_seconds() > _SLOW_RUN
            fit_model = partial(self._fit_model, ledger)
            current = judged(current, fit_model, ground, settings.tolerance, earlier, leisurely)
            estimates = current.estimates
        self.journal.note_fit(history_entry(settings, ledger, current.model or current.guide) | estimates)
        return current

    def _fit_model(self, ledger: Ledger) -> Model:
        """Not on a busy executor, where the fit would wait behind runs that take hours."""
        return self.settings.fit(ledger.runs, None if self.journal.unfinished() else self.executor)

    def _batch(self, taken: int) -> int:
        count = self.settings.batch_after(taken)
        if self._asynchronous:
            wanted = self.dispatcher.slots + self._lookahead() - len(self.journal.unfinished())
            count = max(wanted, 1 if self._run_seconds() > _SLOW_RUN else count)
        if taken < self.settings.initial:
            count = max(self.settings.initial - taken, self.dispatcher.slots * self._asynchronous)
        return min(count, self._left)

    def _plan(self, ledger: Ledger, ground: Ground, current: Round | None) -> bool:
        """Queue the next runs, if the budget and the inputs leave any."""
        settings, taken = self.settings, len(ground.taken)
        if (count := self._batch(taken)) <= 0:
            return False
        rng = np.random.default_rng([settings.seed, taken, self.journal.next_number])
        if current is None:
            points = extend_hypercube(ground, count, rng)
        else:
            goal = settings.goal.among(ledger.runs.outputs)
            closing = self._left - count < max(2, _CLOSING * (taken + self._left))
            points = next_points(current.guide, ground, goal, count, rng, optima=int(closing))
        if len(points):
            self.dispatcher.add(self.journal.plan([user_values(settings.space, point) for point in points]))
        return len(points) > 0

    def _stop_for_failures(self) -> Model:
        """The failures are set aside, since their points are not to blame. The same call then tries again."""
        failed = self.dispatcher.failing
        message = f"The study stopped after {len(failed)} runs in a row had failed. {self._why(failed[-1])}"
        self.journal.set_aside(failed)
        ledger = self._ledger()
        if ledger.made == len(ledger.errors) or ledger.finished < self.settings.least_rows:
            raise LocumError(message)
        return self._conclude(ledger, None, "failures", message)

    def _why(self, number: int) -> str:
        outcome, home = self.journal.outcomes[number], self.journal.home
        place = f", in {home / outcome.folder}" if home and outcome.folder else ""
        return f"Run {number}{place}: {outcome.error or 'Its outputs are not those of the other runs.'}"

    def _conclude(self, ledger: Ledger, model: Model | None, reason: str, notice: str = "") -> Model:
        if ledger.finished < 2:
            cause = self._why(max(ledger.errors)) if ledger.errors else "Raise the budget."
            if ledger.made == len(ledger.errors):
                self.journal.set_aside(list(ledger.errors))
            raise LocumError(f"A model needs two finished runs, and there are {ledger.finished}. {cause}")
        return with_findings(model or self._fit_model(ledger), self.settings, self.journal, ledger, reason, notice)
