"""Making runs fit to train on: failed rows left out, repeated points merged."""

import numpy as np

from locum.numerics.arrays import IntVector, Matrix, span, varies


def same_rows(values: Matrix, tolerance: float, labels: IntVector | None = None) -> IntVector:
    """A label for each row, in order of first appearance, shared by rows that agree to `tolerance` of each
    column's range (and in `labels`)."""
    lows, highs = span(values)
    tied = _suspects(values, tolerance) if labels is None else np.arange(len(values))
    if not len(tied):
        return np.arange(len(values))
    if labels is None:
        labels = np.arange(1, len(values) + 1)
        labels[tied] = 0
    labels = labels.copy()
    for j in np.flatnonzero(varies(values) | np.isnan(values[tied]).any(axis=0)):
        tied = tied[np.bincount(labels)[labels[tied]] > 1]
        if not len(tied):
            break
        tied = tied[np.lexsort((values[tied, j], labels[tied]))]
        column = values[tied, j]
        allowed = tolerance * (highs[j] - lows[j])
        if lows[j] > 0:  # values that span many decades differ although their gap is small
            allowed = np.minimum(allowed, 1e-6 * column[1:])
        alike = (np.diff(column) <= allowed) | (np.isnan(column[1:]) & np.isnan(column[:-1]))
        parted = np.concatenate([[True], ~alike | (np.diff(labels[tied]) != 0)])
        labels[tied] = labels.max() + np.cumsum(parted)
    rows, first = np.arange(len(values)), np.full(labels.max() + 1, len(values))
    np.minimum.at(first, labels, rows)
    return (np.cumsum(first[labels] == rows) - 1)[first[labels]]


def _suspects(values: Matrix, tolerance: float) -> IntVector:
    """The rows that may have a twin: those that fall together along one oblique direction."""
    lows, highs = np.nan_to_num(span(values))
    direction = np.random.default_rng(0).uniform(1, 2, len(lows)) / np.where(varies(values), highs - lows, np.inf)
    keys = values @ direction
    allowed = direction @ (tolerance * (highs - lows) + 16 * np.finfo(float).eps * np.maximum(-lows, highs))
    close = np.flatnonzero(~(np.diff(np.sort(keys)) > allowed))  # NaN is sorted last, and counts as close
    return np.unique(np.argsort(keys)[np.concatenate([close, close + 1])]) if len(close) else close
