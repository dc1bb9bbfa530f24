"""Dealing rows into folds."""

import numpy as np

from locum.numerics.arrays import IntVector


def split(rows: int, groups: IntVector | None, count: int, random: np.random.Generator) -> list[IntVector]:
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
