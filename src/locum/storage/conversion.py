"""Between objects and plain entries, by the classes' registered names."""

from dataclasses import fields
from typing import Any

import numpy as np

from locum.errors import LocumError, listing
from locum.forms import all_forms
from locum.forms.registry import CLASSES, NAMES, is_custom
from locum.storage.entries import Entry, entries_under, map_leaves
from locum.storage.schema import SCHEMA
from locum.training import Technique


class UnknownClassError(Exception):
    """The file is sound, but holds a user's class that this process has not defined, or has defined otherwise."""


def to_entries(root: object) -> Entry:
    """The entry of an object. An object that is held in several places becomes one entry."""
    entries: dict[int, Entry] = {}  # by id, which stays valid while `root` holds the objects

    def plain(value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, np.ndarray) and value.dtype.kind not in "biuf":
            raise LocumError(f"A model file cannot hold an array of {value.dtype}.")
        if value is None or isinstance(value, int | float | str | range | np.ndarray):
            return value
        if id(value) not in entries:
            entries[id(value)] = technique(value) if isinstance(value, Technique) else record(value)
        return entries[id(value)]

    def technique(value: Technique) -> Entry:
        options = {field.name: getattr(value, field.name) for field in fields(value) if field.compare}
        try:
            return Entry("technique", {"name": value.name, "options": map_leaves(plain, options)})
        except LocumError:  # an option holds code: the model still predicts, and says so if asked to refit
            return Entry("technique", {"name": value.name, "options": None})

    def record(value: Any) -> Entry:
        if type(value) not in NAMES:
            raise LocumError(
                f"A model file cannot hold a {type(value).__name__}. If it is a form of your own, decorate its class "
                'with @locum.forms.register("prefix.name").'
            )
        parts = {field.name: map_leaves(plain, getattr(value, field.name)) for field in fields(value)}
        return Entry(NAMES[type(value)], parts)

    return plain(root)


def to_objects(root: Entry) -> Any:
    """The object of an entry. Only registered classes are built, and each checks its own fields."""
    all_forms()  # registers those that are not imported yet
    built: dict[Entry, Any] = {}
    with np.errstate(all="ignore"):  # a check on damaged numbers fails; it need not warn as well
        for entry in entries_under(root):
            parts = map_leaves(lambda value: built[value] if isinstance(value, Entry) else value, entry.fields)
            built[entry] = _class_of(entry)(**parts)
    return built[root]


def _class_of(entry: Entry) -> type:
    name, stored = entry.kind, set(entry.fields)
    if not is_custom(name):
        if stored != SCHEMA[name]:
            raise ValueError(f"its {name} lacks or should not have: {listing(sorted(stored ^ SCHEMA[name]))}")
    elif name not in CLASSES:
        raise UnknownClassError(
            f"it holds a {name!r}, which is not one of locum's forms. Import the module that registers that name, "
            "then load the file."
        )
    elif stored != (defined := {field.name for field in fields(CLASSES[name])}):
        raise UnknownClassError(
            f"its {name!r} has the fields {listing(sorted(stored))}, but the class {CLASSES[name].__name__} has "
            f"{listing(sorted(defined))}. Load it with the class as it was when the model was saved."
        )
    return CLASSES[name]
