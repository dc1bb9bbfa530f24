"""Quick regression tests of how the columns of a table depend on each other, from which their roles are judged.

Each test fits polynomials by least squares, to the values and to their ranks, and applies the F-test. The
thresholds are empirical; `benchmarks/files.py roles` measures how often they mislead.
"""

import math
from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy import linalg, special

_MOST_ROWS = 1000
_MOST_ROWS_IF_WIDE = 400  # each of more than 25 columns is tested against the rest, which must stay quick
_FEWEST_ROWS = 12
_CLOSE = 0.1  # of each column's range
_MOST_SOURCES = 100
_MOST_TERMS = 200
_HIGHEST_DEGREE = 6
_SIGNIFICANCE = 1e-4  # strict, since every column is tested several times
_ROUNDING = 1e-10  # a smaller share of the variance is rounding error


class Dependence:
    """Tests among the columns of a frame, on a sample of its complete rows. Constant columns explain nothing."""

    def __init__(self, frame: pd.DataFrame) -> None:
        if len(frame) > (most := _MOST_ROWS if frame.shape[1] <= 25 else _MOST_ROWS_IF_WIDE):
            frame = frame.sample(most, random_state=0)
        coded = {name: _as_numbers(column) for name, column in frame.items()}
        # A column with many gaps is not judged, since the others would lose those rows too.
        coded = {name: values for name, values in coded.items() if 2 * np.isfinite(values).sum() >= values.size}
        complete = np.all([np.isfinite(values).all(axis=1) for values in coded.values()], axis=0)
        coded = {name: values[complete] for name, values in coded.items()}
        coded = {name: values[:, (values != values[:1]).any(axis=0)] for name, values in coded.items()}
        coded = {name: _standardised(values) for name, values in coded.items() if values.size}
        rows = _spread_rows(np.hstack(list(coded.values()))) if coded else slice(0)
        self._values = {name: _standardised(values[rows]) for name, values in coded.items()}
        self._ranks = {name: _standardised(_ranks(values)) for name, values in self._values.items()}

    def unexplained(self, targets: list[str], sources: list[str]) -> dict[str, float]:
        """The share of each target's variance that the sources do not explain: 1 unless they clearly explain some."""
        shares = dict.fromkeys(targets, 1.0)
        targets, sources = self._varying(targets), self._varying(sources)
        if not targets or not 0 < len(sources) < _MOST_SOURCES:
            return shares
        for columns in (self._values, self._ranks):
            x, y = np.hstack([columns[name] for name in sources]), np.hstack([columns[name][:, :1] for name in targets])
            estimates = [_polynomial_share(basis, y) for basis in _bases(x)]
            for name, share in zip(targets, np.min([*estimates, _neighbour_share(x, y)], axis=0), strict=True):
                shares[name] = min(shares[name], share)
        return shares

    def p_value(self, name: str, others: list[str], outputs: list[str]) -> float:
        """The p-value of the hypothesis that a column tells nothing about any output beyond what the others do."""
        others, outputs = self._varying(others), self._varying(outputs)
        if name not in self._values or not outputs:
            return 1.0
        p_values: list[float] = []
        for columns in (self._values, self._ranks):
            added, y = self._values[name], np.hstack([columns[output] for output in outputs])
            x = np.hstack([np.empty((len(y), 0)), *(self._values[other] for other in others)])
            for basis in _bases(x):
                without, freedom = _residuals(basis, y)
                for terms in (added, np.hstack([added, added**2, added[:, :1] * x])):
                    residuals, left = _residuals(np.hstack([basis, terms]), y)
                    if 2 <= left < freedom:
                        p_values.extend(_f_test(without, freedom, residuals, left))
        return min(min(p_values) * len(p_values), 1.0) if p_values else 1.0  # Bonferroni's correction

    def _varying(self, names: list[str]) -> list[str]:
        return [name for name in names if name in self._values]


def _as_numbers(column: pd.Series) -> np.ndarray:
    """One column of floats, or the indicators of all categories but the first."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=float)[:, None]
    codes, categories = pd.factorize(column)
    return (codes[:, None] == np.arange(1, max(len(categories), 2))).astype(float)


def _spread_rows(values: np.ndarray) -> np.ndarray:
    """The rows that are not close to an earlier one, if they are enough to test.

    The runs of an optimisation gather at the optimum, which would make independent inputs look related.
    """
    scaled = values / np.ptp(values, axis=0)
    kept = np.ones(len(values), dtype=bool)
    for row in range(len(values)):
        if kept[row]:
            kept[row + 1 :] &= np.abs(scaled[row + 1 :] - scaled[row]).max(axis=1) > _CLOSE
    return kept if kept.sum() >= _FEWEST_ROWS else np.ones_like(kept)


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.column_stack([np.searchsorted(np.sort(column), column) for column in values.T])


def _standardised(values: np.ndarray) -> np.ndarray:
    scaled = values / np.abs(values).max(axis=0)  # so that the squares of huge values do not overflow
    return (scaled - scaled.mean(axis=0)) / scaled.std(axis=0)


def _bases(x: np.ndarray) -> Iterator[np.ndarray]:
    """A linear basis, one with squares, and the richest complete polynomial that the rows can support."""
    rows, width = x.shape
    linear = np.column_stack([np.ones(rows), x])
    most = min(0.6 * rows, _MOST_TERMS)
    if width < min(rows - 3, _MOST_TERMS):
        yield linear
    if 0 < 2 * width < most:
        yield np.hstack([linear, x**2])
    degrees = [degree for degree in range(2, _HIGHEST_DEGREE + 1) if math.comb(width + degree, degree) <= most]
    if degrees and width:
        factors = np.array(list(combinations_with_replacement(range(width + 1), degrees[-1])))
        yield linear[:, factors].prod(axis=2)


def _residuals(basis: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, int]:
    """The mean squared residual of each column of `y`, and the residuals' degrees of freedom."""
    coefficients, _, rank, _ = linalg.lstsq(basis, y, cond=1e-9, lapack_driver="gelsy", check_finite=False)
    return np.maximum(((y - basis @ coefficients) ** 2).mean(axis=0), _ROUNDING), len(y) - rank


def _f_test(before: np.ndarray | float, freedom: int, after: np.ndarray, left: int) -> np.ndarray:
    """The p-values of the drop in the squared residuals from `before` to `after`."""
    return special.fdtrc(freedom - left, left, np.maximum(before / after - 1, 0) * left / (freedom - left))


def _polynomial_share(basis: np.ndarray, y: np.ndarray) -> np.ndarray:
    residuals, left = _residuals(basis, y)
    significant = _f_test(1.0, len(y) - 1, residuals, left) < _SIGNIFICANCE
    return np.where(significant, residuals * (len(y) - 1) / left, 1.0)


def _neighbour_share(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The error of predicting a row by its two nearest others, which follows rough functions of a few columns."""
    if x.shape[1] > 4 or len(x) < 20:
        return np.ones(y.shape[1])
    distances = (x**2).sum(axis=1) - 2 * x @ x.T
    distances += 1e-10 * np.random.default_rng(0).random(distances.shape)  # so that row order does not settle ties
    np.fill_diagonal(distances, np.inf)
    shares = ((y - y[np.argpartition(distances, 2)[:, :2]].mean(axis=1)) ** 2).mean(axis=0)
    return np.where(shares < 0.3, shares, 1.0)  # unrelated columns score about 1.5, with a wide scatter
