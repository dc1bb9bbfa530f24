"""The values of one column, as numbers or as the codes of categories."""

import unicodedata
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from locum import limits
from locum.errors import LocumError, listing, named_rows, notify
from locum.inputs import Input
from locum.numerics.arrays import IntVector, Vector


def as_numbers(column: Any, name: str) -> Vector:
    """The column as floats, with NaN where a value is missing."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return np.asarray(column, float)
    positions, values = _distinct(column)
    numbers = [_number(value) for value in values]
    if None in numbers:
        row = int(np.argmax(positions == numbers.index(None)))
        raise LocumError(
            f"Column {name!r} holds {values[positions[row]]!r} in {named_rows([row])}, which is not a real number."
        )
    return np.array([*numbers, np.nan])[positions]


def as_codes(column: Any, each: Input) -> Vector:
    """Each row's position among the input's categories, with NaN where a value is missing."""
    positions, values = _distinct(column)
    codes = category_codes(values, each.categories)
    if None in codes:
        row = int(np.argmax(positions == codes.index(None)))
        raise LocumError(
            f"Input {each.name!r} is {str(values[positions[row]])!r} in {named_rows([row])}, a category that the "
            f"model has not seen. It knows: {listing(each.categories, 20)}."
        )
    if untried := [repr(each.categories[code]) for code in each.untried if code in codes]:
        notify(f"No run had {listing(untried)} as input {each.name!r}, so results there are a guess.")
    return np.array([*codes, np.nan], float)[positions]


def categories_of(column: Any, name: str) -> tuple[str, ...]:
    """The categories of a text or categorical column. A column of numbers has none."""
    if column.dtype.kind not in "OUST":  # a categorical's kind is "O"
        return ()
    positions, values = _distinct(column)
    if str(column.dtype) != "category":
        if not any(isinstance(value, str) for value in values):
            return ()
        words = [k for k, value in enumerate(values) if _number(value) is None]
        one_word = len(words) == 1 and (positions == words[0]).sum() == 1 and 4 < 2 * len(values) < len(positions)
        if words and (one_word or len(values) > max(4, 2 * len(words)) + len(words)):
            return ()  # numbers with a stray word, which `as_numbers` then names
        if len(values) > max(10, 0.9 * len(positions)):
            raise LocumError(
                f"Column {name!r} is text that differs in nearly every row, so it cannot be a category. "
                + ("Leave it out of the inputs." if words else "Convert it to numbers.")
            )
    _check_count(name, len(values))
    return _labels(values)


def extended_categories(column: Any, each: Input) -> tuple[str, ...]:
    """The input's categories in their places, followed by the column's new ones."""
    values = _distinct(column)[1]
    codes = category_codes(values, each.categories)
    new = _labels([value for value, code in zip(values, codes, strict=True) if code is None])
    _check_count(each.name, len(each.categories) + len(new))
    return (*each.categories, *new)


def category_codes(values: list[Any], categories: tuple[str, ...]) -> list[int | None]:
    """Each value's position among the categories, or None. The values 2, 2.0 and "2" are one category."""
    by_text = {label: code for code, label in enumerate(categories)}
    by_number = {_number(label): code for label, code in by_text.items() if _number(label) is not None}
    by_look = {_normalised(label): code for label, code in by_text.items()}
    return [by_text.get(str(v).strip(), by_look.get(_normalised(str(v)), by_number.get(_number(v)))) for v in values]


def _distinct(column: Any) -> tuple[IntVector, list[Any]]:
    """Each row's position among the column's distinct values (−1 where it is missing), and those values."""
    import pandas as pd

    try:
        positions, values = pd.factorize(column)
    except TypeError:
        raise LocumError("A column holds lists or other containers. Give each value a column.") from None
    return positions, list(values)


def _number(value: Any) -> float | None:
    try:
        return float(value) if isinstance(value, Real | str | np.bool_ | Decimal) else None
    except ValueError, OverflowError:
        return None


def _labels(values: list[Any]) -> tuple[str, ...]:
    """One spelling of each category, in sorted order."""
    spellings = sorted({str(value).strip() for value in values}, reverse=True)
    return tuple(sorted({_normalised(label): label for label in spellings}.values()))


def _normalised(label: str) -> str:
    """One form for labels that look alike: they may differ in their spaces, or in how an accent is encoded."""
    return " ".join(unicodedata.normalize("NFC", label).split())


def _check_count(name: str, categories: int) -> None:
    if categories > limits.CATEGORIES:
        raise LocumError(f"Column {name!r} has {categories} categories; the limit is {limits.CATEGORIES}.")
