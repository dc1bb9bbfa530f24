"""Matching one table's rows to another's by their index, and its columns by their names."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from locum.errors import LocumError, listing, notify
from locum.numerics.arrays import IntVector


def row_order(index: Any, wanted: Any, what: str, other: str) -> IntVector | None:
    """The positions in the pandas `index` of the labels `wanted`, or None if the rows are in order as they are.

    `what` and `other` name the two tables in messages.
    """
    if index.equals(wanted) or _only_counts_rows(index, wanted) or _only_counts_rows(wanted, index):
        return None
    index, wanted = index.to_flat_index(), wanted.to_flat_index()
    remedy = "Give both the same index, or pass .to_numpy() to pair their rows by position."
    for labels, lacking, owner in ((wanted, index, what), (index, wanted, other)):
        if len(missing := labels[~labels.isin(lacking)]):
            raise LocumError(
                f"{what} and {other} hold different rows: the index of {owner} lacks {listing(missing)}. {remedy}"
            )
    if not (index.is_unique and wanted.is_unique):
        raise LocumError(f"{what} and {other} differ in their index, which repeats labels. {remedy}")
    notify(f"{what} lists its rows in another order than {other}. They were matched by their index.")
    return index.get_indexer(wanted)


def _only_counts_rows(index: Any, other: Any) -> bool:
    """Whether `index` is pandas' default 0, 1, 2, ..., while `other` has labels that cannot be row numbers."""
    default = index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index)))
    return default and not (other.is_unique and other.dtype.kind in "iuf")


def column_order(names: Sequence[str], wanted: Sequence[tuple[str, ...]], what: str) -> list[int]:
    """The position in `names` of each wanted column, for a table that goes with the inputs or outputs.

    A column is wanted for an output, an input or one of each. It may bear just their names, or mention them, as
    `cl_variance` and `dcl/dmach` do.
    """
    exact = {name: j for j, name in enumerate(names)}
    unnamed = all(re.fullmatch(r"[xy]\d+", word) for words in wanted for word in words)  # as arrays' columns are called
    positions = []
    for words in wanted:
        label = words[0] if len(words) == 1 else str(words)
        found = [exact[label]] if label in exact else [j for j, name in enumerate(names) if _mentions(name, words)]
        if not found and unnamed:
            return list(range(len(names)))
        if len(found) != 1:
            raise LocumError(
                f"{what} needs one column named after {' and '.join(map(repr, words))}, and has {listing(names)}. "
                "Rename its columns, or pass an array to match them by position."
            )
        positions += found
    if len(set(positions)) < len(positions):
        raise LocumError(f"The columns of {what}, {listing(names)}, do not tell what each is for. Rename them.")
    return positions


def _mentions(name: str, words: tuple[str, ...]) -> bool:
    return all(re.search(rf"(?<![^\W_])d?{re.escape(word)}(?![^\W_])", name, re.IGNORECASE) for word in words)
