"""Pairing the entries of an argument with the inputs that they describe."""

import sys
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from locum.errors import LocumError, find_name, listing


def is_pandas(value: object, *kinds: str) -> bool:
    """Whether `value` is of one of pandas' classes, such as "Series", without importing pandas to find out."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and any(isinstance(value, getattr(pandas, kind)) for kind in kinds)


def labelled_items(given: Any) -> list[tuple[Any, Any]] | None:
    """The (label, entry) pairs of a mapping, or of a Series with an index of its own. None for anything else."""
    if isinstance(given, Mapping) or (is_pandas(given, "Series") and not is_pandas(given.index, "RangeIndex")):
        return list(given.items())
    return None


def unlabelled_entries(given: Any) -> list[Any] | None:
    """The entries of a list, tuple, range or array, as plain Python values. None for anything else."""
    if isinstance(given, Sequence) and not isinstance(given, str | bytes):
        return list(given)
    if np.ndim(given) and not is_pandas(given, "DataFrame"):
        return list(given.tolist())
    return None


def by_name(given: Any, names: Sequence[str], argument: str = "inputs") -> list[Any]:
    """The entry of `given` for each of the inputs `names`, or None where it has none.

    A mapping or a Series is matched by its labels and may leave inputs out. A list has an entry for every input, in
    order. With a single input, its entry may also be given alone.
    """
    entries: list[Any] = [None] * len(names)
    if given is None:
        return entries
    if is_pandas(given, "DataFrame"):
        raise LocumError(f"{argument} cannot be a DataFrame. Give a mapping from each input's name to its entry.")
    if (items := labelled_items(given)) is not None:
        for label, entry in items:
            if entries[j := find_name(label, names, "input")] is not None:
                raise LocumError(f"{argument} describes the input {names[j]!r} twice. Keep one of the two entries.")
            entries[j] = entry
        return entries
    listed = unlabelled_entries(given)
    if listed is None or (len(names) == 1 < len(listed) and isinstance(listed[0], Real | str)):
        listed = [given]
    if len(listed) != len(names):
        raise LocumError(f"{argument} describes {len(listed)} input(s), and there are {len(names)}: {listing(names)}.")
    return listed
