"""Keeping workers supplied with planned runs, and writing each start and end to the journal at once."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable
from typing import Any

from locum.errors import LocumError
from locum.execution.fingerprints import changes_between, refusal
from locum.execution.journal import Journal
from locum.execution.outcome import Outcome
from locum.execution.simulator import Run, Simulator
from locum.training.tasks import as_executor, capacity

_FAILURES_AT_FIRST = 8  # so many failures in a row, before any success, stop a study
_FAILURES_LATER = 12


class Dispatcher:
    """A queue of planned runs, and the threads that make them.

    Each run under way has a thread, which takes the next run as its own ends, so that workers do not wait for a
    fit. A function with one worker runs in the caller's thread instead, as solvers that are driven by COM need.

    Attributes:
        slots: How many runs may be under way at once.
    """

    def __init__(
        self, simulator: Simulator, journal: Journal, workers: int | None, executor: Any, harmless: Collection[str]
    ) -> None:
        self._simulator, self._journal, self._harmless = simulator, journal, harmless
        self._workers, self._given_executor = workers, executor
        self._executor = None if executor is None else as_executor(executor)
        self._inline = executor is None and (workers or 1) == 1 and not simulator.detached
        self._queue: deque[int] = deque()
        self._threads = 0
        self._changed = threading.Condition()
        self._fault: BaseException | None = None
        self._failures: list[int] = []
        self._written_files_known = False
        self.slots = self._count_slots()

    @property
    def failing(self) -> list[int]:
        """The latest runs, if so many failed in a row that the simulator is at fault and not the points."""
        with self._changed:
            many = len(self._failures) >= _FAILURES_LATER
            early = len(self._failures) >= _FAILURES_AT_FIRST and not self._journal.has_results
            return list(self._failures) if many or early else []

    def add(self, numbers: Iterable[int]) -> None:
        with self._changed:
            self._queue.extend(numbers)
            self._start_threads()

    def withdraw(self) -> list[int]:
        """Take back the waiting runs. Those that an earlier call started stay, since they may have ended."""
        with self._changed:
            numbers = [number for number in self._queue if not self._journal[number].started]
            self._queue = deque(number for number in self._queue if self._journal[number].started)
        return numbers

    def close(self) -> None:
        """Start no more runs. Wait for functions, whose results would be lost; commands go on by themselves."""
        with self._changed:
            self._queue.clear()
            while self._threads and not self._simulator.detached:
                self._changed.wait(1.0)

    def wait(self, most: Callable[[], int], on_change: Callable[[], None]) -> None:
        """Wait until no more than `most()` runs are waiting or under way, or until no more can be made."""
        while self._inline and (numbers := self._take()):
            self._make(numbers)
            on_change()
        while True:
            self.slots = self._count_slots()  # a cluster grows and shrinks
            with self._changed:
                self._start_threads()
                enough = len(self._journal.unfinished()) <= most() and not (self._fault or self.failing)
                if enough or not self._threads:
                    break
                self._changed.wait(1.0)
            on_change()
        on_change()
        if self._fault is not None:
            raise self._fault

    def _count_slots(self) -> int:
        return self._workers or (1 if self._given_executor is None else capacity(self._given_executor))

    def _start_threads(self) -> None:
        if not (self._inline or self._fault or self.failing):
            while self._queue and self._threads < self.slots:
                threading.Thread(target=self._work, args=(self._take(),), daemon=True).start()
                self._threads += 1

    def _take(self) -> list[int]:
        """The next run; or for a vectorized simulator, a free worker's share of those that wait."""
        with self._changed:
            if self._fault or self.failing or not self._queue:
                return []
            share = -(-len(self._queue) // max(self.slots - self._threads, 1)) if self._simulator.vectorized else 1
            return [self._queue.popleft() for _ in range(share)]

    def _work(self, numbers: list[int]) -> None:
        while numbers:
            try:
                self._make(numbers)
            except BaseException as fault:  # noqa: BLE001  (raised in the caller's thread, once others have ended)
                self._fault = self._fault or fault
            with self._changed:
                self._threads -= 1
                numbers = self._take()
                self._threads += bool(numbers)
                self._changed.notify_all()

    def _make(self, numbers: list[int]) -> None:
        self._check_setup()
        new = not self._journal[numbers[0]].started
        runs = [self._journal.start(number) for number in numbers]
        try:
            outcomes = self._run(runs)
            for number, outcome in zip(numbers, outcomes, strict=True):
                self._journal.end(number, outcome)
                with self._changed:
                    self._failures = [*self._failures, number] if outcome.error else []
        finally:
            self._forget_own_state()
        self._written_files_known |= new and not outcomes[0].error

    def _run(self, runs: list[Run]) -> list[Outcome]:
        if self._executor is None:
            return self._simulator.run(runs, self._journal.home)
        try:
            return self._executor.submit(self._simulator.run, runs, self._journal.home).result()
        except LocumError:
            raise
        except Exception as error:
            if (dask := sys.modules.get("distributed")) and isinstance(error, dask.KilledWorker):
                return [Outcome(None, "The run killed each worker that took it.")] * len(runs)
            raise LocumError(
                f"The executor could not make a run: {type(error).__name__}: {error}. Its workers must be "
                "alive, have locum installed, and be able to unpickle the simulator."
            ) from error

    @property
    def _own_state(self) -> tuple[str, ...]:
        """The kinds of set-up in which a change is the simulator's own doing: a function's counters, and a log
        that a command writes. Such a log shows itself by changing before the first run has ended."""
        return ("constants", "parameters") if self._written_files_known else ("constants", "parameters", "named files")

    def _check_setup(self) -> None:
        """Start no run with files that were edited while the study was running."""
        changes = changes_between(self._journal.setup, self._simulator.setup(self._journal.salt))
        if edits := [each for each in changes if not each.is_among([*self._own_state, *self._harmless])]:
            raise refusal(edits, self._journal.path)

    def _forget_own_state(self) -> None:
        """Take out of the recorded set-up what the simulator itself changes, so that the study can be resumed."""
        with self._changed:
            setup, salt = dict(self._journal.setup), self._journal.salt
            for change in changes_between(setup, self._simulator.setup(salt)):
                if change.kind in self._own_state:
                    setup[change.kind] = setup[change.kind] | {change.name: None}
            if setup != self._journal.setup:
                self._journal.change_setup(setup, salt)
