"""Finding the rows of a table that repeat each other but for rounding."""

import numpy as np

from locum.numerics.arrays import IntVector, Matrix, Vector, span, varies

SAME_POINT = 1e-10  # of an input's range


def same_rows(values: Matrix, tolerance: float = SAME_POINT, labels: IntVector | None = None) -> IntVector:
    """A label for each row, in order of first appearance, which rows share if they agree in every column.

    Two values agree if they differ by no more than `tolerance` of their column's range, and by a small share of
    their own size as well, so that small values in a column of many decades stay apart. Rows that differ in the
    given `labels` stay apart too.
    """
    tied = _possible_repeats(values, tolerance) if labels is None else np.arange(len(values))
    if not len(tied):
        return np.arange(len(values))
    if labels is None:
        labels = np.arange(1, len(values) + 1)
        labels[tied] = 0
    labels, (lows, highs) = labels.copy(), span(values)
    for j in np.flatnonzero(varies(values) | np.isnan(values[tied]).any(axis=0)):
        tied = tied[np.bincount(labels)[labels[tied]] > 1]
        if not len(tied):
            break
        tied = tied[np.lexsort((values[tied, j], labels[tied]))]
        column = values[tied, j]
        column[abs(column) <= _rounded_zero(values[:, j], tolerance)] = 0.0
        allowed = tolerance * np.minimum(highs[j] - lows[j], 100 * abs(column[1:]))
        alike = (np.diff(column) <= allowed) | (np.isnan(column[1:]) & np.isnan(column[:-1]))
        differs = np.concatenate([[True], ~alike | (np.diff(labels[tied]) != 0)])
        labels[tied] = labels.max() + np.cumsum(differs)
    rows, first = np.arange(len(values)), np.full(labels.max() + 1, len(values))
    np.minimum.at(first, labels, rows)
    return (np.cumsum(first[labels] == rows) - 1)[first[labels]]


def _rounded_zero(column: Vector, tolerance: float) -> float:
    """The size up to which the column's values are zero but for rounding, or 0 if its small values are meant."""
    column = column[np.isfinite(column) & (column != 0)]
    sizes = abs(column)
    if not len(column) or sizes.min() > tolerance * sizes.max():
        return 0.0
    usual = np.quantile(sizes, 0.75)
    tiny = column[sizes <= tolerance * usual]
    if not len(tiny) or (sizes < 1e-4 * usual).sum() > len(tiny):  # other values lead down to them
        return 0.0
    like_noise = tiny.min() < 0 < tiny.max() or tiny.min() == tiny.max() or abs(tiny).max() < 1e-15 * usual
    return float(abs(tiny).max()) if like_noise else 0.0


def _possible_repeats(values: Matrix, tolerance: float) -> IntVector:
    """The rows that fall together when projected on one oblique direction. All repeats are among them."""
    lows, highs = np.nan_to_num(span(values))
    direction = np.random.default_rng(0).uniform(1, 2, len(lows)) / np.where(varies(values), highs - lows, np.inf)
    keys = values @ direction
    allowed = direction @ (tolerance * (highs - lows) + 16 * np.finfo(float).eps * np.maximum(-lows, highs))
    close = np.flatnonzero(~(np.diff(np.sort(keys)) > allowed))  # NaN is sorted last, and counts as close
    return np.unique(np.argsort(keys)[np.concatenate([close, close + 1])]) if len(close) else close
