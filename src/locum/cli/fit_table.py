"""Fitting a model to the columns of a table that the settings name."""

import re
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from locum.cli.arguments import split_names
from locum.cli.console import tell
from locum.cli.fit_config import FIT_OPTIONS, reading_in
from locum.errors import LocumError, LocumWarning, find_name, listing, notify, optional_module
from locum.model import Model, fit
from locum.tables import Table, open_table, roles
from locum.training.tasks import interrupted_since, keeping_best_on_interrupt

_NAMES_ROWS = re.compile(r"\b[Rr]ows?(\(s\))?:? \d|: \d+(, \d+)*( and \d+ more)?\.$")


def fit_table(path: Path, settings: Mapping[str, Any]) -> Model:
    """The model, with what was done to the table added to its details."""
    with _kept_notices() as notices:
        table = open_table(path, reading_in(settings))
        outputs = _outputs(table, settings)
        extras = _extra_columns(settings, table)
        inputs, left_out = _inputs(table, settings, outputs, extras)
        x, y = (roles.real_frame(table, inputs), roles.output_frame(table, outputs, settings.get("failed_value")))
        roles.notify_of_near_twins(x)
        if not settings.keys() & {"cv", "cv_by"} and (run := roles.run_column(table, [*inputs, *outputs])):
            settings = {**settings, "cv_by": [run]}
            notify(f"Rows that share a {run!r} are one run, so they are held out together. --cv 5 undoes that.")
    for name in table.find(table.reading.text):
        if name in inputs:
            x[name] = x[name].astype("category")
    options = {key: settings[key] for key in FIT_OPTIONS if key in settings}
    options |= _from_columns(settings, table, inputs, outputs)
    stated = settings.get("distributions", {})
    options["inputs"] = {name: spec for name, spec in stated.items() if table.find([name])[0] in inputs} or None
    counting = f"Rows are counted from 0: row 0 is line {table.lines[0]} of {path.name}."
    began = time.time()
    try:
        with dask_client(settings.get("scheduler")) as executor, keeping_best_on_interrupt():
            model = fit(x, y.iloc[:, 0] if len(outputs) == 1 else y, **options, executor=executor, progress=True)
    except LocumError as error:
        raise LocumError(f"{error} {counting}" if _NAMES_ROWS.search(str(error)) else error) from error
    notices += model.details["notices"]
    if interrupted_since(began):
        notices.append("Ctrl-C ended the search early. The model is the best that was found by then.")
        notify(notices[-1])
    if any(map(_NAMES_ROWS.search, model.details["notices"])):
        notices.append(counting)
        tell(counting)
    about = {"file": path.name, "left_out": left_out, "units": dict(table.units), "labels": dict(table.labels)}
    notices = [notice.replace(str(path), path.name) for notice in notices]  # a shared model names no folder
    return replace(model, details=model.details | {"notices": notices, "table": about})


@contextmanager
def _kept_notices() -> Iterator[list[str]]:
    notices: list[str] = []
    try:
        with warnings.catch_warnings(record=True, action="always", category=LocumWarning) as caught:
            yield notices
    finally:
        notices += dict.fromkeys(str(each.message) for each in caught if each.category is LocumWarning)
        for notice in notices:
            notify(notice)


def _columns(table: Table, names: Sequence[str] | None) -> list[str]:
    return list(dict.fromkeys(table.find(split_names(names, table.names))))


def _outputs(table: Table, settings: Mapping[str, Any]) -> list[str]:
    if outputs := _columns(table, settings.get("outputs")):
        return outputs
    raise LocumError(f"Name the columns to predict with --outputs. {table.source} has: {listing(table.names, 40)}.")


def _inputs(
    table: Table, settings: Mapping[str, Any], outputs: list[str], extras: list[str]
) -> tuple[list[str], dict[str, str]]:
    if "inputs" not in settings:
        chosen = roles.default_inputs(table, outputs, extras)
        return chosen.names, chosen.left_out
    inputs = _columns(table, settings["inputs"])
    if both := [name for name in inputs if name in outputs]:
        raise LocumError(f"{listing(both)} cannot be both an input and an output.")
    return inputs, {name: "not asked for" for name in table.names if name not in {*inputs, *outputs, *extras}}


def _named_in(spec: object) -> list[str]:
    """The column names in a setting: one name, or lists and tables of them."""
    if isinstance(spec, dict | list):
        return [name for item in (spec.values() if isinstance(spec, dict) else spec) for name in _named_in(item)]
    return [spec] if isinstance(spec, str) else []


def _extra_columns(settings: Mapping[str, Any], table: Table) -> list[str]:
    return table.find(_named_in([settings.get(key) for key in ("weights", "noise_variance", "gradients")]))


def _from_columns(settings: Mapping[str, Any], table: Table, inputs: list[str], outputs: list[str]) -> dict[str, Any]:
    """The options of `fit` that have a value for each row."""

    def column(spec: object) -> np.ndarray:
        if isinstance(spec, Real):
            return np.full(len(table.lines), spec, float)
        return roles.number_frame(table, [str(spec)]).to_numpy()[:, 0]

    options: dict[str, Any] = {}
    if "cv_by" in settings:
        options["cv"] = table.frame(_columns(table, settings["cv_by"]))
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
    if not isinstance(entries, dict):
        raise LocumError(f'Expected a table by {what}, as in gradients.cl.alpha = "column", not {entries!r}.')
    found = {find_name(name, names, what): entry for name, entry in entries.items()}
    return [found.get(position) for position in range(len(names))]


@contextmanager
def dask_client(address: str | None) -> Iterator[Any]:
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
