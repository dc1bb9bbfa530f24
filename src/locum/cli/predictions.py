"""The columns that `locum predict` writes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from locum.cli.points import input_frame
from locum.errors import listing, notify
from locum.model import Model
from locum.numerics.arrays import Mask
from locum.tables import Table

_CELLS_AT_ONCE = 2**21


@dataclass(frozen=True)
class Extras:
    """What the user asked for beside the predictions."""

    std: bool
    interval: float | None
    noise: bool
    gradient: bool


def predictions(model: Model, table: Table, extras: Extras) -> Iterator[tuple[dict[str, Any], Mask]]:
    """Batch by batch, the table's own columns followed by the results, and which rows are inside."""
    x = input_frame(model, table)
    with table.numbered_rows():
        model.encode(x)  # an unseen category is refused before any row is written
    given = [table.as_written(position) for position in range(len(table.names))]
    step = max(1, _CELLS_AT_ONCE // (len(model.outputs) * (4 + extras.gradient * len(model.inputs))))
    for start in range(0, len(x), step):
        points = x.iloc[start : start + step]
        inside = np.asarray(model.inside(points))
        results = _results(model, points, extras, inside)
        names = _given_names(table, results)
        yield ({name: cells[start : start + step] for name, cells in zip(names, given, strict=True)} | results, inside)


def _results(model: Model, x: pd.DataFrame, extras: Extras, inside: Mask) -> dict[str, np.ndarray]:
    results: dict[str, np.ndarray] = {}
    taken: set[str] = set()

    def add(names: list[str], values: Any) -> None:
        for name, column in zip(names, np.asarray(values).reshape(len(x), -1).T, strict=True):
            results[_unique_name(name, taken)] = column

    add(list(model.outputs), model.predict(x))
    if extras.std:
        add([f"{name}_std" for name in model.outputs], model.std(x, noise=extras.noise))
    if extras.interval is not None:
        ends = model.interval(x, extras.interval, noise=extras.noise)
        for side, end in zip(("low", "high"), ends, strict=True):
            add([f"{name}_{side}" for name in model.outputs], end)
    if extras.gradient:
        add([f"d_{y}_d_{name}" for y in model.outputs for name in model.input_names], model.gradient(x))
    if model.failures is not None:
        add(["failure_probability"], model.failure_probability(x))
    add(["inside"], inside)
    return results


def _given_names(table: Table, results: dict[str, np.ndarray]) -> list[str]:
    """The names under which the table's columns pass through. One that is named like a result gets `_given`."""
    taken = {name.casefold() for name in results}
    names = [_unique_name(f"{name}_given" if name.casefold() in taken else name, taken) for name in table.names]
    if renamed := [new for old, new in zip(table.names, names, strict=True) if old != new]:
        notify(f"Columns of the table that are named like results pass through as {listing(renamed)}.")
    return names


def _unique_name(name: str, taken: set[str]) -> str:
    """`name`, lengthened until no other column has it in any letter case. It is added to `taken`."""
    while name.casefold() in taken:
        name += "_"
    taken.add(name.casefold())
    return name
