"""What locum raises and warns, and the wording that such messages share."""

import difflib
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from importlib import import_module
from numbers import Integral
from pathlib import Path
from types import FrameType, ModuleType

_PACKAGE = str(Path(__file__).parent)
_ROW_NUMBERS = ContextVar[tuple[Sequence[int] | None, str]]("row_numbers", default=(None, "row"))


class LocumError(ValueError):
    """Something the user can mend. The message says what is wrong, where, and what to do."""


class LocumWarning(UserWarning):
    """Something that was done to the user's data, or that limits what a result means."""


def notify(message: str) -> None:
    """Issue a `LocumWarning` that points at the user's own line."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LocumWarning, stacklevel=level)


def listing(items: Iterable[object], most: int = 8) -> str:
    """`a, b, c and 5 more`: enough to find the fault, however many there are."""
    words = [str(item) for item in items]
    if len(words) > most:
        return f"{', '.join(words[:most])} and {len(words) - most} more"
    return ", ".join(words)


@contextmanager
def numbered_rows(numbers: Sequence[int], word: str = "row") -> Iterator[None]:
    """Within this block, messages call the row at position i `word` and `numbers[i]`, as the user's file does."""
    with _ROW_NUMBERS.set((numbers, word)):
        yield


def named_rows(positions: Iterable[int]) -> str:
    """`row 3` or `rows 3, 8`. Every message names rows through this, so that they are numbered alike."""
    numbers, word = _ROW_NUMBERS.get()
    shown = [int(i) if numbers is None else numbers[i] for i in positions]
    return f"{word}{'s' * (len(shown) != 1)} {listing(shown)}"


class NameIndex:
    """Finds names in a list: an exact match, or else the one that differs only in case or outer spaces."""

    def __init__(self, names: Iterable[object], what: str = "column") -> None:
        self._what = what
        self._names = [str(name) for name in names]
        self._exact: dict[str, list[int]] = {}
        self._folded: dict[str, list[int]] = {}
        for position, name in enumerate(self._names):
            self._exact.setdefault(name, []).append(position)
            self._folded.setdefault(name.strip().casefold(), []).append(position)

    def __contains__(self, name: object) -> bool:
        return str(name).strip().casefold() in self._folded

    def find(self, name: object) -> int:
        """The position of `name`. If there is none, the error suggests the nearest name."""
        text, folded = str(name), str(name).strip().casefold()
        matches = self._exact.get(text) or self._folded.get(folded, [])
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise LocumError(
                f"The {self._what} {text!r} is ambiguous: it matches "
                f"{listing(repr(self._names[i]) for i in matches)}. Rename one of them."
            )
        close = [known for known in self._folded if known.startswith(f"{folded} ")]  # a name without its unit
        close = close or difflib.get_close_matches(folded, self._folded, n=1)
        hint = f" Did you mean {self._names[self._folded[close[0]][0]]!r}?" if close else ""
        raise LocumError(f"There is no {self._what} {text!r}.{hint} Choose from: {listing(self._names, 20)}.")


def find_name(name: object, names: Iterable[object], what: str = "column") -> int:
    """The position of one name among `names`, as `NameIndex` finds it."""
    return _recent_index(tuple(map(str, names)), what).find(name)


_recent_index = lru_cache(maxsize=8)(NameIndex)  # callers often look up one name after another in the same list


def find_position(which: object, names: Sequence[str], what: str) -> int:
    """The position of a column that is given by its name or by its position. A name such as 2 comes first."""
    if isinstance(which, Integral) and str(which) not in names and 0 <= int(which) < len(names):
        return int(which)
    return find_name(which, names, what)


def whole_number(value: object, name: str, least: int) -> int:
    """The argument `name` as an int, or an error if it is not a whole number from `least` up."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise LocumError(f"{name} must be a whole number from {least} up, not {value!r}.")
    return int(value)


def optional_module(name: str, purpose: str, extra: str) -> ModuleType:
    """Import a module that only one of locum's extras installs."""
    try:
        return import_module(name)
    except ImportError as error:
        raise LocumError(f"{purpose} needs {name} ({error}). Run: pip install 'locum[{extra}]'") from error
