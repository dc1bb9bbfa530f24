"""Immutable values that check their own fields, so that one read from a file is as safe as one just made."""

import sys
from annotationlib import Format, get_annotations
from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields
from functools import cache, partial
from numbers import Integral, Real
from typing import Any, ClassVar, NoReturn, cast

import numpy as np

from locum.errors import LocumError
from locum.numerics.arrays import AXES

_SCALARS: dict[str, tuple[Any, type]] = {
    "int": ((int, Integral), int),
    "float": ((float, Real), float),
    "bool": (bool | np.bool_, bool),
    "str": (str, str),
    "dict[str, Any]": (dict, dict),
}


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """A frozen dataclass whose fields are converted to their annotated types and then `check`ed.

    Arrays become read-only C-ordered copies of 64-bit numbers, which is what compiled loops expect.
    """

    kinds: ClassVar[dict[str, type[Record]]] = {}

    def __init_subclass__(cls) -> None:
        Record.kinds[cls.__name__] = cls

    def __post_init__(self) -> None:
        for name, convert in _converters(cast(Hashable, type(self))).items():
            object.__setattr__(self, name, convert(getattr(self, name)))
        self.check()

    def check(self) -> None:
        """`require` whatever the code relies on: agreeing shapes, and indices within their tables."""

    def require(self, holds: object, what: str) -> None:
        if not holds:
            raise LocumError(f"Invalid {type(self).__name__}: {what}.")

    def parts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _converters(cast(Hashable, type(self)))}

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (type(self), self.parts())  # leaves cached factors behind


def within(indices: np.ndarray, count: int) -> bool:
    """Whether all `indices` are valid for a table of `count` entries."""
    return not indices.size or bool(indices.min() >= 0 and indices.max() < count)


@cache
def _converters(kind: Any) -> dict[str, Callable[[Any], Any]]:
    written: dict[str, str] = {}
    for parent in reversed(kind.__mro__):
        written |= get_annotations(parent, format=Format.STRING)
    return {field.name: _converter(kind, field.name, written[field.name]) for field in fields(kind)}


def _converter(owner: type, name: str, annotation: str) -> Callable[[Any], Any]:
    def refuse(fault: str) -> NoReturn:
        raise LocumError(f"Invalid {owner.__name__}: {name} {fault}.")

    if annotation.endswith(" | None"):
        given = _converter(owner, name, annotation.removesuffix(" | None"))
        return lambda value: None if value is None else given(value)
    if annotation.startswith("tuple["):
        item = _converter(owner, name, annotation.removeprefix("tuple[").removesuffix(", ...]"))
        return lambda value: tuple(map(item, value)) if isinstance(value, tuple | list) else refuse("is not a sequence")
    if annotation in AXES:
        return partial(_array, AXES[annotation], annotation.startswith("Int"), refuse)
    if annotation in _SCALARS:
        accepted, plain = _SCALARS[annotation]
        return lambda value: plain(value) if isinstance(value, accepted) else refuse(f"is not of type {annotation}")
    if annotation == "Any":
        return lambda value: value

    def record(value: Any) -> Any:  # looked up late: its class may be defined after the owner's
        kind = getattr(sys.modules[owner.__module__], annotation, None) or Record.kinds[annotation]
        return value if isinstance(value, kind) else refuse(f"is not a {annotation}")

    return record


def _array(axes: int, whole: bool, refuse: Callable[[str], NoReturn], value: Any) -> np.ndarray:
    array = np.asarray(value)
    if array.ndim != axes:
        refuse(f"has {array.ndim} axes")
    if array.dtype.kind not in ("biu" if whole else "biuf") and array.size:
        refuse(f"holds {array.dtype}")
    frozen = array.base is None and not array.flags.writeable  # another record's: safe to share
    array = np.array(array, np.int64 if whole else np.float64, order="C", copy=None if frozen else True)
    array.flags.writeable = False
    return array


def _rebuilt(kind: type[Record], parts: dict[str, Any]) -> Record:
    return kind(**parts)
