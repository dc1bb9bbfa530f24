"""Collinear inputs: in every run, one is a linear function of others, as the last share of a mixture is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from locum.data.runs import subsample
from locum.forms import Record, register
from locum.inputs import Input
from locum.numerics.arrays import IntVector, Matrix, Vector, varies

_TOLERANCE = 2e-5  # of an input's range, which allows for a table printed to six digits
_COARSEST = 0.05  # of an input's range: larger steps are its levels, and not rounding
_BASIS = 100  # past so many free inputs, only pairs are looked for
_SPARE_ROWS = 3  # any rows fit a relation that has as many terms
_SPARE_ROUNDED_ROWS = 7  # and rounding leaves more room for chance


@register("collinear_input")
@dataclass(frozen=True, eq=False)
class LinearRelation(Record):
    """In every run, input number `input` was `offset + Σ coefficients · x[sources]`, to within `slack`."""

    input: int
    sources: IntVector
    coefficients: Vector
    offset: float
    slack: float

    def check(self) -> None:
        self.require(0 < len(self.sources) == len(self.coefficients), "its terms are ragged")

    def value(self, points: Matrix) -> Vector:
        return points[:, self.sources] @ self.coefficients + self.offset

    def equation(self, names: Sequence[str]) -> str:
        terms = [
            names[j] if factor == 1 else f"{factor:.6g}·{names[j]}"
            for j, factor in zip(self.sources, self.coefficients, strict=True)
        ]
        terms += [f"{self.offset:.6g}"] if self.offset else []
        return f"{names[self.input]} = {' + '.join(terms)}".replace("-1·", "-").replace("+ -", "- ")


def find_collinear_inputs(inputs: Sequence[Input], x: Matrix) -> tuple[LinearRelation, ...]:
    """A relation for each numeric input that follows from earlier, free ones.

    Gram-Schmidt orthogonalisation of a few rows finds the suspects, which are then checked on all rows.
    """
    few = x[subsample(len(x), 4 * _BASIS)]
    columns = np.flatnonzero(varies(few) & [not (each.categories or each.gaps) for each in inputs])
    if len(columns) < 2 or len(distinct := np.unique(few[:, columns], axis=0)) < _SPARE_ROWS:
        return ()
    steps = np.zeros(len(inputs))
    steps[columns] = _rounding_steps(distinct)
    rounding = float((steps[columns] / distinct.std(axis=0)).max())
    units = (distinct - distinct.mean(axis=0)) / np.ptp(distinct, axis=0)
    units /= np.linalg.norm(units, axis=0)
    basis = np.zeros((min(len(units) - _SPARE_ROWS, _BASIS), len(units)))
    free: list[int] = []
    relations = []
    for j, column in enumerate(units.T):
        rest = column - (basis @ column) @ basis
        length = float(np.linalg.norm(rest))
        likeness = abs(column @ units[:, :j])[free]
        rounded = len(units) - len(free) >= _SPARE_ROUNDED_ROWS
        sources = np.array(free, int)[likeness > 1 - 1e-8][:1]
        if not len(sources) and length < 10 * _TOLERANCE + 2 * rounding * rounded:
            spanning = np.array(free[: len(basis)], int)
            shares = np.linalg.lstsq(units[:, spanning], column)[0]
            sources = spanning[abs(shares) > max(100 * _TOLERANCE, 2 * length)]
        if len(sources) and (relation := _confirmed(x, columns[j], columns[sources], steps * rounded)):
            relations.append(relation)
            continue
        if len(free) < len(basis) and length > 10 * _TOLERANCE:
            basis[len(free)] = rest / length
        free.append(j)
    return tuple(relations)


def _rounding_steps(values: Matrix) -> Vector:
    """For each column that was printed to few digits, the size of the last digit of its largest value; else 0."""
    sizes = 10.0 ** np.floor(np.log10(np.maximum(abs(values), 1e-300)))
    mantissas, steps = values / sizes, np.zeros(values.shape[1])
    largest = sizes.max(axis=0)
    for decimals in range(6, -1, -1):
        exact = (abs(mantissas - mantissas.round(decimals)) < 1e-11).all(axis=0)
        steps[exact] = largest[exact] * 10.0**-decimals
    return np.where(steps <= _COARSEST * np.ptp(values, axis=0), steps, 0.0)


def _confirmed(x: Matrix, j: int, sources: IntVector, steps: Vector) -> LinearRelation | None:
    """The relation, if it holds in all rows: exactly, or else but for rounding by `steps`. Its coefficients are
    round numbers where those serve as well."""
    given, dependent = x[:, sources], x[:, j]
    centres, ranges, reach = given.mean(axis=0), np.ptp(given, axis=0), np.ptp(dependent)
    fitted = np.linalg.lstsq((given - centres) / ranges, dependent - dependent.mean())[0] / ranges
    rounding = min((steps[j] + abs(fitted) @ steps[sources]) / 2, _COARSEST * reach)
    allowed = _TOLERANCE * reach + min(rounding, np.ptp(dependent - given @ fitted))
    for digits in (1, 2, 3, 17):
        coefficients = np.array([float(f"{factor:.{digits}g}") for factor in fitted])
        rest = dependent - given @ coefficients
        for offset in (0.0, *(float(f"{rest.mean():.{places}g}") for places in (1, 3, 17))):
            if (miss := abs(rest - offset).max()) <= allowed:
                slack = 2 * miss + 1e-6 * max(reach, min(abs(dependent).max(), 1e3 * reach))
                return LinearRelation(j, sources, coefficients, offset, slack)
    return None
