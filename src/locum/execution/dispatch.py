"""Keeping workers supplied with planned runs, and writing each start and end to the journal at once."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from locum.errors import LocumError
from locum.execution.command import Command
from locum.execution.journal import Journal
from locum.execution.outcome import Outcome
from locum.execution.simulator import Simulator
from locum.training.tasks import as_executor, capacity

_HOPELESS = 8  # failures in a row, with never a success, that stop a study
_BROKEN = 12  # the same, once some run has worked


class Dispatcher:
    """Each run under way has a thread, which takes the next planned run as its own ends, so that workers do
    not wait for a fit. A lone function runs in the caller's thread, as a solver driven by COM needs."""

    def __init__(self, simulator: Simulator, journal: Journal, workers: int | None, executor: Any) -> None:
        self.simulator, self.journal = simulator, journal
        self._workers, self._given = workers, executor
        self._executor = None if executor is None else as_executor(executor)
        self._inline = executor is None and (workers or 1) == 1 and not isinstance(simulator.solver, Command)
        self._queue: deque[int] = deque()
        self._threads = 0
        self._changed = threading.Condition()
        self._fault: BaseException | None = None
        self._worked = any(not outcome.error for outcome in journal.outcomes.values())
        self._streak: list[int] = []
        self.slots = self._count_slots()

    def _count_slots(self) -> int:
        return self._workers or (1 if self._given is None else capacity(self._given))

    @property
    def failing(self) -> list[int]:
        """The latest runs, if so many failed in a row that the fault is the simulator's, not the points'."""
        with self._changed:
            return list(self._streak) if len(self._streak) >= (_BROKEN if self._worked else _HOPELESS) else []

    def add(self, numbers: Iterable[int]) -> None:
        with self._changed:
            self._queue.extend(numbers)
            self._staff()

    def withdraw(self) -> list[int]:
        """Take back the waiting runs, but for those that an earlier call began: they may have ended."""
        with self._changed:
            numbers = [number for number in self._queue if number not in self.journal.started]
            self._queue = deque(number for number in self._queue if number in self.journal.started)
        return numbers

    def break_off(self) -> None:
        """Begin no more runs. A function's result would be lost with this process, so those under way are
        seen to their end; commands go on by themselves."""
        with self._changed:
            self._queue.clear()
            while self._threads and not isinstance(self.simulator.solver, Command):
                self._changed.wait(1.0)

    def wait(self, most: Callable[[], int], on_change: Callable[[], None]) -> None:
        """Until no more than `most()` runs are waiting or under way, or until none can be."""
        while self._inline and (numbers := self._take()):
            self._carry_out(numbers)
            on_change()
        while True:
            self.slots = self._count_slots()  # a cluster grows and shrinks
            with self._changed:
                self._staff()
                enough = len(self.journal.unfinished()) <= most() and not (self._fault or self.failing)
                if enough or not self._threads:
                    break
                self._changed.wait(1.0)
            on_change()
        on_change()
        if self._fault is not None:
            raise self._fault

    def _staff(self) -> None:
        if not (self._inline or self._fault or self.failing):
            while self._queue and self._threads < self.slots:
                threading.Thread(target=self._work, args=(self._take(),), daemon=True).start()
                self._threads += 1

    def _take(self) -> list[int]:
        with self._changed:
            if self._fault or self.failing or not self._queue:
                return []
            share = -(-len(self._queue) // max(self.slots - self._threads, 1)) if self.simulator.vectorized else 1
            return [self._queue.popleft() for _ in range(share)]

    def _work(self, numbers: list[int]) -> None:
        while numbers:
            try:
                self._carry_out(numbers)
            except BaseException as fault:  # noqa: BLE001  (raised in the caller's thread, once others have ended)
                self._fault = self._fault or fault
            with self._changed:
                self._threads -= 1
                numbers = self._take()
                self._threads += bool(numbers)
                self._changed.notify_all()

    def _carry_out(self, numbers: list[int]) -> None:
        for number in numbers:
            self.journal.start(number)
        points = [self.journal.points[number] for number in numbers]
        task = partial(self.simulator.run, numbers, points, self.journal.home)
        outcomes = task() if self._executor is None else self._remotely(task, len(numbers))
        for number, outcome in zip(numbers, outcomes, strict=True):
            self.journal.end(number, outcome)
            with self._changed:
                self._worked |= not outcome.error
                self._streak = [*self._streak, number] if outcome.error else []

    def _remotely(self, task: Callable[[], list[Outcome]], count: int) -> list[Outcome]:
        assert self._executor is not None
        try:
            return self._executor.submit(task).result()
        except LocumError:
            raise
        except Exception as error:
            if type(error).__name__ == "KilledWorker":  # Dask has tried it on several workers
                return [Outcome(None, "The run killed each worker that took it.")] * count
            raise LocumError(
                f"The executor could not make a run: {type(error).__name__}: {error}. Its workers must be "
                "alive, have locum installed, and be able to unpickle the simulator."
            ) from error
