"""Discrete and categorical inputs in a design: each value gets its share of the runs, and no run is repeated."""

import math

import numpy as np

from locum.errors import notify
from locum.inputs import InputSpace, Marginal
from locum.numerics.arrays import IntMatrix, Matrix, Vector

_FAR_TAIL = 1e-3  # of the greatest probability: no run is spent on a rarer value of a count such as Poisson's
_LARGEST_GRID = 2**16  # of combinations that are listed in full; more are sampled
_CANDIDATES = 512  # unused combinations that are compared for one exchange
_EXTRA_EXCHANGES = 2000


def balanced(space: InputSpace, unit: Matrix, old: Matrix, rng: np.random.Generator) -> Matrix:
    """A Latin hypercube in which every discrete value has its share of all the runs, to within one.

    The new runs are allotted by systematic sampling of what each value lacks. Their order in each input is kept.
    """
    unit, n = unit.copy(), len(unit)
    for j, marginal in enumerate(space.marginals):
        if marginal.discrete:
            values, probabilities = marginal.masses()
            made = np.bincount(np.searchsorted(values, old[:, j]), minlength=len(values))
            lacking = np.cumsum(np.maximum((n + len(old)) * probabilities - made, 0))
            chosen = np.searchsorted(lacking[:-1], (np.arange(n) + rng.random()) * lacking[-1] / n, "right")
            unit[np.argsort(unit[:, j]), j] = (np.cumsum(probabilities) - probabilities / 2)[chosen]
    return unit


def without_repeats(space: InputSpace, points: Matrix, old: Matrix, rng: np.random.Generator) -> Matrix:
    """The points, with each repeat exchanged for a combination of values that has not been run, while there is one.

    Repeats arise only where every input is discrete.
    """
    if not all(marginal.discrete for marginal in space.marginals):
        return points
    values = [marginal.masses()[0] for marginal in space.marginals]
    # The values of all inputs are numbered in one sequence, so that one array can count the runs at each.
    starts = np.cumsum([0, *map(len, values)])[:-1]

    def numbered(rows: Matrix) -> IntMatrix:
        return np.column_stack([np.searchsorted(own, x) for own, x in zip(values, rows.T, strict=True)]) + starts

    runs = numbered(np.vstack([old, points]))
    repeats = np.flatnonzero(_repeated(runs)[len(old) :])
    if not len(repeats):
        return points
    pool = np.vstack([runs, numbered(_combinations(space, len(runs), rng))])
    unused = pool[len(runs) :][~_repeated(pool)[len(runs) :]]
    if (left := len(repeats) - len(unused)) > 0:
        notify(
            f"These inputs have only {len(pool) - _repeated(pool).sum():,} likely combinations of values, "
            f"so {left:,} of the {len(points):,} points repeat another run."
        )
    rows = _exchanged(runs[len(old) :], rng.permutation(repeats), rng.permutation(unused), rng)
    return np.concatenate(values)[rows]


def _repeated(rows: IntMatrix) -> np.ndarray:
    """Which rows equal an earlier one."""
    repeated = np.ones(len(rows), bool)
    repeated[np.unique(rows, axis=0, return_index=True)[1]] = False
    return repeated


def _combinations(space: InputSpace, runs: int, rng: np.random.Generator) -> Matrix:
    """The combinations of values that are worth a run: all of them, or a random sample if there are very many."""
    values, likelihoods = zip(*map(_likely_values, space.marginals), strict=True)
    sizes = [len(own) for own in values]
    if math.prod(sizes) <= max(_LARGEST_GRID, 8 * runs):
        picks = np.arange(math.prod(sizes))[:, None] // np.cumprod([1, *sizes[:-1]]) % sizes
    else:
        picks = rng.integers(sizes, size=(4 * runs + _CANDIDATES, len(sizes)))
    likely = np.prod([own[k] for own, k in zip(likelihoods, picks.T, strict=True)], axis=0) >= _FAR_TAIL
    return np.column_stack([own[k] for own, k in zip(values, picks[likely].T, strict=True)])


def _likely_values(marginal: Marginal) -> tuple[Vector, Vector]:
    """The values, and their probabilities relative to the greatest. Without a far tail, all count as equally likely."""
    values, probabilities = marginal.masses()
    if np.array_equal(marginal.usual_values, values):  # type: ignore[arg-type]
        return values, np.ones(len(values))
    relative = probabilities / probabilities.max()
    return values[relative >= _FAR_TAIL], relative[relative >= _FAR_TAIL]


def _exchanged(rows: IntMatrix, repeats: np.ndarray, unused: IntMatrix, rng: np.random.Generator) -> IntMatrix:
    """Exchange the `repeats` for `unused` rows, keeping the number of runs at each value as near as it can be.

    This is a point-exchange search, as for optimal designs (Fedorov 1972). Its criterion is the sum of the squared
    changes in those numbers. Once the repeats are gone, further exchanges are made if they make it no worse.
    """
    rows = rows.copy()
    excess = np.zeros(max(rows.max(), unused.max(initial=0)) + 1, int)

    def best_exchange(row: int) -> tuple[int, int]:
        """The best of some unused rows to replace `row`, and half the change that it makes to the criterion."""
        tried = rng.permutation(len(unused)) if len(unused) <= _CANDIDATES else rng.choice(len(unused), _CANDIDATES)
        others = unused[tried]
        changes = ((excess[others] - excess[rows[row]] + 1) * (others != rows[row])).sum(axis=1)
        return tried[changes.argmin()], changes.min()

    def exchange(row: int, other: int) -> None:
        excess[rows[row]] -= 1
        excess[unused[other]] += 1
        rows[row], unused[other] = unused[other].copy(), rows[row].copy()

    avoidable, unavoidable = np.split(repeats, [len(unused)])
    for row in avoidable:
        exchange(row, other := best_exchange(row)[0])
        unused[other], unused = unused[-1], unused[:-1]  # the repeated combination is still in use
    movable = np.arange(len(rows))
    if len(unavoidable):  # every combination is in use, and these rows may repeat any of them
        movable, unused = unavoidable, np.unique(rows, axis=0)
    for row in rng.choice(movable, _EXTRA_EXCHANGES):
        if not (len(unused) and excess.any()):
            break
        other, change = best_exchange(row)
        if change <= 0:
            exchange(row, other)
    return rows
