"""Latin hypercubes, spread out by swaps that lower the φ_p criterion of Morris and Mitchell (1995)."""

import numpy as np

from locum.numerics.arrays import IntMatrix, Matrix, Vector
from locum.numerics.jit import compiled

_SWAPS_PER_ENTRY = 40
_MOST_WORK = 3e8  # differences of coordinates, which take about a fifth of a second


def latin_hypercube(n: int, existing: Matrix, rng: np.random.Generator) -> Matrix:
    """`n` points of the unit cube, in strata that the `existing` points leave empty, and far from them."""
    old, inputs = existing.shape
    new = np.array([_empty_strata(n, column, rng) for column in existing.T])
    columns = np.ascontiguousarray(np.hstack([existing.T, new]))
    if n > 1 and inputs > 1:
        swaps = int(min(_SWAPS_PER_ENTRY * n * inputs, _MOST_WORK / ((old + n) * (inputs + 8))))
        moves = rng.integers([0, old, old], [inputs, old + n, old + n], (swaps, 3))
        _swap_while_better(columns, moves, np.empty((2, old + n)))
    return columns[:, old:].T


def _empty_strata(n: int, taken: Vector, rng: np.random.Generator) -> Vector:
    """`n` values in random order, each in a stratum that holds no value yet. If more are empty, they are spread."""
    strata = len(taken) + n
    empty = np.setdiff1d(np.arange(strata), np.minimum(taken * strata, strata - 1).astype(int))
    chosen = empty[((np.arange(n) + rng.random()) * len(empty) / n).astype(int)]
    return rng.permutation((chosen + rng.random(n)) / strata)


@compiled
def _swap_while_better(columns: Matrix, moves: IntMatrix, squares: Matrix) -> None:
    """Make each move that lowers Σ distance⁻⁸. A move (input, point, point) swaps one coordinate of two points."""
    inputs, rows = columns.shape
    for move in range(moves.shape[0]):
        j, one, other = moves[move, 0], moves[move, 1], moves[move, 2]
        for row in range(rows):
            squares[0, row] = 1e-12
            squares[1, row] = 1e-12
        for k in range(inputs):
            if k != j:
                u, v = columns[k, one], columns[k, other]
                for row in range(rows):
                    squares[0, row] += (columns[k, row] - u) ** 2
                    squares[1, row] += (columns[k, row] - v) ** 2
        for side in range(2):  # the distance between the pair does not change
            squares[side, one] = 1e30
            squares[side, other] = 1e30
        u, v = columns[j, one], columns[j, other]
        change = 0.0
        for row in range(rows):
            to_u, to_v = (columns[j, row] - u) ** 2, (columns[j, row] - v) ** 2
            change += 1 / (squares[0, row] + to_v) ** 4 + 1 / (squares[1, row] + to_u) ** 4
            change -= 1 / (squares[0, row] + to_u) ** 4 + 1 / (squares[1, row] + to_v) ** 4
        if change < 0:
            columns[j, one], columns[j, other] = v, u
