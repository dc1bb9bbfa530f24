"""A polynomial model as a formula in the user's names and units, in Python's notation."""

import keyword
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from locum.forms import Elementwise, Products
from locum.forms.elementwise import IDENTITY, IS_ZERO, LOG
from locum.forms.polynomial import Polynomial
from locum.inputs import Input
from locum.numerics.arrays import IntVector
from locum.numerics.index_sets import substituted
from locum.numerics.polynomials import Family

_CANCELLATION = 1e4  # if plain powers would lose more than this factor in precision, the input is centred
_NEGLIGIBLE = 1e-11  # of the largest term that varies


@dataclass(frozen=True)
class _Variable:
    """`text` stands for a number of size up to `reach`. The polynomials are in `(it − centre) / width`."""

    text: str
    centre: float
    width: float
    reach: float


def formula_of(polynomial: Polynomial, inputs: Mapping[int, Input]) -> str | None:
    """The right-hand side, true to about a millionth of the output's spread; None if it has no plain one."""
    core, columns = polynomial.core, polynomial.columns
    if not isinstance(core, Products) or not isinstance(columns, Elementwise):
        return None
    if not set(columns.functions.tolist()) <= {IDENTITY, LOG, IS_ZERO} or (columns.scale != 1).any():
        return None
    indices, coefficients = polynomial.terms()
    spread = np.linalg.norm(coefficients[indices.any(axis=1)])
    variables = []
    for j, degree in enumerate(indices.max(axis=0).tolist()):
        variable = _variable(columns, j, inputs[int(columns.sources[j])], degree)
        own = Family(core.a[j, : degree + 1], core.b[j, : degree + 1])
        powers = own.scaled(-variable.centre / variable.width, variable.reach / variable.width).monomials()
        indices, coefficients = substituted(indices, coefficients, j, powers)
        variables.append(variable)
    sizes = np.abs(coefficients)  # each power is at most 1 so far
    digits = int(np.clip(7 + math.log10(max(sizes.sum() / (spread or np.inf), 1.0)), 7, 17))
    shown = np.flatnonzero(sizes > _NEGLIGIBLE * spread)
    shown = shown[np.lexsort([*-indices[shown].T[::-1], indices[shown].sum(axis=1)])]
    text = " ".join(_term(coefficients[t], indices[t], variables, digits) for t in shown) or "+ 0"
    text = text[2:] if text[0] == "+" else f"-{text[2:]}"
    return text if polynomial.factor is None else f"{polynomial.factor:.9g}*exp({text})"


def quoted(name: str) -> str:
    """A name that would not read as one word goes between backticks, as in `DataFrame.eval`."""
    plain = name.isidentifier() and not keyword.iskeyword(name) and name not in ("log", "exp")
    return name if plain else "`{}`".format(" ".join(name.splitlines()).replace("`", "``"))


def _variable(columns: Elementwise, j: int, each: Input, degree: int) -> _Variable:
    width = 1 / columns.gain[j]
    centre, name = -columns.offset[j] * width, quoted(each.name)
    if columns.functions[j] == IS_ZERO:
        return _Variable(f"({name} == {each.categories[int(columns.shift[j])]!r})", centre, width, 1.0)
    if columns.functions[j] == LOG:
        name = f"log({name})"
    else:
        centre += columns.shift[j]
    if degree * math.log1p(abs(centre / width)) > math.log(_CANCELLATION):
        origin = round(float(centre), 1 - math.floor(math.log10(abs(width))))
        if origin:
            name = f"({name} {'-' if origin > 0 else '+'} {np.format_float_positional(abs(origin), trim='-')})"
        centre -= origin
    return _Variable(name, centre, width, abs(centre) + abs(width))


def _term(coefficient: float, powers: IntVector, variables: list[_Variable], digits: int) -> str:
    used = [(variables[j], int(powers[j])) for j in np.flatnonzero(powers)]
    with np.errstate(all="ignore"):
        size = abs(coefficient) / np.prod([np.float64(variable.reach) ** power for variable, power in used])
    factors = [variable.text + (f"**{power}" if power > 1 else "") for variable, power in used]
    number = f"{size:.{digits}g}"
    product = "*".join(factors if factors and number == "1" else [number, *factors])
    return f"{'-' if coefficient < 0 else '+'} {product}"
