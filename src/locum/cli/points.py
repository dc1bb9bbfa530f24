"""Finding a model's columns in a table."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from locum.errors import LocumError, listing, notify
from locum.model import Model
from locum.tables import Reading, Table, open_table, roles


def input_frame(model: Model, table: Table, outputs: int = 0) -> pd.DataFrame:
    """The model's inputs under its own names. `outputs` more columns may follow those of an unnamed model."""
    names = _columns(table, model.input_names, model.recipe.named_inputs, slice(len(model.inputs)), outputs)
    categorical = {name: each for name, each in zip(names, model.inputs, strict=True) if each.categories}
    frame = roles.number_frame(table, [name for name in names if name not in categorical])
    as_text = replace(table, reading=replace(table.reading, text=list(categorical)))
    for name in categorical:
        frame[name] = as_text.values(name)
    return frame[names].set_axis(model.input_names, axis=1)


def test_set(
    model: Model, path: Path, reading: Reading, failed_value: float | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The inputs and the outputs in a file, with a notice of whatever makes them an unfair test."""
    table, outputs = open_table(path, reading), list(model.outputs)
    x = input_frame(model, table, len(outputs))
    names = _columns(table, outputs, model.recipe.named_outputs, slice(-len(outputs), None), len(model.inputs))
    y = roles.output_frame(table, names, failed_value).set_axis(outputs, axis=1)
    if model.runs is not None:
        trained = {row.tobytes() for row in model.runs.x}
        if seen := sum(row.tobytes() in trained for row in model.encode(x)):
            notify(f"{seen:,} of these {len(x):,} runs were used for training, so the errors are too small.")
    if unfinished := int((~np.isfinite(y.to_numpy())).any(axis=1).sum()):
        notify(f"{unfinished:,} runs lack a value of some output, and do not count for that output.")
    return x, y


def _columns(table: Table, names: list[str], named: bool, place: slice, others: int) -> list[str]:
    """By name; but a model fitted to plain arrays has no names of the user's, and goes by position."""
    if named or set(names) <= {name.casefold() for name in table.names}:
        return table.find(names)
    if len(table.names) != len(names) + others:
        raise LocumError(
            f"The model was fitted without column names, so {table.source} must have exactly "
            f"{len(names) + others} columns, in order, or columns named {listing(names)}."
        )
    return list(table.names[place])
