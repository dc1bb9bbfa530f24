"""What a user may know of each run besides its outputs: its weight, noise variance, gradients and group."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from locum.data.columns import Table, as_mapping
from locum.data.matching import column_order
from locum.data.runs import Runs
from locum.errors import LocumError, named_rows
from locum.inputs.names import is_pandas
from locum.numerics.arrays import Cube, IntVector, Matrix


@dataclass(frozen=True, eq=False)
class RowData:
    """The arguments of `fit` that have a value for each row, as the user gave them."""

    weights: Any = None
    noise_variance: Any = None
    gradients: Any = None
    groups: Any = None

    def added_to(self, runs: Runs, rows: Table, known_groups: tuple[str, ...] = ()) -> tuple[Runs, tuple[str, ...]]:
        """The runs with this data, matched to the table that they came from; and each group's label as text.

        The `known_groups` of earlier runs keep their numbers.
        """
        read: dict[str, Any] = {}
        labels: tuple[str, ...] = ()
        if self.weights is not None:
            read["weights"] = _stretched(Table.of(self.weights, "weights").aligned_with(rows), len(runs), 1)[:, 0]
        if self.noise_variance is not None:
            read["noise_variance"] = _read_noise(self.noise_variance, runs, rows)
        if self.gradients is not None:
            read["gradients"] = _read_gradients(self.gradients, runs, rows)
        if self.groups is not None:
            read["groups"], labels = _read_groups(
                Table.of(self.groups, "cv").aligned_with(rows), len(runs), known_groups
            )
        return replace(runs, **read) if read else runs, labels


def check_amounts(runs: Runs) -> None:
    """Refuse a weight or a variance that is negative or not finite, unless its run failed."""
    for what, amounts in (("weights", runs.weights), ("noise_variance", runs.noise_variance)):
        if amounts is not None:
            sound = (np.isfinite(amounts) & (amounts >= 0)).reshape(len(runs), -1)
            if (faulty := np.flatnonzero((~sound & np.isfinite(runs.y)).any(axis=1))).size:
                raise LocumError(f"{what} is negative or not finite in {named_rows(faulty)}.")


def _stretched(table: Table, rows: int, columns: int, positions: list[int] | None = None) -> Matrix:
    """The table's numbers as a full matrix, from one number, or from one for each row or column."""
    positions = positions or list(range(len(table.columns)))
    amounts = table.matrix([table.what] * len(positions), positions)
    if table.flat and len(amounts) == columns != rows:
        amounts = amounts.T
    if len(amounts) not in (1, rows) or amounts.shape[1] not in (1, columns):
        raise LocumError(
            f"{table.what} has {table.rows} rows and {len(positions)} column(s). "
            f"It needs one value for each of the {rows} rows."
        )
    return np.broadcast_to(amounts, (rows, columns))


def _read_noise(given: Any, runs: Runs, rows: Table) -> Matrix:
    if is_pandas(given, "Series") and (len(given) != len(runs) or runs.outputs[0] in given.index):
        given = as_mapping(given)  # it has a value for each output
    table = Table.of(given, "noise_variance").aligned_with(rows)
    positions = None
    if table.names and not table.flat:
        one_for_all = len(table.names) == 1 and table.rows > 1 and table.names[0] not in runs.outputs
        if not one_for_all:
            positions = column_order(table.names, [(name,) for name in runs.outputs], table.what)
    return _stretched(table, len(runs), len(runs.outputs), positions)


def _read_gradients(given: Any, runs: Runs, rows: Table) -> Cube:
    shape = (len(runs), len(runs.outputs), len(runs.inputs))
    cube = np.asarray(given, object) if isinstance(given, list | tuple) else given  # a list may be ragged
    if np.ndim(cube) == 3:
        if np.shape(cube) != shape:
            raise LocumError(f"gradients has shape {np.shape(cube)}; (rows, outputs, inputs) is {shape}.")
        given = np.asarray(cube).reshape(len(runs), -1)
    table = Table.of(given, "gradients").aligned_with(rows)
    positions = list(range(len(table.columns)))
    if table.names and shape[1] * shape[2] * len(positions) > 1:
        outputs = [(name,) for name in runs.outputs] if shape[1] > 1 else [()]
        positions = column_order(table.names, [(*o, each.name) for o in outputs for each in runs.inputs], table.what)
    if (table.rows, len(positions)) != (shape[0], shape[1] * shape[2]):
        raise LocumError(f"gradients has shape {table.rows, len(positions)}; (rows, outputs, inputs) is {shape}.")
    gradients = table.matrix([table.what] * len(positions), positions)
    return np.where(np.isfinite(gradients), gradients, np.nan).reshape(shape)


def _read_groups(table: Table, rows: int, known: tuple[str, ...]) -> tuple[IntVector, tuple[str, ...]]:
    import pandas as pd

    if table.rows != rows:
        raise LocumError(f"cv has {table.rows} group labels, and there are {rows} rows.")
    columns = [pd.factorize(column, use_na_sentinel=False) for column in table.columns]
    kinds, groups = np.unique(np.column_stack([codes for codes, _ in columns]), axis=0, return_inverse=True)
    texts = [np.array([str(value).removesuffix(".0") for value in values], object) for _, values in columns]
    labels = map(repr, zip(*(text[codes] for text, codes in zip(texts, kinds.T, strict=True)), strict=True))
    numbers = {label: k for k, label in enumerate(known)}
    renumbered = np.array([numbers.setdefault(label, len(numbers)) for label in labels])
    if len(numbers) < 2:
        raise LocumError("cv puts all rows in one group, so none can be held out. Give two groups or more.")
    return renumbered[groups.ravel()], tuple(numbers)
