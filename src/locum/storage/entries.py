"""A model as plain data, which is what the archive holds and what migrations change."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(eq=False)
class Entry:
    """One stored object: its stored name and its fields.

    A field holds None, a number, text, a range, an array or an entry, or a list, tuple or dict of those.
    """

    kind: str
    fields: dict[str, Any]


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """A copy of nested lists, tuples and dicts, with `function` applied to everything else in them."""
    if isinstance(value, dict):
        return {map_leaves(function, key): map_leaves(function, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [map_leaves(function, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return function(value)


def entries_under(root: Entry) -> list[Entry]:
    """Every entry that `root` holds, once, and after all that it holds itself. `root` comes last."""
    found: dict[Entry, None] = {}

    def visit(value: Any) -> None:
        if isinstance(value, Entry) and value not in found:
            for field in value.fields.values():
                map_leaves(visit, field)
            found[value] = None

    visit(root)
    return list(found)
