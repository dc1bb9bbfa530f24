"""Placeholders such as `{mach:8.3f}`: filling them in, and the rounding that they impose."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from locum.errors import LocumError
from locum.execution.simulator import user_value
from locum.inputs import Variable

_FORMAT = r"[-+ <>^#\d.]*[deEfFgGs]?"
_PARTS = re.compile(r"(?P<align>.?[<>^])?(?P<sign>[-+ ])?#?(?P<zero>0)?(?P<width>\d+)?(?:\.(?P<precision>\d+))?\w?")
_NARROWEST_FIELD = 5


def filled(text: str, values: Mapping[str, Any], inputs: Iterable[str]) -> str:
    """The text with its placeholders replaced, in one pass so that a value which looks like one stays as it is.

    The values of `inputs` are kept within their placeholders' widths.
    """
    fixed_width = set(inputs)

    def replacement(match: re.Match[str]) -> str:
        name, spec = match[1], match[2] or ""
        return written(name, values[name], spec) if name in fixed_width else _formatted(name, values[name], spec)

    return _placeholders(list(values)).sub(replacement, text)


def formats_of(name: str, texts: Iterable[str]) -> list[str]:
    """The distinct formats in which the texts ask for a value; "" for a placeholder without one."""
    pattern = _placeholders([name])
    return list(dict.fromkeys(match[2] or "" for text in texts for match in pattern.finditer(text)))


def received(name: str, specs: Sequence[str], value: float) -> float:
    """The nearby value that every one of the formats writes exactly, so that the solver gets just one."""
    for _ in range(len(specs)):
        for spec in specs:
            value = float(written(name, value, spec))
    return value + 0.0  # no negative zero


def check_formats(variable: Variable, specs: Sequence[str]) -> None:
    """Refuse a format that cannot write every value of the input, or that writes two of its choices alike."""
    name, marginal = str(variable.name), variable.marginal
    numbers = marginal.usual_values if marginal.discrete else marginal.ppf(np.linspace(1e-9, 1 - 1e-9, 21))
    values = [user_value(variable, number) for number in np.asarray(numbers)]
    for spec in filter(None, specs):
        texts = [written(name, value, spec) for value in values]
        if variable.whole and list(map(float, texts)) != values:
            raise LocumError(f"{{{name}:{spec}}} would round the whole numbers of {name!r}. Write {{{name}:d}}.")
        if marginal.discrete and len(set(texts)) < len(texts):
            raise LocumError(f"{{{name}:{spec}}} writes different values of {name!r} alike. Give it more digits.")


def written(name: str, value: Any, spec: str) -> str:
    """The value in this format. One that is wider than the format's width is shortened, or else refused, because
    a solver that reads fixed columns would cut it and shift the fields after it."""
    text, parts = _formatted(name, value, spec), _PARTS.fullmatch(spec)
    width = int(parts["width"] or 0) if parts else 0
    # A width such as that of `1.6f` could hold no value at all, and is only a habit from C.
    if not parts or len(text) <= width or width < min(int(parts["precision"] or 0) + 2, _NARROWEST_FIELD):
        return text
    if isinstance(value, float) or spec[-1] in "eEfFgG":
        rounded = float(text)
        fitting = [each for each in _short_spellings(rounded, width, parts["sign"] or "") if len(each) <= width]
        if fitting:
            best = min(fitting, key=lambda each: abs(float(each) - rounded))
            return format(best.upper() if spec[-1] in "EG" else best, f"{(parts['align'] or '>')[-1]}{width}")
    raise LocumError(f"{{{name}:{spec}}} has no room for {text.strip()!r}. Give it a greater width, or none.")


def _short_spellings(value: float, width: int, sign: str) -> Iterator[str]:
    """Spellings that both C and Fortran read. Each has a decimal point, since Fortran would imply one."""
    for digits in range(width, -1, -1):
        fixed = f"{value:{sign}#.{digits}f}"
        yield fixed
        if digits:
            yield re.sub(r"^(\D?)0\.", r"\1.", fixed)
        mantissa, exponent = f"{value:{sign}#.{digits}e}".split("e")
        yield f"{mantissa}e{int(exponent)}"


def _formatted(name: str, value: Any, spec: str) -> str:
    try:
        return format(value, spec)
    except ValueError as error:
        raise LocumError(f"{{{name}:{spec}}} cannot show the value {value!r}: {error}.") from None


def _placeholders(names: Sequence[str]) -> re.Pattern[str]:
    return re.compile(rf"\{{({'|'.join(map(re.escape, names))})(?::({_FORMAT}))?\}}")
