"""Fitting a model to the columns of a table that the settings name."""

import time
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from locum.cli.arguments import select_names
from locum.cli.console import tell
from locum.cli.fit_config import FIT_OPTIONS, reading_in
from locum.errors import LocumError, LocumWarning, NameIndex, listing, notify, optional_module
from locum.model import Model, fit
from locum.tables import Table, open_table, roles
from locum.tables.table import naming_file
from locum.training.tasks import interrupted_since, keeping_best_on_interrupt


def fit_table(path: Path, settings: Mapping[str, Any]) -> Model:
    """The model, with what was done to the table added to its details."""
    with _recording_notices() as notices:
        table = open_table(path, reading_in(settings))
        table = replace(table, reading=replace(table.reading, text=_selected(table, table.reading.text)))
        y = table.number_frame(_outputs(table, settings))
        inputs, left_out = _inputs(table, settings, y)
        x = table.real_frame(inputs)
        roles.notify_of_similar_categories(x)
        if not settings.keys() & {"cv", "cv_by"} and (run := roles.run_column(table, x, list(y))):
            settings = {**settings, "cv_by": [run]}
            notify(f"Rows that share a {run!r} are one run, so they are held out together. --cv 5 undoes that.")
    x = x.astype({name: "category" for name in table.reading.text if name in x})
    options = {key: settings[key] for key in FIT_OPTIONS if key in settings}
    options |= _from_columns(settings, table, inputs, list(y))
    stated = settings.get("distributions", {})
    options["inputs"] = {name: spec for name, spec in stated.items() if table.find([name])[0] in x} or None
    began = time.time()
    with dask_client(settings.get("scheduler")) as executor, keeping_best_on_interrupt(), table.numbered_rows():
        model = fit(x, y.squeeze(axis="columns"), **options, executor=executor, progress=True)
    notices += model.notices
    if interrupted_since(began):
        notices.append("Ctrl-C ended the search early. The model is the best that was found by then.")
        notify(notices[-1])
    about = {
        "file": path.name,
        "left_out": left_out,
        "units": dict(table.units),
        "labels": dict(table.labels),
        "numbering": {"word": table.row_word, "spans": _spans(table.lines)},
    }
    notices = [notice.replace(str(path), path.name) for notice in notices]  # a model may be shared: name no folder
    return replace(model, details=model.details | {"notices": notices, "table": about})


def _spans(lines: np.ndarray) -> list[list[int]]:
    """The first and last of each stretch of consecutive lines, which is short to store."""
    return [[int(part[0]), int(part[-1])] for part in np.split(lines, np.flatnonzero(np.diff(lines) != 1) + 1)]


@contextmanager
def _recording_notices() -> Iterator[list[str]]:
    """A list that holds the block's notices once it has ended. They are shown as usual."""
    notices: list[str] = []
    try:
        with warnings.catch_warnings(record=True, action="always", category=LocumWarning) as caught:
            yield notices
    finally:
        notices += dict.fromkeys(str(each.message) for each in caught if each.category is LocumWarning)
        for notice in notices:
            notify(notice)


def _selected(table: Table, texts: Sequence[str], taken: Collection[str] = ()) -> list[str]:
    with naming_file(table.source):
        return select_names(texts, table.names, taken=taken)


def _outputs(table: Table, settings: Mapping[str, Any]) -> list[str]:
    inputs = _selected(table, settings.get("inputs", [])) if settings.get("outputs") == ["*"] else []
    outputs = _selected(table, settings.get("outputs", []), taken=set(inputs))
    if not outputs:
        raise LocumError(f"Name the columns to predict with --outputs. {table.source} has: {listing(table.names, 40)}.")
    return outputs


def _inputs(table: Table, settings: Mapping[str, Any], y: pd.DataFrame) -> tuple[list[str], dict[str, str]]:
    """The inputs, and the reason why each other column is not used."""
    extras = table.find(_named_in([settings.get(key) for key in ("weights", "noise_variance", "gradients")]))
    if "inputs" not in settings:
        chosen = roles.default_inputs(table, y, extras)
        return chosen.names, chosen.left_out
    if not (inputs := _selected(table, settings["inputs"], taken={*y, *extras})):
        raise LocumError("The list of inputs is empty. Name them, or leave the option out.")
    if both := [name for name in inputs if name in y]:
        raise LocumError(f"{listing(both)} cannot be both an input and an output.")
    used = {*inputs, *y, *extras}
    return inputs, {name: "not asked for" for name in table.names if name not in used}


def _named_in(spec: object) -> list[str]:
    """The column names in a setting: one name, or lists and tables of them."""
    if isinstance(spec, dict | list):
        return [name for item in (spec.values() if isinstance(spec, dict) else spec) for name in _named_in(item)]
    return [spec] if isinstance(spec, str) else []


def _from_columns(settings: Mapping[str, Any], table: Table, inputs: list[str], outputs: list[str]) -> dict[str, Any]:
    """The options of `fit` that have a value for each row."""

    def column(spec: object) -> np.ndarray:
        if isinstance(spec, Real):
            return np.full(len(table.lines), spec, float)
        return table.number_frame([str(spec)]).to_numpy()[:, 0]

    options: dict[str, Any] = {}
    if "cv_by" in settings:
        options["cv"] = table.frame(_selected(table, settings["cv_by"]))
    if "weights" in settings:
        options["weights"] = column(settings["weights"])
    if (noise := settings.get("noise_variance")) is not None:
        specs = _by_name(noise, outputs, "output") if isinstance(noise, dict) else [noise] * len(outputs)
        if None in specs:
            raise LocumError(f"noise_variance needs a column or a number for each of: {listing(outputs)}.")
        options["noise_variance"] = np.column_stack([column(spec) for spec in specs])
    if "gradients" in settings:
        slopes = [_by_name(of or {}, inputs, "input") for of in _by_name(settings["gradients"], outputs, "output")]
        cube = np.array([[column(np.nan if spec is None else spec) for spec in row] for row in slopes])
        options["gradients"] = cube.transpose(2, 0, 1)
    return options


def _by_name(entries: object, names: list[str], what: str) -> list[Any]:
    """The entries of a TOML table in the order of `names`, with None for those that it lacks."""
    if not isinstance(entries, dict):
        raise LocumError(f'Expected a table by {what}, as in gradients.cl.alpha = "column", not {entries!r}.')
    index = NameIndex(names, what)
    found = {index.find(name): entry for name, entry in entries.items()}
    return [found.get(position) for position in range(len(names))]


@contextmanager
def dask_client(address: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at `address`, or None without one."""
    if address is None:
        yield None
        return
    distributed = optional_module("distributed", "--scheduler", "cluster")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise LocumError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        if not client.nthreads():
            tell(f"The scheduler at {address} has no workers yet. Waiting for one.")
        yield client
