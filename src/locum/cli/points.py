"""The points that a command is given: a model's columns in a table, or one point on the command line."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from locum.errors import LocumError, NameIndex, listing, notify
from locum.model import Model
from locum.tables import Reading, Table


def input_frame(model: Model, table: Table, outputs: int = 0) -> pd.DataFrame:
    """The model's inputs under its own names. `outputs` more columns may follow those of an unnamed model."""
    names = _columns(table, model.input_names, model.recipe.named_inputs, slice(len(model.inputs)), outputs)
    categorical = {name: each for name, each in zip(names, model.inputs, strict=True) if each.categories}
    frame = table.number_frame([name for name in names if name not in categorical])
    as_text = replace(table, reading=replace(table.reading, text=list(categorical)))
    for name in categorical:
        frame[name] = as_text.values(name)
    return frame[names].set_axis(model.input_names, axis=1)


def one_point(model: Model, assignments: Sequence[str], reading: Reading) -> Table:
    """A table of one row, from arguments such as `mach=0.7`. Each input must be given once."""
    index, values = NameIndex(model.input_names, "input"), dict[str, str]()
    for text in assignments:
        cuts = [i for i, character in enumerate(text) if character == "="]  # a name or a category may hold one too
        cut = next((i for i in cuts if text[:i] in index), cuts[0] if cuts else len(text))
        if not text[cut + 1 :].strip():
            raise LocumError(f"Give one table, or one point as name=value for each input. {text!r} is neither.")
        if (name := model.input_names[index.find(text[:cut])]) in values:
            raise LocumError(f"The input {name!r} is given twice. For several points, put them in a table.")
        values[name] = text[cut + 1 :]
    if absent := [name for name in model.input_names if name not in values]:
        raise LocumError(f"The point has no value for {listing(absent)}. Give each input as name=value.")
    cells = [pa.chunked_array([[value]]) for value in values.values()]
    return Table(
        names=list(values), cells=cells, lines=np.array([1]), separator="", source="The point", reading=reading
    )


def validation_set(model: Model, table: Table, failed: Sequence[float]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The inputs and the outputs in a table, with a notice of whatever makes them an unfair test."""
    outputs = list(model.outputs)
    x = input_frame(model, table, len(outputs))
    names = _columns(table, outputs, model.recipe.named_outputs, slice(-len(outputs), None), len(model.inputs))
    y = table.number_frame(names).set_axis(outputs, axis=1)
    y = y.mask(y.isin(failed))
    if model.runs is not None:
        trained = {row.tobytes() for row in model.runs.x}
        if seen := sum(row.tobytes() in trained for row in model.encode(x)):
            notify(f"{seen:,} of these {len(x):,} runs were used for training, so the errors are too small.")
    if unfinished := int((~np.isfinite(y.to_numpy())).any(axis=1).sum()):
        notify(f"{unfinished:,} runs lack a value of some output, and do not count for that output.")
    return x, y


def _columns(table: Table, names: list[str], named: bool, place: slice, others: int) -> list[str]:
    """The table's columns of these names. A model that was fitted to plain arrays takes them by position."""
    if named or set(names) <= {name.casefold() for name in table.names}:
        return table.find(names)
    if len(table.names) != len(names) + others:
        raise LocumError(
            f"The model was fitted without column names, so {table.source} must have exactly "
            f"{len(names) + others} columns, in order, or columns named {listing(names)}."
        )
    return list(table.names[place])
