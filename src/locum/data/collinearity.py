"""Inputs that the runs never varied apart: one always equal to another, or a linear function of others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from locum.data.runs import subsample
from locum.forms import Record, register
from locum.inputs import Input
from locum.numerics.arrays import IntVector, Matrix, Vector, varies

_TOLERANCE = 2e-5  # of an input's range, which allows for a table printed to six digits
_BASIS = 100  # past so many free inputs, only pairs are looked for
_SPARE_ROWS = 3  # any rows fit a relation that has as many terms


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
    """Each numeric input that follows from earlier, free ones."""
    few = x[subsample(len(x), 4 * _BASIS)]
    columns = np.flatnonzero(varies(few) & [not (each.categories or each.gaps) for each in inputs])
    if len(columns) < 2 or len(few) < _SPARE_ROWS:
        return ()
    units = np.unique(few[:, columns], axis=0)
    units = (units - units.mean(axis=0)) / np.ptp(units, axis=0)
    units /= np.linalg.norm(units, axis=0)
    ties = (_confirmed(x, columns[j], columns[sources]) for j, sources in _suspects(units))
    return tuple(tie for tie in ties if tie) if len(units) >= _SPARE_ROWS else ()


def _suspects(units: Matrix) -> Iterator[tuple[int, list[int]]]:
    """Columns of unit length that lie in the span of earlier ones, by Gram-Schmidt, and those they need."""
    basis = np.zeros((min(len(units) - _SPARE_ROWS, _BASIS), len(units)))
    free: list[int] = []
    signatures = abs(np.cos(np.arange(len(units)) ** 2) @ units)  # equal for parallel columns
    for j, column in enumerate(units.T):
        alike = np.array(free, int)[abs(signatures[free] - signatures[j]) < 1e-2]
        twins = alike[abs(column @ units[:, alike]) > 1 - 1e-8]
        rest = column - (basis @ column) @ basis
        if len(twins):
            yield j, [twins[0]]
        elif (length := np.linalg.norm(rest)) < 10 * _TOLERANCE:
            spanning = free[: len(basis)]
            shares = np.linalg.lstsq(units[:, spanning], column)[0]
            yield j, np.array(spanning)[abs(shares) > 100 * _TOLERANCE].tolist()
        else:
            if len(free) < len(basis):
                basis[len(free)] = rest / length
            free.append(j)


def _confirmed(x: Matrix, j: int, sources: IntVector) -> LinearRelation | None:
    """The tie, if it holds in all rows; in round numbers, if those serve as well."""
    given, tied = x[:, sources], x[:, j]
    centres, ranges, reach = given.mean(axis=0), np.ptp(given, axis=0), np.ptp(tied)
    exact = np.linalg.lstsq((given - centres) / ranges, tied - tied.mean())[0] / ranges
    for coefficients in (np.array([float(f"{factor:.3g}") for factor in exact]), exact):
        rest = tied - given @ coefficients
        for offset in (0.0, float(f"{rest.mean():.3g}"), rest.mean()):
            if (miss := abs(rest - offset).max()) <= _TOLERANCE * reach:
                slack = 2 * miss + 1e-6 * max(reach, min(abs(tied).max(), 1e3 * reach))
                return LinearRelation(j, sources, coefficients, offset, slack)
    return None
