"""Frozen dataclasses that check their own fields, whether they were just built or read from a file."""

from annotationlib import Format
from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields
from functools import cache, partial
from numbers import Integral, Real
from types import NoneType
from typing import Any, NoReturn, TypeAliasType, Union, cast, get_args, get_origin, get_type_hints

import numpy as np

from locum.numerics.arrays import AXES

_SCALARS: dict[type, Any] = {int: Integral, float: Real, bool: bool | np.bool_, str: str}  # what each accepts


class InvalidRecordError(ValueError):
    """A record's fields make no sense. The cause is a bug or a damaged file, so this is not a `LocumError`."""


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """A frozen dataclass that converts its fields to their annotated types, and then calls `check`.

    Arrays become read-only C-ordered copies of 64-bit numbers, which is what compiled loops expect.
    """

    def __post_init__(self) -> None:
        for name, convert in _converters(cast(Hashable, type(self))).items():
            object.__setattr__(self, name, convert(getattr(self, name)))
        self.check()

    def check(self) -> None:
        """Override this to `require` what the code relies on, such as matching shapes and valid indices."""

    def require(self, holds: object, what: str) -> None:
        if not holds:
            raise InvalidRecordError(f"Invalid {type(self).__name__}: {what}.")

    def parts(self) -> dict[str, Any]:
        """The fields by name."""
        return {name: getattr(self, name) for name in _converters(cast(Hashable, type(self)))}

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (type(self), self.parts())  # a pickle leaves out cached properties


def within(indices: np.ndarray, count: int) -> bool:
    """Whether all `indices` are valid for a table of `count` entries."""
    return not indices.size or bool(indices.min() >= 0 and indices.max() < count)


@cache
def _converters(kind: Any) -> dict[str, Callable[[Any], Any]]:
    hints = get_type_hints(kind, format=Format.FORWARDREF)
    return {field.name: _converter(kind, field.name, hints[field.name]) for field in fields(kind)}


def _converter(owner: type, name: str, hint: Any) -> Callable[[Any], Any]:
    """A function that converts a field's value to the type `hint`, or refuses it."""

    def refuse(fault: str) -> NoReturn:
        raise InvalidRecordError(f"Invalid {owner.__name__}: {name} {fault}.")

    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin is Union and arguments[1:] == (NoneType,):
        given = _converter(owner, name, arguments[0])
        return lambda value: None if value is None else given(value)
    if origin is tuple and arguments[1:] == (...,):
        item = _converter(owner, name, arguments[0])
        return lambda value: tuple(map(item, value)) if isinstance(value, tuple | list) else refuse("is not a sequence")
    if isinstance(hint, TypeAliasType) and hint.__name__ in AXES:
        return partial(_array, AXES[hint.__name__], hint.__name__.startswith("Int"), refuse)
    if hint in _SCALARS:
        return lambda value: (
            hint(value) if isinstance(value, _SCALARS[hint]) else refuse(f"is not of type {hint.__name__}")
        )
    if isinstance(origin, type) and origin not in (Any, Union):
        return lambda value: value if isinstance(value, origin) else refuse(f"is not of type {origin.__name__}")
    return lambda value: value


def _array(axes: int, whole: bool, refuse: Callable[[str], NoReturn], value: Any) -> np.ndarray:
    array = np.asarray(value)
    if array.ndim != axes:
        refuse(f"has {array.ndim} axes")
    if array.dtype.kind not in ("biu" if whole else "biuf") and array.size:
        refuse(f"holds {array.dtype}")
    frozen = array.base is None and not array.flags.writeable  # it belongs to another record, so it can be shared
    array = np.array(array, np.int64 if whole else np.float64, order="C", copy=None if frozen else True)
    array.flags.writeable = False
    return array


def _rebuilt(kind: type[Record], parts: dict[str, Any]) -> Record:
    return kind(**parts)
