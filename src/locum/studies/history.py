"""A study's runs as one table: those that it started from, and then its own."""

import os
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from locum.data.columns import Table
from locum.errors import LocumError, find_name, listing
from locum.execution.journal import Journal, is_journal
from locum.execution.outcome import Outcome, Outputs
from locum.inputs import Input, InputSpace
from locum.inputs.names import is_pandas
from locum.model import Model, load
from locum.numerics.arrays import Matrix
from locum.training import Runs


@dataclass(frozen=True, eq=False)
class Start:
    """Earlier runs. `y` has the columns that may be outputs."""

    x: Matrix
    y: Table

    @staticmethod
    def of(given: Any, space: InputSpace) -> Start | None:
        if isinstance(given, str | os.PathLike):
            given = _read(Path(given))
        if given is None:
            return None
        if isinstance(given, Journal):
            return Start._of_journal(given, space)
        if isinstance(given, Model):
            if given.runs is None:
                raise LocumError("The model to start from was saved without its runs.")
            x = given.decode(given.runs.x)
            y = Table(
                "start",
                list(given.runs.y.T),
                len(x),
                list(given.outputs) if given.recipe.named_outputs else None,
                flat=given.flat,
            )
            return Start(_checked(space, x if given.recipe.named_inputs else x.to_numpy()), y)
        if isinstance(given, tuple | list) and len(given) == 2:
            start = Start(_checked(space, given[0]), Table.of(given[1], "start").aligned_with(Table.of(given[0], "x")))
            if len(start.x) != start.y.rows:
                raise LocumError(f"start has {len(start.x)} points and {start.y.rows} rows of outputs.")
            return start
        if not (is_pandas(given, "DataFrame") or isinstance(given, Mapping)):
            raise LocumError("start must be a table, a pair (x, y), a model, or the file of one or of a journal.")
        names = list(given)
        used = [names[find_name(axis.name, names)] for axis in space.variables]
        others = Table.of({name: given[name] for name in names if name not in used}, "start")
        x = {axis.name: given[name] for axis, name in zip(space.variables, used, strict=True)}
        return Start(_checked(InputSpace(space.variables, True), x), others)

    @staticmethod
    def _of_journal(journal: Journal, space: InputSpace) -> Start | None:
        outcomes = dict(sorted(journal.ended().items()))
        model = next((each.y for each in outcomes.values() if not each.error), None)
        if model is None:
            return None
        names = _names_in(model)
        y = np.array([_row(each, names) for each in outcomes.values()])
        inputs = [each["name"] for each in journal.header["inputs"]]
        x = np.array([journal.points[number] for number in outcomes], object)
        points = _checked(space, dict(zip(inputs, x.T, strict=True)) if space.named else x)
        return Start(
            points, Table("start", list(y.T), len(y), names if isinstance(model, dict) else None, flat=len(names) == 1)
        )

    def outputs(self, names: Sequence[str], named: bool) -> Matrix:
        if not named and len(self.y.columns) != len(names):
            raise LocumError(
                f"The simulator gives {len(names)} output(s), and start has {len(self.y.columns)} besides "
                f"the inputs: {listing(self.y.names or [])}. Name the simulator's with outputs=."
            )
        try:
            return self.y.matrix(names, self.y.positions(names, named))
        except LocumError as error:
            raise LocumError(f"In start: {error} outputs= names the columns to use.") from None


@dataclass(frozen=True, eq=False)
class Ledger:
    """`runs` has NaN for what failed, and `numbers` the journal's number of each row, or None. `errors` says,
    by number, why runs failed."""

    runs: Runs
    numbers: list[int | None]
    errors: dict[int, str]

    @staticmethod
    def of(space: InputSpace, journal: Journal, start: Start | None, outputs: Sequence[str] | None) -> Ledger:
        """Rows go by number, not by which run ended first, so that workers do not change the model."""
        outcomes = dict(sorted(journal.ended().items()))
        whole = [each.y for each in outcomes.values() if not each.error]
        names, named = _output_names(outputs, whole[0] if whole else None, start)
        x = points_of(space, journal, list(outcomes))
        y = np.array([_row(each, names) for each in outcomes.values()]).reshape(len(x), len(names))
        errors = {
            number: each.error or f"The simulator returned {each.y!r:.200}, and the outputs are {listing(names)}."
            for (number, each), row in zip(outcomes.items(), y, strict=True)
            if np.isnan(row).any()
        }
        if whole and len(errors) == len(outcomes):
            raise LocumError(errors[next(number for number, each in outcomes.items() if not each.error)])
        numbers: list[int | None] = list(outcomes)
        if start is not None:
            x, y = np.vstack([start.x, x]), np.vstack([start.outputs(names, named), y])
            numbers = [*[None] * len(start.x), *numbers]
        return Ledger(Runs(inputs_of(space), tuple(names), x, y), numbers, errors)

    @property
    def made(self) -> int:
        """The study's own runs."""
        return len(self.numbers) - self.numbers.count(None)

    @property
    def finished(self) -> int:
        """The fewest distinct runs that any output has."""
        return min(len(np.unique(self.runs.x[np.isfinite(column)], axis=0)) for column in self.runs.y.T)


def inputs_of(space: InputSpace) -> tuple[Input, ...]:
    return tuple(Input(str(axis.name), 0, 0, axis.categories) for axis in space.variables)


def points_of(space: InputSpace, journal: Journal, numbers: Sequence[int]) -> Matrix:
    return space.read([journal.points[number] for number in numbers])


def _output_names(given: Sequence[str] | None, example: Outputs, start: Start | None) -> tuple[list[str], bool]:
    """The outputs' names, and whether they are the user's or the simulator's own."""
    if given is not None:
        return list(given), True
    if isinstance(example, dict):
        return list(example), True
    count = len(_names_in(example)) if example is not None or start is None else len(start.y.columns)
    if not count:
        raise LocumError("start has no column besides the inputs. Give the runs' outputs too.")
    if start is not None and start.y.names and len(start.y.names) == count:
        return start.y.names, True
    return _names_in([0.0] * count if count > 1 else 0.0), False


def _names_in(y: Any) -> list[str]:
    return list(y) if isinstance(y, dict) else [f"y{o}" for o in range(len(y))] if isinstance(y, list) else ["y"]


def _row(outcome: Outcome, names: Sequence[str]) -> np.ndarray:
    y = outcome.y
    values = [y.get(name) for name in names] if isinstance(y, dict) else y if isinstance(y, list) else [y]
    return np.array(values, float) if len(values) == len(names) else np.full(len(names), np.nan)


def _read(path: Path) -> Any:
    from locum.tables import read_table

    if is_journal(path):
        return Journal.read(path)
    return load(path) if path.suffix == ".locum" and zipfile.is_zipfile(path) else read_table(path)


def _checked(space: InputSpace, x: Any) -> Matrix:
    points = space.read(x)
    for axis, values in zip(space.variables, points.T, strict=True):
        low, high = axis.marginal.support
        slack = 1e-6 * np.ptp(values) if len(values) else 0.0
        if (outside := (values < low - slack) | (values > high + slack)).any():
            raise LocumError(
                f"In start, input {str(axis.name)!r} lies outside {low:g} to {high:g} in row(s) "
                f"{listing(np.flatnonzero(outside))}. Widen its range, or leave those rows out."
            )
    return points
