"""Forward selection by orthogonal least squares (Chen, Billings and Luo 1989), from a pool of candidates that
grows around the terms accepted.

A candidate is scored by how much it would lower the residual after orthogonalising against the terms held.
Each round shortlists the best, picks a few of them exactly, and updates the pool by matrix products.
"""

from dataclasses import replace

import numpy as np

from locum.numerics.arrays import IntMatrix, IntVector, Matrix, Vector
from locum.numerics.index_sets import IndexSet, distinct, keys
from locum.numerics.selection import Path, first_greatest
from locum.techniques.pce.regression import Regression
from locum.training import Job

# These four are empirical.
_DEGREE_DISCOUNT = 0.85  # a score's factor for each degree
_STRICTNESS = 9.0  # see `Path`
_MOST_TERMS_PER_ROW = 0.6  # terms for each observation
_BATCH = 0.15  # of the terms held, those added in a round

_SHORTLIST = 48
_POOL_NUMBERS = 2**24
_IN_SPAN = 1e-9


def first_candidates(allowed: IndexSet, most: int) -> IntMatrix:
    """The constant, each input's degrees up to 6, and all pairs, as far as there is room."""
    singles = replace(allowed, degree=min(allowed.degree, max(1, min(6, most // len(allowed.highest)))))
    parts = [replace(singles, interactions=1).indices()]
    if (pairs := replace(allowed, degree=2, q=1.0)).count(most) <= most:
        parts.append(pairs.indices())
    indices = distinct(np.concatenate(parts))
    return indices[allowed.contains(indices)]


class _Pool:
    """The candidates, with their values and what is left of their squared norms outside the fit's span."""

    def __init__(self, regression: Regression, capacity: int) -> None:
        self._regression = regression
        self._values = np.empty((capacity, len(regression.targets)))
        self._indices = np.empty((capacity, len(regression.basis.degrees)), np.int16)
        self.whole, self.left, self.discount = np.empty((3, capacity))
        self.size = 0

    @property
    def values(self) -> Matrix:
        return self._values[: self.size]

    @property
    def indices(self) -> IntMatrix:
        return self._indices[: self.size]

    def admit(self, indices: IntMatrix, q: Matrix, scores: Vector) -> None:
        """Add candidates. Once the pool is full they take the places of those with the lowest `scores`."""
        free = min(len(indices), len(self._values) - self.size)
        places = np.arange(self.size, self.size + free)
        if free < len(indices):
            places = np.append(places, np.argsort(scores, kind="stable")[: len(indices) - free])
        values = self._regression.terms(indices)
        along = values @ q.T
        self._values[places], self._indices[places] = values, indices
        self.whole[places] = np.vecdot(values, values)
        self.left[places] = self.whole[places] - np.vecdot(along, along)
        self.discount[places] = _DEGREE_DISCOUNT ** indices.sum(axis=1)
        self.size += free

    def scores(self, residual: Vector) -> Vector:
        """How much each candidate would lower the sum of squares, discounted by its degree."""
        left, whole = self.left[: self.size], self.whole[: self.size]
        gains = (self.values @ residual) ** 2 / np.where(left > _IN_SPAN * whole, left, np.inf)
        return gains * self.discount[: self.size]

    def project_out(self, q: Matrix) -> None:
        along = self.values @ q.T
        self.left[: self.size] -= np.vecdot(along, along)


def forward_selection(
    regression: Regression, allowed: IndexSet, most: int, goal: float, job: Job
) -> tuple[IntMatrix, float]:
    """At most `most` terms, and their corrected leave-one-out error."""
    target = regression.targets[:, 0]
    room = max(_POOL_NUMBERS // max(len(target), len(allowed.highest)), 400)
    first = first_candidates(allowed, room // 2)
    growth = min(1000, room // 4)
    pool = _Pool(regression, len(first) + min(2000 + 1000 * job.effort, room // 2))
    path = Path(
        regression.terms(first[:1])[0], target, min(most, int(_MOST_TERMS_PER_ROW * len(target)) + 2), goal, _STRICTNESS
    )
    pool.admit(first, path.factors.q, np.empty(0))
    held = [first[0]]
    importance = np.ones(first.shape[1])
    while not path.done and not (job.out_of_time() and len(held) > 1):
        scores, before = pool.scores(path.residual), len(path.members)
        picks = _pick(pool, path, scores, min(1 + int(_BATCH * before), path.most - before))
        new = pool.indices[picks]
        if not path.add(list(range(len(held), len(held) + len(picks))), pool.values[picks]):
            break
        held += list(new)
        pool.project_out(path.factors.q[before:])
        importance += 10 * (new > 0).sum(axis=0)
        known = np.concatenate([keys(pool.indices), keys(np.array(held))])
        around = allowed.neighbours(new, known, np.tile(importance, (len(new), 1)), growth)
        pool.admit(around, path.factors.q, scores)
    return np.array(held)[path.best.members], path.best.error


def _pick(pool: _Pool, path: Path, scores: Vector, count: int) -> IntVector:
    """Up to `count` steps of exact forward selection on a shortlist, by eliminating in its Gram matrix."""
    shortlist = np.sort(np.argsort(-scores.astype(np.float32), kind="stable")[:_SHORTLIST])
    rest, q = pool.values[shortlist], path.factors.q
    rest -= (rest @ q.T) @ q
    gram, overlaps = rest @ rest.T, rest @ path.residual
    least, discount = _IN_SPAN * pool.whole[shortlist], pool.discount[shortlist]
    picks = []
    for _ in range(count):
        left = gram.diagonal()
        gains = overlaps**2 * discount / np.where(left > least, left, np.inf)
        if gains[j := first_greatest(gains)] <= 0:
            break
        picks.append(j)
        shares = gram[j] / gram[j, j]
        overlaps = overlaps - shares * overlaps[j]
        gram = gram - shares[:, None] * gram[j]
    return shortlist[picks]
