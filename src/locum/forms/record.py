"""Immutable values that check their own fields, so that one read from a file is as safe as one just made."""

import sys
from collections.abc import Hashable
from dataclasses import dataclass, fields
from functools import cache
from numbers import Integral, Real
from typing import Any, ClassVar, cast

import numpy as np

from locum.errors import LocumError
from locum.numerics.arrays import AXES

_SCALARS: dict[str, tuple[Any, type]] = {
    "int": (Integral, int),
    "float": (Real, float),
    "bool": (bool | np.bool_, bool),
    "str": (str, str),
    "dict[str, Any]": (dict, dict),
}


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """A frozen dataclass whose fields are converted to their annotated types and then `check`ed.

    Annotations are read as text, so a subclass's module needs `from __future__ import annotations`.
    Arrays become read-only C-ordered copies of 64-bit numbers, which is what compiled loops expect.
    """

    kinds: ClassVar[dict[str, type["Record"]]] = {}

    def __init_subclass__(cls) -> None:
        Record.kinds[cls.__name__] = cls

    def __post_init__(self) -> None:
        for name, annotation in _annotations(cast(Hashable, type(self))):
            object.__setattr__(self, name, self._converted(name, getattr(self, name), annotation))
        self.check()

    def check(self) -> None:
        """`require` whatever the code relies on: agreeing shapes, and indices within their tables."""

    def require(self, holds: object, what: str) -> None:
        if not holds:
            raise LocumError(f"Invalid {type(self).__name__}: {what}.")

    def parts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name, _ in _annotations(cast(Hashable, type(self)))}

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (type(self), self.parts())  # leaves cached factors behind

    def _converted(self, name: str, value: Any, annotation: str) -> Any:
        if annotation.endswith(" | None"):
            return None if value is None else self._converted(name, value, annotation[: -len(" | None")])
        if annotation.startswith("tuple["):
            self.require(isinstance(value, tuple | list), f"{name} is not a sequence")
            return tuple(self._converted(name, item, annotation[6 : -len(", ...]")]) for item in value)
        if annotation in AXES:
            return self._array(name, value, annotation)
        if annotation in _SCALARS:
            accepted, plain = _SCALARS[annotation]
            self.require(isinstance(value, accepted), f"{name} is not of type {annotation}")
            return plain(value)
        if annotation != "Any":
            kind = getattr(sys.modules[type(self).__module__], annotation, None) or Record.kinds[annotation]
            self.require(isinstance(value, kind), f"{name} is not a {annotation}")
        return value

    def _array(self, name: str, value: Any, annotation: str) -> np.ndarray:
        whole = annotation.startswith("Int")
        array = np.asarray(value)
        self.require(array.ndim == AXES[annotation], f"{name} has {array.ndim} axes")
        numeric = array.dtype.kind in ("biu" if whole else "biuf")
        self.require(numeric or not array.size, f"{name} holds {array.dtype}")
        frozen = array.base is None and not array.flags.writeable  # another record's: safe to share
        array = np.array(array, np.int64 if whole else np.float64, order="C", copy=None if frozen else True)
        array.flags.writeable = False
        return array


def within(indices: np.ndarray, count: int) -> bool:
    """Whether all `indices` are valid for a table of `count` entries."""
    return not indices.size or bool(indices.min() >= 0 and indices.max() < count)


@cache
def _annotations(kind: Any) -> tuple[tuple[str, str], ...]:
    return tuple((field.name, str(field.type)) for field in fields(kind))


def _rebuilt(kind: type[Record], parts: dict[str, Any]) -> Record:
    return kind(**parts)
