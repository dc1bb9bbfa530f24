"""A user's function or command as tasks, which give each run's `Outcome` wherever they are carried out."""

import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from locum.errors import LocumError, find_name
from locum.execution import supervisor
from locum.execution.command import Command
from locum.execution.outcome import LONGEST_MESSAGE, Outcome
from locum.inputs import InputSpace, Variable
from locum.inputs.names import is_pandas


class Point(np.ndarray):
    """An array of inputs that their names index too: `x[0]`, `x["mach"]` and `solve(**x)` all work."""

    names: tuple[str, ...] = ()

    def __getitem__(self, key: Any) -> Any:
        values = self.view(np.ndarray)
        if not isinstance(key, str):
            return values[key]
        return values.T[find_name(key, self.names, "input")]

    def keys(self) -> tuple[str, ...]:
        return self.names

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)

    def __reduce__(self) -> Any:
        return _named, (self.view(np.ndarray), self.names)


def _named(values: np.ndarray, names: tuple[str, ...]) -> Point:
    point = values.view(Point)
    point.names = names
    return point


def user_values(space: InputSpace, point: Sequence[float]) -> list[Any]:
    """An encoded point as the user would write it: categories as text, and counts as whole numbers."""
    return [_user_value(axis, float(value)) for axis, value in zip(space.variables, point, strict=True)]


def _user_value(axis: Variable, value: float) -> Any:
    if axis.categories:
        return axis.categories[int(value)]
    atoms = axis.marginal.values
    return int(value) if axis.marginal.discrete and atoms is not None and not (atoms % 1).any() else value


@dataclass(frozen=True)
class Simulator:
    """It holds the inputs' names alone, since it travels to workers with every run."""

    solver: Callable[[Any], Any] | Command
    names: tuple[str, ...]
    named: bool
    vectorized: bool

    @staticmethod
    def of(solver: Any, space: InputSpace, vectorized: bool) -> Simulator:
        if not (callable(solver) or isinstance(solver, Command)):
            raise LocumError(f"The simulator must be a function of a point or a locum.Command, not {solver!r}.")
        if vectorized and isinstance(solver, Command):
            raise LocumError("A command makes one run at a time, so it cannot be vectorized.")
        return Simulator(solver, tuple(str(axis.name) for axis in space.variables), space.named, bool(vectorized))

    @property
    def identity(self) -> dict[str, Any]:
        if isinstance(self.solver, Command):
            return self.solver.identity
        function: Any = self.solver
        while isinstance(function, partial):
            function = function.func
        return {"function": getattr(function, "__name__", type(function).__name__)}

    def run(self, numbers: list[int], points: list[list[Any]], home: Path | None) -> list[Outcome]:
        """With a `home`, a function's outcomes are also left there, for a repeat of this task to find."""
        if isinstance(self.solver, Command):
            assert home is not None
            return [self.solver.run(dict(zip(self.names, points[0], strict=True)), numbers[0], home)]
        if home is None or not (home / supervisor.STATE).is_dir():  # a worker may not share the disk
            return self._call(points)
        receipts = [supervisor.state_file(home / f"run-{number:04}", "end") for number in numbers]
        with FileLock(receipts[0].with_suffix(".lock")):
            due = [k for k, receipt in enumerate(receipts) if supervisor.read_record(receipt) is None]
            for k, outcome in zip(due, self._call([points[k] for k in due]) if due else [], strict=True):
                supervisor.write_record(receipts[k], asdict(outcome))
            return [Outcome(**supervisor.read_record(receipt)) for receipt in receipts]

    def _call(self, points: list[list[Any]]) -> list[Outcome]:
        assert callable(self.solver)
        x = np.array(points, object if any(isinstance(value, str) for value in points[0]) else float)
        x = x if self.vectorized else x[0]
        began = time.perf_counter()
        try:
            result = self.solver(_named(x, self.names) if self.named else x)
        except (Exception, SystemExit) as error:  # noqa: BLE001  (whatever a simulator raises is a failed run)
            if len(points) > 1:  # one bad point must not condemn the others
                return [outcome for point in points for outcome in self._call([point])]
            own = error.__traceback__ and error.__traceback__.tb_next
            story = "".join(traceback.format_exception(type(error), error, own, limit=-3)).strip()
            return [Outcome(None, story[-LONGEST_MESSAGE:], time.perf_counter() - began)]
        seconds = (time.perf_counter() - began) / len(points)
        if not self.vectorized:
            return [Outcome.of(result, seconds)]
        try:
            return [Outcome.of(row, seconds) for row in _rows(result, len(points))]
        except TypeError, ValueError:
            fault = f"With vectorized=True, {len(points)} points need as many rows, not {result!r:.200}."
            return [Outcome(None, fault, seconds)] * len(points)


def _rows(result: Any, count: int) -> list[Any]:
    """A tuple holds an array for each output, as `return lift, drag` gives."""
    if isinstance(result, Mapping) or is_pandas(result, "DataFrame"):
        columns = {name: np.reshape(np.asarray(column), count) for name, column in result.items()}
        return [{name: column[row] for name, column in columns.items()} for row in range(count)]
    table = np.column_stack(result) if isinstance(result, tuple) else np.atleast_1d(np.asarray(result))
    if count > 1 and len(table) != count:
        raise ValueError("rows are missing")
    return list(table.reshape(count, -1))
