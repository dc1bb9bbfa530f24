"""A Python function as a simulator."""

import dataclasses
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from locum.errors import LocumError
from locum.execution.environment import without_dask_limits, without_secrets
from locum.execution.fingerprints import Setup
from locum.execution.folders import claim_folder
from locum.execution.introspection import function_setup
from locum.execution.outcome import LONGEST_MESSAGE, Outcome
from locum.execution.point import Point
from locum.execution.simulator import Run, Simulator
from locum.execution.supervisor import STATE, read_record, state_file, write_record
from locum.inputs.names import is_pandas


@dataclass(frozen=True)
class Function(Simulator):
    """A function of an array with the inputs in the order of `names`, which index it too if the user `named` them.

    `outputs` are the names of the results that are wanted, if the user gave any.
    """

    function: Callable[[Any], Any]
    names: tuple[str, ...]
    named: bool
    outputs: Sequence[str] | None
    vectorized: bool = False

    def setup(self, salt: str) -> Setup:
        return function_setup(self.function, salt) | {"order of the inputs": list(self.names)}

    def run(self, runs: Sequence[Run], home: Path | None) -> list[Outcome]:
        """Outcomes are also left in `home`, so that they survive if the study's process is gone by then."""
        if home is None or not (home / STATE).is_dir():  # a worker may not share the study's disk
            return self._evaluate(runs)
        records = [state_file(claim_folder(home, run), "end") for run in runs]
        with FileLock(records[0].with_suffix(".lock")):
            due = [k for k, record in enumerate(records) if read_record(record) is None]
            for k, outcome in zip(due, self._evaluate([runs[k] for k in due]) if due else [], strict=True):
                write_record(records[k], asdict(outcome))
            return [Outcome(**read_record(record)) for record in records]

    def _evaluate(self, runs: Sequence[Run]) -> list[Outcome]:
        began = time.perf_counter()
        try:
            with without_dask_limits():
                result = self.function(self._argument(runs))
        except (Exception, SystemExit) as error:  # noqa: BLE001  (whatever a simulator raises is a failed run)
            if len(runs) > 1:  # one bad point must not fail the others
                return [outcome for run in runs for outcome in self._evaluate([run])]
            own_frames = error.__traceback__ and error.__traceback__.tb_next
            lines = traceback.format_exception(type(error), error, own_frames, limit=-3)
            message = without_secrets("".join(lines).strip())[-LONGEST_MESSAGE:]
            return [Outcome(None, message, time.perf_counter() - began)]
        seconds = (time.perf_counter() - began) / len(runs)
        result = self._with_names(result)
        rows = map(self._with_names, _rows(result, len(runs))) if self.vectorized else [_one_row(result)]
        return [
            Outcome.of(self._without_inputs(row, run), seconds, wanted=self.outputs)
            for row, run in zip(rows, runs, strict=True)
        ]

    def _argument(self, runs: Sequence[Run]) -> np.ndarray:
        rows = [[run.inputs[name] for name in self.names] for run in runs]
        x = np.array(rows, object if any(isinstance(value, str) for value in rows[0]) else float)
        whole = np.array([isinstance(value, int) for value in rows[0]])
        x = x if self.vectorized else x[0]
        return Point.of(x, self.names, whole) if self.named or whole.any() else x

    def _without_inputs(self, result: Any, run: Run) -> Any:
        """A function may return its inputs beside its results, as a row for a table. They are no outputs."""
        if self.outputs is not None or not isinstance(result, Mapping):
            return result
        echoed = [name for name, value in run.inputs.items() if name in result and np.all(result[name] == value)]
        return {name: value for name, value in result.items() if name not in echoed} or result

    def _with_names(self, result: Any) -> Any:
        """A result whose parts have names, as a mapping. Anything else is returned as it is."""
        if is_pandas(result, "DataFrame"):
            numbered = self.outputs is not None and result.columns.dtype.kind == "i"
            return tuple(column for _, column in result.items()) if numbered else dict(result.items())
        if is_pandas(result, "Series") and result.index.dtype.kind != "i" and not self.vectorized:
            return dict(result.items())
        if dataclasses.is_dataclass(result):
            return {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
        if isinstance(result, np.ndarray | np.void) and result.dtype.names:
            return {name: result[name] for name in result.dtype.names}
        if isinstance(result, tuple) and (fields := getattr(result, "_fields", None)):
            renamed = self.outputs is not None and not set(self.outputs) & set(fields)
            return result if renamed else dict(zip(fields, result, strict=True))
        return result


def _one_row(result: Any) -> Any:
    return _by_index(result) if is_pandas(result, "Series") else result


def _by_index(values: Any) -> np.ndarray:
    """An array. A Series whose index is 0 to n − 1 in another order, as after sorting, is put back in order."""
    if is_pandas(values, "Series") and set(values.index) == set(range(len(values))):
        values = values.sort_index()
    return np.ma.asarray(values)


def _rows(result: Any, count: int) -> list[Any]:
    """Split a vectorized result by point. A tuple holds an array for each output, as `return lift, drag` gives."""
    try:
        if isinstance(result, Mapping):
            columns = {name: _by_index(column).reshape(count) for name, column in result.items()}
            return [{name: column[row] for name, column in columns.items()} for row in range(count)]
        if isinstance(result, list) and len(result) == count:
            return result
        table = np.ma.column_stack([*map(_by_index, result)]) if isinstance(result, tuple) else _by_index(result)
        if count == 1 or len(table) == count:
            return list(table.reshape(count, -1))
    except TypeError, ValueError:
        pass
    raise LocumError(
        f"With vectorized=True, the function must return a row for each of its {count} points, or a tuple or a "
        f"dict with an array for each output. It returned {result!r:.200}."
    )
