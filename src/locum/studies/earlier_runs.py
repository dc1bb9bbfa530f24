"""The runs that a study starts from: its `start` argument, in any of its forms."""

import os
import zipfile
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from locum.data.columns import Table
from locum.designs.earlier import encode_points
from locum.errors import LocumError, find_name, listing, named_rows
from locum.execution.journal import Journal, is_journal
from locum.execution.outcome import Outcome
from locum.inputs import InputSpace
from locum.model import Model, load
from locum.numerics.arrays import Matrix


@dataclass(frozen=True, eq=False)
class EarlierRuns:
    """`x` has the encoded points, and `y` the columns that may be outputs."""

    x: Matrix
    y: Table

    @staticmethod
    def of(given: Any, space: InputSpace) -> EarlierRuns | None:
        if isinstance(given, str | os.PathLike):
            return _from_file(Path(given), space)
        if given is None or (isinstance(given, Journal) and not given.has_results):
            return None
        if isinstance(given, Journal):
            x, y = _from_journal(given)
        elif isinstance(given, Model):
            x, y = _from_model(given)
        elif isinstance(given, tuple | list) and len(given) == 2 and not _is_two_rows(given, space):
            x, y = Table.of(given[0], "start's x"), Table.of(given[1], "start's y")
        else:
            x, y = _split(Table.of(given, "start"), space)
        if x.rows != y.rows:
            raise LocumError(f"start has {x.rows} points and {y.rows} rows of outputs.")
        return EarlierRuns(_points(x, space), y.aligned_with(x))

    def outputs(self, names: Sequence[str], named: bool) -> Matrix:
        """The columns of these outputs: by name if they are `named`, and otherwise in order."""
        if not named and len(self.y.columns) != len(names):
            raise LocumError(
                f"The simulator gives {len(names)} output(s), and start has {len(self.y.columns)} besides "
                f"the inputs: {listing(self.y.names or [])}. Name the simulator's with outputs=."
            )
        try:
            return self.y.matrix(names, self.y.positions(names, named))
        except LocumError as error:
            raise LocumError(f"In start: {error} outputs= names the columns to use.") from None


def example_of(outcomes: Iterable[Outcome]) -> Any:
    """The outputs of a run that worked, with their names if any run has them; None if no run worked."""
    finished = [each.y for each in outcomes if not each.error]
    return next((y for y in finished if isinstance(y, dict)), finished[0] if finished else None)


def output_rows(outcomes: Collection[Outcome], names: Sequence[str]) -> Matrix:
    """A row for each outcome: a dict's entries by name, and a list's in order. NaN marks what is missing."""
    rows = np.full((len(outcomes), len(names)), np.nan)
    for row, each in zip(rows, outcomes, strict=True):
        y = each.y
        values = [y.get(name) for name in names] if isinstance(y, dict) else y if isinstance(y, list) else [y]
        if len(values) == len(names):
            row[:] = np.array(values, float)
    return rows


def default_names(count: int) -> list[str]:
    return ["y"] if count == 1 else [f"y{o}" for o in range(count)]


def _from_file(path: Path, space: InputSpace) -> EarlierRuns | None:
    from locum.tables import Reading, open_table

    if is_journal(path):
        return EarlierRuns.of(Journal.read(path), space)
    if path.suffix == ".locum" and zipfile.is_zipfile(path):
        return EarlierRuns.of(load(path), space)
    table = open_table(path, Reading(text=[str(each.name) for each in space.variables if each.categories]))
    with table.numbered_rows():
        return EarlierRuns.of(table.frame(), space)


def _is_two_rows(given: Sequence[Any], space: InputSpace) -> bool:
    """Whether these are two runs, each a dict of its inputs and outputs, and not a pair (x, y)."""
    return all(isinstance(each, dict) and space.names[0] in each for each in given)


def _from_journal(journal: Journal) -> tuple[Table, Table]:
    outcomes = journal.outcomes()
    example = example_of(outcomes.values())
    names = list(example) if isinstance(example, dict) else default_names(np.size(example))
    x, y = Table.of([journal[number].inputs for number in outcomes], "start"), output_rows(outcomes.values(), names)
    if list(journal.inputs) == [f"x{j}" for j in range(len(journal.inputs))]:  # the user never named them
        x = replace(x, names=None)
    return x, replace(Table.of(y, "start"), names=names if isinstance(example, dict) else None)


def _from_model(model: Model) -> tuple[Table, Table]:
    runs = model.training_runs("A start")
    x, y = Table.of(model.decode(runs.x), "start"), Table.of(runs.y, "start")
    outputs = list(model.outputs) if model.recipe.named_outputs else None
    return x if model.recipe.named_inputs else replace(x, names=None), replace(y, names=outputs)


def _split(table: Table, space: InputSpace) -> tuple[Table, Table]:
    """One table as its inputs and its other columns."""
    if table.names is None:
        raise LocumError("start must be a table with names, a pair (x, y), a model, or a file of runs.")
    inputs = [find_name(name, table.names) for name in space.names]
    others = [j for j in range(len(table.names)) if j not in inputs]
    x = Table("start", [table.columns[j] for j in inputs], table.rows, space.names)
    return x, Table("start", [table.columns[j] for j in others], table.rows, [table.names[j] for j in others])


def _points(x: Table, space: InputSpace) -> Matrix:
    points = encode_points(space, x, x.positions(space.names, space.named))
    for variable, values in zip(space.variables, points.T, strict=True):
        low, high = variable.marginal.support
        slack = 1e-6 * np.ptp(values) if len(values) else 0.0
        if (outside := (values < low - slack) | (values > high + slack)).any():
            raise LocumError(
                f"In start, input {str(variable.name)!r} lies outside {low:g} to {high:g} in "
                f"{named_rows(np.flatnonzero(outside))}. Widen its range, or leave those rows out."
            )
    return points
