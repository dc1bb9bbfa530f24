"""Dealing rows into cross-validation folds."""

import numpy as np

from locum.numerics.arrays import IntVector, Matrix, varies

_SPREAD_ROWS = 5000  # beyond this, chance spreads them well enough


def random_folds(rows: int, groups: IntVector | None, count: int, random: np.random.Generator) -> list[IntVector]:
    """The held-out rows of up to `count` folds of like size. A group's rows stay together."""
    if groups is None or groups.min() == groups.max():
        return [np.sort(part) for part in np.array_split(random.permutation(rows), min(count, rows))]
    _, member, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    count = min(count, len(sizes))
    shuffled = random.permutation(len(sizes))
    turn = np.arange(len(sizes)) % (2 * count)
    fold = np.empty(len(sizes), int)
    # Largest first, dealt back and forth, which evens out the sizes.
    fold[shuffled[np.argsort(-sizes[shuffled], kind="stable")]] = np.minimum(turn, 2 * count - 1 - turn)
    return [np.flatnonzero(fold[member] == k) for k in range(count)]


def spread_folds(x: Matrix, count: int, random: np.random.Generator) -> list[IntVector]:
    """Folds that are each spread over the whole sample. Neighbours go to different folds, so that no fold
    opens a hole that the runs do not have."""
    from scipy.spatial import KDTree

    rows, count = len(x), min(count, len(x))
    if rows > _SPREAD_ROWS or not varies(x).any():
        return random_folds(rows, None, count, random)
    ranks = np.argsort(np.argsort(x, axis=0, kind="stable"), axis=0)[:, varies(x)]
    order = KDTree(ranks, leafsize=1).indices
    turns = np.tile(np.arange(count), (-(-rows // count), 1))
    fold = random.permuted(turns, axis=1).ravel()[:rows]
    return [np.sort(order[fold == k]) for k in range(count)]
